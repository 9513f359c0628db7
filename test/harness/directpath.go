package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/podhook/podhook/test/directpath"
)

// DirectPath resets, stalls and blocks the direct connections of a runner pod's jobs. It is
// safe for concurrent use.
type DirectPath struct {
	mu       sync.Mutex
	requests io.WriteCloser
	replies  *json.Decoder
}

// InterceptDirect adds package directpath to a running runner pod, GitHub's or GitLab's, as an
// ephemeral container. Call it once for a pod, while that has no direct connection open.
func (h *Harness) InterceptDirect(ctx context.Context, runner *corev1.Pod) (*DirectPath, error) {
	const name = "direct-path"
	pods, pod := h.Cluster.Client.CoreV1().Pods(runner.Namespace), runner.DeepCopy()
	pod.ResourceVersion = ""
	pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{
		Name: name, Image: h.RunnerImage, Command: []string{runnerBinary, "idle"},
		SecurityContext: &corev1.SecurityContext{
			RunAsUser: new(int64(0)), RunAsNonRoot: new(false), Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN"}},
		},
	}}}
	_, err := pods.UpdateEphemeralContainers(ctx, pod.Name, pod, metav1.UpdateOptions{})
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, pollInterval, startTimeout, true, func(ctx context.Context) (_ bool, err error) {
			pod, err = pods.Get(ctx, runner.Name, metav1.GetOptions{})
			return err == nil && slices.ContainsFunc(pod.Status.EphemeralContainerStatuses, func(s corev1.ContainerStatus) bool { return s.State.Running != nil }), err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("adding container %s to pod %s: %w", name, runner.Name, err)
	}

	requestsIn, requestsOut := io.Pipe()
	repliesIn, repliesOut := io.Pipe()
	go func() {
		var stderr bytes.Buffer
		err := h.Exec(context.WithoutCancel(ctx), pod, name, []string{runnerBinary, "direct"},
			remotecommand.StreamOptions{Stdin: requestsIn, Stdout: repliesOut, Stderr: &stderr})
		err = fmt.Errorf("the direct path's proxy ended: %w %s", err, &stderr)
		requestsIn.CloseWithError(err)
		repliesOut.CloseWithError(err)
	}()
	path := &DirectPath{requests: requestsOut, replies: json.NewDecoder(repliesIn)}
	_, err = path.Set(directpath.Request{})
	return path, err
}

// Set returns when the request is in effect.
func (p *DirectPath) Set(request directpath.Request) (traffic directpath.Traffic, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err = json.NewEncoder(p.requests).Encode(request); err == nil {
		err = p.replies.Decode(&traffic)
	}
	return traffic, err
}

// Close takes the proxy out of the path.
func (p *DirectPath) Close() error { return p.requests.Close() }
