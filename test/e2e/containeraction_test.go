package e2e

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
)

// actionEntry is a binary that runs the variable SCRIPT. As a container's first
// process it lingers, since a containerd without pull request 8643 drops the output
// that it has not stored when that process exits.
const (
	actionEntry  = "/usr/local/bin/entry"
	actionSource = "#!/bin/bash\nset -e\n[ $$ != 1 ] || trap 'sleep 1' EXIT\neval \"$SCRIPT\"\n"
)

// shortActionOutput returns the output of an action that writes once and exits at once.
// On a busy node that containerd can drop even so little, so it has three tries.
func shortActionOutput(t *testing.T, start func() *runner.Call) []string {
	t.Helper()
	for range 3 {
		if lines := stepLines(pass(t, start())); len(lines) > 0 {
			return lines
		}
		t.Log("the action's output is empty")
	}
	return nil
}

// entrypointKind says whose entrypoint an action runs. podhook has a way for each.
type entrypointKind string

const (
	ownEntrypoint   entrypointKind = "the image's entrypoint"
	givenEntrypoint entrypointKind = "a given entrypoint"
)

func actionRecipe(user string) images.Image {
	image := images.Debian().With(images.Text(actionEntry, actionSource).Mode(0o755))
	image.Name, image.User, image.Env = "action", user, []string{"FROM_IMAGE=kept"}
	image.Entrypoint, image.Cmd = []string{actionEntry, "first"}, []string{"default", "command"}
	return image
}

func actionImage(t *testing.T, user string) string {
	t.Helper()
	ref, err := suite.Cluster.Load(guard(t), actionRecipe(user))
	check(t, err)
	return ref
}

// actionStep is a container action that runs script as user.
func actionStep(t *testing.T, how entrypointKind, user, script string) runner.Step {
	t.Helper()
	step := runner.Step{Uses: "docker://" + actionImage(t, user), Env: map[string]string{"SCRIPT": script}, With: map[string]string{}}
	if how == givenEntrypoint {
		step.With["entrypoint"] = actionEntry
	}
	return step
}

func (j *testJob) action(t *testing.T, how entrypointKind, user, script string) *runner.Call {
	t.Helper()
	return j.Step(guard(t), actionStep(t, how, user, script))
}

