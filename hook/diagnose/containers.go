package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/podhook/podhook/hook/pod/meta"

	corev1 "k8s.io/api/core/v1"
)

// statusUnknown is the reason that the kubelet gives for a terminated pod's containers
// that it cannot find. Their exit code is synthetic.
const statusUnknown = "ContainerStatusUnknown"

// container joins a container's spec and status.
type container struct {
	spec   corev1.Container
	status corev1.ContainerStatus
	// init is also set for podhook's init container if that runs as a regular one.
	init bool
}

func containers(pod *corev1.Pod) []container {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	var all []container
	for i, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		c := container{spec: spec, init: i < len(pod.Spec.InitContainers) || spec.Name == meta.InitContainer}
		if j := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name }); j >= 0 {
			c.status = statuses[j]
		}
		all = append(all, c)
	}
	return all
}

// named returns the zero value for a container that the pod does not have.
func named(pod *corev1.Pod, name string) container {
	for _, c := range containers(pod) {
		if c.spec.Name == name {
			return c
		}
	}
	return container{}
}

func (c container) sidecar() bool {
	return c.init && c.spec.RestartPolicy != nil && *c.spec.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// finding attributes the failure of an init container or the helper to the
// infrastructure, since podhook or the administrator defines them. The exception is
// the helper's memory use, which depends on the job.
func (c container) finding(code Code, format string, args ...any) Finding {
	f := newFinding(code, format, args...)
	f.Container = c.spec.Name
	if c.init || c.spec.Name == meta.HelperContainer && code != OutOfMemory {
		f.Fault = Infrastructure
	}
	return f
}

// waitingError returns a container's Waiting state if its reason indicates an error,
// and otherwise nil.
func waitingError(status corev1.ContainerStatus) *corev1.ContainerStateWaiting {
	// The last three are Azure Container Instances states, which a virtual node passes through.
	routine := []string{"", "ContainerCreating", "PodInitializing", "Waiting", "Pending", "Creating"}
	if waiting := status.State.Waiting; waiting != nil && !slices.Contains(routine, waiting.Reason) {
		return waiting
	}
	return nil
}

func (s Snapshot) needs(c container) bool {
	return len(s.Needed) == 0 || slices.Contains(s.Needed, c.spec.Name)
}

// waitingContainers returns the needed containers that have yet to run.
func (s Snapshot) waitingContainers() []container {
	return slices.DeleteFunc(containers(s.Pod), func(c container) bool {
		return !s.needs(c) || c.status.State.Running != nil || c.status.State.Terminated != nil || c.status.LastTerminationState.Terminated != nil
	})
}

func (s Snapshot) containerFindings() []Finding {
	initialized := condition(s.Pod, corev1.PodInitialized).Status == corev1.ConditionTrue
	if meta.CopiesAgentInPostStart(&s.Pod.Spec) {
		initialized = named(s.Pod, meta.InitContainer).status.State.Running != nil || named(s.Pod, meta.JobContainer).status.State.Running != nil
	}
	var findings []Finding
	for _, c := range containers(s.Pod) {
		if blocking := c.init && !initialized; !blocking && !s.needs(c) {
			continue
		}
		if f, ok := s.containerFinding(c); ok {
			findings = append(findings, f)
		}
	}
	return findings
}

func (s Snapshot) containerFinding(c container) (Finding, bool) {
	name, state, waiting := c.spec.Name, c.status.State, waitingError(c.status)
	switch {
	case state.Terminated != nil:
		return s.exited(c, state.Terminated)
	case waiting != nil && waiting.Reason == "CrashLoopBackOff" && c.status.LastTerminationState.Terminated != nil:
		return s.exited(c, c.status.LastTerminationState.Terminated)
	case waiting != nil && containsAny(waiting.Reason, "Image", "RegistryUnavailable", "SignatureValidationFailed"):
		return s.pullFinding(c, waiting), !s.pullingAgain(c.spec.Image)
	case waiting != nil && strings.Contains(waiting.Message, "failed to create subPath directory"):
		return s.subPathFinding(c, waiting), true
	case waiting != nil:
		f := c.finding(ContainerNotCreated, "the node cannot start container %s", name).withEvidence(waiting.Reason + ": " + waiting.Message)
		// Slow storage or a busy runtime cause these, and the kubelet tries again.
		if containsAny(waiting.Message, "context deadline exceeded", "failed to reserve container name", "failed to sync") {
			f = f.withVerdict(Wait).withAdvice("The node will try again. If this persists, check its load and its storage.")
		}
		if strings.Contains(waiting.Message, "no command specified") {
			f = f.withVerdict(FailNow).withAdvice("Its image has no entrypoint and no command: name one for it.")
		}
		return f, true
	case state.Running != nil && c.init && !meta.CopiesAgentInPostStart(&s.Pod.Spec) && (!c.sidecar() || c.status.Started == nil || !*c.status.Started):
		f := c.finding(InitContainerRunning, "init container %s is still running", name)
		if c.sidecar() {
			f = c.finding(InitContainerRunning, "sidecar %s has not passed its startup probe", name)
		}
		f.Routine = s.sinceScheduled() < normalPullTime
		return f, true
	default:
		return Finding{}, false
	}
}

// subPathFinding explains a volume in which the kubelet cannot create a directory. The
// kubelet does not pass on the error, and slow storage causes one too, so only time tells.
func (s Snapshot) subPathFinding(c container, waiting *corev1.ContainerStateWaiting) Finding {
	volume := between(waiting.Message, `volumeMount "`, `"`)
	pvcs := slices.DeleteFunc(s.pvcs(), func(pvc pvcInfo) bool {
		return !slices.ContainsFunc(s.Pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume && pvcName(s.Pod, v) == pvc.name })
	})
	f := findingForPVCs(pvcs, ContainerNotCreated, "the node cannot create a directory in a volume").
		withEvidence(waiting.Reason + ": " + waiting.Message).
		withAdvice("Check that the volume is not full or read-only, and that root may write to it (NFS: root_squash). The kubelet's log has the error.")
	f.Container, f.Storage, f.inline = c.spec.Name, true, s.inline(volume)
	if s.sinceScheduled() < normalPullTime {
		return f.withVerdict(Wait)
	}
	return f
}

