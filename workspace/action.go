package workspace

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/podhook/podhook/workspace/mirror"
)

// ActionPod marks the plan of a container action's pod. That pod gets the job's files
// before its one step, and the job gets its changes afterwards.
type ActionPod struct {
	// ID is unique among the job's actions.
	ID string `json:"id"`
	// JobUser is the user of the job's own pod. Without one, the job's other
	// steps run on the runner.
	JobUser *User `json:"hostUser,omitempty"`
}

// ForAction returns the plan for an action that uses dirs, which are all in Dirs.Root.
func (p Plan) ForAction(action ActionPod, dirs Dirs) Plan {
	p.Action, p.Dirs, p.ExternalInputs = &action, dirs, nil
	return p
}

// ActionContext is what is known of an action once its pod runs.
type ActionContext struct {
	// User is the one that the action runs as.
	User User
	// RunningUIDs, if set, returns the users of the job's running actions, this one included.
	RunningUIDs func() []int
	// FetchDir is for files that the runner may read after the action's pod is gone.
	FetchDir string
	// Job is the job's own pod, if it has one.
	Job *JobPod
}

// JobPod is the pod of an action's job, with what its Workspace was opened from.
type JobPod struct {
	Plan     Plan
	StateDir string
	Pod      Pod
}

// RecoverFromAction does the job pod's part of AfterStep for an action that did not complete
// that call. It ends the action's access to the job's files, and renews the runner's.
func (j JobPod) RecoverFromAction(ctx context.Context, id string, log Log) error {
	if j.Plan.PVC == nil {
		return nil
	}
	if err := j.Pod.Share(ctx, ShareRequest{Action: id, Done: true}); err != nil {
		return err
	}
	return j.workspace(log).AfterStep(ctx, j.Pod, Step{})
}

func (j JobPod) workspace(log Log) *pvcWorkspace {
	return &pvcWorkspace{&copier{plan: j.Plan, stateDir: j.StateDir, log: log}}
}

// actionDirs are the directories that an action both reads and changes.
func (p Plan) actionDirs() []string {
	dirs := []string{p.Dirs.Workspace}
	for _, input := range p.Dirs.Inputs {
		dirs = append(dirs, input.Path)
	}
	return dirs
}

// eachDir calls f for all dirs in parallel.
func eachDir(ctx context.Context, dirs []string, f func(ctx context.Context, dir string) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	for _, dir := range dirs {
		calls.Go(func() error { return f(ctx, dir) })
	}
	return calls.Wait()
}

// pvcAction mounts the job's PVC. Its user may differ from both the runner's and the job's.
type pvcAction struct {
	*pvcWorkspace
	action ActionContext
	// before lists the files as they were before the action, on a network file system.
	before []string
}

func (a *pvcAction) Fill(context.Context, Pod, User) error { return nil }

// jobUser is the user of the job's other steps, in the group that all share.
func (a *pvcAction) jobUser() User {
	owner := a.plan.PVC.Runner
	if user := a.plan.Action.JobUser; user != nil {
		owner.UID = user.UID
	}
	return owner
}

func (a *pvcAction) BeforeStep(ctx context.Context, pod Pod, step Step) error {
	if err := a.pvcWorkspace.BeforeStep(ctx, pod, step); err != nil {
		return err
	}
	if err := a.shareWithAction(ctx); err != nil {
		return err
	}
	return a.revalidateBeforeAction(ctx, pod)
}

