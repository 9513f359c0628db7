package diagnose

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/diagnose/csi"
	"github.com/podhook/podhook/hook/pod/meta"
)

// mounted reports whether the kubelet is known to have mounted the pod's volumes.
func (s Snapshot) mounted() bool {
	if s.AgentCopied || condition(s.Pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
		return true
	}
	for _, status := range slices.Concat(s.Pod.Status.InitContainerStatuses, s.Pod.Status.ContainerStatuses) {
		if status.State.Running != nil || status.State.Terminated != nil || waitingError(status) != nil {
			return true
		}
	}
	return s.podHistory().last("FailedCreatePodSandBox", "Pulling", "Pulled") != ""
}

// unmounted examines a scheduled pod in which no container has been created yet.
func (s Snapshot) unmounted() Report {
	pvcs := s.pvcs()
	report := Report{Phase: Mounting, Findings: s.pvcFindings()}
	if f, booting := s.nodeNotReady(); booting {
		// Its CSI drivers are not up either, which says nothing about the storage.
		report.Findings = append(report.Findings, f)
		if len(pvcs) == 0 {
			report.Phase = Pulling
		}
	} else if attach := s.attachFindings(); len(attach) > 0 {
		report.Phase, report.Findings = Attaching, append(report.Findings, attach...)
	} else {
		report.Findings = append(report.Findings, s.mountFindings()...)
	}
	if len(report.Findings) > 0 {
		return report
	}
	if len(pvcs) == 0 {
		report.Phase = Pulling
	}
	tied := slices.IndexFunc(pvcs, func(c pvcInfo) bool {
		return c.sharedWithRunner && c.has(corev1.ReadWriteOnce) && len(c.spec.AccessModes) == 1 && s.Runner.Spec.NodeName != s.Pod.Spec.NodeName
	})
	var f Finding
	switch {
	case len(s.Pod.Status.ContainerStatuses) == 0:
		f = newFinding(NodeNotReady, "node %s has not reported on the pod yet", s.Pod.Spec.NodeName)
		f.Routine = s.sinceScheduled() < normalSetupTime
	case len(pvcs) == 0:
		f = s.starting(s.waitingContainers())
	case s.Access[Events] != Read && tied >= 0:
		f = pvcs[tied].finding(MultiAttach, "is ReadWriteOnce; the runner has it mounted on %s, and the pod is on %s",
			s.Runner.Spec.NodeName, s.Pod.Spec.NodeName)
		f.Routine = s.sinceScheduled() < normalSetupTime // a volume that needs no attachment can still be mounted
	case s.Access[Events] != Read && s.mayBePulling():
		f = findingForPVCs(pvcs, MountOrPullSlow, "the node is either pulling the first images or mounting a volume")
		f.Routine = s.sinceScheduled() < normalPullTime
	default:
		f = findingForPVCs(pvcs, MountSlow, "node "+s.Pod.Spec.NodeName+" has not mounted a volume yet").withEvidence(s.podHistory().last("FailedMount"))
		f.Routine = s.sinceScheduled() < normalSetupTime
		if s.attaching() {
			report.Phase = Attaching
		}
	}
	report.Findings = []Finding{f}
	return report
}

// mayBePulling reports whether a slow pull could be why the pod's status shows
// no sandbox. The kubelet writes no status between mounting the volumes and
// starting the first init container, or all containers if there is none, so
// PodReadyToStartContainers stays false during those pulls.
func (s Snapshot) mayBePulling() bool {
	spec := s.Pod.Spec
	runner := corev1.PodSpec{}
	if s.Runner != nil {
		runner = s.Runner.Spec
	}
	uses := func(containers []corev1.Container, image string) bool {
		return slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Image == image })
	}
	absent := func(c corev1.Container) bool {
		besideRunner := runner.NodeName == spec.NodeName && uses(slices.Concat(runner.InitContainers, runner.Containers), c.Image)
		return c.ImagePullPolicy != corev1.PullNever && !besideRunner
	}
	if len(spec.InitContainers) == 0 && s.Access[Execs] != Read {
		return slices.ContainsFunc(spec.Containers, absent)
	}
	// Only the agent's own image is known to be small.
	all := slices.Concat(spec.InitContainers, spec.Containers, runner.Containers)
	first := all[0]
	small := first.Name == meta.InitContainer && !uses(all[max(len(spec.InitContainers), 1):], first.Image)
	return absent(first) && !small
}