func (s Snapshot) exited(c container, end *corev1.ContainerStateTerminated) (Finding, bool) {
	over := meta.Ended(s.Pod)
	var f Finding
	switch {
	case end.Reason == statusUnknown, c.sidecar() && over:
		return Finding{}, false
	case c.sidecar():
		return c.finding(SidecarCrashing, "sidecar %s keeps exiting", c.spec.Name).withEvidence(describeExit(end)), true
	case end.ExitCode == 0 && c.status.State.Terminated != nil && (c.init || len(s.Needed) == 0):
		return Finding{}, false
	case end.Reason == "OOMKilled":
		f = outOfMemory(s.Pod, c, end)
	case c.init:
		f = c.finding(InitContainerFailed, "init container %s failed", c.spec.Name).withEvidence(describeExit(end))
	default:
		f = c.finding(ContainerExited, "container %s has exited", c.spec.Name).withEvidence(describeExit(end))
	}
	if s.Pod.Spec.RestartPolicy != corev1.RestartPolicyNever && !over {
		f = f.withVerdict(FailAfterGrace)
	}
	return f, true
}

func describeExit(end *corev1.ContainerStateTerminated) string {
	return strings.TrimSuffix(fmt.Sprintf("%s, exit code %d: %s", end.Reason, end.ExitCode, end.Message), ": ")
}

// FailedPull reports whether a node has tried to get the image of f.Container, and could not.
func (f Finding) FailedPull() bool {
	return slices.Contains([]Code{ImageNotFound, ImagePullDenied, ACRPullDenied, ImagePullFailing}, f.Code)
}

// pullingAgain reports whether a retried pull has outlasted the one that failed. The
// container's status shows that failure until the retry ends.
func (s Snapshot) pullingAgain(image string) bool {
	newest := func(reason, prefix string) time.Time {
		for _, event := range s.podHistory().with(reason) {
			if strings.HasPrefix(event.Message, fmt.Sprintf("%s %q", prefix, image)) {
				return lastSeen(event)
			}
		}
		return time.Time{}
	}
	began, failed := newest("Pulling", "Pulling image"), newest("Failed", "Failed to pull image")
	return !failed.IsZero() && began.After(failed) && s.Now.Sub(began) > retrySlack
}

