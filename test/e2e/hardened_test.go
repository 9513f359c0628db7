package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/test/gitlab"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/webhook"
)

// adaptedExample returns a file of examples/, with pairs of texts replaced: the cluster has none of its images.
func adaptedExample(t *testing.T, name string, pairs ...string) string {
	t.Helper()
	return strings.NewReplacer(pairs...).Replace(textOf(t, "../../examples/"+name))
}

// harden has the namespace enforce the restricted level, and inject what it is given.
func (s testNamespace) harden(t *testing.T, injection webhook.Injection) {
	t.Helper()
	s.enforce(t, "restricted")
	s.admitThrough(t, mesh(injection))
}

// unreadyMesh has one proxy that never gets ready and ignores SIGTERM, and one that never starts.
func unreadyMesh(t *testing.T) webhook.Injection {
	t.Helper()
	proxy := func(name, image string) corev1.Container {
		return *decode[corev1.Container](t, `{name: %s, image: %q, imagePullPolicy: Never, command: [sleep, "3600"],
  startupProbe: {tcpSocket: {port: 15021}, failureThreshold: 1000},
  securityContext: {runAsUser: 1337, runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}}`, name, image)
	}
	return webhook.Injection{Containers: []corev1.Container{proxy("mesh-proxy", suite.debian), proxy("mesh-absent", "podhook.test/absent:1")}}
}

// wantConfined checks what the restricted level does not, in all containers but the mesh's.
func wantConfined(t *testing.T, pod *corev1.Pod, names ...string) {
	t.Helper()
	var found []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		readOnly, size := c.SecurityContext.ReadOnlyRootFilesystem, c.Resources
		if readOnly != nil && *readOnly && len(size.Requests) == 2 && len(size.Limits) == 2 || strings.HasPrefix(c.Name, "mesh-") {
			found = append(found, c.Name)
		} else {
			t.Errorf("container %s lacks a read-only root, requests or limits: %s", c.Name, &c)
		}
	}
	equal(t, "containers", slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(append(names, "mesh-proxy", "mesh-absent"))))
}

const (
	// selfReport prints the user, and which of two directories it can write.
	selfReport = `echo "$(id -u):$(id -g)" $(for dir in /tmp /var/tmp; do touch $dir/x 2>/dev/null && echo $dir; done; true)`
	confined   = "10000:10000 /tmp"
	// serveReport is a service that offers its selfReport on port 8080.
	serveReport = `mkdir /tmp/www; ` + selfReport + ` > /tmp/www/index.html; exec httpd -f -p 8080 -h /tmp/www`
)

func TestHardenedGitHub(t *testing.T) {
	t.Parallel()
	r := startRunner(t, harness.Options{
		Storage: harness.Copy, Config: adaptedExample(t, "hardened/restricted.yaml"), Env: map[string]string{"ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER": "false"},
	})
	r.namespace().harden(t, unreadyMesh(t))
	web := runner.Service{Name: "my_web", Command: `sh -c "eval \"$SCRIPT\""`, Container: runner.Container{
		Image: jobWithImage(t, images.Busybox()).Container.Image, Env: map[string]string{"SCRIPT": serveReport}, Ports: []string{"8080:8080"},
		Options: `--health-cmd "nc 127.0.0.1 8080 < /dev/null" --health-interval 200ms --health-retries 300`,
	}}
	fetch := func(host string) string {
		return `exec 3<>/dev/tcp/` + host + `/8080; printf 'GET / HTTP/1.0\r\n\r\n' >&3; tail -1 <&3`
	}

	t.Run("privilege is the API server's to refuse", func(t *testing.T) {
		job := debianJob()
		job.Container.Env, job.Hook = map[string]string{"PODHOOK_PROFILE": "docker"}, r.withFile(t, "PODHOOK_CONFIG", adaptedExample(t, "image-builds.yaml"))
		r.failedStart(t, job, "[admission-refused]", "enforce label is privileged",
			`is forbidden: violates PodSecurity "restricted:latest": privileged (container "dockerd" must not set securityContext.privileged=true)`)
	})
	t.Run("a job with a service and actions", func(t *testing.T) {
		job := debianJob()
		job.Services = []runner.Service{web}
		j := r.startJob(t, job)
		wantConfined(t, j.pod(t), "podhook-init", "job", "busybox")
		given := j.action(t, givenEntrypoint, "0:0", selfReport+" > given")
		own := j.action(t, ownEntrypoint, "0:0", "echo at the gate; "+actionGate+"; { "+fetch("my_web")+"; "+selfReport+"; } > own")
		pass(t, given)
		check(t, own.WaitFor("at the gate"))
		wantConfined(t, &r.openActions(t)[0], "podhook-init", "podhook-hold", "job", "podhook-files")
		pass(t, own)
		equal(t, "the job, and what the actions left", j.run(t, selfReport+"; cat given own"), strings.Repeat(confined+"\n", 3)+confined)
		wantWritable(t, j)
	})
	t.Run("services alone", func(t *testing.T) {
		j := r.startJob(t, runner.Job{Services: []runner.Service{web}})
		wantConfined(t, j.pod(t), "podhook-init", "job", "busybox")
		equal(t, "the service", j.bash(t, fetch("127.0.0.1")), []string{confined})
	})
}

