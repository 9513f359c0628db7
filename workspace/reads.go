package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/podhook/podhook/workspace/mirror"
	"github.com/podhook/podhook/workspace/workflow"
)

// The runner evaluates hashFiles() between calls of the hook, on its own copy of the
// workspace. So whatever the job's patterns match comes back after every step, and the
// job gets a warning whenever that cannot be ensured.

// access returns what the runner does in the workspace. It changes as actions arrive.
func (c *copier) access() workflow.Access {
	job := c.plan.Copy.Workflow
	if job == nil {
		return workflow.Access{Writes: true}
	}
	return job.Access(c.plan.Dirs.Workspace, c.plan.Dirs.ActionsDir())
}

// ActionsDir returns the directory of the downloaded actions, or "".
func (d Dirs) ActionsDir() string {
	for _, input := range d.Inputs {
		if input.Kind == Actions {
			return input.Path
		}
	}
	return ""
}

// partialCopy is saved while files may be staying in the pod.
type partialCopy struct {
	// Exclude is the Step.Exclude, and Reads the includes, of the last pull.
	Exclude []string
	Reads   []mirror.Include
	// Heavy is the latest directory that was found to be heavy.
	Heavy string
}

func (c *copyWorkspace) partialCopyFile() string { return filepath.Join(c.stateDir, "partial-copy") }

func (c *copyWorkspace) loadPartialCopy() (last partialCopy, ok bool) {
	data, err := os.ReadFile(c.partialCopyFile())
	return last, err == nil && json.Unmarshal(data, &last) == nil
}

func sameIncludes(a, b []mirror.Include) bool {
	return slices.EqualFunc(a, b, func(a, b mirror.Include) bool {
		return a.Pattern == b.Pattern && a.FollowLinks == b.FollowLinks && slices.Equal(a.Except, b.Except)
	})
}

// maxActionDepth is above the runner's limit for actions that use each other.
const maxActionDepth = 12

// pullWorkspace pulls the workspace with all that the runner reads, and returns the number of changes.
func (c *copyWorkspace) pullWorkspace(ctx context.Context, pod Pod, step Step) (changes int, err error) {
	settings, tree := c.plan.Copy, c.tree(c.plan.Dirs.Workspace)
	tree.Exclude = slices.Concat(settings.Exclude, step.Exclude)
	tree.HeavyFiles, tree.HeavyBytes = int(settings.HeavyFiles), settings.HeavyBytes
	tree.IncludeAll, tree.KeepLocal = settings.LocalDir, settings.LocalDir
	tree.Boundary = c.boundary()

	last, partial := c.loadPartialCopy()
	now, access := partialCopy{Exclude: step.Exclude, Heavy: last.Heavy}, c.access()
	tree.Exclusive = !access.Writes
	// A watch is exact only for known patterns. A volume on the workspace lets a service
	// map its files, which the agent cannot see.
	watchable := settings.Workflow != nil &&
		!slices.ContainsFunc(c.plan.Dirs.Writable, func(dir string) bool { return contains(tree.Local, dir) || contains(dir, tree.Local) })
	for range maxActionDepth { // a pull may bring a local action, which has patterns of its own
		tree.Include, tree.Watch = access.Reads, watchable && len(access.Unknown) == 0
		var report mirror.Report
		report, err = c.client(pod, pullingWorkspace).Pull(ctx, tree)
		c.logSkipped(report, "the pod")
		c.warnOfNotIncluded(report.NotIncluded)
		if i := slices.IndexFunc(report.Skipped, func(s mirror.Skipped) bool { return s.Reason == mirror.Heavy }); i >= 0 {
			now.Heavy = report.Skipped[i].Path
		}
		if changes += report.Files + report.Deleted; err != nil || report.Files+report.Deleted == 0 {
			break
		}
		if access = c.access(); sameIncludes(access.Reads, tree.Include) {
			break
		}
	}
	if now.Reads = tree.Include; settings.Workflow == nil || now.Heavy == "" && len(tree.Exclude) == 0 {
		if partial {
			_ = os.Remove(c.partialCopyFile()) // at worst, catchUp pulls again
		}
		return changes, err
	}
	c.warnOfUnknown(access.Unknown, now.Heavy)
	if !partial || now.Heavy != last.Heavy || !slices.Equal(now.Exclude, last.Exclude) || !sameIncludes(now.Reads, last.Reads) {
		data, _ := json.Marshal(now) // strings and booleans always encode
		if saveErr := os.WriteFile(c.partialCopyFile(), data, 0o600); err == nil {
			err = saveErr
		}
	}
	return changes, err
}

// catchUp pulls what the patterns of actions that have appeared since the last pull match.
// The runner downloads the actions that a local action uses just before it runs them.
func (c *copyWorkspace) catchUp(ctx context.Context, pod Pod, access workflow.Access) error {
	last, partial := c.loadPartialCopy()
	if !partial {
		return nil
	}
	if c.warnOfUnknown(access.Unknown, last.Heavy); sameIncludes(last.Reads, access.Reads) {
		return nil
	}
	changes, err := c.pullWorkspace(ctx, pod, Step{Exclude: last.Exclude})
	if changes > 0 {
		c.log.Warnf("hashFiles() may have missed files, and a step may have been skipped for it: the runner has just loaded an action " +
			"whose patterns match files that were only in the pod. Later calls see them. To have them in time, " +
			"use that action, or the same hashFiles() call, in a step of the workflow itself")
	}
	return failed(pullingWorkspace, err)
}

// warnOfUnknown warns once in a job of each reason why hashFiles() may not see a file.
func (c *copyWorkspace) warnOfUnknown(reasons []string, heavy string) {
	for _, reason := range reasons[:min(len(reasons), maxListedPaths)] {
		marker := filepath.Join(c.stateDir, fmt.Sprintf("warned-%x", sha256.Sum256([]byte(reason))))
		if errors.Is(os.Mkdir(marker, 0o700), fs.ErrExist) {
			continue
		}
		staying, remedy := "excluded paths stay", "remove them from"
		if heavy != "" {
			staying, remedy = fmt.Sprintf("%q stays", heavy), fmt.Sprintf("add %q to", "!/"+heavy)
		}
		c.log.Warnf("hashFiles() may miss files, and a step may be skipped for it: %s in the pod, and %s. "+
			"If it needs those files, use a literal pattern, or %s PODHOOK_COPY_EXCLUDE", staying, reason, remedy)
	}
}

func (c *copyWorkspace) warnOfNotIncluded(paths []mirror.Skipped) {
	paths = slices.DeleteFunc(paths, func(link mirror.Skipped) bool { // the runner has its own downloaded actions
		target, _ := filepath.EvalSymlinks(filepath.Join(c.plan.Dirs.Workspace, link.Path))
		return link.Reason == mirror.UnfollowedLink && contains(c.plan.Dirs.ActionsDir(), target)
	})
	for _, skipped := range paths[:min(len(paths), maxListedPaths)] {
		c.log.Warnf("the runner cannot read %q for hashFiles() or a local action, because %s", skipped.Path, skipped.Reason)
	}
}
