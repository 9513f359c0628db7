package diagnose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podhook/podhook/hook/pod/meta"
)

// Loss explains why a running container is unreachable.
type Loss struct {
	Finding
	// Final is false while a new connection may still work.
	Final bool
	// Restarting is set if the container has ended and the kubelet restarts it.
	Restarting bool
	// Provisional is set if the container has got SIGTERM for a reason that the status does
	// not show yet. The kubelet reports an eviction for disk usage only once all of the
	// pod's containers have stopped.
	Provisional bool
}

// exitTerminated is the agent's exit code after SIGTERM.
const exitTerminated = 143

// Lost explains a broken connection to the named container, from a fresh copy
// of its pod. A nil pod is one that no longer exists, or whose name has a new
// UID. Status lags by a second or two, so ask again after each failed reconnect.
func Lost(pod *corev1.Pod, name string) Loss {
	if pod == nil {
		return Loss{Finding: newFinding(PodDeleted, "the pod was deleted"), Final: true}
	}
	loss := lost(pod, name)
	loss.Finding = loss.tailored(pod)
	return loss
}

func lost(pod *corev1.Pod, name string) Loss {
	c := named(pod, name)
	// A restarted container has a new agent, which knows nothing of the step.
	end := cmp.Or(c.status.State.Terminated, c.status.LastTerminationState.Terminated)
	if end != nil && end.Reason == "OOMKilled" {
		return Loss{Finding: outOfMemory(pod, c, end), Final: true}
	}
	if f, ok := disruption(pod); ok {
		return Loss{Finding: f, Final: true}
	}
	switch {
	case end != nil && end.Reason != statusUnknown:
		return Loss{
			Finding: c.finding(AgentExited, "container %s exited, and podhook's agent with it", name).withEvidence(describeExit(end)), Final: true,
			Provisional: end.ExitCode == exitTerminated && c.status.State.Terminated != nil && pod.Status.Phase == corev1.PodRunning && !meta.Ended(pod),
		}
	case end != nil, meta.Ended(pod):
		return Loss{Finding: ended(pod).withVerdict(FailNow), Final: true}
	case unreachable(pod):
		return Loss{Finding: nodeUnreachable(pod)}
	default:
		return Loss{Finding: newFinding(ConnectionLost, "the connection to container %s was lost, though the pod is reported as running", name)}
	}
}

// LostAtStart is Lost for a container whose agent has not responded yet, so no step
// can have caused its exit.
func LostAtStart(pod *corev1.Pod, name string) Loss {
	loss := Lost(pod, name)
	if loss.Code == AgentExited {
		loss.Finding = named(pod, name).finding(ContainerExited, "container %s has exited", name).withEvidence(loss.Evidence...).tailored(pod)
	}
	return loss
}

// disruption finds the external cause that terminated the pod, or is terminating it.
func disruption(pod *corev1.Pod) (Finding, bool) {
	status := pod.Status
	if pod.DeletionTimestamp == nil && status.Phase != corev1.PodFailed {
		// A DisruptionTarget condition alone only announces a disruption, which may not happen.
		target := condition(pod, corev1.DisruptionTarget)
		if target.Status != corev1.ConditionTrue || target.Reason != corev1.PodReasonTerminationByKubelet {
			return Finding{}, false
		}
	}
	reason, message := status.Reason, status.Message
	if target := condition(pod, corev1.DisruptionTarget); reason == "" && target.Status == corev1.ConditionTrue {
		reason, message = target.Reason, target.Message
	}
	node := pod.Spec.NodeName
	var f Finding
	switch {
	case reason == "DeadlineExceeded":
		f = reachedDeadline(pod)
	case strings.HasPrefix(message, "Pod was rejected"):
		f = newFinding(NodeRejected, "node %s refused to run the pod", node)
	case reason == providerFailed:
		f = rejectedByProvider(node)
	case reason == corev1.PodReasonPreemptionByScheduler, reason == "Preempting":
		f = newFinding(Preempted, "the pod was preempted by one of higher priority")
	case reason == "NodeLost", reason == "DeletionByPodGC", strings.Contains(message, "node shutdown"),
		reason == "DeletionByTaintManager" && unreachable(pod):
		f = newFinding(NodeLost, "node %s was shut down or lost", node)
	case reason == "Evicted" && containsAny(message, "exceeds the", "exceeded its local ephemeral storage"):
		f = newFinding(Evicted, "the pod was evicted for using more disk than its limit")
		f.Fault = Job
	case reason == "Evicted", reason == corev1.PodReasonTerminationByKubelet, strings.HasPrefix(reason, "EvictionBy"), strings.HasPrefix(reason, "DeletionBy"):
		f = newFinding(Evicted, "the pod was evicted from node %s", node)
	case pod.DeletionTimestamp != nil:
		f = newFinding(PodDeleted, "the pod was deleted")
	default:
		return Finding{}, false
	}
	return f.withEvidence(quote(reason, message)), true
}