func (s Snapshot) pullFinding(c container, waiting *corev1.ContainerStateWaiting) Finding {
	image := c.spec.Image
	evidence := waiting.Reason + ": " + waiting.Message
	if waiting.Message == fmt.Sprintf("Back-off pulling image %q", image) {
		for _, f := range s.Earlier {
			if f.Container == c.spec.Name && f.FailedPull() && s.Access[Events] != Read {
				return f
			}
		}
		for _, event := range slices.Backward(s.podHistory().with("Failed")) {
			if strings.HasPrefix(event.Message, fmt.Sprintf("Failed to pull image %q", image)) {
				evidence = cite(event)
			}
		}
	}
	subject := fmt.Sprintf("image %s of container %s", image, c.spec.Name)
	cause := strings.ToLower(strings.ReplaceAll(evidence, `"`+image+`"`, ""))
	var f Finding
	switch {
	case waiting.Reason == "InvalidImageName":
		f = c.finding(ImageNameInvalid, "%s has an invalid name", subject)
	case waiting.Reason == "ErrImageNeverPull":
		f = c.finding(ImageNotFound, "%s is not on the node", subject).withAdvice("Load the image onto the node, or change imagePullPolicy from Never.")
	case containsAny(cause, "toomanyrequests", "429 too many", "dial tcp", "i/o timeout"):
		f = c.finding(ImagePullFailing, "%s cannot be pulled at present", subject)
	// The kubelet reports the result for each set of registry credentials. NotFound means
	// that one was accepted, so the other errors are irrelevant.
	case containsAny(cause, "code = notfound", "no match for platform"):
		f = c.finding(ImageNotFound, "%s does not exist", subject)
	case containsAny(cause, "401 unauthorized", "403 forbidden", "unauthorized: ", "denied: ", "access denied", "authorization failed",
		"no basic auth credentials", "signaturevalidationfailed"):
		f = c.finding(ImagePullDenied, "access to %s was refused", subject)
		if acr, ok := s.acrDenied(c, cause); ok {
			f = acr
		}
	case containsAny(cause, ": not found", "404 not found", "manifest unknown", "name unknown", "no matching manifest"):
		f = c.finding(ImageNotFound, "%s does not exist", subject)
	default:
		f = c.finding(ImagePullFailing, "%s cannot be pulled at present", subject)
	}
	// If an init container uses one of the job's images, as an action's does, a bad image
	// is the job's fault.
	switch chosen := slices.ContainsFunc(s.Pod.Spec.Containers, func(other corev1.Container) bool {
		return other.Image == image && other.Name != meta.HelperContainer && other.Name != meta.InitContainer
	}); {
	case chosen && defaults(f.Code).Fault == Job:
		f.Fault = Job
	case c.spec.Name == meta.HelperContainer:
		f = f.withAdvice("%s PODHOOK_HELPER_IMAGE sets this image.", f.Advice)
	case c.spec.Name == meta.InitContainer:
		f = f.withAdvice("%s PODHOOK_AGENT_IMAGE sets this image.", f.Advice)
	}
	return f.withEvidence(evidence)
}

// starting describes a pod that is starting with no known problem.
func (s Snapshot) starting(waiting []container) Finding {
	var names []string
	for _, c := range waiting {
		names = append(names, fmt.Sprintf("%s (%s)", c.spec.Name, c.spec.Image))
	}
	f := newFinding(Starting, "node %s is preparing container %s", s.Pod.Spec.NodeName, strings.Join(names, ", "))
	events := s.podHistory()
	for _, pull := range events.with("Pulling") {
		image := between(pull.Message, `"`, `"`)
		if !slices.ContainsFunc(events.with("Pulled"), func(e corev1.Event) bool { return between(e.Message, `"`, `"`) == image }) {
			f = newFinding(Starting, "node %s is pulling image %s", s.Pod.Spec.NodeName, image)
		}
	}
	f.Routine = s.sinceScheduled() < normalPullTime
	return f
}