// shareWithAction lets the action's user change the job's files. Only its owner can share
// a file, so the runner and the job each do their part. The job's is undone afterwards.
func (a *pvcAction) shareWithAction(ctx context.Context) error {
	user, runner, job := a.action.User, a.plan.PVC.Runner, a.action.Job
	jobSharesAll := job != nil && (a.jobIsRoot() || a.jobUser().UID == runner.UID)
	if !user.Privileged && user.UID != runner.UID && !jobSharesAll {
		err := a.inRoot(func(root workRoot) error {
			for _, dir := range a.plan.actionDirs() {
				root.shareTree(ctx, root.rel(dir), a.private(), notPrivate)
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	if job == nil {
		return nil
	}
	request := ShareRequest{Action: a.plan.Action.ID, User: User{UID: user.UID, GID: runner.GID}}
	if !user.Privileged && user.UID != a.jobUser().UID {
		for _, dir := range a.plan.actionDirs() {
			request.Dirs = append(request.Dirs, job.Plan.Dirs.PodPath(dir))
		}
		for _, name := range a.private() {
			request.Skip = append(request.Skip, path.Join(job.Plan.podRoot(), name))
		}
	}
	return job.Pod.Share(ctx, request)
}

// jobIsRoot reports whether the job's other steps can use any file as it is.
func (a *pvcAction) jobIsRoot() bool {
	return a.plan.Action.JobUser != nil && a.plan.Action.JobUser.Privileged
}

func (a *pvcAction) AfterStep(ctx context.Context, pod Pod, _ Step) error {
	var err error
	if user := a.action.User; user.UID != a.jobUser().UID || user.Privileged { // root may have created files as any user
		err = a.chownToJobUser(ctx, pod)
	}
	job := a.action.Job
	if job == nil {
		return cmp.Or(err, a.revalidateAfterAction(ctx))
	}
	err = cmp.Or(err, job.Pod.Share(ctx, ShareRequest{Action: a.plan.Action.ID, Done: true}), a.revalidateAfterAction(ctx))
	return cmp.Or(err, job.workspace(a.log).grantReads(ctx, job.Pod, nil, false))
}

func (a *pvcAction) Release(ctx context.Context, pod Pod) error {
	if err := pod.StopSteps(ctx); err != nil {
		return err
	}
	return a.chownToJobUser(ctx, pod)
}

// chownToJobUser gives the job's user access to the files that the action has created.
func (a *pvcAction) chownToJobUser(ctx context.Context, pod Pod) error {
	if a.jobIsRoot() {
		return nil
	}
	owner := a.jobUser()
	skip := []int{owner.UID, a.plan.PVC.Runner.UID}
	if a.action.RunningUIDs != nil { // those still write their files, and share them when they end
		skip = append(skip, slices.DeleteFunc(a.action.RunningUIDs(), func(uid int) bool { return uid == a.action.User.UID })...)
	}
	return eachDir(ctx, a.plan.actionDirs(), func(ctx context.Context, dir string) error {
		return pod.Chown(ctx, a.plan.Dirs.PodPath(dir), owner, skip)
	})
}

// copyAction copies from and to the runner, for a job whose other steps run there.
type copyAction struct{ *copyWorkspace }

func (a *copyAction) Fill(ctx context.Context, pod Pod, _ User) error { return a.own(ctx, pod) }
func (a *copyAction) Release(context.Context, Pod) error              { return nil }

// AfterStep ignores the exclude patterns: a file that stayed in this pod would be lost.
func (a *copyAction) AfterStep(ctx context.Context, pod Pod, step Step) error {
	return eachDir(ctx, a.plan.actionDirs(), func(ctx context.Context, dir string) error {
		tree := a.tree(dir)
		tree.IncludeAll, tree.Exclude, tree.Boundary = true, a.runnerOnlyPatterns(dir, step), a.boundary()
		const activity = "copying from the action's pod"
		report, err := a.client(pod, activity).Pull(ctx, tree)
		a.warnOfSkipped(report)
		return failed(activity, err)
	})
}

// runnerOnlyPatterns returns patterns for the paths in dir that AfterStep must not copy
// back: the runner's private files, and the command files, which Collect fetches.
func (a *copyAction) runnerOnlyPatterns(dir string, step Step) []string {
	var own, patterns []string
	for _, name := range a.private() {
		own = append(own, filepath.Join(a.plan.Dirs.Root, name))
	}
	for _, file := range step.Results {
		own = append(own, filepath.Dir(file))
	}
	for _, name := range own {
		if rel, ok := within(dir, name); ok && rel != "." {
			patterns = append(patterns, path.Join("/", rel))
		}
	}
	return patterns
}

// warnOfSkipped warns of files that are lost with the action's pod.
func (c *copier) warnOfSkipped(report mirror.Report) {
	if len(report.Skipped) > 0 {
		first := report.Skipped[0]
		c.log.Warnf("%d of the action's files are not kept, such as %q, because %s", len(report.Skipped), first.Path, first.Reason)
	}
}

// relayAction copies from and to the job's pod, which has files that the runner lacks.
// The runner then gets the action's changes from that pod, as it gets a step's.
type relayAction struct {
	*copyWorkspace
	job    *copyWorkspace
	jobPod Pod
}

func (a *relayAction) Fill(context.Context, Pod, User) error { return nil }
func (a *relayAction) Release(context.Context, Pod) error    { return nil }

// endpoints returns a directory's location in each of the two pods. The sync state is
// kept with the action's, so two actions never share it.
func (a *relayAction) endpoints(pod Pod, dir, activity string) (job, action mirror.Endpoint) {
	return mirror.Endpoint{Client: a.job.client(a.jobPod, activity), Path: a.job.plan.Dirs.PodPath(dir)},
		mirror.Endpoint{Client: a.client(pod, activity), Path: a.plan.Dirs.PodPath(dir)}
}

func (a *relayAction) BeforeStep(ctx context.Context, pod Pod, step Step) error {
	if err := a.job.BeforeStep(ctx, a.jobPod, step); err != nil {
		return err
	}
	return eachDir(ctx, a.plan.actionDirs(), func(ctx context.Context, dir string) error {
		const activity = "copying to the action's pod"
		job, action := a.endpoints(pod, dir, activity)
		report, err := mirror.Relay(ctx, job, action)
		a.logSkipped(report, "the job's pod")
		return failed(activity, err)
	})
}

func (a *relayAction) sendBack(ctx context.Context, pod Pod, dirs []string) error {
	return eachDir(ctx, dirs, func(ctx context.Context, dir string) error {
		const activity = "copying from the action's pod"
		job, action := a.endpoints(pod, dir, activity)
		report, err := mirror.Relay(ctx, action, job)
		a.warnOfSkipped(report)
		return failed(activity, err)
	})
}

func (a *relayAction) FetchFile(ctx context.Context, pod Pod, file string) (string, error) {
	return a.fetchCopy(ctx, pod, file)
}

func (a *relayAction) Collect(ctx context.Context, pod Pod, files []string) error {
	needed := slices.DeleteFunc(a.plan.actionDirs(), func(dir string) bool {
		return !slices.ContainsFunc(files, func(file string) bool { return contains(dir, file) })
	})
	if err := a.sendBack(ctx, pod, needed); err != nil {
		return err
	}
	return a.job.Collect(ctx, a.jobPod, files)
}

func (a *relayAction) AfterStep(ctx context.Context, pod Pod, step Step) error {
	if err := a.sendBack(ctx, pod, a.plan.actionDirs()); err != nil {
		return err
	}
	return a.job.AfterStep(ctx, a.jobPod, step)
}
