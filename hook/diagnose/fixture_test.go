package diagnose

import (
	"time"

	"github.com/podhook/podhook/hook/pod/meta"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Messages in these tests are worded as in Kubernetes 1.34, or 1.28 where marked old.

func created() time.Time { return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC) }

// change modifies a snapshot.
type change func(*Snapshot)

// snapshot returns a 30 s old pod "job" under ARC's stock Role, then changed.
func snapshot(changes ...change) Snapshot {
	s := Snapshot{
		Now: created().Add(30 * time.Second),
		Pod: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "job", Namespace: "ci", UID: "pod-uid", CreationTimestamp: metav1.NewTime(created())},
			Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "job", Image: "app:1"}}},
			Status:     corev1.PodStatus{Phase: corev1.PodPending},
		},
		Needed: []string{"job"},
		Access: map[Source]Access{Events: Forbidden, PVCs: Forbidden},
	}
	for _, c := range changes {
		c(&s)
	}
	return s
}

func admin(s *Snapshot) { s.Access = map[Source]Access{Events: Read, PVCs: Read, StorageClasses: Read} }

func eventsOnly(s *Snapshot) { s.Access[Events] = Read }

func young(s *Snapshot) { s.Now = created().Add(time.Second) }

func old(s *Snapshot) { s.Now = created().Add(2 * time.Minute) }

func pvcSpec(mode corev1.PersistentVolumeAccessMode) corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		StorageClassName: new("efs"), AccessModes: []corev1.PersistentVolumeAccessMode{mode},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}
}

func ephemeralVolume(mode corev1.PersistentVolumeAccessMode) corev1.Volume {
	return corev1.Volume{Name: "work", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{
		VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: pvcSpec(mode)},
	}}}
}

// ephemeral gives the pod its own PVC, job-work.
func ephemeral(s *Snapshot) {
	s.Pod.Spec.Volumes = append(s.Pod.Spec.Volumes, ephemeralVolume(corev1.ReadWriteMany))
}

func uses(name string) change {
	return func(s *Snapshot) {
		s.Pod.Spec.Volumes = append(s.Pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name},
		}})
	}
}

// shares gives the pod runner-work, the PVC of a runner on node-1.
func shares(mode corev1.PersistentVolumeAccessMode) change {
	return func(s *Snapshot) {
		s.Runner = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "runner"}, Spec: corev1.PodSpec{
			NodeName: "node-1", Volumes: []corev1.Volume{ephemeralVolume(mode)}, Containers: []corev1.Container{{Image: "runner:1"}},
		}}
		uses("runner-work")(s)
	}
}

func pinned(s *Snapshot) {
	shares(corev1.ReadWriteOnce)(s)
	s.Pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{"node-1"}}},
		}}},
	}}
}

// pendingPVC gives the pod the PVC job-work, which exists, is pending and has an
// existing StorageClass.
func pendingPVC(edits ...func(*corev1.PersistentVolumeClaim)) change {
	return func(s *Snapshot) {
		admin(s)
		ephemeral(s)
		c := corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: "job-work", UID: "claim-uid", OwnerReferences: []metav1.OwnerReference{
				{Kind: "Pod", Name: "job", UID: "pod-uid", Controller: new(true)},
			}},
			Spec: pvcSpec(corev1.ReadWriteMany), Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending},
		}
		for _, edit := range edits {
			edit(&c)
		}
		s.PVCs = append(s.PVCs, c)
		s.StorageClasses = []storagev1.StorageClass{{ObjectMeta: metav1.ObjectMeta{Name: "efs"}, Provisioner: "efs.csi.aws.com"}}
	}
}

func assignedToProvisioner(c *corev1.PersistentVolumeClaim) {
	c.Annotations = map[string]string{provisionerAnnotation: "efs.csi.aws.com", selectedNodeAnnotation: "node-1"}
}

func bound(c *corev1.PersistentVolumeClaim) {
	c.Status.Phase, c.Spec.VolumeName = corev1.ClaimBound, "pv-1"
}