func (r *testRunner) actionPods(ctx context.Context) ([]corev1.Pod, error) {
	pods, err := r.Pods.List(ctx, metav1.ListOptions{LabelSelector: "podhook.dev/action"})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

// actionGate blocks an action until openActions.
const actionGate = "until [ -e /tmp/gate ]; do sleep 0.1; done"

// openActions lets the running actions go on without the hook's help, and returns their pods.
func (r *testRunner) openActions(t *testing.T) []corev1.Pod {
	t.Helper()
	pods, err := r.actionPods(guard(t))
	check(t, err)
	for _, pod := range pods {
		// The exec may end along with the container, and the action's result tells the rest.
		_ = suite.Exec(guard(t), &pod, "job", []string{"touch", "/tmp/gate"}, remotecommand.StreamOptions{Stdout: r.log})
	}
	return pods
}

// wantOnly wants no pods and secrets but these.
func (r *testRunner) wantOnly(t *testing.T, objects ...string) {
	t.Helper()
	found, err := r.Leftovers(guard(t))
	check(t, err)
	equal(t, "objects in the namespace", found, objects)
}

// TestContainerActionFiles has three users take turns at the same files: the
// job's, an action's own, and root.
func TestContainerActionFiles(t *testing.T) {
	t.Parallel()
	for _, storage := range harness.Strategies() {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			image := images.Debian()
			image.User = "8001:8002"
			job := jobWithImage(t, image)
			job.Event = `{"action":"opened"}`
			j := borrowRunner(t, storage).startJob(t, job)
			j.run(t, `
				git init -q -b main .; echo heavy > .gitignore; mkdir src heavy; echo job > src/log; touch src/doomed; git add .
				git -c user.name=Test -c user.email=test@example.com commit -qm first
				(cd heavy; seq 5100 | xargs touch)
				echo job > "$HOME/log"; echo job > "$RUNNER_TEMP/log"; (umask 077; echo secret > key)`)

			result := pass(t, j.action(t, ownEntrypoint, "5000:5001", `
				pwd; cat /github/workflow/event.json; echo
				git -c safe.directory='*' log --format=%s; ls heavy | wc -l
				for log in src/log /github/home/log /github/runner_temp/log; do echo own >> $log; done
				rm src/doomed heavy/1; mkdir own; (umask 077; echo own > own/log)
				echo '{"problemMatcher":[{"owner":"inside"}]}' > own/m.json; echo ::add-matcher::/github/workspace/own/m.json
				echo '{"problemMatcher":[{"owner":"outside"}]}' > ~/m.json; echo ::add-matcher::/github/home/m.json
				echo '::warning title=t,file=/github/workspace/src/log,line=1::see /github/workspace/src/log'
				echo made > own/artifact; echo /github/workspace/own/artifact >> "$GITHUB_ARTIFACTS"
				echo a=b >> "$GITHUB_OUTPUT"; echo FROM_ACTION=c >> "$GITHUB_ENV"`))
			lines := stepLines(result)
			equal(t, "what the action sees", lines[:min(4, len(lines))], []string{"/github/workspace", job.Event, "first", "5100"})
			wantWords(t, result.Output(), "::warning title=t,file=src/log,line=1::see /github/workspace/src/log")
			equal(t, "results", []any{result.Outputs, result.Matchers, result.Artifacts}, []any{
				map[string]string{"a": "b"}, []string{"inside", "outside"},
				map[string]string{"artifact": fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("made\n")))},
			})
			equal(t, "the runner reads", j.shell(t, "cat src/log own/log; ls src"), "job\nown\nown\nlog")

			// Both begin before either goes on, and the second ends only after the first one's pod has gone.
			const both = `echo begun; ` + actionGate + `; mkdir "$HOSTNAME"; echo "$(id -u)" > "$HOSTNAME/log"; `
			first := j.action(t, givenEntrypoint, "0:0", both+`echo root >> src/log; mkdir -m 700 root; echo root > root/log; echo who=root >> "$GITHUB_OUTPUT"`)
			second := j.action(t, givenEntrypoint, "6000:6001", both+`rm /tmp/gate; echo waiting; `+actionGate+`; touch "$HOSTNAME/after-root-has-ended"; echo other >> own/log; echo who=other >> "$GITHUB_OUTPUT"`)
			check(t, first.WaitFor("begun"))
			check(t, second.WaitFor("begun"))
			j.openActions(t)
			equal(t, "the first one's output", pass(t, first).Outputs["who"], "root")
			check(t, second.WaitFor("waiting"))
			j.openActions(t)
			equal(t, "the second one's output", pass(t, second).Outputs["who"], "other")

			equal(t, "the next step reads", strings.Fields(j.run(t, `
				for log in own/log root/log; do echo job >> $log; done
				echo "$FROM_ACTION"; cat src/log own/log root/log "$HOME/log" "$RUNNER_TEMP/log"; sort runner-step-*/log
				ls heavy | wc -l; stat -c %a key src src/log; rm -r own root runner-step-*`)),
				strings.Fields("c  job own root  own other job  root job  job own  job own  0 6000  5099 600 755 644"))
			j.wantOnly(t, "pod/runner-workflow")
		})
	}
}

