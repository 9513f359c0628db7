package wait

import (
	"context"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/kube/observe"
)

const (
	// firstRead is when a new pod is first read. By then an idle cluster has scheduled
	// it, and no kubelet has started it.
	firstRead       = 250 * time.Millisecond
	minPollInterval = 500 * time.Millisecond
	maxPollInterval = 2 * time.Second
	// readTimeout ends the client's own retries, so that an outage is reported.
	readTimeout = 10 * time.Second
	// watchPeriod restarts a watch regularly, in case its connection has died silently.
	watchPeriod = 20 * time.Second
)

// podUpdate is the result of reading or watching a pod. With neither field set, the
// pod is deleted.
type podUpdate struct {
	pod *corev1.Pod
	err error
}

// follow sends updates of pod, starting after delay, until ctx ends. It watches if
// RBAC allows that, and polls otherwise.
func follow(ctx context.Context, client *kube.Client, pod *corev1.Pod, delay time.Duration) <-chan podUpdate {
	updates := make(chan podUpdate)
	changed, version := time.Now(), pod.ResourceVersion
	report := func(got *corev1.Pod, err error) bool {
		if apierrors.IsNotFound(err) || (got != nil && got.UID != pod.UID) {
			got, err = nil, nil
		}
		if got != nil && got.ResourceVersion != version {
			changed, version = time.Now(), got.ResourceVersion
		}
		return send(ctx, updates, podUpdate{got, err})
	}
	go func() {
		mayWatch := true
		for kube.Sleep(ctx, delay) {
			reading, cancel := context.WithTimeout(ctx, readTimeout)
			got, err := client.Pods().Get(reading, pod.Name)
			cancel()
			if report(got, err) && err == nil && mayWatch {
				refusal := watchPod(ctx, client, pod.Name, report)
				mayWatch = !apierrors.IsForbidden(refusal) && !apierrors.IsMethodNotSupported(refusal)
			}
			delay = jitter(pollInterval(time.Since(changed)))
		}
	}()
	return updates
}

func watchPod(ctx context.Context, client *kube.Client, name string, report func(*corev1.Pod, error) bool) error {
	ctx, cancel := context.WithTimeout(ctx, watchPeriod)
	defer cancel()
	selector := kube.Selector{Fields: fields.OneTermEqualSelector("metadata.name", name).String()}
	return client.Pods().Watch(ctx, selector, func(event watch.EventType, pod *corev1.Pod) bool {
		// A deletion carries the pod's last state, which may say why.
		return report(pod, nil) && event != watch.Deleted
	})
}

// pollInterval grows with the time for which the pod has not changed. A start need not
// wait for a poll, since a prober detects running containers.
func pollInterval(unchanged time.Duration) time.Duration {
	return min(max(unchanged/4, minPollInterval), maxPollInterval)
}

// gatherInterval is the time between two reads of a pod's related objects.
func gatherInterval(waited time.Duration) time.Duration {
	if waited < time.Minute {
		return 2 * time.Second
	}
	return 5 * time.Second
}

// relatedObjects caches a pod's events, PVCs and node. It refreshes them in the
// background, so that a slow request delays neither readiness nor the log.
type relatedObjects struct {
	observer *observe.Observer
	arrived  chan diagnose.Snapshot
	busy     bool
	asked    time.Duration
	due      time.Duration
	last     diagnose.Snapshot
}

// refresh starts a read, unless one is in progress or the last one is still fresh.
func (s *relatedObjects) refresh(ctx context.Context, pod *corev1.Pod, waited time.Duration) {
	if s.busy || (waited < s.due && s.covers(pod)) {
		return
	}
	s.busy, s.asked, s.due = true, waited, waited+jitter(gatherInterval(waited))
	go func() { send(ctx, s.arrived, s.observer.Gather(ctx, pod)) }()
}

// imminent reports whether the first read is about to finish. A log line waits for it,
// so that the line need not be corrected a moment later.
func (s *relatedObjects) imminent(pod *corev1.Pod, waited time.Duration) bool {
	return s.busy && !s.covers(pod) && waited-s.asked < 500*time.Millisecond
}

// covers reports whether the last read applies to pod. One from before the pod was
// scheduled does not, since its unbound PVCs may be bound by now.
func (s *relatedObjects) covers(pod *corev1.Pod) bool {
	return s.last.Pod != nil && s.last.Pod.Spec.NodeName == pod.Spec.NodeName
}

func (s *relatedObjects) snapshot(pod *corev1.Pod, now time.Time) diagnose.Snapshot {
	var snapshot diagnose.Snapshot
	if s.covers(pod) {
		snapshot = s.last
	}
	snapshot.Pod, snapshot.Now = pod, now
	return snapshot
}

// jitter varies d by up to 20%, so that many runners do not poll in sync.
func jitter(d time.Duration) time.Duration { return d*4/5 + rand.N(d*2/5) }

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}
