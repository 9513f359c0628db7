package e2e

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/worker"
)

const (
	building  = "podhook: building the action"
	notBuilt  = "which was built earlier"
	anyAction = "runs: {using: docker, image: Dockerfile}"
)

var builtImagePattern = regexp.MustCompile(`runs the image (\S+:[0-9a-f]{64}@sha256:[0-9a-f]{64}),`)

// builtImage returns the image that a step's log names.
func builtImage(t *testing.T, log string) string {
	t.Helper()
	match := builtImagePattern.FindStringSubmatch(log)
	if match == nil {
		t.Fatalf("no image is named in:\n%s", abridge(log))
	}
	return match[1]
}

func TestDockerfileActions(t *testing.T) {
	t.Parallel()
	s := startBuildServers(t)
	runConcurrently(t, 3, cases{
		"rootless, under GitHub's runner": s.testRealRunner,
		"a daemon, under copy":            s.testDaemon,
		"rootless, on a PVC":              s.testPVC,
	})
}

// lintAction has its Dockerfile in a subdirectory, under another name.
var lintAction = map[string]string{
	"action.yml": `
inputs: {who: {}}
runs: {using: docker, image: docker/lint.Dockerfile, pre-entrypoint: /src/pre, post-entrypoint: /src/post, args: ["${{ inputs.who }}"]}`,
	"docker/lint.Dockerfile": "\uFEFFFROM " + baseImage + "\r\nCOPY . /src\r\n" +
		"RUN chmod +x /src/* && echo '::error::one' && echo '##[error]two' && printf 'x\\r::error::three\\n' && id -u >/built-by\r\n" +
		"ENTRYPOINT [\"/src/main\"]\r\n",
	"docker/lint.Dockerfile.dockerignore": "*ockerfile*\nnotes\n",
	"docker/.dockerignore":                "main\n",
	"docker/notes":                        "",
	"docker/pre":                          "#!/bin/sh\necho before",
	"docker/main":                         "#!/bin/sh\necho hello, $1; cat /built-by; ls /src; echo linted=$(cat input) >>$GITHUB_OUTPUT",
	"docker/post":                         "#!/bin/sh\necho after",
}

//nolint:thelper // a subtest
func (s *buildServers) testRealRunner(t *testing.T) {
	image := loadImage(t, images.WithGitHubRunner(suite.RunnerRecipe))
	r := s.startRunner(t, harness.Options{Storage: harness.Copy, Config: s.config("real")}, image)
	request := worker.Request{Actions: map[string]map[string]string{"acme/lint": lintAction}, Job: `
container: ` + suite.debian + `
outputs: {linted: "${{ steps.lint.outputs.linted }}"}
steps:
  - run: echo sources >input
  - {name: lint, id: lint, uses: acme/lint@v1, with: {who: world}}`}

	var used []string
	for _, wantBuilds := range []int{1, 0} {
		j, builds := r.runWorker(t, request, nil), 0
		equal(t, "unsuccessful steps", j.unsuccessful(), nil)
		equal(t, "the outputs", j.Outputs, map[string]string{"linted": "sources"})
		for name, want := range map[string][]string{"Pre lint": {"before"}, "lint": {"hello, world", "0", "main", "post", "pre"}, "Post lint": {"after"}} {
			step := j.step(t, name)
			equal(t, name, j.output(t, name), want)
			equal(t, name+": annotations", step.Annotations, nil)
			builds, used = builds+strings.Count(step.Log, "pod runner-build-"), append(used, builtImage(t, step.Log))
		}
		if equal(t, "build pods", builds, wantBuilds); builds > 0 {
			wantWords(t, j.step(t, "Pre lint").Log, building+" acme/lint@v1", "::error::one", "[error]two", "::error::three")
		}
	}
	equal(t, "different images", len(slices.Compact(used)), 1)
}

// localAction returns a script that writes the action ./NAME, with these lines after its FROM.
func localAction(name, instructions string) string {
	return "mkdir -p " + name + "; echo '" + anyAction + "' >" + name + "/action.yml\n" +
		"cat >" + name + "/Dockerfile <<'END'\nFROM " + baseImage + "\n" + instructions + "\nEND\n"
}

func (j *testJob) use(t *testing.T, action string) *runner.Call {
	t.Helper()
	return j.Step(guard(t), runner.Step{Uses: action})
}

// podsOf returns the pods, not terminating, whose names start with prefix.
func (r *testRunner) podsOf(ctx context.Context, t *testing.T, prefix string) []corev1.Pod {
	t.Helper()
	pods, err := r.Pods.List(ctx, metav1.ListOptions{})
	check(t, err)
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, prefix) || pod.DeletionTimestamp != nil })
}