func withCondition(kind corev1.PodConditionType, status corev1.ConditionStatus, reason, message string) change {
	return func(s *Snapshot) {
		c := corev1.PodCondition{Type: kind, Status: status, Reason: reason, Message: message}
		s.Pod.Status.Conditions = append([]corev1.PodCondition{c}, s.Pod.Status.Conditions...)
	}
}

func refused(reasons string) change {
	return withCondition(corev1.PodScheduled, corev1.ConditionFalse, "Unschedulable",
		"0/3 nodes are available: "+reasons+". preemption: 0/3 nodes are available: 1 Insufficient memory, 2 Preemption is not helpful for scheduling.")
}

func schedulerError(message string) change {
	return withCondition(corev1.PodScheduled, corev1.ConditionFalse, corev1.PodReasonSchedulerError, message)
}

// on puts the pod on a node whose kubelet has seen it, and has no sandbox yet.
func on(node string) change {
	return func(s *Snapshot) {
		s.Pod.Spec.NodeName = node
		withCondition(corev1.PodReadyToStartContainers, corev1.ConditionFalse, "", "")(s)
		s.Pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "job", State: waiting("ContainerCreating", "")}}
	}
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func running() corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
}

func terminated(reason string, code int32) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: reason, ExitCode: code}}
}

func job(state corev1.ContainerState) change {
	return func(s *Snapshot) {
		on("node-1")(s)
		s.Pod.Status.ContainerStatuses[0].State = state
	}
}

func initContainer(state corev1.ContainerState, restart *corev1.ContainerRestartPolicy) change {
	return func(s *Snapshot) {
		s.Pod.Spec.InitContainers = []corev1.Container{{Name: meta.InitContainer, Image: "agent:1", RestartPolicy: restart}}
		s.Pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: meta.InitContainer, State: state}}
	}
}

// postStart adds podhook's init container as the first regular container.
func postStart(state corev1.ContainerState) change {
	return func(s *Snapshot) {
		s.Pod.Spec.Containers = append([]corev1.Container{{Name: meta.InitContainer, Image: "agent:1"}}, s.Pod.Spec.Containers...)
		s.Pod.Status.ContainerStatuses = append(s.Pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: meta.InitContainer, State: state})
	}
}

func failed(reason, message string) change {
	return func(s *Snapshot) {
		s.Pod.Status.Phase, s.Pod.Status.Reason, s.Pod.Status.Message = corev1.PodFailed, reason, message
	}
}

func deleted(s *Snapshot) { s.Pod.DeletionTimestamp = new(metav1.NewTime(s.Now)) }

// event adds an event that is newer than those before it.
func event(subject corev1.ObjectReference, reason, message string) change {
	return func(s *Snapshot) {
		at := created().Add(time.Duration(len(s.Events)) * time.Second)
		e := corev1.Event{InvolvedObject: subject, Type: corev1.EventTypeWarning, Reason: reason, Message: message}
		if containsAny(reason, "Pull", "Success", "External", "WaitFor") || reason == "Provisioning" {
			e.Type = corev1.EventTypeNormal
		}
		if len(s.Events)%2 == 0 { // the two event APIs take turns
			e.LastTimestamp = metav1.NewTime(at)
		} else {
			e.EventTime = metav1.NewMicroTime(at)
		}
		s.Events = append(s.Events, e)
	}
}

func podEvent(reason, message string) change {
	return event(corev1.ObjectReference{Kind: "Pod", Name: "job", UID: "pod-uid"}, reason, message)
}

func pvcEvent(reason, message string) change {
	return event(corev1.ObjectReference{Kind: "PersistentVolumeClaim", Name: "job-work", UID: "claim-uid"}, reason, message)
}

// noSecretUntil adds a FailedMount event that the kubelet has repeated since the pod's creation.
func noSecretUntil(last time.Duration) change {
	return func(s *Snapshot) {
		podEvent("FailedMount", `MountVolume.SetUp failed for volume "key" : secret "key" not found`)(s)
		e := &s.Events[len(s.Events)-1]
		e.FirstTimestamp, e.LastTimestamp = metav1.NewTime(created()), metav1.NewTime(created().Add(last))
	}
}
