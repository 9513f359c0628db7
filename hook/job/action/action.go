// Package action runs a container action: a step with an image, and so a pod, of its own.
package action

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/job/build"
	"github.com/podhook/podhook/hook/job/service"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/workspace"
)

// After a cancellation an action has runGrace to stop and return its results, and its pod
// is deleted within closeGrace. GitHub's runner kills the hook after 10 s.
const (
	runGrace   = 8 * time.Second
	closeGrace = 9500 * time.Millisecond
)

// Action is one container action. Call Start, then Run once, and in any case Close.
type Action struct {
	// Job is the action's own pod, once it has started.
	*job.Job

	id     string
	deps   job.Deps
	spec   spec.Job
	parent *job.Job
	lease  state.Lease
	build  build.Request
	// completed is set once the action has run and its files have been returned.
	completed bool
	// runningUIDs lists the users of the job's running actions.
	runningUIDs func() []int
	// fetchDir outlives the action's own state.
	fetchDir string
	// graceCtx ends closeGrace after the call is cancelled.
	graceCtx context.Context
	cancel   context.CancelFunc
}

// New reserves an action, described by its Action field, in the job that has deps.
// parent is nil for a job that has no pod, and so will have no job.Stop.
func New(ctx context.Context, deps job.Deps, parent *job.Job, action spec.Job) (*Action, error) {
	if err := job.BeforeAction(ctx, deps, parent); err != nil {
		return nil, err
	}
	number := rand.Uint32()
	id := fmt.Sprintf("%08x", number)
	lease, err := deps.ActionLeases().Take(id)
	if err != nil {
		return nil, fmt.Errorf("%w: set PODHOOK_STATE_DIR to a writable directory outside the work directory", err)
	}

	action.PodName, action.Action = meta.StepPodName(deps.Name, number), new(*action.Action)
	if parent != nil {
		action.Action.ServiceIP = parent.State.IP
		for _, service := range parent.State.Services {
			action.Action.ServiceHosts = append(action.Action.ServiceHosts, service.Hosts...)
		}
	}
	a := &Action{id: id, spec: action, parent: parent, lease: lease, runningUIDs: deps.ActionUIDs, fetchDir: deps.Dir().Path()}
	a.deps = deps.ForAction(id, a.stepsPod())
	a.build = build.Request{Action: action, Deps: deps.ForAction(id, nil), PodName: meta.BuildPodName(deps.Name, number), Steps: a.stepsPod()}
	a.graceCtx, a.cancel = job.WithGrace(ctx, closeGrace)
	return a, nil
}

// stepsPod is the job whose pod runs the other steps, or nil if those run on the runner.
func (a *Action) stepsPod() *job.Job {
	if a.parent == nil || a.parent.State.ServicesOnly {
		return nil
	}
	return a.parent
}

// Start creates the action's pod. The action itself does not run yet. After an error the
// caller logs it and then calls Close, so that the cause is in the log before the pod is gone.
func (a *Action) Start(ctx context.Context) error {
	plan, err := a.prepare(ctx)
	if err != nil {
		if a.parent != nil {
			a.parent.Stats.Fail(ctx, err)
		}
		return err
	}
	if a.Job, err = job.Start(ctx, a.deps, plan); err != nil {
		if a.spec.Action.Dockerfile != nil {
			return build.ExplainPull(err)
		}
		return err
	}
	action := workspace.ActionContext{User: a.State.User, RunningUIDs: a.runningUIDs, FetchDir: a.fetchDir}
	if other := a.stepsPod(); other != nil {
		action.Job = other.AsJobPod()
	}
	a.Workspace = a.State.Plan.OpenForAction(a.WorkspaceStateDir(), a.Log, action)
	return nil
}

// prepare gets the action's image if it has a Dockerfile. job.Prepare then deletes the build pod.
func (a *Action) prepare(ctx context.Context) (plan job.Plan, err error) {
	if a.spec.Action.Dockerfile != nil {
		if a.spec, err = build.Image(ctx, a.build); err != nil {
			return plan, err
		}
	}
	return job.Prepare(ctx, a.deps, a.spec)
}

// Run is job.Job.Run, with the action's command in place of step.Command.
func (a *Action) Run(ctx context.Context, step job.Step) (_ int, err error) {
	defer func() { a.completed = err == nil && ctx.Err() == nil }()
	return a.RunWith(ctx, step, runGrace, func(graceCtx context.Context) (int, error) {
		if a.parent != nil {
			defer service.Watch(ctx, a.parent.Session)()
		}
		action := a.spec.Action
		if action.Entrypoint == "" {
			return a.runImageEntrypoint(ctx, graceCtx, step.Stdout)
		}
		command := wire.Command{Argv: append([]string{action.Entrypoint}, action.Args...), Dir: action.Dir}
		code, err := a.Exec(ctx, graceCtx, command, step.Stdout, step.Stderr)
		// As in a Docker container, no process outlives the command.
		return code, cmp.Or(err, a.Files().StopSteps(graceCtx))
	})
}

// Hold is job.Job.Hold. An action that ran its image's entrypoint has no container left
// to enter, so its job's pod is kept instead.
func (a *Action) Hold(ctx context.Context, period time.Duration) {
	switch steps := a.stepsPod(); {
	case a.spec.Action.Entrypoint != "":
		a.Job.Hold(ctx, period, 0)
	case steps != nil:
		steps.Hold(ctx, period, 0)
	case period > 0 && ctx.Err() == nil:
		a.Log.Warnf("no pod is kept (%s), since the action's container has exited: name its entrypoint to keep it", job.HoldVariable)
	}
}

// Close deletes the action's pod. That cannot change the step's result, so a failure is a
// warning, and a later call tries again.
func (a *Action) Close(ctx context.Context) {
	defer a.cancel()
	if a.Job != nil {
		a.Job.Close()
	}
	err := job.StopAction(ctx, a.graceCtx, a.deps, a.parent)
	if err != nil {
		a.deps.Log.Warnf("the action's pod may be left behind: %v", err)
	}
	if a.parent != nil && !a.completed {
		a.parent.RecoverFromAction(a.graceCtx, a.id)
	}
	a.lease.Release(err == nil)
}
