package meta

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The labels and annotations of a job's objects.
const (
	KeyPrefix      = "podhook.dev/"
	ManagedByLabel = "app.kubernetes.io/managed-by"
	// ManagedBy is that label's value.
	ManagedBy = "podhook"
	// ProbeLabel marks doctor's pods and their PVCs. Its value is the probe's purpose.
	ProbeLabel = KeyPrefix + "doctor"
	// RunnerLabel holds the name of the runner's pod, as with GitHub's hook.
	RunnerLabel = "runner-pod"
	// ActionLabel holds the ID of the container action that an object belongs to.
	ActionLabel = KeyPrefix + "action"
	// StrategyKey is both a label and an annotation.
	StrategyKey = KeyPrefix + "strategy"

	// A pod that locks a reusable checkout has the lock's group, PVC and path in these.
	// One that leases a pooled PVC has a group too.
	CheckoutGroupLabel = KeyPrefix + "slots"
	PVCLabel           = KeyPrefix + "claim"
	CheckoutAnnotation = KeyPrefix + "slot"

	// ExpiresAnnotation holds the time at which the job is certain to be over.
	ExpiresAnnotation = KeyPrefix + "expires"
	// RunnerAnnotation holds a RunnerRef. RunnerLabel is not enough to find the
	// runner: it has no namespace, and only the hash of a long name.
	RunnerAnnotation = KeyPrefix + "runner"
	// RunnerProcessAnnotation holds spec.Job.RunnerProcess.
	RunnerProcessAnnotation = KeyPrefix + "runner-process"
)

// Reserved reports whether cleanup or checkout locking depends on a label or annotation.
func Reserved(key string) bool {
	return strings.HasPrefix(key, KeyPrefix) || key == RunnerLabel || key == ManagedByLabel
}

// RunnerRef names the runner pod that created an object.
type RunnerRef struct {
	types.NamespacedName
	UID types.UID
}

func (r RunnerRef) String() string { return r.NamespacedName.String() + "/" + string(r.UID) }

// RunnerOf returns the runner pod of a job's object, if the job could see one.
func RunnerOf(object *metav1.ObjectMeta) (RunnerRef, bool) {
	parts := strings.Split(object.Annotations[RunnerAnnotation], "/")
	if len(parts) != 3 || parts[0] == "" || parts[1] == "" || parts[2] == "" {
		return RunnerRef{}, false
	}
	return RunnerRef{types.NamespacedName{Namespace: parts[0], Name: parts[1]}, types.UID(parts[2])}, true
}

// Expiry returns the ExpiresAnnotation of a job's object, if it has one.
func Expiry(object *metav1.ObjectMeta) (time.Time, bool) {
	expires, err := time.Parse(time.RFC3339, object.Annotations[ExpiresAnnotation])
	return expires, err == nil
}

// Abandoned reports whether a job's pod is of no more use to anybody: it has
// ended, or has outlived its job's time limit.
func Abandoned(pod *corev1.Pod, now time.Time) bool {
	expires, expiring := Expiry(&pod.ObjectMeta)
	return Ended(pod) || expiring && now.After(expires)
}

// The annotations that keep autoscalers from evicting a pod.
const (
	SafeToEvictAnnotation  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	DoNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"
)
