package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/test/gitlab"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
)

// busyboxAs loads an image whose USER is not in /etc/passwd, unless it is root.
func busyboxAs(t *testing.T, user string) string {
	t.Helper()
	image := images.Busybox()
	image.User = user
	return jobWithImage(t, image).Container.Image
}

// serviceAfterStart returns a service that runs a script in the checkout when the job's script
// reaches awaitService.
func serviceAfterStart(image, script string) gitlab.Image {
	return gitlab.Image{Name: image, Alias: "writer", Command: []string{"sh", "-c", `until [ -e /builds/go ]; do sleep 0.1; done
		(cd "$CI_PROJECT_DIR" && ` + script + `); echo > /builds/done; exec sleep 600`}}
}

const awaitService = "touch /builds/go; until [ -e /builds/done ]; do sleep 0.1; done"

// TestGitLabJobOfTheKubernetesExecutor has one non-root job rely on that executor's behaviour,
// while podhook's configuration file becomes invalid.
func TestGitLabJobOfTheKubernetesExecutor(t *testing.T) {
	t.Parallel()
	g := testGitLab(t)
	job := scripted(g.project(t), "for i in $(seq 50); do echo $((2*i-1)); echo $((2*i)) >&2; done",
		`touch "$HOME/.npmrc" README; echo "in $PWD, with $(grep -c git.internal /etc/hosts) host"`, awaitService, holdScript)
	job.Image.Name, job.Artifacts = busyboxAs(t, "4321"), gitlab.Archive("", "out", "after")
	job.Steps = append(job.Steps, afterScript("echo ran > after"))
	job.Hooks = []gitlab.Step{{Name: "pre_get_sources_script", Script: []string{"echo 127.0.0.1 git.internal >> /etc/hosts"}}}
	job.Variables = variables("DIND=", "DOCKER_AUTH_CONFIG={", "GIT_CLONE_PATH=$CI_BUILDS_DIR/src/app")
	job.Services = []gitlab.Image{
		{Name: "$DIND"},
		{Name: g.small, Alias: "unused", Command: []string{"false"}},
		serviceAfterStart(busyboxAs(t, "0"), "umask 077; mkdir -p out/r; echo passed > out/r/junit.xml"),
	}
	file := "/tmp/" + unique() + ".yaml"
	// The kubelet would rewrite /etc/hosts whenever it restarted the failed service.
	_, err := g.runner.Shell(guard(t), `printf 'version: 1\npod: {template: {spec: {restartPolicy: Never}}}\n' > `+file)
	check(t, err)
	started := startGitLabJob(t, g.runner, job, harness.GitLabOptions{Env: []string{"PODHOOK_CONFIG=" + file}})
	started.held(t)
	_, err = g.runner.Shell(guard(t), "echo 'newKey: 1' >> "+file)
	check(t, err)

	status := started.release(t).pass(t)
	wantCount(t, regexp.MustCompile(`(?m)^\d+$`).FindAllString(status.Log(), -1), 100)
	wantLines(t, status, "in /builds/src/app, with 1 host")
	wantArtifacts(t, status, map[string]string{"out/r/junit.xml": "passed\n", "after": "ran\n"})
	wantWords(t, gitlabMessages(status, "WARNING"), "DOCKER_AUTH_CONFIG is ignored", "unused")
}

func TestGitLabWritableCheckout(t *testing.T) {
	t.Parallel()
	g := testGitLab(t)
	job := scripted(g.project(t), awaitService, "stat -c '%n %a' . README bin/tool", "cat bin/written")
	job.Services = []gitlab.Image{serviceAfterStart(busyboxAs(t, "4321"), "echo by the service > bin/written")}
	denied := startGitLabJob(t, g.runner, job, harness.GitLabOptions{})
	wantLines(t, g.pass(t, job, gitlabSettings("gitlab: {writableCheckout: true}")), ". 777", "README 666", "bin/tool 777", "by the service")
	wantWords(t, gitlabMessages(denied.fail(t, gitlab.ScriptFailure, 1), "WARNING"), "service writer", "gitlab.writableCheckout")
}

