package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/workspace/mirror"
	"github.com/podhook/podhook/workspace/workflow"
)

// copyStrategy gives the pod a volume of its own, and copies changes over the
// connection to the agent.
type copyStrategy struct{}

func (copyStrategy) plan(_ Request, base Plan) (Plan, error) { return base.withCopy(base.Reason), nil }

func (copyStrategy) layout(p Plan) Layout {
	volume := p.Copy.Volume
	if !volume.PVC {
		source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: volume.Size}}
		return Layout{Volumes: []corev1.Volume{{Name: workVolume, VolumeSource: source}}}
	}
	source := corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{
		VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			StorageClassName: volume.StorageClass,
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *volume.Size}},
		}},
	}}
	return Layout{Volumes: []corev1.Volume{{Name: workVolume, VolumeSource: source}}, FSGroup: new(int64(OwnPVCGroup))}
}

func (copyStrategy) open(c *copier, action ActionContext) Workspace {
	switch checkout, job := c.plan.Checkout, action.Job; {
	case checkout != nil && checkout.PooledCache:
		return pvcCache{log: c.log, job: *checkout}
	case checkout != nil && checkout.Store.MaxBytes == 0:
		return noTransfers{}
	case checkout != nil:
		return &cacheWorkspace{copier: c, job: *checkout}
	case job != nil:
		return &relayAction{&copyWorkspace{c}, &copyWorkspace{&copier{plan: job.Plan, stateDir: job.StateDir, log: c.log}}, job.Pod}
	case c.plan.Action != nil:
		return &copyAction{&copyWorkspace{c}}
	}
	return &copyWorkspace{c}
}

// copyWorkspace is the only Workspace that is a security boundary: on the runner
// the pod can write only the workspace, and the files passed to Collect and FetchFile.
type copyWorkspace struct{ *copier }

