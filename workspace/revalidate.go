package workspace

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/podhook/podhook/workspace/netfs"
)

// On NFS and SMB the runner and each pod may have a client cache of their own. The
// methods here bring those caches up to date, and do nothing on other storage.

// relative returns those of the runner's paths that are in the work directory, relative to it.
func (c *pvcWorkspace) relative(paths ...string) (names []string) {
	for _, path := range paths {
		if name, ok := within(c.plan.Dirs.Root, path); ok {
			names = append(names, name)
		}
	}
	return names
}

func (c *pvcWorkspace) trees(depth int, dirs ...string) (trees []netfs.Tree) {
	for _, name := range c.relative(dirs...) {
		trees = append(trees, netfs.Tree{Path: name, Depth: depth})
	}
	return trees
}

// revalidateFiles shows the runner the current state of files.
func (c *pvcWorkspace) revalidateFiles(ctx context.Context, files []string) {
	if c.plan.PVC.CachesLookups && len(files) > 0 {
		netfs.Revalidate(ctx, c.plan.Dirs.Root, c.relative(files...))
	}
}

// revalidateInputs shows the pod what the runner has written since the last step.
// The runner writes only near the top of each input, so the cost is bounded, unless
// a plugin action such as actions/checkout@v1 has written to the workspace.
func (c *pvcWorkspace) revalidateInputs(ctx context.Context, pod Pod) error {
	if !c.plan.PVC.CachesLookups {
		return nil
	}
	dirs := c.plan.Dirs
	depths := map[InputKind]int{Temp: 1, Actions: 3, ToolCache: 0}
	workspaceDepth := 0
	if before, _ := os.ReadFile(c.dirTimesFile()); !bytes.Equal(before, c.dirTimes()) {
		workspaceDepth = netfs.AnyDepth
	}
	trees := append(c.trees(0, dirs.Root), c.trees(workspaceDepth, dirs.Workspace)...)
	for _, input := range dirs.Inputs {
		trees = append(trees, c.trees(depths[input.Kind], input.Path)...)
	}
	return pod.Revalidate(ctx, c.plan.podRoot(), nil, trees)
}

// dirTimes returns the modification times of the directories at the top of the workspace.
// Every checkout changes one of them, .git.
func (c *pvcWorkspace) dirTimes() (times []byte) {
	entries, _ := os.ReadDir(c.plan.Dirs.Workspace)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if info, err := entry.Info(); err == nil {
			times = fmt.Appendf(times, "%q %d\n", entry.Name(), info.ModTime().UnixNano())
		}
	}
	return times
}

// dirTimesFile holds dirTimes as they were when the last step ended.
func (c *pvcWorkspace) dirTimesFile() string { return filepath.Join(c.stateDir, "directory-times") }

func (c *pvcWorkspace) saveDirTimes() {
	_ = os.WriteFile(c.dirTimesFile(), c.dirTimes(), 0o600) // without it, the next step lists the workspace
}

// watchWorkspace has the pod record its changes for revalidateWorkspace.
func (c *pvcWorkspace) watchWorkspace(ctx context.Context, pod Pod) error {
	if !c.plan.PVC.CachesLookups {
		return nil
	}
	c.saveDirTimes()
	_, _, err := pod.Changes(ctx, c.plan.podRoot(), c.relative(c.plan.Dirs.Workspace)[0])
	return err
}

// revalidateWorkspace shows the runner what the pod has changed since the last step. It
// returns those paths if complete is set.
func (c *pvcWorkspace) revalidateWorkspace(ctx context.Context, pod Pod) (paths []string, complete bool, err error) {
	if !c.plan.PVC.CachesLookups {
		return nil, false, nil
	}
	dirs := c.plan.Dirs
	workspace := c.relative(dirs.Workspace)
	if paths, complete, err = pod.Changes(ctx, c.plan.podRoot(), workspace[0]); err != nil {
		return nil, false, err
	}
	// The agent changes the workspace's own mode at the end of each step.
	if netfs.Revalidate(ctx, dirs.Root, append(workspace, paths...)); !complete {
		netfs.List(ctx, dirs.Root, c.trees(netfs.AnyDepth, dirs.Workspace), nil)
	}
	c.saveDirTimes()
	return paths, complete, ctx.Err()
}

// An action's pod lives for one step, and its agent may start after the action.
// So its changes are found by listing the directories before and after it.

func (a *pvcAction) wholeTrees() []netfs.Tree {
	return a.trees(netfs.AnyDepth, a.plan.actionDirs()...)
}

func (a *pvcAction) revalidateBeforeAction(ctx context.Context, pod Pod) error {
	if !a.plan.PVC.CachesLookups {
		return nil
	}
	a.before = netfs.List(ctx, a.plan.Dirs.Root, a.wholeTrees(), nil)
	return pod.Revalidate(ctx, a.plan.podRoot(), nil, a.wholeTrees())
}

func (a *pvcAction) revalidateAfterAction(ctx context.Context) error {
	if !a.plan.PVC.CachesLookups {
		return nil
	}
	// Listing shows new entries. On SMB a deleted one must be revalidated by name.
	after := netfs.List(ctx, a.plan.Dirs.Root, a.wholeTrees(), nil)
	slices.Sort(after)
	deleted := slices.DeleteFunc(a.before, func(name string) bool {
		_, exists := slices.BinarySearch(after, name)
		return exists
	})
	deleted = deleted[:min(len(deleted), netfs.MaxChanges)]
	netfs.Revalidate(ctx, a.plan.Dirs.Root, deleted)
	if job := a.action.Job; job != nil {
		return job.Pod.Revalidate(ctx, job.Plan.podRoot(), deleted, a.wholeTrees())
	}
	return ctx.Err()
}