func TestContainerActionChangesFilesInPlace(t *testing.T) {
	t.Parallel()
	j := borrowRunner(t, harness.Copy).startJob(t, debianJob())
	const inodes = "stat -c %i out/log out/data out/link out/disk"
	before := j.run(t, `
		mkdir out; echo old > out/data; ln out/data out/link; chown 999:998 out out/data; truncate -s 2G out/disk
		(n=0; until [ -e /tmp/stop ]; do echo $((n += 1)); sleep 0.02; done; echo $n > /tmp/next; mv /tmp/next /tmp/count) >> out/log 2>&1 &
		until [ -s out/log ]; do sleep 0.02; done; `+inodes)

	result := pass(t, j.action(t, givenEntrypoint, "0:0", `
		stat -c '%u:%g %h' out/data; stat -c %b out/disk
		chmod -R a+rw out; chown 7:8 out/disk; echo new >> out/link; echo action >> out/log; mkdir out/made; chown 5:6 out/made`))
	equal(t, "what the action sees", stepLines(result), []string{"999:998 2", "0"})
	equal(t, "inodes", j.run(t, inodes), before)
	equal(t, "the job's files", strings.Fields(j.run(t, `
		touch /tmp/stop; until [ -e /tmp/count ]; do sleep 0.02; done
		test "$(grep -v action out/log)" = "$(seq "$(cat /tmp/count)")"; grep -c action out/log
		cat out/data; stat -c '%a %u:%g' out out/data out/disk out/made; stat -c %b out/disk`)),
		strings.Fields("1  old new  777 999:998  666 999:998  666 7:8  755 5:6  0"))
	equal(t, "the sparse file on the runner", j.shell(t, "stat -c '%s %b' out/disk"), "2147483648 0")
}

func TestContainerActionWithoutJobContainer(t *testing.T) {
	t.Parallel()
	for _, storage := range harness.Strategies() {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			j := borrowRunner(t, storage).startJob(t, runner.Job{Env: map[string]string{"PODHOOK_COPY_EXCLUDE": "made"}})
			j.run(t, "git init -q -b main .; mkdir src; echo runner > src/log")
			const leave = `
				for dir in . "$HOME" "$RUNNER_TEMP"; do
					(cd "$dir"; umask 077; mkdir -p made/$(id -u)/locked; id -u >> made/log; touch made/$(id -u)/locked/file; chmod 500 made/$(id -u)/locked)
				done
				id -u >> src/log; echo a=$(id -u) >> "$GITHUB_OUTPUT"; `
			result := pass(t, j.action(t, givenEntrypoint, "5000:5001", leave+"git -c safe.directory='*' add src"))
			equal(t, "outputs", result.Outputs, map[string]string{"a": "5000"})
			j.wantOnly(t)

			// A cancelled action has its results taken and its files handed over too.
			call := j.action(t, ownEntrypoint, "0:0", leave+`trap 'echo tidying; exit 0' INT; echo begun; while :; do sleep 0.1 || true; done`)
			check(t, call.WaitFor("begun"))
			result = wantCancelled(t, call)
			wantWords(t, result.Output(), "tidying")
			equal(t, "outputs", result.Outputs, map[string]string{"a": "0"})
			j.wantOnly(t)

			equal(t, "the next step reads", strings.Fields(j.run(t, `
				git show :src/log; cat src/log made/log "$RUNNER_TEMP"/{.,_github_home}/made/log
				chmod -R u+w made "$RUNNER_TEMP"/{.,_github_home}/made 2>/dev/null || true
				rm -r made "$RUNNER_TEMP"/{.,_github_home}/made`)),
				strings.Fields("runner 5000  runner 5000 0  5000 0  5000 0  5000 0"))
		})
	}
}

