package wait

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/pod/meta"
)

const (
	// quickStart is how long a healthy start logs nothing.
	quickStart = 5 * time.Second
	// minStateDuration is how long a routine state must last to be logged.
	minStateDuration = time.Second
	// logInterval keeps log lines less than 15 s apart, allowing for late ticks.
	logInterval = 14 * time.Second
	// raceGrace covers the lag of a controller's cache.
	raceGrace = 5 * time.Second
	// retryGrace covers a few of the kubelet's or a provisioner's retries.
	retryGrace = 30 * time.Second
)

// state is the state of a wait. Its methods return a modified copy, and use neither a
// clock nor the cluster. Times are relative to the start of the wait.
type state struct {
	options  Options
	optional Optional
	timeline Timeline
	elapsed  time.Duration // at the last step

	// A summary of the current state, and when it last changed.
	current   string
	changedAt time.Duration

	// What has been logged.
	headline  string
	loggedAt  time.Duration
	explained []string

	pod podState
}

// podState is the part of a state that a replacement pod does not inherit.
type podState struct {
	report       diagnose.Report
	failingSince map[findingKey]time.Duration // when each FailAfterGrace finding first appeared
	storage      time.Duration                // the total time blocked by storage
	mountOrPull  time.Duration                // the total time blocked by either, where it is not known which
	blocked      time.Duration                // the continuous time blocked by sharing the runner's PVC
}

// findingKey identifies a finding independently of its wording.
type findingKey struct {
	code           diagnose.Code
	pvc, container string
}

func keyOf(f diagnose.Finding) findingKey { return findingKey{f.Code, f.PVC, f.Container} }

// decision is the result of a step. The zero value means to keep waiting and log nothing.
type decision struct {
	lines []string
	done  bool
	err   error
}

// stepPod advances the wait with a new snapshot of the pod.
func (s state) stepPod(snapshot diagnose.Snapshot, containers []Container, elapsed time.Duration) (state, decision) {
	if s.options.IgnoreRestarts {
		snapshot.Pod = diagnose.WithoutRestarts(snapshot.Pod)
	}
	snapshot.Needed = unstarted(snapshot.Pod, containers)
	snapshot.Runner = s.options.Runner
	snapshot.Earlier = s.pod.report.Findings
	if len(snapshot.Needed) == 0 && snapshot.Pod.DeletionTimestamp == nil {
		s.timeline = s.timeline.extend(elapsed)
		return s, decision{done: true}
	}
	report := diagnose.Pod(snapshot)
	for i, f := range report.Findings {
		if f.FailedPull() && slices.ContainsFunc(containers, func(c Container) bool { return c.NoPullRetry && c.Name == f.Container }) {
			report.Findings[i].Verdict = diagnose.FailNow
		}
	}
	return s.step(report, elapsed)
}

// unstarted returns the names of the containers that are still to be waited for.
func unstarted(pod *corev1.Pod, containers []Container) (names []string) {
	for _, c := range containers {
		status := meta.Status(pod, c.Name)
		running := status.State.Running != nil && !meta.Ended(pod) && (!c.Probed || status.Started != nil && *status.Started)
		if exited := ran(status.State) || ran(status.LastTerminationState); !running && (!c.MayExit || !exited) {
			names = append(names, c.Name)
		}
	}
	return names
}

// ran reports whether a container terminated. It ignores the status that the kubelet
// synthesizes for a container it cannot find.
func ran(state corev1.ContainerState) bool {
	return state.Terminated != nil && state.Terminated.Reason != "ContainerStatusUnknown"
}

// step advances the wait with a report on a pod that has not started yet.
func (s state) step(report diagnose.Report, elapsed time.Duration) (state, decision) {
	if len(report.Findings) == 0 {
		report.Findings = []diagnose.Finding{diagnose.Unexplained()}
	}
	s.pod = s.pod.advance(report, s.elapsed, elapsed)
	s.timeline = s.timeline.record(elapsed, report)
	s.elapsed = elapsed
	if err := s.optionalVerdict(); err != nil {
		return s, decision{err: err}
	}
	if err := s.verdict(); err != nil {
		if _, blocked := errors.AsType[*BlockedError](err); blocked {
			s.options.FallbackAfter, s.pod = 0, podState{}
		}
		return s, decision{err: err}
	}
	return s.logLines()
}

// advance attributes the time since the last step to the previous report, and stores the new one.
func (p podState) advance(report diagnose.Report, last, now time.Duration) podState {
	if slices.ContainsFunc(p.report.Findings, isStorage) {
		p.storage += now - last
	} else if slices.ContainsFunc(p.report.Findings, isMountOrPull) {
		p.mountOrPull += now - last
	}
	// Being scheduled is progress, so the timer restarts for the mounts.
	if p.report.Blocker == diagnose.NotBlocked || report.Blocker == diagnose.NotBlocked || hasNode(p.report.Phase) != hasNode(report.Phase) {
		p.blocked = 0
	} else {
		p.blocked += now - last
	}
	failingSince := map[findingKey]time.Duration{}
	for _, f := range report.Findings {
		if f.Verdict != diagnose.FailAfterGrace {
			continue
		}
		since, known := p.failingSince[keyOf(f)]
		if !known {
			since = now
		}
		failingSince[keyOf(f)] = since
	}
	p.report, p.failingSince = report, failingSince
	return p
}

