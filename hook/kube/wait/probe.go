package wait

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/meta"
)

const (
	// Containers that have not started after probePeriod are pulling an image, compared to
	// which the kubelet's status delay is negligible.
	probePeriod = 3 * time.Second
	// probeInterval is the shortest pause. The pauses grow with the time spent probing.
	probeInterval = 100 * time.Millisecond
	// kubeletMountPoll is the interval at which the kubelet checks whether a new pod's volumes
	// are mounted. No container starts before the first has passed.
	kubeletMountPoll = 300 * time.Millisecond
)

// prober probes a pod's containers, to detect their start before the kubelet reports it.
type prober struct {
	probe func(context.Context) error
	pod   *corev1.Pod // the pod at the time of the first probe
	// succeeded is closed if a probe succeeds, and stopped when probing ends.
	succeeded, stopped chan struct{}
}

// startIfInitialized starts probing, once, when the pod's containers are about to start.
func (p *prober) startIfInitialized(ctx context.Context, pod *corev1.Pod) {
	if p.probe == nil || p.succeeded != nil || pod == nil || !initialized(pod) {
		return
	}
	p.pod, p.succeeded, p.stopped = pod, make(chan struct{}), make(chan struct{})
	go func() {
		defer close(p.stopped)
		if pod.Status.PodIP == "" {
			kube.Sleep(ctx, kubeletMountPoll)
		}
		ctx, cancel := context.WithTimeout(ctx, probePeriod)
		defer cancel()
		for began := time.Now(); kube.Sleep(ctx, max(probeInterval, time.Since(began)/2)); {
			err := p.probe(ctx)
			if err == nil {
				close(p.succeeded)
			}
			if err == nil || apierrors.IsTooManyRequests(err) { // do not add load to a busy API server
				return
			}
		}
	}()
}

// wait blocks until the last probe has returned. The probes' context must have ended.
func (p *prober) wait() {
	if p.stopped != nil {
		<-p.stopped
	}
}

// initialized reports whether a pod's containers are the next that its kubelet starts.
// Without an init container, the status says nothing more until they run.
func initialized(pod *corev1.Pod) bool {
	if meta.CopiesAgentInPostStart(&pod.Spec) {
		return pod.Spec.NodeName != ""
	}
	return pod.Status.PodIP != "" && meta.Condition(pod, corev1.PodInitialized).Status == corev1.ConditionTrue
}
