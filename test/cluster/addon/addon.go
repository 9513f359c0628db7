// Package addon runs one of the test module's binaries on a cluster's nodes, as a DaemonSet would.
package addon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/podhook/podhook/test/cluster"
	"github.com/podhook/podhook/test/cluster/cache"
	"github.com/podhook/podhook/test/images"
)

// Program is the path of the binary in its image.
const Program = "/addon"

const (
	pollInterval = 200 * time.Millisecond
	timeout      = 2 * time.Minute
)

// Addon is a binary's image, and a namespace for its pods. It is safe for concurrent use.
type Addon struct {
	// Namespace is unique, so it can name the addon's cluster-wide objects too.
	// Pods run as its ServiceAccount of the same name.
	Namespace string

	cluster *cluster.Cluster
	image   string
	pods    typedcorev1.PodInterface
}

// New builds the binary in test/cmd/name. It must run within the test module.
func New(ctx context.Context, c *cluster.Cluster, name string) (*Addon, error) {
	image, err := Load(ctx, c, name)
	if err != nil {
		return nil, fmt.Errorf("build the %s addon: %w", name, err)
	}
	core := c.Client.CoreV1()
	namespace, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "podhook-" + name + "-",
		Labels:       map[string]string{"pod-security.kubernetes.io/enforce": "privileged"},
	}}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	a := &Addon{Namespace: namespace.Name, cluster: c, image: image, pods: core.Pods(namespace.Name)}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: a.Namespace}}
	if _, err := core.ServiceAccounts(a.Namespace).Create(ctx, account, metav1.CreateOptions{}); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// Load builds the binary in test/cmd/name, and loads an image whose entrypoint it is.
func Load(ctx context.Context, c *cluster.Cluster, name string) (image string, err error) {
	store, err := cache.Open(log.New(io.Discard, "", 0))
	if err != nil {
		return "", err
	}
	// Go does not link a binary again that is up to date where it is to be written.
	dir, err := store.Entry(ctx, "addons", func(string) error { return nil })
	if err != nil {
		return "", err
	}
	unlock, err := store.Lock(ctx, "addons/"+name)
	if err != nil {
		return "", err
	}
	defer unlock()
	binary := filepath.Join(dir, name)
	if _, err := cache.Go(ctx, "", "build", "-ldflags", "-s -w", "-o", binary, "github.com/podhook/podhook/test/cmd/"+name); err != nil {
		return "", err
	}
	recipe := images.Scratch().With(images.Copy(Program, binary))
	recipe.Name, recipe.Entrypoint = name, []string{Program}
	return c.Load(ctx, recipe)
}

// Run starts the binary on a node, and waits until its pod is ready. spec has
// one container, which needs neither name nor image.
func (a *Addon) Run(ctx context.Context, node string, spec corev1.PodSpec) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: *spec.DeepCopy()}
	pod.Spec.NodeName, pod.Spec.ServiceAccountName, pod.Spec.RestartPolicy = node, a.Namespace, corev1.RestartPolicyNever
	container := &pod.Spec.Containers[0]
	container.Name, container.Image, container.TerminationMessagePolicy = "addon", a.image, corev1.TerminationMessageFallbackToLogsOnError
	if _, err := a.pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return err
	}
	err := Await(ctx, func(ctx context.Context) (bool, error) {
		current, err := a.pods.Get(ctx, node, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		if pod = current; pod.Status.Phase == corev1.PodFailed {
			return false, errors.New("it failed")
		}
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Ready }), nil
	})
	if err != nil {
		status, _ := json.Marshal(pod.Status)
		return fmt.Errorf("start pod %s/%s: %w: %s", a.Namespace, node, err, status)
	}
	return nil
}

// Exec runs the binary once more in a node's pod. stdin may be nil.
func (a *Addon) Exec(ctx context.Context, node string, stdin io.Reader, args ...string) error {
	options := &corev1.PodExecOptions{Command: append([]string{Program}, args...), Stdin: stdin != nil, Stderr: true}
	url := a.cluster.Client.CoreV1().RESTClient().Get().Namespace(a.Namespace).Resource("pods").Name(node).
		SubResource("exec").VersionedParams(options, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewWebSocketExecutor(a.cluster.Config, http.MethodGet, url.String())
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	if err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stderr: &stderr}); err != nil {
		return fmt.Errorf("%v in pod %s/%s: %w: %s", args, a.Namespace, node, err, &stderr)
	}
	return nil
}

// Close stops the pods, giving each its grace period, and removes the namespace.
func (a *Addon) Close() error {
	ctx := context.Background()
	return errors.Join(
		a.pods.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}),
		Await(ctx, func(ctx context.Context) (bool, error) {
			pods, err := a.pods.List(ctx, metav1.ListOptions{})
			return err == nil && len(pods.Items) == 0, err
		}),
		a.cluster.Client.CoreV1().Namespaces().Delete(ctx, a.Namespace, metav1.DeleteOptions{}),
	)
}

// Await polls done for as long as an addon may take to start or stop.
func Await(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, done)
}