// Stage creates the input directories that the runner lacks, so that the pod has them
// as it would on a PVC.
func (c *copyWorkspace) Stage(string) error {
	for _, input := range c.plan.Dirs.Inputs {
		if contains(c.plan.Dirs.Root, input.Path) {
			if err := os.MkdirAll(input.Path, 0o755); err != nil {
				return err
			}
		}
	}
	if c.plan.LinkedHome == "" {
		return nil
	}
	root, err := os.OpenRoot(c.plan.Dirs.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	return c.plan.linkHome(workRoot{Root: root})
}

func (c *copyWorkspace) Unstage() error { return nil }

func (c *copyWorkspace) Fill(ctx context.Context, pod Pod, _ User) error {
	if !c.plan.Copy.LocalDir {
		if err := c.removeRepositoriesWithoutObjects(ctx); err != nil {
			return err
		}
	}
	if err := c.own(ctx, pod); err != nil {
		return err
	}
	return c.pushAll(ctx, pod, c.access())
}

func (c *copyWorkspace) pushAll(ctx context.Context, pod Pod, access workflow.Access) error {
	workspace := c.tree(c.plan.Dirs.Workspace)
	workspace.Exclusive = !access.Writes
	if c.plan.Copy.LocalDir {
		workspace.Skip = c.plan.Copy.Exclude
	}
	return c.push(ctx, pod, append(c.inputs(func(Input) bool { return true }), workspace))
}

func (c *copyWorkspace) BeforeStep(ctx context.Context, pod Pod, step Step) error {
	transfers, ctx := errgroup.WithContext(ctx)
	transfers.Go(func() error { return c.sendRuntime(ctx, pod, step.Runtime) })
	transfers.Go(func() error { return c.sendRuntimeDirs(ctx, pod, step) })
	transfers.Go(func() error {
		access := c.access()
		if err := c.pushAll(ctx, pod, access); err != nil {
			return err
		}
		return c.catchUp(ctx, pod, access)
	})
	return transfers.Wait()
}

// fetchInPlace returns the request that fetches a file to its usual path on the runner,
// if the pod may write that path.
func (c *copyWorkspace) fetchInPlace(file string) (mirror.FetchRequest, bool) {
	if name, ok := within(c.plan.Dirs.Workspace, file); ok {
		return mirror.FetchRequest{Tree: c.tree(c.plan.Dirs.Workspace), Name: name, Follow: true}, true
	}
	for _, input := range c.plan.Dirs.Inputs {
		name, ok := within(input.Path, c.plan.throughHomeLink(file))
		top, _, _ := strings.Cut(name, "/")
		if ok && input.Kind == Temp && !slices.Contains(input.Private, top) {
			return mirror.FetchRequest{Tree: c.tree(input.Path), Name: name}, true
		}
	}
	return mirror.FetchRequest{}, false
}

func (c *copyWorkspace) FetchFile(ctx context.Context, pod Pod, file string) (string, error) {
	want, ok := c.fetchInPlace(c.plan.Dirs.RunnerPath(file))
	if !ok {
		return c.fetchCopy(ctx, pod, file)
	}
	want.MaxBytes, want.Follow = maxFetchedFile, true
	report, err := c.client(pod, fetching).Fetch(ctx, want)
	if err == nil && len(report.Skipped) > 0 && report.Skipped[0].Reason == mirror.NotRegular {
		return c.fetchCopy(ctx, pod, file) // its path may lead through a symlink
	}
	c.warnOfIgnored(report.Skipped)
	return file, failed(fetching, err)
}

func (c *copyWorkspace) Collect(ctx context.Context, pod Pod, files []string) error {
	var wants []mirror.FetchRequest
	for _, file := range files {
		if want, ok := c.fetchInPlace(file); ok {
			wants = append(wants, want)
		}
	}
	if len(wants) == 0 {
		return nil
	}
	report, err := c.client(pod, fetching).Fetch(ctx, wants...)
	// A workspace file whose path leads through a symlink is copied by AfterStep.
	c.warnOfIgnored(slices.DeleteFunc(report.Skipped, func(skipped mirror.Skipped) bool {
		return skipped.Reason == mirror.NotRegular &&
			slices.ContainsFunc(wants, func(want mirror.FetchRequest) bool { return want.Follow && want.Name == skipped.Path })
	}))
	return failed(fetching, err)
}

const (
	fetching         = "copying results from the pod"
	pullingWorkspace = "copying the workspace from the pod"
)

func (c *copyWorkspace) warnOfIgnored(files []mirror.Skipped) {
	for _, skipped := range files {
		if skipped.Reason != mirror.Missing {
			c.log.Warnf("%q is ignored, since %s", skipped.Path, skipped.Reason)
		}
	}
}

// boundary is the directory that symlinks from the pod must stay inside.
func (c *copyWorkspace) boundary() mirror.Boundary {
	dirs := c.plan.Dirs
	boundary := mirror.Boundary{Local: dirs.Root, Remote: dirs.PodPath(dirs.Root)}
	for _, input := range dirs.Inputs {
		if input.LinkTarget != "" {
			boundary.ActionsDir = input.Path
		}
	}
	return boundary
}

// unfinished is a file that exists while the runner's workspace is behind the
// pod's. It holds the Step.Exclude with which to catch up.
func (c *copyWorkspace) unfinished() string { return filepath.Join(c.stateDir, "unfinished") }

func (c *copyWorkspace) AfterStep(ctx context.Context, pod Pod, step Step) error {
	// Errors are ignored: without the file, Release merely cannot finish this copy.
	patterns, _ := json.Marshal(step.Exclude)
	_ = os.WriteFile(c.unfinished(), patterns, 0o600)
	_, err := c.pullWorkspace(ctx, pod, step)
	if err == nil || errors.Is(err, mirror.ErrLimit) || errors.Is(err, mirror.ErrNoSpace) { // a retry would fail too
		_ = os.Remove(c.unfinished())
	}
	if err != nil && c.plan.Copy.LocalDir {
		c.log.Warnf("not all changes have come back from the pod")
	}
	return failed(pullingWorkspace, err)
}

// Release finishes a copy that a cancelled last step left undone.
func (c *copyWorkspace) Release(ctx context.Context, pod Pod) error {
	if err := c.catchUp(ctx, pod, c.access()); err != nil {
		return err
	}
	var last Step
	if patterns, err := os.ReadFile(c.unfinished()); err == nil && json.Unmarshal(patterns, &last.Exclude) == nil {
		return c.AfterStep(ctx, pod, last)
	}
	return nil
}