// nodeNotReady finds a node that is still booting, or has stopped. It uses the Node's
// status if that is readable, and otherwise the kubelet's latest event.
func (s Snapshot) nodeNotReady() (Finding, bool) {
	f := newFinding(NodeNotReady, "node %s is not ready to start the pod", s.Pod.Spec.NodeName)
	if s.Node != nil {
		for _, c := range s.Node.Status.Conditions {
			if c.Type == corev1.NodeReady {
				return f.withEvidence(quote(c.Reason, c.Message)), c.Status != corev1.ConditionTrue
			}
		}
	}
	if latest := s.podHistory().with("NetworkNotReady", "FailedMount"); len(latest) > 0 && latest[0].Reason == "NetworkNotReady" {
		return f.withEvidence(cite(latest[0])), true
	}
	return Finding{}, false
}

// attaching reports whether the node lists one of the pod's volumes as in use, but not
// as attached.
func (s Snapshot) attaching() bool {
	return s.Node != nil && slices.ContainsFunc(s.Volumes, func(volume corev1.PersistentVolume) bool {
		if volume.Spec.CSI == nil {
			return false
		}
		name := corev1.UniqueVolumeName("kubernetes.io/csi/" + volume.Spec.CSI.Driver + "^" + volume.Spec.CSI.VolumeHandle)
		return slices.Contains(s.Node.Status.VolumesInUse, name) &&
			!slices.ContainsFunc(s.Node.Status.VolumesAttached, func(a corev1.AttachedVolume) bool { return a.Name == name })
	})
}

// volumeIn returns the volume that an attach or mount event names. For a PVC
// that is its PersistentVolume's name, and otherwise the name in the pod's spec.
func volumeIn(event corev1.Event) string { return between(event.Message, `for volume "`, `"`) }

// inline reports whether volume is one of the pod's that has no PVC.
func (s Snapshot) inline(volume string) bool {
	return slices.ContainsFunc(s.Pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume && pvcName(s.Pod, v) == "" })
}

// volumeFinding returns a finding that names the PVCs to which the event's volume may belong.
func (s Snapshot) volumeFinding(code Code, problem string, event corev1.Event) Finding {
	volume := volumeIn(event)
	if s.inline(volume) {
		f := newFinding(code, "%s: volume %s", problem, volume).withEvidence(cite(event))
		f.inline = true
		return f
	}
	return findingForPVCs(s.pvcsOf(volume), code, problem).withEvidence(cite(event))
}

// pvcsOf returns the PVCs to which a PersistentVolume may belong.
func (s Snapshot) pvcsOf(volume string) []pvcInfo {
	return slices.DeleteFunc(s.pvcs(), func(c pvcInfo) bool {
		return volume != "" && c.object != nil && c.object.Spec.VolumeName != volume
	})
}

// byVolume splits events by the volume that they name, the most recently named first.
func (h history) byVolume() []history {
	var groups []history
	for _, event := range h {
		i := slices.IndexFunc(groups, func(group history) bool { return volumeIn(group[0]) == volumeIn(event) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], event)
	}
	return groups
}

func multiAttach(event corev1.Event) bool {
	return containsAny(event.Message, "Multi-Attach error", "already exclusively attached", "already used by")
}

func (s Snapshot) attachFindings() []Finding {
	var findings []Finding
	for _, events := range s.podHistory().with("FailedAttachVolume", "SuccessfulAttachVolume").byVolume() {
		switch newest := events[0]; {
		case len(events.with("SuccessfulAttachVolume")) > 0:
		case multiAttach(newest):
			f := s.volumeFinding(MultiAttach, "a volume is attached to another node than "+s.Pod.Spec.NodeName, newest)
			if s.attachedToRunner(f.PVC, newest) {
				f = f.withVerdict(FailNow).withEvidence("the runner has it attached on node " + s.Runner.Spec.NodeName)
			}
			findings = append(findings, f)
		default:
			findings = append(findings, s.volumeFailure(csi.Attach, AttachFailed, "a volume cannot be attached to node "+s.Pod.Spec.NodeName, events.without(multiAttach)))
		}
	}
	return findings
}