// A helper without root's access to files, as under root_squash, switches to the job's user.
func TestGitLabHelperWithoutRootAccess(t *testing.T) {
	t.Parallel()
	g := testGitLab(t)
	job := usingCache(g.project(t), "first", "umask 077; stat -c %u README > report")
	job.Hooks = []gitlab.Step{{Name: "pre_get_sources_script", Script: []string{`touch "$HOME/file"; echo "hook as $(id -u)"`}}}
	job.Artifacts = gitlab.Archive("", "report")
	status := g.pass(t, job, gitlabSettings("%s", podSpec("containers: [{name: $helper, securityContext: {capabilities: {drop: [DAC_OVERRIDE]}}}]")))
	wantLines(t, status, "hook as 8001", "Created cache")
	wantArtifacts(t, status, map[string]string{"report": "8001\n"})
}

func TestGitLabImageWithoutAUsableShell(t *testing.T) {
	t.Parallel()
	g := testGitLab(t)
	dash, err := exec.LookPath("dash")
	check(t, err)
	for advice, file := range map[string]images.File{"no bash or sh": images.Dir("/bin"), "FF_POSIXLY_CORRECT_ESCAPES": images.Binary("/bin/sh", dash)} {
		t.Run(advice, func(t *testing.T) {
			t.Parallel()
			job := scripted(g.project(t), "true")
			job.Image.Name = jobWithImage(t, images.Scratch().With(file)).Container.Image
			status, err := startGitLabJob(t, g.runner, job, harness.GitLabOptions{}).Wait(longGuard(t))
			check(t, err)
			equal(t, "reason", status.Reason, gitlab.ScriptFailure) // dash's exit code depends on the script
			wantWords(t, gitlabMessages(status, "ERROR"), advice)
			wantAbsent(t, status.Log(), "the infrastructure failed")
		})
	}
}

// TestGitLabRunnerRestart has jobs on a PVC share a cache across a restart of the runner's container.
func TestGitLabRunnerRestart(t *testing.T) {
	t.Parallel()
	g := testGitLab(t)
	namespace := *g.runner.GitLabNamespace
	namespace.RestartPolicy = corev1.RestartPolicyAlways
	runner, err := namespace.StartRunner(guard(t))
	check(t, err)
	t.Cleanup(func() { testNamespace(runner.Namespace).deletePod(t, runner.Pod.Name) })
	pvc := gitlabPVC(t, g, corev1.ReadWriteMany)
	options := gitlabSettings("workspace: {claim: %s}\ngitlab: {cache: {pvcSize: 50k}}\n%s", pvc,
		podSpec("containers: [{name: $job, volumeMounts: [{name: work, mountPath: /tools, subPath: tools/$CI_PROJECT_ID}]}]"))

	// GitLab adds these suffixes. A protected ref gets the first under `unprotect: true`.
	branch := g.project(t)
	branch.Variables = variables("CI_PROJECT_ID=0")
	branch.Cache = []gitlab.Cache{{Key: "deps-non_protected", Paths: []string{"deps"}}, {Key: "own-protected", Paths: []string{"own"}}, {Key: "large-non_protected", Paths: []string{"large"}}}
	protected := scripted(branch, "echo 1 | tee deps own; head -c 100000 /dev/urandom > large")
	protected.Git.Protected = new(true)
	dead := startGitLabJob(t, runner, scripted(g.project(t), holdScript), options)
	dead.held(t)
	wantWords(t, gitlabMessages(startGitLabJob(t, runner, protected, options).pass(t), "WARNING"), "gitlab.cache.pvcSize")
	deadPod := dead.held(t) // a job of a running runner is left alone

	_, _ = runner.Shell(guard(t), "kill 1") // the exec may die with the container
	eventually(t, "the runner's container has restarted", func(ctx context.Context) (bool, error) {
		pod, err := runner.Pods.Get(ctx, runner.Pod.Name, metav1.GetOptions{})
		return err == nil && pod.Status.ContainerStatuses[0].RestartCount > 0 && pod.Status.ContainerStatuses[0].State.Running != nil, err
	})
	next := startGitLabJob(t, runner, scripted(branch, `echo "restored: $(ls -d deps own large 2>/dev/null | xargs)"`, holdScript), options)
	mounts := container(t, next.held(t).Spec.Containers, "job").VolumeMounts
	equal(t, "subPath", named(t, mounts, "/tools", func(m corev1.VolumeMount) string { return m.MountPath }).SubPath, fmt.Sprint("tools/", branch.Info.ProjectID))
	status := next.release(t).pass(t)
	wantLines(t, status, "restored: deps")
	equal(t, "removals", strings.Count(status.Log(), "removing pod "+deadPod.Name), 1)
	equal(t, "pods of the dead job", len(dead.pods(t)), 0)
}
