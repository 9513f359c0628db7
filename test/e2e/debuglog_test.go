package e2e

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/podhook/podhook/test/gitlab"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
)

// Each planted secret begins with this. The tests do not have the runners mask them.
const planted = "planted-secret-"

// plantedTemplate has a secret wherever an administrator might put one.
const plantedTemplate = `{
  metadata: {labels: {key: planted-secret-label}, annotations: {key: planted-secret-annotation}},
  spec: {containers: [{name: $job, env: [{name: OF_TEMPLATE, value: planted-secret-template}],
    readinessProbe: {httpGet: {port: 1, path: /planted-secret-path, httpHeaders: [{name: Authorization, value: planted-secret-header}]}}}]}}`

// wantNoPlantedSecret also looks for base64, in each of its three alignments, and for any JWT.
func wantNoPlantedSecret(t *testing.T, log string) {
	t.Helper()
	wantAbsent(t, log, planted, "eyJ")
	for offset := range 3 {
		wantAbsent(t, log, base64.StdEncoding.EncodeToString([]byte(planted[offset:offset+12])))
	}
}

func wantDebugLines(t *testing.T, log string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(`podhook: debug \+\d+\.\d+s ` + pattern).MatchString(log) {
			t.Errorf("no debug line matches %q in:\n%s", pattern, abridge(log))
		}
	}
}

func TestDebugLog(t *testing.T) {
	t.Parallel()
	r, job := borrowRunner(t, harness.Copy), debianJob()
	job.Hook = r.withTemplate(t, plantedTemplate)
	job.Hook.Env["OF_RUNNER"] = planted + "runner"
	job.Event = fmt.Sprintf(`{"token": "%sevent"}`, planted)
	job.Env = map[string]string{"OF_JOB": planted + "job"}
	job.Container.Env = map[string]string{"PODHOOK_DEBUG": "1", "OF_CONTAINER": planted + "container"}
	job.Container.Options = "-e OF_OPTION=" + planted + "option"
	job.Container.Username, job.Container.Password = planted+"user", planted+"password"
	job.Services = []runner.Service{{Name: "db", Entrypoint: "sh", Command: `-c "exec sleep 600" ` + planted + "command", Container: runner.Container{
		Image: suite.debian, Env: map[string]string{"OF_SERVICE": planted + "service"}, Options: `--health-cmd "true ` + planted + `health" --health-interval 1s`,
	}}}
	j := r.startJob(t, job)
	started := j.prepared.Output()
	wantDebugLines(t, started, `chose the workspace strategy strategy=copy reason="\w`, "pod spec", "timeline of the start",
		`API request method=GET path=\S+/exec container=job status="101`, "connection to the agent container=job transport=exec",
		`API request method=POST path=\S+/pods status="201 Created" took=\d`, `API request method=POST path=\S+/secrets status="201`)
	wantWords(t, started, "image: "+suite.debian, "name: OF_TEMPLATE", "value: (hidden)")

	step := pass(t, j.Step(guard(t), runner.Step{
		Shell: "sh -e {0} " + planted + "argument", Env: map[string]string{"OF_STEP": planted + "step"},
		Run: `printf planted-secret-content >planted-secret-name; echo out=planted-secret-output >>"$GITHUB_OUTPUT"; echo /planted-secret-bin >>"$GITHUB_PATH"`,
	})).Output()
	wantDebugLines(t, step, "connection to the agent container=job transport=direct", "copying to the pod files=[1-9]",
		"copying the workspace from the pod files=1 bytes=22 ", `the command ended code=0 took=\d`)
	action := pass(t, j.Step(guard(t), runner.Step{Uses: "docker://" + suite.debian, With: map[string]string{"args": "true " + planted + "args", "token": planted + "input"}})).Output()
	wantDebugLines(t, action, "pod spec")
	finished := j.finish(t).Output()
	wantDebugLines(t, finished, `API request method=DELETE path=\S+-workflow status="200`)
	wantNoPlantedSecret(t, started+step+action+finished)
}

func TestDebugLogSwitches(t *testing.T) {
	t.Parallel()
	j := commonJob(t, harness.Copy)
	for _, step := range []runner.Step{
		{Run: "true", Env: map[string]string{"PODHOOK_DEBUG": "1"}},
		{Run: "true", Hook: runner.HookOptions{Env: map[string]string{"PODHOOK_DEBUG": "1"}}},
		{Run: "true", Hook: runner.HookOptions{Env: map[string]string{"RUNNER_DEBUG": "1"}}},
	} {
		result := pass(t, j.Step(guard(t), step))
		wantDebugLines(t, strings.Join(result.Text(runner.Stdout), "\n"), "hook call command=run_script_step", "the command ended")
		equal(t, "stderr", result.Text(runner.Stderr), nil)
	}
	wantAbsent(t, j.run(t, "true"), "debug")
}

func TestGitLabDebugLog(t *testing.T) {
	t.Parallel()
	g := testGitLab(t)
	job := scripted(g.project(t), `test -n "$OF_JOB"; cp "$OF_FILE" cached`)
	job.Variables = append(variables("PODHOOK_DEBUG=1", "OF_JOB="+planted+"job"),
		gitlab.Variable{Key: "OF_FILE", Value: planted + "file", File: true},
		gitlab.Variable{Key: "DOCKER_AUTH_CONFIG", Value: `{"auths": {"podhook.test": {"username": "a", "password": "planted-secret-auth"}}}`})
	job.Credentials = []gitlab.Credential{{Type: "registry", URL: "podhook.test", Username: "a", Password: planted + "password"}}
	job.Cache = []gitlab.Cache{{Key: "key", Paths: []string{"cached"}}}
	job.Services = []gitlab.Image{{Name: g.small, Alias: "db", Command: []string{"sh", "-c", "exec sleep 600", planted + "command"}, Variables: variables("OF_SERVICE=" + planted + "service")}}
	options := gitlabSettings("workspace: {strategy: copy}\ngitlab: {serviceWait: 0s}\npod: {template: %s}", plantedTemplate)
	options.Env = []string{"OF_RUNNER=" + planted + "runner"}
	started := startGitLabJob(t, g.runner, job, options)
	log := started.pass(t).Log()
	wantDebugLines(t, log, "chose the workspace strategy", "pod spec", "API request method=POST", "stage name=get_sources inHelper=true", "copying the cache from the pod files=1")
	wantNoPlantedSecret(t, log)
	wantAbsent(t, log, "[MASKED]")
	wantAbsent(t, started.runnerLog.String(), "podhook: debug")
}
