//go:build unix

package workspace

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/podhook/podhook/workspace/mirror"
	"github.com/podhook/podhook/workspace/workflow"
)

// pvcRig is a job's work directory on a PVC, with a pod that records a request.
type pvcRig struct {
	*copyRig
	job *pvcWorkspace
	own OwnRequest
}

func newPVCRig(t *testing.T, job workflow.Job) *pvcRig {
	t.Helper()
	r := newCopyRig(t, CopySettings{Workflow: &job})
	root := r.plan.Dirs.Root
	home := root + "/_temp/_github_home"
	r.plan.Kind, r.plan.PVC, r.plan.LinkedHome = Shared, &PVC{Runner: User{UID: os.Geteuid(), GID: os.Getegid()}}, home
	r.plan.Dirs.Home, r.plan.Dirs.Writable = home, []string{home}
	r.plan.Dirs.Inputs = []Input{{Path: root + "/_actions", Kind: Actions}}
	r.plan.Dirs.Mounts = []Mount{{Source: root, Target: "/__w"}, {Source: home, Target: "/github/home"}}
	return &pvcRig{copyRig: r, job: &pvcWorkspace{r.copier}}
}

func (r *pvcRig) Own(_ context.Context, request OwnRequest) error {
	r.own = request
	return nil
}

func TestTheRunnerKeepsAWorkspaceThatItChecksOut(t *testing.T) {
	for uses, want := range map[string][]string{
		"actions/checkout@v1": {"/__w/_temp/_github/home"},
		"actions/checkout@v4": {"/__w/_temp/_github/home", "/__w/app"},
	} {
		r := newPVCRig(t, workflow.Job{Uses: []string{uses}})
		r.shell(r.plan.Dirs.Root, `mkdir -p _actions/actions/checkout; cd _actions/actions/checkout; mkdir v1 v4
			echo 'runs: {plugin: checkout}' > v1/action.yml; echo 'runs: {using: node20}' > v4/action.yml`)
		r.ok(r.job.own(t.Context(), r))
		r.equal(r.own.Dirs, want)
	}
}

func TestStageReplacesAnEarlierJobsHomeSymlink(t *testing.T) {
	for _, left := range []string{"ln -s ../app _github_home", "ln -s / _github_home", "ln -s ../app _github", "mkdir _github_home"} {
		r := newPVCRig(t, workflow.Job{})
		r.shell(r.plan.Dirs.Root, "mkdir _temp; cd _temp; "+left)
		for range 2 {
			r.ok(r.job.Stage(""))
		}
		r.equal(r.shell(r.plan.Dirs.Root, "readlink _temp/_github_home; find app _temp/_github"), "_github/home\napp\n_temp/_github\n_temp/_github/home")
	}
}

func TestAnActionMountsNoSymlinkOutOfTheWorkDirectory(t *testing.T) {
	for _, dir := range []string{"app", "_temp/_github/home"} {
		r := newPVCRig(t, workflow.Job{})
		r.ok(r.job.Stage(""))
		r.plan.Action = &ActionPod{ID: "a", JobUser: &User{}}
		r.ok(r.job.Stage(""))

		dir = filepath.Join(r.plan.Dirs.Root, dir)
		r.ok(os.Remove(dir))
		r.ok(os.Symlink(r.pod, dir))
		if r.job.Stage("") == nil {
			t.Errorf("Stage accepts a symlink at %s", dir)
		}
	}
}

func TestTheRunnerMayListWhatAPatternExcepts(t *testing.T) {
	r := newPVCRig(t, workflow.Job{Calls: []string{"hashFiles('**/*.lock', '!private')"}})
	r.equal(r.job.runnerReads(), []mirror.Include{{Pattern: "**/*.lock"}})
}
