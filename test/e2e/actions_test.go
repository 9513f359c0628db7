package e2e

import (
	"fmt"
	"testing"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
)

const matcher = `{"problemMatcher":[{"owner":"lint","pattern":[{"regexp":"^(.+)$","message":1}]}]}`

func nodeAction(version, script string) runner.Files {
	return runner.Files{"action.yml": "runs: {using: " + version + ", main: dist/index.js}", "dist/index.js": script}
}

func TestActions(t *testing.T) {
	t.Parallel()
	for _, storage := range harness.Strategies() {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			job := debianJob()
			job.Actions = map[string]runner.Files{
				"acme/cache@v4": {
					"action.yml":   "inputs: {fetch-depth: {default: '1'}}\nruns: {using: node20, main: main.js, post: post.js}",
					"matcher.json": matcher,
					"main.js": `const fs = require('fs'), env = process.env
						console.log(process.execPath, env['INPUT_FETCH-DEPTH'], JSON.parse(fs.readFileSync(env.GITHUB_EVENT_PATH)).ref)
						console.log('::add-matcher::' + __dirname + '/matcher.json')
						fs.appendFileSync(env.GITHUB_OUTPUT, 'hit=false\n')
						fs.appendFileSync(env.GITHUB_STATE, 'key=abc\n')`,
					"post.js": "console.log('saving ' + process.env.STATE_key)",
				},
				"acme/fail@v1": nodeAction("node24", "console.log(process.execPath); process.exitCode = 6"),
				"acme/composite@v1": {
					"action.yml": `runs: {using: composite, steps: [{shell: bash, run: 'cat "${{ github.action_path }}/data" "$GITHUB_ACTION_PATH/data"'}]}`,
					"data":       "shipped\n",
				},
			}
			job.LateActions = map[string]runner.Files{"acme/late@v1": nodeAction("node20", "console.log('late')")}
			j := borrowRunner(t, storage).startJob(t, job)
			use := func(t *testing.T, action string) *runner.Call {
				t.Helper()
				return j.Step(guard(t), runner.Step{Uses: action})
			}

			t.Run("Node arrives while an earlier step runs", func(t *testing.T) {
				j.run(t, "cd /__e; until [ -x node20/bin/node ] && [ -x node24/bin/node ]; do sleep 0.1; done") // a whole path would have the step copy it
			})

			t.Run("node20", func(t *testing.T) {
				result := pass(t, use(t, "acme/cache@v4"))
				equal(t, "output", stepLines(result), []string{
					"/__e/node20/bin/node 1 refs/heads/main",
					"::add-matcher::/__w/_actions/acme/cache/v4/matcher.json",
				})
				equal(t, "outputs", result.Outputs, map[string]string{"hit": "false"})
				equal(t, "matchers", result.Matchers, []string{"lint"})
			})

			t.Run("node24, failing", func(t *testing.T) {
				result := outcome(t, use(t, "acme/fail@v1"))
				wantExit(t, result, 6)
				equal(t, "output", stepLines(result), []string{"/__e/node24/bin/node"})
			})

			t.Run("an action's own directory, by both paths", func(t *testing.T) {
				equal(t, "output", pass(t, use(t, "acme/composite@v1")).Output(), "shipped\nshipped")
			})

			t.Run("a local action that needs a download", func(t *testing.T) {
				j.run(t, `mkdir -p tools/x; echo 'runs: {using: composite, steps: [{uses: acme/late@v1}]}' > tools/x/action.yml`)
				equal(t, "output", stepLines(pass(t, use(t, "./tools/x"))), []string{"late"})
			})

			t.Run("post step", func(t *testing.T) {
				equal(t, "output", stepLines(j.finish(t))[:2], []string{"saving abc", "::group::podhook: resource usage"})
			})
		})
	}
}

func TestMuslIsDetectedByItsLibrary(t *testing.T) {
	t.Parallel()
	for name, image := range map[string]images.Image{
		"no C library": images.Busybox(),
		"glibc that calls itself Alpine, with musl installed": images.Debian().With(
			images.Text("/etc/os-release", "ID=alpine\n"),
			images.Text("/etc/alpine-release", "3.20.0\n"),
			images.Text("/usr/lib/ld-musl-x86_64.so.1", ""),
		),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := borrowRunner(t, harness.NoVolume).startJob(t, jobWithImage(t, image))
			equal(t, "isAlpine", j.prepared.IsAlpine, false)
			equal(t, "output", j.run(t, "echo hello"), "hello")
		})
	}
}

// The image has no binary on its PATH but a shell: podhook needs none.
func TestMuslImageGetsTheRunnersAlpineNode(t *testing.T) {
	t.Parallel()
	for _, storage := range harness.Strategies() {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			r := borrowRunner(t, storage)
			// The test image's Node needs glibc, so a script stands in for it on this runner.
			stamp := unique()
			r.shell(t, fmt.Sprintf(`node=~/externals/node24_alpine/bin/node; rm $node
				printf '#!/bin/sh\necho %s "$0" "$@"\n' > $node; chmod +x $node`, stamp))
			image := images.Musl().With(images.Symlink("/shell/sh", "/bin/busybox"))
			image.Env = []string{"PATH=/shell"}
			job := jobWithImage(t, image)
			job.Actions = map[string]runner.Files{"acme/any@v1": nodeAction("node24", "")}
			j := r.startJob(t, job)
			equal(t, "isAlpine", j.prepared.IsAlpine, true)
			equal(t, "output", pass(t, j.Step(guard(t), runner.Step{Uses: "acme/any@v1"})).Output(),
				stamp+" /__e/node24_alpine/bin/node /__w/_actions/acme/any/v1/dist/index.js")
			equal(t, "outputs", pass(t, j.start(t, `echo a=b >> "$GITHUB_OUTPUT"`)).Outputs, map[string]string{"a": "b"})
		})
	}
}
