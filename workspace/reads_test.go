//go:build unix

package workspace

import (
	"testing"

	"github.com/podhook/podhook/workspace/workflow"
)

func TestHashFilesIsExactOrWarns(t *testing.T) {
	start := func(t *testing.T, job workflow.Job) *copyRig {
		t.Helper()
		r := newCopyRig(t, CopySettings{HeavyFiles: 1, Workflow: &job})
		r.plan.Dirs.Inputs = []Input{{Path: r.plan.Dirs.Root + "/_actions", Kind: Actions}}
		r.ok(r.AfterStep(t.Context(), r, Step{}))
		r.equal(r.lines, []string(nil)) // nothing stays in the pod yet
		r.shell(r.pod, `echo out > .gitignore; mkdir -p out/ci; touch out/a out/b out/c out/d
			sed "s/%/'/g" > out/ci/action.yml <<-END
			{runs: {using: composite, steps: [{if: "hashFiles(%out/b%)", uses: o/late@v1}]}}
			END`)
		for range 2 {
			r.ok(r.BeforeStep(t.Context(), r, Step{}))
			r.ok(r.AfterStep(t.Context(), r, Step{}))
		}
		return r
	}

	t.Run("known, and known too late", func(t *testing.T) {
		r := start(t, workflow.Job{Calls: []string{"hashFiles('out/a')"}, Uses: []string{"./out/ci"}})
		r.equal(r.shell(r.runner, "ls out | xargs"), "a b ci")
		r.equal(len(r.lines), 1)

		r.shell(r.plan.Dirs.Root, `mkdir -p _actions/o/late/v1; sed 's,out/b,out/c,' app/out/ci/action.yml > _actions/o/late/v1/action.yml`)
		r.ok(r.Release(t.Context(), r))
		r.equal(r.shell(r.runner, "ls out | xargs"), "a b c ci")
		r.wantLine("hashFiles() may have missed files")
	})
	t.Run("not known, in an action whose steps were all skipped", func(t *testing.T) {
		r := start(t, workflow.Job{Uses: []string{"./out/ci"}})
		r.shell(r.plan.Dirs.Root, `mkdir -p _actions/o/late/v1; echo 'runs: {steps: [{if: hashFiles(inputs.a)}]}' > _actions/o/late/v1/action.yml`)
		r.ok(r.Release(t.Context(), r))
		r.wantLine(`"hashFiles(inputs.a)" in the action "o/late@v1"`)
	})
	t.Run("links out of the workspace", func(t *testing.T) {
		r := start(t, workflow.Job{Calls: []string{"hashFiles('away/a')"}, Uses: []string{"./linked"}})
		r.shell(r.plan.Dirs.Root, "mkdir -p _actions/o/r/v1")
		r.shell(r.pod, "ln -s /usr away; ln -s ../_actions/o/r/v1 linked")
		r.ok(r.AfterStep(t.Context(), r, Step{}))
		r.wantLine(`the runner cannot read "away" for hashFiles()`)
		r.equal(len(r.lines), 3) // the first two say that out and away stay in the pod
	})
	for reason, job := range map[string]workflow.Job{
		`"hashFiles(env.A)" in the workflow`: {Calls: []string{"hashFiles(env.A)"}},
		"the log is missing":                 {Unreadable: "the log is missing"},
	} {
		t.Run(reason, func(t *testing.T) {
			r := start(t, job)
			r.wantLine(`"out" stays in the pod, and ` + reason)
			r.equal(len(r.lines), 2)
		})
	}
}
