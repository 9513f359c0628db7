package diagnose

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Source is a kind of object that may or may not be readable, by its name in
// RBAC rules.
type Source string

// The sources besides the pod itself.
const (
	Events         Source = "events"
	PVCs           Source = "persistentvolumeclaims"
	StorageClasses Source = "storageclasses"
	Volumes        Source = "persistentvolumes"
	Nodes          Source = "nodes"
	Execs          Source = "pods/exec"
)

// Access is the outcome of reading a source. Only under Read does the absence
// of an object mean that it does not exist.
type Access int

// The outcomes.
const (
	// Unread means that the source was not requested, or the request failed.
	Unread Access = iota
	Read
	Forbidden
)

// Snapshot is what is known about a pod at one moment. Only Pod is required.
type Snapshot struct {
	Now time.Time
	Pod *corev1.Pod
	// Needed names the containers that have to start; empty means all of them. Init
	// containers always count, since they block the others.
	Needed []string
	// Runner is the pod whose PVC Pod may share. Its spec describes an
	// ephemeral PVC even where PVCs cannot be read.
	Runner *corev1.Pod

	PVCs           []corev1.PersistentVolumeClaim
	StorageClasses []storagev1.StorageClass
	Volumes        []corev1.PersistentVolume
	Node           *corev1.Node
	// Events are those of the pod and of its PVCs, in any order.
	Events []corev1.Event
	// AgentCopied is set if an exec has found the container running that copies the agent
	// in its postStart hook. The pod's status shows that only after every image is pulled.
	AgentCopied bool
	Access      map[Source]Access

	// Earlier holds the previous report's findings. Before Kubernetes 1.32, a
	// pod's status forgets why a pull failed while it backs off.
	Earlier []Finding
}

// Phase is the stage of its start that a pod is in.
type Phase string

// The phases, in their usual order. A PVC with WaitForFirstConsumer is provisioned
// between two Scheduling periods. Attaching is part of Mounting if events cannot be
// read.
const (
	Admission    Phase = "admission"
	Provisioning Phase = "provisioning"
	Scheduling   Phase = "scheduling"
	Attaching    Phase = "attaching"
	Mounting     Phase = "mounting"
	Pulling      Phase = "pulling"
	Connecting   Phase = "connecting"
	// Running and Ended follow a start.
	Running Phase = "running"
	Ended   Phase = "ended"
)

// Goal returns the text that follows "waiting for" in a log line.
func (p Phase) Goal() string {
	switch p {
	case Admission:
		return "the pod to be admitted"
	case Provisioning:
		return "a PVC to be provisioned"
	case Scheduling:
		return "the pod to be scheduled"
	case Attaching:
		return "volumes to be attached"
	case Mounting:
		return "volumes to be mounted"
	case Pulling:
		return "images to be pulled and containers started"
	case Connecting:
		return "the agent to answer"
	default:
		return "the pod"
	}
}

// Blocker says whether sharing the runner's PVC is what blocks a pod, so that a pod
// without that PVC might start.
type Blocker int

// The blockers.
const (
	NotBlocked Blocker = iota
	// MaybeBlockedByStorage means a slow mount or a slow first image pull. Without events,
	// the pod's status is the same for both.
	MaybeBlockedByStorage
	// BlockedByStorage means that the PVC does not bind, attach or mount.
	BlockedByStorage
	// BlockedByNode means that the pod does not fit the node it is pinned to.
	BlockedByNode
	// BlockedBySelector means that the pod's selectors rule that node out.
	BlockedBySelector
)

// Report is the diagnosis of one snapshot.
type Report struct {
	Phase Phase `json:"phase"`
	// Findings are sorted by severity, and then with the most specific first.
	Findings []Finding `json:"findings"`
	Blocker  Blocker   `json:"-"`
}