// obstructed reports whether the pod has a finding that is not routine.
func (p podState) obstructed() bool {
	return len(p.report.Findings) > 0 && !p.report.Findings[0].Routine
}

func isStorage(f diagnose.Finding) bool { return f.Storage }

func hasNode(phase diagnose.Phase) bool {
	return phase != diagnose.Provisioning && phase != diagnose.Scheduling
}

// verdict returns the error that ends the wait, or nil to keep waiting.
func (s state) verdict() error {
	report := s.pod.report
	cause, limit := slices.IndexFunc(report.Findings, s.fatal), ""
	if storage := slices.IndexFunc(report.Findings, isStorage); cause < 0 && storage >= 0 && s.pod.storage >= s.options.Storage {
		cause, limit = storage, "storage"
	}
	switch {
	case cause < 0 && s.elapsed >= s.options.Start:
		cause, limit = 0, "start"
	case cause < 0 && s.blockedTooLong(),
		cause >= 0 && s.options.FallbackAfter > 0 && report.Blocker == diagnose.BlockedByStorage && report.Findings[cause].Storage:
		storage := report.Blocker == diagnose.BlockedByStorage || report.Blocker == diagnose.MaybeBlockedByStorage
		return &BlockedError{Elapsed: s.elapsed, Storage: storage, Findings: causeFirst(report.Findings, max(cause, 0))}
	case cause < 0:
		return nil
	}
	return &Error{Phase: report.Phase, Elapsed: s.elapsed, Limit: limit, Findings: causeFirst(report.Findings, cause)}
}

func causeFirst(findings []diagnose.Finding, cause int) []diagnose.Finding {
	return slices.Concat(findings[cause:cause+1], findings[:cause], findings[cause+1:])
}

func (s state) fatal(f diagnose.Finding) bool {
	return f.Verdict == diagnose.FailNow ||
		f.Verdict == diagnose.FailAfterGrace && s.elapsed-s.pod.failingSince[keyOf(f)] >= s.grace(f)
}

func (s state) grace(f diagnose.Finding) time.Duration {
	if f.Cause != "" && s.options.StorageError > 0 {
		return s.options.StorageError
	}
	switch f.Code {
	case diagnose.ImageNotFound, diagnose.ImagePullDenied, diagnose.ACRPullDenied:
		return s.options.ImagePull
	case diagnose.ClaimMissing, diagnose.ClaimLost, diagnose.ServiceAccountMissing, diagnose.RightMissing, diagnose.ExecRefused, diagnose.PodEnded:
		return raceGrace
	default:
		return cmp.Or(s.options.Grace, retryGrace)
	}
}

func (s state) blockedTooLong() bool {
	after := s.options.FallbackAfter
	switch blocker := s.pod.report.Blocker; {
	case after == 0 || blocker == diagnose.NotBlocked:
		return false
	case blocker == diagnose.BlockedBySelector:
		return true
	case blocker == diagnose.MaybeBlockedByStorage:
		// A slow pull is the likelier cause, and is no reason to fall back.
		return s.pod.blocked >= max(after, s.options.Storage)
	default:
		return s.pod.blocked >= after
	}
}

// logLines returns a line if the cause has changed or logInterval has passed, followed
// by the details of each finding that has not been logged yet.
func (s state) logLines() (state, decision) {
	report := s.pod.report
	obstructed := s.pod.obstructed()
	headline := fmt.Sprint(report.Phase, report.Findings[0], obstructed)
	if headline != s.current {
		s.current, s.changedAt = headline, s.elapsed
	}
	changed := headline != s.headline && (obstructed || s.elapsed >= quickStart && s.elapsed-s.changedAt >= minStateDuration)
	if !changed && s.elapsed-s.loggedAt < logInterval {
		return s, decision{}
	}
	s.headline, s.loggedAt = headline, s.elapsed

	// A code refers to the troubleshooting page, so it is omitted for a routine state.
	present := report.Findings[0].Problem
	if obstructed {
		present = report.Findings[0].String()
	}
	if history := report.Findings[0].History(); history != "" {
		present += " (" + history + ")"
	}
	lines := []string{fmt.Sprintf("waiting for %s (%s): %s", report.Phase.Goal(), seconds(s.elapsed), present)}
	for i, f := range report.Findings {
		// Changed evidence is logged again, but the advice only once.
		problem, whole := f.String(), f.String()+strings.Join(f.Evidence, "\n")
		relevant := !f.Routine || (obstructed && f.Code == diagnose.LimitedView)
		if !relevant || slices.Contains(s.explained, whole) {
			continue
		}
		details := f.Details()
		if slices.Contains(s.explained, problem) {
			details = f.Evidence
		}
		s.explained = append(slices.Clip(s.explained), problem, whole)
		indent := "  "
		if i > 0 {
			lines, indent = append(lines, "  also: "+problem), "    "
		}
		for _, detail := range details {
			lines = append(lines, indent+detail)
		}
	}
	return s, decision{lines: lines}
}
