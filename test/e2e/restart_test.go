package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/test/cluster/cache"
	"github.com/podhook/podhook/test/gitlab"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
)

func TestStepDeletesPodhookFiles(t *testing.T) {
	t.Parallel()
	for _, storage := range []harness.Storage{harness.Shared, harness.Copy} {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			j := borrowRunner(t, storage).startJob(t, over("exec", debianJob())) // which needs the agent's socket
			for _, path := range []string{"/__w/_podhook", "/__podhook/run/*"} {
				// What is mounted read-only cannot be deleted, which is as good.
				j.run(t, "touch deleted")
				j.run(t, "rm -rf deleted "+path+" || true")
				hash, err := j.HashFiles(guard(t), "deleted")
				check(t, err)
				equal(t, "hash of a file deleted with "+path, hash, "")
				result := pass(t, j.start(t, `echo a=b >> "$GITHUB_OUTPUT"`))
				equal(t, "outputs after deleting "+path, result.Outputs, map[string]string{"a": "b"})
			}
		})
	}
}

func TestJobSurvivesAKilledContainer(t *testing.T) {
	t.Parallel()
	for storage, transport := range map[harness.Storage]string{harness.Shared: "exec", harness.Copy: "auto"} {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			j := borrowRunner(t, storage).startJob(t, over(transport, jobWithPostStep()))
			j.wantRecovery(t, func(t *testing.T, first string) runner.Result {
				t.Helper()
				call := j.start(t, first+"; echo ready; sleep 3600")
				check(t, call.WaitFor("ready"))
				killJobContainer(t, j.pod(t))
				return wantStepError(t, outcome(t, call), "container job")
			})
		})
	}
	t.Run("GitLab", func(t *testing.T) {
		t.Parallel()
		g := testGitLab(t)
		started := startGitLabJob(t, g.runner, g.jobWithReport(t, holdScript), harness.GitLabOptions{})
		killJobContainer(t, started.held(t))
		status, err := started.Wait(longGuard(t))
		check(t, err)
		equal(t, "state", status.State, gitlab.Failed)
		wantGitLabRecovery(t, status)
	})
}

// killJobContainer sends SIGKILL to the container's first process, from its node.
func killJobContainer(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	statuses := runningStatus(t, pod).ContainerStatuses
	i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == "job" })
	if i < 0 {
		t.Fatalf("pod %s has no status for its job container", pod.Name)
	}
	id := strings.TrimPrefix(statuses[i].ContainerID, "containerd://")
	cmd, err := suite.Cluster.Command(guard(t), pod.Spec.NodeName, "ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=KILL", id)
	check(t, err)
	_, err = cache.Output(cmd)
	check(t, err)
}

// wantStepError wants a failure with one error of the hook's, which has all the words.
func wantStepError(t *testing.T, result runner.Result, words ...string) runner.Result {
	t.Helper()
	errs := withPrefix(result, errorPrefix)
	if result.ExitCode == 0 || len(errs) != 1 {
		t.Errorf("want a failure with one error, got exit code %d; log:\n%s", result.ExitCode, abridge(result.Log()))
		return result
	}
	wantWords(t, errs[0], words...)
	return result
}

// jobWithPostStep is a root job for wantRecovery.
func jobWithPostStep() runner.Job {
	job := debianJob()
	job.Actions = map[string]runner.Files{"acme/report@v1": {
		"action.yml": "runs: {using: node20, main: main.js, post: post.js}",
		"main.js":    "require('fs').appendFileSync('steps', 'main\\n')",
		"post.js":    "console.log('post saw ' + require('fs').readFileSync('steps', 'utf8').trim().split('\\n').join(' '))",
	}}
	return job
}

// wantRecovery runs a jobWithPostStep to its end. In the middle, lose runs a step that starts
// with the given commands and then loses its container.
func (j *testJob) wantRecovery(t *testing.T, lose func(t *testing.T, first string) runner.Result) (finished runner.Result) {
	t.Helper()
	pass(t, j.Step(guard(t), runner.Step{Uses: "acme/report@v1"}))
	lost := lose(t, "echo lost >> steps; mkdir -p reports/deep; echo report > reports/deep/junit.xml; touch /tmp/outside")

	always := pass(t, j.start(t, `echo always >> steps; cat reports/deep/junit.xml; test ! -e /tmp/outside; echo a=b >> "$GITHUB_OUTPUT"`))
	equal(t, "the report", stepLines(always), []string{"report"})
	equal(t, "outputs", always.Outputs, map[string]string{"a": "b"})
	// The warning comes from the first step that reaches the new container.
	warnings := slices.Concat(withPrefix(lost, warningPrefix), withPrefix(always, warningPrefix))
	equal(t, "number of warnings", len(warnings), 1)
	wantWords(t, strings.Join(warnings, "\n"), "reset")
	equal(t, "the report, on the runner", j.shell(t, "cat reports/deep/junit.xml"), "report")

	finished = j.finish(t)
	wantWords(t, finished.Output(), "post saw main lost always")
	wantWords(t, finished.Output(), "CPU time:", "not counted")
	others := slices.DeleteFunc(withPrefix(finished, warningPrefix), func(warning string) bool {
		return strings.Contains(lost.Output(), "out-of-memory") && strings.Contains(warning, "memory reached its limit")
	})
	equal(t, "warnings at the end", others, nil)
	equal(t, "root's files", j.shell(t, "find ~/_work -mindepth 1 -user 0"), "")
	return finished
}

// jobWithReport is a job for wantGitLabRecovery, whose script loses its container in the last line.
func (g *gitlabFixture) jobWithReport(t *testing.T, last string) gitlab.Job {
	t.Helper()
	job := scripted(g.project(t), "mkdir -p out; echo script >> out/steps; touch /tmp/outside", last)
	job.Steps = append(job.Steps, afterScript(`test ! -e /tmp/outside; echo "after_script $CI_JOB_STATUS" >> out/steps; cp README out`))
	job.Artifacts = gitlab.Archive("always", "out")
	return job
}

func wantGitLabRecovery(t *testing.T, status gitlab.Status) {
	t.Helper()
	wantWords(t, gitlabMessages(status, "WARNING"), "reset")
	wantArtifacts(t, status, map[string]string{"out/steps": "script\nafter_script failed\n", "out/README": "from git\n"})
}