// Replaceable reports whether the finding is the loss of a pod, which another pod of the
// same spec need not suffer. A pod that is preempted or evicted before its containers run
// is gone so soon that it is often seen only as deleted.
func (f Finding) Replaceable() bool {
	return f.Verdict == FailNow && f.Fault == Infrastructure && !f.recurs &&
		slices.Contains([]Code{NodeRejected, Preempted, Evicted, NodeLost, PodDeleted}, f.Code)
}

// PastDeadline explains a container that was told to stop in a pod past its deadline.
// The kubelet reports that only once it has taken the whole pod down.
func PastDeadline(pod *corev1.Pod, now time.Time) (Finding, bool) {
	start, seconds := pod.Status.StartTime, pod.Spec.ActiveDeadlineSeconds
	if start == nil || seconds == nil || now.Sub(start.Time).Seconds() < float64(*seconds) {
		return Finding{}, false
	}
	return reachedDeadline(pod), true
}

func reachedDeadline(pod *corev1.Pod) Finding {
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil {
		return newFinding(DeadlineExceeded, "the pod reached its deadline of %s", time.Duration(*seconds)*time.Second)
	}
	return newFinding(DeadlineExceeded, "the pod reached its deadline")
}

func ended(pod *corev1.Pod) Finding {
	return newFinding(PodEnded, "the pod has ended, in phase %s", pod.Status.Phase).withEvidence(quote(pod.Status.Reason, pod.Status.Message))
}

// unreachable detects a pod whose node has stopped reporting. The node controller sets
// Ready to false and leaves ContainersReady true, whereas a kubelet would clear both
// or name a readiness gate.
func unreachable(pod *corev1.Pod) bool {
	ready := condition(pod, corev1.PodReady)
	return pod.Status.Reason == "NodeLost" || (ready.Status == corev1.ConditionFalse && ready.Reason != "ReadinessGatesNotReady" &&
		condition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue)
}

func nodeUnreachable(pod *corev1.Pod) Finding {
	return newFinding(NodeLost, "node %s has stopped reporting", pod.Spec.NodeName).withVerdict(Wait)
}

func outOfMemory(pod *corev1.Pod, c container, end *corev1.ContainerStateTerminated) Finding {
	f := c.finding(OutOfMemory, "container %s was killed because its node ran out of memory", c.spec.Name)
	if limit := c.spec.Resources.Limits.Memory(); !limit.IsZero() {
		f = c.finding(OutOfMemory, "container %s ran out of memory and was killed; its limit is %s", c.spec.Name, limit)
	} else if all := pod.Spec.Resources; all != nil && !all.Limits.Memory().IsZero() {
		f = c.finding(OutOfMemory, "container %s ran out of memory and was killed; the pod's limit is %s", c.spec.Name, all.Limits.Memory())
	}
	return f.withEvidence(describeExit(end))
}

const outOfMemoryAdvice = "Raise the container's memory limit, or reduce the job's memory use."

// BetweenSteps returns the finding for a container that was lost while no step ran, in a pod
// whose agent copies the workspace. A lack of memory is then not known to be the job's fault.
func (f Finding) BetweenSteps() Finding {
	if f.Code == OutOfMemory {
		f.Fault = Infrastructure
		f.Advice = "No step was running: the memory was used by podhook's agent, which copies the workspace, or by what earlier steps left behind. " +
			strings.Replace(f.Advice, outOfMemoryAdvice, "Raise the container's memory limit, or leave large directories in the pod with PODHOOK_COPY_EXCLUDE.", 1)
	}
	return f
}

// StepOutOfMemory explains a step's process that the kernel killed while its container
// kept running. A limit of zero means no limit, or an unknown one.
func StepOutOfMemory(limit int64) Finding {
	const problem = "a process of the step ran out of memory and was killed"
	if limit <= 0 {
		return newFinding(StepOOM, problem).withAdvice("The container has no memory limit of its own: raise the pod's if it has one, and otherwise the container's request.")
	}
	return newFinding(StepOOM, problem+"; the container's limit is %s", resource.NewQuantity(limit, resource.BinarySI))
}
