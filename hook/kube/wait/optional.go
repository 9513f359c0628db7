package wait

import (
	"fmt"
	"slices"
	"time"

	"github.com/podhook/podhook/hook/diagnose"
)

// Optional names PVCs that the job can do without.
type Optional struct {
	PVCs []string
	// Limit is how long they may delay the pod.
	Limit time.Duration
}

// OptionalError reports a pod that may be blocked by its Optional PVCs, and should be
// replaced by one without them.
type OptionalError struct {
	Elapsed time.Duration
	Cause   diagnose.Finding
}

func (e *OptionalError) Error() string {
	return fmt.Sprintf("after %s, %s", seconds(e.Elapsed), e.Cause)
}

// optionalVerdict returns an *OptionalError, or nil.
func (s state) optionalVerdict() error {
	for _, f := range s.pod.report.Findings {
		if isMountOrPull(f) { // losing a cache to a slow pull is better than failing over a slow mount
			f.Storage = true
		}
		// The scheduler checks volumes only on nodes that have room, and an autoscaler adds no
		// node that could not mount them. So no message need name the PVC that is in the way.
		overdue := s.pod.report.Phase == diagnose.Scheduling && !f.Routine && f.Code != diagnose.SchedulingGated && s.elapsed >= s.options.Start/2
		f.Storage = f.Storage || overdue
		concerned := slices.ContainsFunc(s.optional.PVCs, f.MayConcern)
		limit := min(s.optional.Limit, s.options.Storage, s.options.Start/2)
		if f.Code == diagnose.VolumeNodeConflict || f.Code == diagnose.AttachLimit { // a node has room for the pod without them
			limit = min(limit, raceGrace)
		}
		if concerned && (overdue || s.fatal(f) || s.pod.storage+s.pod.mountOrPull >= limit) {
			return &OptionalError{Elapsed: s.elapsed, Cause: f}
		}
	}
	return nil
}

func isMountOrPull(f diagnose.Finding) bool { return f.Code == diagnose.MountOrPullSlow }
