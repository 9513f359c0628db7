package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
)

func TestAnyUser(t *testing.T) {
	t.Parallel()
	for _, storage := range harness.Strategies() {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			for _, user := range []string{"0", "8001"} {
				t.Run(user, func(t *testing.T) {
					t.Parallel()
					image := images.Debian()
					image.User = user
					job := jobWithImage(t, image)
					job.Hook.Env = map[string]string{"RUNNER_TOOL_CACHE": runner.Home + "/toolcache"}
					job.Setup = "mkdir early; echo early > early/file; umask 077; echo private > ~/_work/runner-private"
					job.Actions = map[string]runner.Files{"acme/id@v1": nodeAction("node20", "console.log(String(process.getuid()))")}
					j := borrowRunner(t, storage).startJob(t, job)

					equal(t, "user", stepLines(pass(t, j.Step(guard(t), runner.Step{Uses: "acme/id@v1"}))), []string{user})
					wantOwnDirs(t, j)
					wantWritable(t, j)
					equal(t, "tool cache", j.run(t, `mkdir -p /__t/python/3; echo x > /__t/python/3/x; echo "$RUNNER_TOOL_CACHE"`), "/__t")
					j.run(t, "test -s /__t/python/3/x")
					wantNoFSGroupChown(t, j, storage)

					j.run(t, `for dir in . "$HOME" "$RUNNER_TEMP"; do
						(cd "$dir"; umask 077; mkdir -p private/deep locked; echo key > private/deep/key; touch locked/file; chmod 500 locked)
					done`)
					equal(t, "modes of private keys", j.run(t, `stat -c %a private/deep/key "$HOME/private/deep/key"`), "600\n600")
					j.finish(t)
					j.shell(t, `cd; chmod -R u+rwX _work/app 2>/dev/null || true; rm -r _work/app _work/_actions`)
				})
			}
		})
	}
}

// wantOwnDirs checks that the workspace and HOME are the job's own, and that nothing made
// there shows how a volume is shared.
func wantOwnDirs(t *testing.T, j *testJob) {
	t.Helper()
	equal(t, "modes of the directories, and of what is made in them", strings.Fields(j.run(t, `
		for dir in . "$HOME"; do test -O "$dir"; test -G "$dir"; test ! -L "$dir"; stat -c %a "$dir"; done
		for dir in . "$HOME" "$RUNNER_TEMP" "$RUNNER_WORKSPACE" /__t /__w/_actions/acme/id/v1; do
			mkdir -p "$dir/pkg/DEBIAN"; touch "$dir/pkg/file"; test -G "$dir/pkg/DEBIAN"; test -G "$dir/pkg/file"
			stat -c %a "$dir/pkg/DEBIAN" "$dir/pkg/file"
		done | sort -u
		cat early/file; git init -q --template= .; HOME=/ git status --short | wc -l; rm -r .git`)), strings.Fields("755 755  644 755  early 2"))

	j.run(t, `dir=$(mktemp -d -p "$HOME"); touch -d @1000000 "$dir"; for to in . "$HOME"; do tar -c -C "$dir" . | tar -x -C "$to"; done`)
	j.shell(t, "echo runner > from-runner")
	equal(t, "modes that tar has set, and the runner's file", j.run(t, `stat -c %a . "$HOME"; chmod 755 . "$HOME"; cat from-runner`), "700\n700\nrunner")
}

// wantWritable checks that the job can write where jobs do, and that the runner can read the results.
func wantWritable(t *testing.T, j *testJob) {
	t.Helper()
	result := pass(t, j.start(t, `
		git init -q -b main .
		git config --global user.name Test; git config --global user.email test@example.com
		mkdir -p out/deep; echo built > out/deep/result; git add out; git commit -qm first
		touch "$RUNNER_TEMP/scratch"
		echo a=b >> "$GITHUB_OUTPUT"; echo C=d >> "$GITHUB_ENV"; echo e=f >> "$GITHUB_STATE"; echo /g >> "$GITHUB_PATH"
		umask 077; echo h > summary; mv summary "$GITHUB_STEP_SUMMARY"`))
	equal(t, "complaints", result.Text(runner.Stderr), nil)
	equal(t, "command files", []any{result.Outputs["a"], result.Env["C"], result.State["e"], result.Path, result.Summary},
		[]any{"b", "d", "f", []string{"/g"}, "h\n"})
	equal(t, "the runner reads", j.shell(t, "cat out/deep/result"), "built")
	equal(t, "git in the next step", j.run(t, "git log --format=%s"), "first")
}

// wantNoFSGroupChown checks that the kubelet had no reason to change the runner's files.
func wantNoFSGroupChown(t *testing.T, j *testJob, storage harness.Storage) {
	t.Helper()
	equal(t, "mode of the runner's own file", j.shell(t, "stat -c %a ~/_work/runner-private"), "600")
	security := j.pod(t).Spec.SecurityContext
	if storage != harness.Copy && security.FSGroup != nil {
		equal(t, "fsGroupChangePolicy", security.FSGroupChangePolicy, new(corev1.FSGroupChangeOnRootMismatch))
	}
}

// The volume stands for a tool cache that many jobs share. It is read-only, so
// that any attempt to change its owner shows.
func TestCleanUpLeavesOtherVolumesAlone(t *testing.T) {
	t.Parallel()
	r := borrowRunner(t, harness.Shared)
	job := debianJob()
	job.Hook = r.withTemplate(t, `
spec:
  volumes: [{name: tools, downwardAPI: {items: [{path: tool, fieldRef: {fieldPath: metadata.name}}]}}]
  containers: [{name: $job, volumeMounts: [{name: tools, mountPath: /__w/shared tools}]}]`)
	j := r.startJob(t, job)
	j.run(t, "test -s '/__w/shared tools/tool'")
	equal(t, "warnings", withPrefix(j.finish(t), warningPrefix), nil)
}

func TestRootWithoutCapabilities(t *testing.T) {
	t.Parallel()
	for _, storage := range harness.Strategies() {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			r := borrowRunner(t, storage)
			job := debianJob()
			job.Hook = r.withTemplate(t, "spec: {containers: [{name: $job, securityContext: {runAsUser: 0, capabilities: {drop: [ALL]}}}]}")
			j := r.startJob(t, job)
			wantWritable(t, j)
			j.run(t, "umask 077; mkdir -p private/deep; echo key > private/deep/key; chmod 0 private")
			equal(t, "warnings", withPrefix(j.finish(t), warningPrefix), nil)
		})
	}
}
