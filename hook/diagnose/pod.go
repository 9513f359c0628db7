package diagnose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/pod/meta"
)

// How long a healthy pod may take to get a node, its volumes, and its containers.
const (
	normalSchedulingTime = 2 * time.Second
	normalSetupTime      = 10 * time.Second
	normalPullTime       = time.Minute
)

// rules registers the diagnoses that apply to a pod that has not started, in any phase.
// Each returns nothing if it does not recognise the pod.
var rules = []func(Snapshot) []Finding{
	Snapshot.unknownWarnings,
}

// Pod explains what keeps the snapshot's pod from running. A pod that has yet
// to start always gets a finding, if only a routine one.
func Pod(s Snapshot) Report {
	report := s.examine()
	if report.Phase != Running && report.Phase != Ended {
		for _, rule := range rules {
			report.Findings = append(report.Findings, rule(s)...)
		}
	}
	for i, f := range report.Findings {
		report.Findings[i] = f.tailored(s.Pod)
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return cmp.Compare(severity(b), severity(a)) })
	report.Blocker = s.blocker(report.Findings)
	if len(report.Findings) > 0 && report.Findings[0].Verdict == Wait {
		report.Findings = append(report.Findings, s.limitedView(report)...)
	}
	return report
}

// severity orders findings. An unrecognised warning event comes last, after routine findings.
func severity(f Finding) int {
	switch {
	case f.Code == Warning:
		return -2
	case f.Routine:
		return -1
	default:
		return int(f.Verdict)
	}
}

func (s Snapshot) examine() Report {
	status := s.Pod.Status
	if finding, ok := disruption(s.Pod); ok {
		return Report{Phase: Ended, Findings: []Finding{finding}}
	}
	if meta.Ended(s.Pod) {
		findings := s.containerFindings()
		if len(findings) == 0 && (status.Phase == corev1.PodFailed || len(s.Needed) > 0) {
			findings = append(findings, ended(s.Pod))
		}
		return Report{Phase: Ended, Findings: findings}
	}
	switch {
	case s.Pod.Spec.NodeName == "":
		return s.unscheduled()
	case !s.mounted():
		return s.unmounted()
	}
	findings := s.containerFindings()
	if unreachable(s.Pod) {
		findings = append(findings, nodeUnreachable(s.Pod))
	}
	if waiting := s.waitingContainers(); len(waiting) > 0 {
		findings = append(findings, s.sandboxFindings()...)
		if len(findings) == 0 {
			findings = append(findings, s.starting(waiting))
		}
		return Report{Phase: Pulling, Findings: findings}
	}
	if probing := s.probeFindings(); len(probing) > 0 {
		return Report{Phase: Pulling, Findings: append(findings, probing...)}
	}
	return Report{Phase: Running, Findings: findings}
}

// blocker decides whether a pod without the runner's PVC could start.
func (s Snapshot) blocker(findings []Finding) Blocker {
	var shared []string
	for _, c := range s.pvcs() {
		if s.Runner == nil || c.sharedWithRunner {
			shared = append(shared, c.name)
		}
	}
	if len(shared) == 0 {
		return NotBlocked
	}
	blocker := NotBlocked
	for _, f := range findings {
		switch {
		case slices.ContainsFunc(shared, f.MayConcern):
			blocker = BlockedByStorage
		case f.Verdict != Wait && blocker == NotBlocked:
			return NotBlocked // a replacement would fail in the same way
		case f.Code == MountOrPullSlow:
			blocker = MaybeBlockedByStorage
		}
	}
	if blocker != NotBlocked || pinnedNode(s.Pod) == "" || s.Pod.Spec.NodeName != "" {
		return blocker
	}
	return pinnedBlocker(findings)
}

// limitedView names the missing RBAC rule that would improve the report most.
func (s Snapshot) limitedView(report Report) []Finding {
	if report.Phase == Running || report.Phase == Ended {
		return nil
	}
	var hidden []string
	for _, source := range []Source{Events, PVCs} {
		if s.Access[source] == Forbidden {
			hidden = append(hidden, string(source))
		}
	}
	switch {
	case len(hidden) > 0:
		return []Finding{newFinding(LimitedView, "these credentials cannot read %s, which may say more", strings.Join(hidden, " or ")).
			withAdvice(`Add this rule to the Role: {apiGroups: [""], resources: [%s], verbs: [get, list]}.`, strings.Join(hidden, ", "))}
	case report.Findings[0].Code == ClaimPending && s.Access[StorageClasses] == Forbidden: // the cause is still unknown
		return []Finding{newFinding(LimitedView, "these credentials cannot read storageclasses, which may say more").
			withAdvice("Grant this rule in a ClusterRole: {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}.")}
	default:
		return nil
	}
}

func (s Snapshot) age() time.Duration { return s.Now.Sub(s.Pod.CreationTimestamp.Time) }

// sinceScheduled is the time since the pod was scheduled.
func (s Snapshot) sinceScheduled() time.Duration {
	if c := condition(s.Pod, corev1.PodScheduled); c.Status == corev1.ConditionTrue && !c.LastTransitionTime.IsZero() {
		return s.Now.Sub(c.LastTransitionTime.Time)
	}
	return s.age()
}

// condition returns the zero value for one that the pod does not have.
func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}
