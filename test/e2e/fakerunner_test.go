package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
)

// The tests here check the mock of the runner itself, with hooks that only report what they get.

const reportingHook = `
const fs = require('fs'), request = JSON.parse(fs.readFileSync(0))
console.log(request.command, JSON.stringify(request.state), process.getuid(), process.umask(), process.cwd())
if (request.command == 'prepare_job') fs.writeFileSync(request.responseFile, JSON.stringify({
	state: {n: 1}, context: {services: request.args.services.map(() => ({id: 'id', ports: {5432: 15432}}))}}))`

func withHook(t *testing.T, r *testRunner, script string) runner.HookOptions {
	t.Helper()
	path := "/tmp/" + unique() + ".js"
	check(t, r.WriteFiles(guard(t), runner.Files{path: script}))
	return runner.HookOptions{Script: path}
}

func TestFakeRunner(t *testing.T) {
	t.Parallel()
	r := startRunner(t, harness.Options{Env: map[string]string{"ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER": "false"}})
	hook := withHook(t, r, reportingHook)
	const surroundings = " 1001 18 " + runner.Workspace

	t.Run("a job with only services", func(t *testing.T) {
		j := r.startJob(t, runner.Job{Hook: hook, Services: []runner.Service{
			{Name: "skipped"},
			{Name: "db", Container: runner.Container{Image: "postgres:16", Ports: []string{"15432:5432"}}},
		}})
		equal(t, "prepare_job", j.prepared.Output(), "prepare_job null"+surroundings)
		wantWords(t, j.prepared.Request, `"container":null`, `"portMappings":["15432:5432"]`)
		equal(t, "a step on the runner", j.run(t, "echo $(uname -n) ${{ job.services.db.ports['5432'] }}"), "runner 15432")
		wantWords(t, j.shell(t, "cat ~/_diag/Worker_*-utc.log"), "Z INFO Worker] Job message:\n {", `"jobServiceContainers"`, `"lit": "db"`)
		equal(t, "cleanup_job", j.finish(t).Output(), `cleanup_job {"n":1}`+surroundings)
	})

	t.Run("a container action in a job with no container", func(t *testing.T) {
		j := r.startJob(t, runner.Job{Hook: hook, Actions: map[string]runner.Files{"acme/lint@v1": {
			"action.yml": `runs: {using: docker, image: 'docker://lint:1', args: ['${{ inputs.files }}', '']}`,
		}}})
		result := pass(t, j.Step(guard(t), runner.Step{Uses: "acme/lint@v1", With: map[string]string{"files": "two words"}}))
		equal(t, "run_container_step", result.Output(), "run_container_step null"+surroundings)
		wantWords(t, result.Request, `"image":"lint:1"`, `"entryPointArgs":["\"two","words\"","\"\""],"entryPoint":null`,
			`"GITHUB_OUTPUT":"/github/file_commands/set_output_`, `"HOME":"/github/home"`, `"RUNNER_TEMP":"/github/runner_temp"`)
		equal(t, "the request is one line of JSON", json.Valid([]byte(result.Request)) && strings.Count(result.Request, "\n") == 1, true)

		// During its execve a process has no environment, so the runner would not find it.
		artifacts := pass(t, j.start(t, `: > empty; echo empty >> "$GITHUB_ARTIFACTS"; sleep 3600 >&- 2>&- &
			until grep -qx sleep /proc/$!/comm && grep -q RUNNER_TRACKING_ID /proc/$!/environ; do sleep 0.01; done`)).Artifacts
		equal(t, "artifacts", artifacts, map[string]string{"empty": "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"})
		j.finished = true
		end := pass(t, j.FinishJob(guard(t)))
		equal(t, "calls at the end", end.Output(), "")
		equal(t, "orphans", len(end.Orphans), 1)
	})

	t.Run("cancelling, and memory", func(t *testing.T) {
		stubborn := withHook(t, r, `
			for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => console.log(name))
			const ballast = Buffer.alloc(100 << 20, 1)
			console.log('ready'); setInterval(() => ballast.length, 1000)`)
		stubborn.SampleMemory = true
		call := r.Raw(guard(t), runner.RawCall{Hook: stubborn})
		check(t, call.WaitFor("ready"))
		check(t, call.Cancel(guard(t)))
		result := outcome(t, call)
		wantExit(t, result, 137)
		equal(t, "output", result.Output(), "ready\nSIGINT\nSIGTERM")
		equal(t, "signals", result.Signals, []string{"SIGINT", "SIGTERM", "SIGKILL"})
		var peak int64
		for _, bytes := range result.PeakRSS {
			peak = max(peak, bytes)
		}
		equal(t, "the peak covers the ballast", peak > 100<<20, true)
	})
}