func TestContainerActionCommand(t *testing.T) {
	t.Parallel()
	args := []string{"a b", "", "it's", "$HOME", "*", "$(SCRIPT)", "$$", `say "hi"`, "ünï", "-x"}
	env := map[string]string{"INPUT_MY-ARG": "$(HOME) $$", "a.b": "", "9 LIVES": "`id`\n'x'", "TOKEN": "hush-hush"}
	const indented = "if true; then\n    echo  two\nfi"
	const script = `printf '<%q>\n' "$@"
		for name in INPUT_MY-ARG a.b '9 LIVES' FROM_IMAGE CI GITHUB_ACTIONS; do grep -zc "^$name=" /proc/$$/environ; printf '%q\n' "$(grep -z "^$name=" /proc/$$/environ | tr -d '\0')"; done
		echo begun; ` + actionGate + `; exit 42`
	wantArgs := []string{`<a\ b>`, `<''>`, `<it\'s>`, `<\$HOME>`, `<\*>`, `<\$\(SCRIPT\)>`, `<\$\$>`, `<say\ \"hi\">`, `<$'\303\274n\303\257'>`, `<-x>`,
		`<$'if true; then\n    echo  two\nfi'>`}
	wantEnv := []string{"1", `INPUT_MY-ARG=\$\(HOME\)\ \$\$`, "1", "a.b=", "1", "$'9 LIVES=`id`\\n\\'x\\''", "1", "FROM_IMAGE=kept", "1", "CI=true", "1", "GITHUB_ACTIONS=true", "begun"}

	for how, first := range map[entrypointKind][]string{ownEntrypoint: {"<first>"}, givenEntrypoint: nil} {
		t.Run(string(how), func(t *testing.T) {
			t.Parallel()
			step := actionStep(t, how, "", script)
			manifest, err := json.Marshal(map[string]any{"runs": map[string]any{
				"using": "docker", "image": step.Uses, "entrypoint": step.With["entrypoint"], "env": env, "args": append(args[:len(args):len(args)], "${{ inputs.code }}"),
			}})
			check(t, err)
			j := borrowRunner(t, harness.NoVolume).startJob(t, runner.Job{Actions: map[string]runner.Files{"acme/args@v1": {"action.yml": string(manifest)}}})
			call := j.Step(guard(t), runner.Step{Uses: "acme/args@v1", Env: step.Env, With: map[string]string{"code": indented}})
			check(t, call.WaitFor("begun"))
			spec, err := json.Marshal(j.openActions(t))
			check(t, err)
			for _, text := range []string{"hush-hush", "it's", "printf"} {
				if strings.Contains(string(spec), text) {
					t.Errorf("%q is in the pod's spec", text)
				}
			}
			result := outcome(t, call)
			wantExit(t, result, 42)
			equal(t, "output", stepLines(result), append(append(first, wantArgs...), wantEnv...))

			// With no arguments, and at once, and with no last line break.
			lines := shortActionOutput(t, func() *runner.Call { return j.action(t, how, "", `trap - EXIT; printf '%s' "$# $*"`) })
			equal(t, "default command", lines, map[entrypointKind][]string{ownEntrypoint: {"3 first default command"}, givenEntrypoint: {"0 "}}[how])
		})
	}
}

func TestContainerActionImages(t *testing.T) {
	t.Parallel()
	r := borrowRunner(t, harness.NoVolume)
	prebuilt := actionImage(t, "")
	dockerfile := runner.Files{"action.yml": "runs: {using: docker, image: build/Dockerfile}", "build/Dockerfile": "FROM scratch"}
	broken := images.Scratch().With(images.Text("/file", ""))
	broken.Name, broken.Entrypoint = "broken", []string{"/missing"}
	brokenRef, err := suite.Cluster.Load(guard(t), broken)
	check(t, err)
	j := r.startJob(t, runner.Job{
		Actions: map[string]runner.Files{"acme/built@v1": dockerfile, "acme/unbuilt@release/2": dockerfile},
		Hook: r.withFile(t, "PODHOOK_CONFIG", fmt.Sprintf("version: 1\nallow: {images: [%q, %q]}\nactions: {images: {acme/built: %q}}",
			suite.PodhookImage, brokenRef, prebuilt)),
	})
	step := func(step runner.Step) *runner.Call { return j.Step(guard(t), step) }

	noShell := runner.Step{Uses: "docker://" + suite.PodhookImage, With: map[string]string{"args": "version"}}
	mapped := step(runner.Step{Uses: "acme/built@v1", Env: map[string]string{"SCRIPT": "echo built"}})
	missing := step(runner.Step{Uses: "docker://" + brokenRef})
	wantWords(t, strings.Join(shortActionOutput(t, func() *runner.Call { return step(noShell) }), "\n"), "podhook "+harness.Version)
	equal(t, "a prebuilt image", stepLines(pass(t, mapped)), []string{"built"})
	wantWords(t, outcome(t, mapped).Log(), "runs the prebuilt image "+prebuilt)
	result := outcome(t, missing)
	wantExit(t, result, 127)
	wantWords(t, strings.Join(withPrefix(result, errorPrefix), "\n"), "did not start", "/missing")

	wantHookError(t, outcome(t, step(runner.Step{Uses: "acme/unbuilt@release/2"})), "Dockerfile", `actions:%0A  images:%0A    "acme/unbuilt@release/2": `)
	wantHookError(t, outcome(t, step(runner.Step{Uses: "docker://" + prebuilt})), "not allowed", "allow.images")
}

