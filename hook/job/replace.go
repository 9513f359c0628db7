package job

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/kube"
)

// maxPods bounds the pods that one start may lose.
const maxPods = 3

// startOrReplace starts the job, in a new pod if one is lost: no step has run yet, so
// nothing runs twice. timeouts.start covers all of them.
func (s *starter) startOrReplace(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		err := s.startPod(ctx)
		for s.dropPools(ctx, err) { // at most once for each pool
			if err = s.replacePod(ctx, s.plan); err == nil {
				err = s.startPod(ctx)
			}
		}
		cause, _ := fault.Finding(err)
		if !cause.Replaceable() || ctx.Err() != nil || s.stopped() {
			return err
		}
		if attempt == maxPods {
			return fmt.Errorf("%d pods in a row were lost before the first step; the last: %w", maxPods, err)
		}
		s.Log.Warnf("%s; no step has run, so it is replaced (pod %d of at most %d)", cause, attempt+1, maxPods)
		if len(cause.Evidence) > 0 {
			s.Log.Section("why the pod was replaced", cause.Evidence)
		}
		s.job.Stats.Findings = append(s.job.Stats.Findings, cause.Code)
		next, err := s.plan.build(s.plan.input)
		if err == nil {
			err = s.replacePod(ctx, next)
		}
		if err != nil {
			return err
		}
		// A kubelet rejects a pod when the scheduler's view of its node is out of date.
		kube.Sleep(ctx, time.Duration(attempt)*time.Second)
	}
}

// stopped reports whether Stop has begun in another process, which is then what deleted
// the pod. GitLab's runner may call its cleanup while a start is still running.
func (s *starter) stopped() bool {
	_, dirErr := os.Stat(s.Dir().Path())
	_, markErr := os.Stat(s.Dir().Path(concludedMark))
	return dirErr != nil || markErr == nil
}

// replacePod removes the latest pod, and makes next the plan.
func (s *starter) replacePod(ctx context.Context, next Plan) error {
	defer s.logWhileWaiting("the previous pod to terminate")()
	s.closeJob()
	s.cancelLeases(ctx, s.state, nil)
	if s.state.UID != "" { // otherwise the pod was refused
		if err := s.deletePod(ctx, s.state.Pod, s.state.UID, deleteAndWait.forPod(s.plan.Pod)); err != nil {
			return err
		}
	}
	s.unstage(s.state.Plan)
	s.plan, s.state.Instance, s.state.HelperInstance = next, "", ""
	return nil
}
