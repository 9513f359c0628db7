package workspace

import (
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/podhook/podhook/workspace/mirror"
)

// lastGrant lets grantReads look only at what a step has changed.
type lastGrant struct {
	Reads []mirror.Include
	Paths []string
}

// runnerReads returns what the runner may read in the workspace before the next step.
func (c *pvcWorkspace) runnerReads() []mirror.Include {
	access := c.access()
	if len(access.Unknown) > 0 {
		return []mirror.Include{{}}
	}
	for i := range access.Reads {
		access.Reads[i].Except = nil // the runner lists those directories all the same
	}
	return access.Reads
}

// grantReads lets the runner read what hashFiles() and local actions need, although the job has
// made it private. changed lists the paths in the work directory that the last step has changed,
// if complete is set.
func (c *pvcWorkspace) grantReads(ctx context.Context, pod Pod, changed []string, complete bool) error {
	now, saved := lastGrant{Reads: c.runnerReads()}, filepath.Join(c.stateDir, "last-grant")
	if len(now.Reads) == 0 {
		return nil
	}
	workspace, from := c.relative(c.plan.Dirs.Workspace)[0], []string{""}
	var last lastGrant
	if data, _ := os.ReadFile(saved); complete && json.Unmarshal(data, &last) == nil && sameIncludes(last.Reads, now.Reads) && !slices.Contains(changed, workspace) {
		from = last.Paths
		for _, name := range changed {
			if rel, ok := within(workspace, name); ok {
				from = append(from, rel)
			}
		}
	}
	tried := map[string]bool{}
	for len(from) > 0 { // each round shows what is in the directories of the one before
		from = slices.DeleteFunc(mirror.FindUnreadable(ctx, c.plan.Dirs.Workspace, now.Reads, from), func(name string) bool { return tried[name] })
		var names, files []string
		for _, name := range from {
			tried[name] = true
			names, files = append(names, path.Join(workspace, name)), append(files, filepath.Join(c.plan.Dirs.Workspace, name))
		}
		if err := pod.Grant(ctx, c.plan.podRoot(), names, c.plan.PVC.Runner); err != nil {
			return err
		}
		c.revalidateFiles(ctx, files) // the client has cached the refusal
		if now.Paths = append(now.Paths, from...); len(from) == 0 {
			break
		}
		if reads := c.runnerReads(); !sameIncludes(reads, now.Reads) { // a local action has become readable
			now.Reads, from = reads, []string{""}
		}
	}
	if c.plan.PVC.CachesLookups {
		data, _ := json.Marshal(now)
		_ = os.WriteFile(saved, data, 0o600) // without it, the next call looks everywhere
	}
	return ctx.Err()
}