// TestContainerActionEnvironment has an action reach a service, in a pod that a
// template hardens and gives sidecars that never end.
func TestContainerActionEnvironment(t *testing.T) {
	t.Parallel()
	busybox := jobWithImage(t, images.Busybox()).Container.Image
	web := runner.Service{Name: "my_web", Container: runner.Container{Image: busybox}, Command: `sh -c "echo served > /tmp/page; httpd -f -p 8080 -h /tmp"`}
	web.Options = `--health-cmd "nc 127.0.0.1 8080 < /dev/null" --health-interval 1s`
	for name, job := range map[string]runner.Job{"with a job container": debianJob(), "with services alone": {}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := borrowRunner(t, harness.Shared)
			job.Services = []runner.Service{web}
			j := r.startJob(t, job)
			step := actionStep(t, ownEntrypoint, "0:0", `
				exec 3<>/dev/tcp/my_web/8080; printf 'GET /page HTTP/1.0\r\n\r\n' >&3; tail -1 <&3 | tee page; id -u; echo "$FROM_TEMPLATE"`)
			step.Hook = r.withTemplate(t, fmt.Sprintf(`
spec:
  securityContext: {runAsNonRoot: true}
  initContainers:
  - {name: native, image: %[1]q, command: [sleep, "3600"], restartPolicy: Always, securityContext: {runAsUser: 1}}
  containers:
  - {name: plain, image: %[1]q, command: [sleep, "3600"], securityContext: {runAsUser: 1}}
  - name: $job
    env: [{name: FROM_TEMPLATE, value: set}]
    securityContext: {runAsUser: 7000, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}`, busybox))
			equal(t, "output", stepLines(pass(t, j.Step(guard(t), step))), []string{"served", "7000", "set"})
			equal(t, "the next step reads", j.run(t, "cat page"), "served")
		})
	}
}

// TestContainerActionFallsBack has an action choose for itself, as it does in a job with no container.
func TestContainerActionFallsBack(t *testing.T) {
	t.Parallel()
	r := borrowRunner(t, harness.Affinity)
	other, records := suite.Cluster.Nodes[1], "/tmp/records-"+unique()
	j := r.startJob(t, runner.Job{Hook: r.withFile(t, "PODHOOK_CONFIG", `
version: 1
recordFile: `+records+`
workspace: {fallbackAfter: 1s, copy: {volume: {size: 1Gi}}}
pod: {template: {spec: {nodeSelector: {kubernetes.io/hostname: `+other+`}}}}`)})
	result := pass(t, j.action(t, ownEntrypoint, "", "echo made > file"))
	wantWords(t, result.Output(), "on "+other, "workspace copy")
	equal(t, "the next step reads", j.run(t, "cat file"), "made")

	// No call ends such a job, so the action has a record of its own.
	var record jobRecord
	check(t, json.Unmarshal([]byte(j.shell(t, "cat "+records)), &record))
	equal(t, "the record", []any{record.Action, record.Node, record.Strategy, record.FellBackFrom, record.Steps, record.Fault, record.Trace["repository"]},
		[]any{true, other, "copy", "affinity", 1, "", "acme/app"})
	if !strings.HasPrefix(record.Pod, "runner-step-") || len(record.PhaseSeconds) == 0 || record.BytesReceived == 0 {
		t.Errorf("the record's pod, phases or bytes are wrong: %+v", record)
	}
}