// attachedToRunner reports whether a Multi-Attach error is permanent, because the
// runner uses the volume.
func (s Snapshot) attachedToRunner(pvc string, event corev1.Event) bool {
	if s.Runner == nil || s.Runner.Spec.NodeName == s.Pod.Spec.NodeName {
		return false
	}
	users := strings.Fields(strings.ReplaceAll(between(event.Message, "by pod(s) ", " and "), ",", " "))
	return slices.Contains(PVCNames(s.Runner), pvc) || slices.Contains(users, s.Runner.Name)
}

// mountFindings returns at most one finding for each volume.
func (s Snapshot) mountFindings() []Finding {
	// The kubelet's periodic summary says only that it is still waiting.
	all := s.podHistory().with("FailedMount", "FailedMapVolume", "VolumePermissionChangeInProgress").without(func(e corev1.Event) bool {
		return strings.HasPrefix(e.Message, "Unable to attach or mount volumes") && !strings.Contains(e.Message, "error processing PVC")
	})
	var findings []Finding
	for _, events := range all.byVolume() {
		f, ok := s.kubeletMountFinding(events[0])
		switch {
		case !ok:
			// The driver has been called since, so the kubelet's earlier obstacles are gone.
			events = events.without(func(e corev1.Event) bool { _, ok := s.kubeletMountFinding(e); return ok })
			f = s.volumeFailure(csi.Mount, MountFailed, "node "+s.Pod.Spec.NodeName+" cannot mount a volume", events)
		case f.Code == VolumeSourceMissing && s.stale(events[:1]): // no event says that a volume has been mounted
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

// kubeletMountFinding explains a mount event that is not a driver's error.
func (s Snapshot) kubeletMountFinding(event corev1.Event) (Finding, bool) {
	node, message := "node "+s.Pod.Spec.NodeName, event.Message
	switch {
	case event.Reason == "VolumePermissionChangeInProgress":
		return s.volumeFinding(OwnershipSlow, node+" is applying fsGroup to every file of a volume", event), true
	case strings.Contains(message, `\csi-proxy-`): // one of its named pipes, not an error that csi-proxy returned
		return s.volumeFinding(CSIProxyMissing, "the CSI driver cannot reach csi-proxy on Windows "+node, event), true
	case s.windows() && strings.Contains(message, "csi.sock") && strings.Contains(message, "actively refused"):
		return s.volumeFinding(CSIProxyMissing, "the CSI driver has stopped on Windows "+node+", as it does without csi-proxy", event), true
	case strings.Contains(message, "not found in the list of registered CSI drivers"):
		f := s.volumeFinding(DriverNotRegistered, "CSI driver "+between(message, "driver name ", " ")+" is not registered on "+node, event)
		if s.windows() {
			f = f.withAdvice("%s On Windows the driver cannot start without csi-proxy, unless it runs as a HostProcess container.", f.Advice)
		}
		return f, true
	case s.inline(volumeIn(event)) && containsAny(message, `secret "`, `configmap "`) && strings.HasSuffix(message, "not found"):
		return s.volumeFinding(VolumeSourceMissing, "a Secret or ConfigMap does not exist", event), true
	default:
		return Finding{}, false
	}
}

func (s Snapshot) windows() bool {
	return (s.Pod.Spec.OS != nil && s.Pod.Spec.OS.Name == corev1.Windows) ||
		s.Pod.Spec.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows) ||
		(s.Node != nil && s.Node.Labels[corev1.LabelOSStable] == string(corev1.Windows))
}

// sandboxFindings reports a sandbox failure that nothing has superseded.
func (s Snapshot) sandboxFindings() []Finding {
	events := s.podHistory()
	failure := events.last("FailedCreatePodSandBox")
	if failure == "" || events.last("Pulling", "Pulled") != "" || condition(s.Pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
		return nil
	}
	return []Finding{newFinding(SandboxFailed, "node %s cannot set up the pod's sandbox", s.Pod.Spec.NodeName).withEvidence(failure)}
}