//nolint:thelper // a subtest
func (s *buildServers) testDaemon(t *testing.T) {
	config := s.config("daemon", throughDaemon, "maxContext: 1Mi") + "allow: {images: [" + suite.debian + ", 'bases.test:5001/busybox:1*']}\n"
	r := s.startRunner(t, harness.Options{Storage: harness.Copy, Config: config}, suite.RunnerImage)
	job := debianJob()
	job.Env = map[string]string{"PODHOOK_COPY_EXCLUDE": "/tool/vendor/"}
	j := r.startJob(t, job)

	t.Run("files that only the job's pod has", func(t *testing.T) {
		j.run(t, localAction("tool", "COPY . /src\n"+`CMD cd /src; cat vendor/version; stat -c "%a %N" vendor/*; ls -A`)+`
			cd tool; mkdir -p vendor .git logs; echo 1 >vendor/version; chmod 750 vendor/version; ln -s /etc/passwd vendor/link
			printf '%s\n' logs '*.yml' Dockerfile >.dockerignore; head -c 2M /dev/zero >logs/large`)
		equal(t, "on the runner", r.shell(t, "ls "+runner.Workspace+"/tool | grep -c vendor || true"), "0")
		want := []string{"1", "777 'vendor/link' -> '/etc/passwd'", "750 vendor/version", ".dockerignore", "vendor"}
		// Neither waits for the other, and both end up with one image.
		first, second := j.use(t, "./tool"), j.use(t, "./tool")
		equal(t, "the first's output", stepLines(pass(t, first)), want)
		equal(t, "the second's output", stepLines(pass(t, second)), want)
		image := builtImage(t, outcome(t, first).Log())
		equal(t, "the second's image", builtImage(t, outcome(t, second).Log()), image)

		// The daemon has a file of the same name and size.
		j.run(t, "echo 2 >tool/vendor/version")
		changed := pass(t, j.use(t, "./tool"))
		equal(t, "after a change", stepLines(changed)[0], "2")
		j.run(t, "echo 1 >tool/vendor/version; date | tee tool/logs/new tool/.git/index")
		again := pass(t, j.use(t, "./tool"))
		equal(t, "after changing it back", builtImage(t, again.Log()), image)
		wantWords(t, again.Log(), notBuilt)
	})

	t.Run("failures", func(t *testing.T) {
		j.run(t, localAction("broken", "RUN echo no compiler; exit 3")+localAction("other", "COPY --from=bases.test:5001/busybox:2 /bin /other")+
			localAction("git", "COPY .git /git")+"mkdir git/.git\n"+localAction("large", "")+"head -c 2M /dev/zero >large/file")
		broken, other, git, large := j.use(t, "./broken"), j.use(t, "./other"), j.use(t, "./git"), j.use(t, "./large")
		wantHookError(t, outcome(t, git), "the job failed", "!.git")
		wantHookError(t, outcome(t, broken), "the job failed", "building the action ./broken", "exit code: 3")
		wantWords(t, outcome(t, broken).Log(), " no compiler\n")
		wantHookError(t, outcome(t, other), "the job failed", "busybox:2", "allow.images")
		wantHookError(t, outcome(t, large), "the job failed", "1Mi", ".dockerignore", "actions.build.maxContext")
	})

	t.Run("cancelled", func(t *testing.T) {
		j.run(t, localAction("slow", "RUN echo began | tr a-z A-Z; sleep 3611"))
		call := j.use(t, "./slow")
		check(t, call.WaitFor("BEGAN"))
		const count = "ps | grep -c 'sleep 361[1]' || true"
		equal(t, "the daemon is building", s.onDaemon(t, count) != "0\n", true)
		check(t, call.Cancel(guard(t)))
		if result := outcome(t, call); result.ExitCode == 0 || slices.Contains(result.Signals, "SIGKILL") {
			t.Errorf("exit code %d after %v", result.ExitCode, result.Signals)
		}
		equal(t, "build pods", len(r.podsOf(guard(t), t, "runner-build-")), 0)
		eventually(t, "the daemon stops", func(context.Context) (bool, error) { return s.onDaemon(t, count) == "0\n", nil })
	})
	j.finish(t)

	t.Run("wrong settings", func(t *testing.T) {
		for name, test := range map[string]struct {
			replace []string
			words   []string
		}{
			"credentials":   {[]string{"pushSecret: push", "pushSecret: unknown"}, []string{"401", "actions.build.pushSecret"}},
			"no Secret":     {[]string{"pushSecret: push", "pushSecret: absent"}, []string{`"absent" not found`, "kubectl create secret"}},
			"TLS":           {[]string{"plainHTTP: true", "plainHTTP: false"}, []string{"actions.build.plainHTTP"}},
			"builder image": {[]string{s.rootless, s.registry + "/absent:1"}, []string{"the pod cannot start", "absent:1", "in actions.build"}},
			"certificate":   {[]string{", tlsSecret: daemon", ""}, []string{"actions.build.address and tlsSecret"}},
			"pull":          {[]string{"pullSecret: pull, ", "", "/daemon,", "/unpulled,"}, []string{"the pod cannot start", "actions.build.pullSecret"}},
		} {
			text := strings.NewReplacer(test.replace...).Replace(config) + "timeouts: {imagePull: 0s}\n"
			j := r.startJob(t, runner.Job{Hook: r.withFile(t, "PODHOOK_CONFIG", text), Setup: "cd " + runner.Workspace + "\n" + localAction("new", "CMD echo "+name)})
			wantHookError(t, outcome(t, j.use(t, "./new")), append(test.words, "the infrastructure failed")...)
			j.finish(t)
		}
	})

	t.Run("doctor", func(t *testing.T) {
		doctor := func(config string) doctorReport {
			file := r.withFile(t, "PODHOOK_CONFIG", config).Env["PODHOOK_CONFIG"]
			return parseDoctorReport(t, r.shell(t, harness.HookDir+"/podhook doctor -o json --config "+file+" 2>/dev/null || true"))
		}
		r.namespace().enforce(t, "restricted")
		doctor(config+"profiles: {same: {}}").want(t, "build", "ok ok", "accepts a push")
		wrong := strings.NewReplacer("pushSecret: push", "pushSecret: unknown", "pullSecret: pull", "pullSecret: absent").Replace(s.config("doctor"))
		doctor(wrong).want(t, "build", "failure failure failure", "401", "actions.build.address", "Secret absent")
	})
}