//nolint:thelper // the cases are subtests
func TestHardenedGitLab(t *testing.T) {
	t.Parallel()
	g := testGitLab(t)
	namespace, err := g.NewNamespace(guard(t))
	check(t, err)
	t.Cleanup(func() { check(t, namespace.Close()) })
	hardened := &gitlabFixture{GitLab: g.GitLab}
	hardened.runner, err = namespace.StartRunner(guard(t))
	check(t, err)
	const assigned = 1000680000
	injection := unreadyMesh(t)
	injection.AssignedUser = assigned
	testNamespace(namespace.Namespace).harden(t, injection)

	run := func(t *testing.T, settings string, services []gitlab.Image, script ...string) (*corev1.Pod, gitlab.Status) {
		job := scripted(g.project(t), append(script, "mkdir deps; cp README deps/; stat -c %u README > report", holdScript)...)
		job.Services, job.Artifacts, job.Cache = services, gitlab.Archive("", "report"), []gitlab.Cache{{Key: "deps", Paths: []string{"deps"}}}
		started := startGitLabJob(t, hardened.runner, job, harness.GitLabOptions{Settings: settings})
		pod := started.held(t)
		status := started.release(t).pass(t)
		equal(t, "warnings", gitlabMessages(status, "WARNING"), "")
		wantWords(t, status.Log(), "Created cache")
		return pod, status
	}
	runConcurrently(t, 3, cases{
		"with no template": func(t *testing.T) {
			status := startGitLabJob(t, hardened.runner, scripted(g.project(t), "true"), harness.GitLabOptions{}).fail(t, gitlab.ScriptFailure, 1)
			wantWords(t, gitlabMessages(status, "ERROR"), `violates PodSecurity "restricted:latest"`, "set runAsUser")
		},
		"restricted": func(t *testing.T) {
			web := gitlab.Image{Name: g.small, Alias: "web", Command: []string{"sh", "-c", serveReport}, Variables: variables("HEALTHCHECK_TCP_PORT=8080")}
			pod, status := run(t, adaptedExample(t, "hardened/restricted.yaml"), []gitlab.Image{web}, `echo "$(`+selfReport+`), $(wget -qO- http://web:8080)"`)
			wantConfined(t, pod, "podhook-init", "job", "busybox", "podhook-helper")
			wantLines(t, status, confined+", "+confined)
			wantArtifacts(t, status, map[string]string{"report": "10000\n"})
		},
		"a user that the platform assigns, on a PVC": func(t *testing.T) {
			pvc := gitlabPVC(t, hardened, corev1.ReadWriteOnce)
			_, status := run(t, adaptedExample(t, "hardened/openshift.yaml")+"workspace: {strategy: affinity, claim: "+pvc+"}", nil)
			wantArtifacts(t, status, map[string]string{"report": fmt.Sprintln(assigned)})
		},
	})
	doctorReport := testNamespace(namespace.Namespace).doctor(t, 1, hardened.runner.Pod.Name, "--gitlab")
	doctorReport.want(t, "hook", "")
	doctorReport.want(t, "admission", "failure", "podhook-helper starts as root")
}
