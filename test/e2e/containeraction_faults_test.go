package e2e

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/runner/relay"
)

// wantCancelled cancels a call, which must fail and end before the runner kills it.
func wantCancelled(t *testing.T, call *runner.Call) runner.Result {
	t.Helper()
	check(t, call.Cancel(guard(t)))
	result := outcome(t, call)
	if result.ExitCode == 0 || slices.Contains(result.Signals, "SIGKILL") || result.HeldOutput {
		t.Errorf("exit code %d after %v, output held open: %t", result.ExitCode, result.Signals, result.HeldOutput)
	}
	return result
}

func TestContainerActionConnection(t *testing.T) {
	t.Parallel()
	for _, how := range []entrypointKind{ownEntrypoint, givenEntrypoint} {
		t.Run(string(how), func(t *testing.T) {
			t.Parallel()
			r := borrowRunner(t, harness.NoVolume)
			j := r.startJob(t, runner.Job{Hook: r.throughRelay(t)})
			defer j.setFaults(t, noFaults)
			cut := func() {
				_, err := j.Cut(guard(t), relay.Drop)
				check(t, err)
			}

			// Cuts fall into the flow of lines, and the action ends while the API server is away.
			call := j.action(t, how, "", `for i in $(seq 0 19); do seq ${i}001 $((i+1))000; sleep 0.1; done; `+
				actionGate+`; seq 20001 20009; printf 20010; echo a=b >> "$GITHUB_OUTPUT"; exit 3`)
			for _, line := range []string{"1001", "6001", "11001"} {
				check(t, call.WaitFor(line))
				cut()
			}
			check(t, call.WaitFor("20000"))
			j.setFaults(t, relay.Faults{Down: true})
			cut()
			j.traffic(t)
			j.openActions(t)
			attempts := 0
			eventually(t, "the hook has tried three times", func(context.Context) (bool, error) {
				attempts += len(j.traffic(t).Requests)
				return attempts >= 3, nil
			})
			j.setFaults(t, noFaults)
			result := outcome(t, call)
			wantExit(t, result, 3)
			wantCount(t, stepLines(result), 20010)
			equal(t, "outputs", result.Outputs, map[string]string{"a": "b"})
			equal(t, "warnings", withPrefix(result, warningPrefix), nil)

			// An action that exits 0 as its pod is taken away has not passed.
			call = j.action(t, how, "", `exec 2>/dev/null; trap 'exit 0' TERM; echo begun; while :; do sleep 0.1 || true; done`)
			check(t, call.WaitFor("begun"))
			pods, err := j.actionPods(guard(t))
			check(t, err)
			check(t, j.Pods.Delete(guard(t), pods[0].Name, metav1.DeleteOptions{}))
			wantHookError(t, outcome(t, call), "deleted")
		})
	}
}

// TestContainerActionLogRotation has the kubelet rotate a log that the hook cannot reach.
func TestContainerActionLogRotation(t *testing.T) {
	t.Parallel()
	r := borrowRunner(t, harness.NoVolume)
	j := r.startJob(t, runner.Job{Hook: r.throughRelay(t)})
	defer j.setFaults(t, noFaults)
	call := j.action(t, ownEntrypoint, "", `echo begun; `+actionGate+`; rm /tmp/gate
		head -c 9000000 /dev/zero | base64 -w 8000; `+actionGate+`; echo last`)
	check(t, call.WaitFor("begun"))
	j.setFaults(t, relay.Faults{Down: true})
	_, err := j.Cut(guard(t), relay.Drop)
	check(t, err)
	pod := j.openActions(t)[0]
	eventually(t, "the log is rotated", func(ctx context.Context) (bool, error) {
		start, err := j.Pods.GetLogs(pod.Name, &corev1.PodLogOptions{Container: "job", LimitBytes: new(int64(5))}).DoRaw(ctx)
		return err == nil && string(start) != "begun", nil
	})
	j.openActions(t)
	j.setFaults(t, noFaults)
	result := pass(t, call)
	lines := stepLines(result)
	equal(t, "first and last line", []string{lines[0], lines[len(lines)-1]}, []string{"begun", "last"})
	wantWords(t, strings.Join(withPrefix(result, warningPrefix), "\n"), "may be missing", "rotated")
}

func TestContainerActionRemoval(t *testing.T) {
	t.Parallel()
	const stubborn = `trap '' INT TERM; echo begun; while :; do sleep 1 || true; done`
	t.Run("cancelled", func(t *testing.T) {
		t.Parallel()
		r := borrowRunner(t, harness.NoVolume)
		j := r.startJob(t, runner.Job{})
		calls := []*runner.Call{j.action(t, ownEntrypoint, "", stubborn), j.action(t, givenEntrypoint, "", stubborn)}
		for _, call := range calls {
			check(t, call.WaitFor("begun"))
		}
		check(t, calls[0].Cancel(guard(t)))
		wantCancelled(t, calls[1])
		wantCancelled(t, calls[0])
		j.wantOnly(t)

		pending := actionStep(t, ownEntrypoint, "", "")
		pending.Hook = r.withTemplate(t, "spec: {nodeSelector: {pool: none}}")
		call := j.Step(guard(t), pending)
		eventually(t, "the action's pod exists", func(ctx context.Context) (bool, error) {
			pods, err := j.actionPods(ctx)
			return len(pods) > 0, err
		})
		wantCancelled(t, call)
		j.wantOnly(t)
	})

	t.Run("the hook is killed", func(t *testing.T) {
		t.Parallel()
		r := borrowRunner(t, harness.Affinity)
		abandon := func(j *testJob) {
			call := j.action(t, ownEntrypoint, "0:0", `mkdir -p "$HOSTNAME/deep"; `+stubborn)
			check(t, call.WaitFor("begun"))
			j.shell(t, `for p in /proc/[0-9]*; do [ "$(readlink $p/exe)" != `+harness.HookDir+`/podhook ] || kill -KILL ${p#/proc/}; done`)
			equal(t, "exit code", outcome(t, call).ExitCode, 128+int(syscall.SIGKILL))
		}
		first := &testJob{testRunner: r, prepared: pass(t, r.StartJob(guard(t), debianJob()))}
		abandon(first)
		first.run(t, "true")
		equal(t, "the workspace's mode in a later step", first.run(t, "stat -c %a ."), "755")
		first.wantOnly(t, "pod/runner-workflow")

		// This job never has its cleanup, and the next has no setup.
		abandon(first)
		next := r.startJob(t, runner.Job{})
		pass(t, next.action(t, givenEntrypoint, "0:0", "true"))
		next.wantOnly(t)
	})
}

func TestContainerActionOutOfMemory(t *testing.T) {
	t.Parallel()
	r := borrowRunner(t, harness.NoVolume)
	j := r.startJob(t, runner.Job{Hook: r.withTemplate(t, "spec: {containers: [{name: $job, resources: {limits: {memory: 64Mi}}}]}")})
	result := outcome(t, j.action(t, ownEntrypoint, "", `echo a=b >> "$GITHUB_OUTPUT"; x=x; while :; do x=$x$x; done`))
	wantExit(t, result, 137)
	wantWords(t, strings.Join(withPrefix(result, errorPrefix), "\n"), "out of memory", "64Mi")
	equal(t, "outputs", result.Outputs, map[string]string{"a": "b"})
}