//nolint:thelper // a subtest
func (s *buildServers) testPVC(t *testing.T) {
	const template = `template: {metadata: {labels: {purpose: build}}, spec: {containers: [{name: $job, env: [{name: no_proxy, value: "a.test,b.test"}]}]}}`
	config := strings.Replace(s.config("pvc", template), "{template: {spec: {",
		`{serviceAccount: default, template: {metadata: {labels: {team: ci}}, spec: {containers: [{name: $job, env: [{name: OF_JOBS, value: x}]}], `, 1)
	r := s.startRunner(t, harness.Options{Storage: harness.Shared, Config: config}, suite.RunnerImage)
	job := debianJob()
	job.Env = map[string]string{"TOKEN": "of-the-job"}
	j := r.startJob(t, job)
	// The runner may not read the note. The layer is larger than the agent's spool.
	j.run(t, localAction("tool", `COPY note large /
RUN env | grep -c -e TOKEN -e OF_JOBS >/leaked; echo $no_proxy >/proxy; echo began | tr a-z A-Z; until wget -qO- http://`+s.pod.Status.PodIP+`:8080/open; do sleep 0.2; done
CMD cat /note /leaked /proxy; echo ${no_proxy-unset}; until [ -e done ]; do sleep 0.2; done`)+"head -c 20M /dev/urandom >tool/large; umask 077; echo first >tool/note")
	call := j.use(t, "./tool")
	check(t, call.WaitFor("BEGAN"))

	pod := r.podsOf(guard(t), t, "runner-build-")[0]
	equal(t, "the build pod's owner", pod.OwnerReferences[0].UID, r.Pod.UID)
	for label, value := range map[string]string{"runner-pod": "runner", "app.kubernetes.io/managed-by": "podhook", "team": "ci", "purpose": "build"} {
		equal(t, "its label "+label, pod.Labels[label], value)
	}
	equal(t, "its API token", pod.Spec.AutomountServiceAccountToken, new(false))
	equal(t, "its pull Secrets", pod.Spec.ImagePullSecrets, nil)
	for _, volume := range pod.Spec.Volumes {
		equal(t, "its volume "+volume.Name+" is an emptyDir", volume.EmptyDir != nil, true)
	}
	builder := container(t, pod.Spec.Containers, "job")
	equal(t, "it is privileged", builder.SecurityContext.Privileged, nil)
	equal(t, "it has the variables of jobs", strings.Contains(string(marshal(t, builder.Env)), "OF_JOBS"), false)

	// A change during the build does not get into the image.
	j.run(t, "echo second >tool/note")
	s.onDaemon(t, "mkdir /tmp/gate; touch /tmp/gate/open; httpd -p 8080 -h /tmp/gate")
	check(t, call.WaitFor("first"))
	action := r.podsOf(guard(t), t, "runner-step-")[0]
	equal(t, "the action's pull Secrets", action.Spec.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "pull"}})
	equal(t, "build pods", len(r.podsOf(guard(t), t, "runner-build-")), 0)
	j.run(t, "touch done")
	result := pass(t, call)
	equal(t, "the action's output", stepLines(result), []string{"first", "0", "a.test,b.test", "unset"})
	equal(t, "its image", action.Spec.Containers[0].Image, builtImage(t, result.Log()))
}
