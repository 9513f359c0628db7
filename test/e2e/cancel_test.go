package e2e

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/runner/relay"
)

// listSleeps lists the processes that sleep for 36NN seconds, by that number.
const listSleeps = `ps -e -o args= | sed -n 's/^sleep \(36..\)$/\1/p' | sort`

var stoppedPattern = regexp.MustCompile(`^podhook: the runner stopped the step after [0-9ms]+: .*timeout-minutes`)

func TestCancel(t *testing.T) {
	t.Parallel()
	for _, storage := range harness.Strategies() {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			j := borrowRunner(t, storage).startJob(t, debianJob())
			j.run(t, "sleep 3600 &")
			// Every case must stop its own processes, and leave that earlier step's child alone.
			wantStopped := func(t *testing.T, result runner.Result) {
				t.Helper()
				if result.ExitCode == 0 || slices.Contains(result.Signals, "SIGKILL") || result.HeldOutput {
					t.Errorf("exit code %d after %v, output held open: %t", result.ExitCode, result.Signals, result.HeldOutput)
				}
				if lines := podhookLines(result.Output()); len(lines) != 1 || !stoppedPattern.MatchString(lines[0]) {
					t.Errorf("want one line that says what stopped the step, got %q", lines)
				}
				equal(t, "processes left", j.run(t, listSleeps), "3600")
			}

			t.Run("a step may tidy up", func(t *testing.T) {
				call := j.start(t, `
					trap 'echo tidying; echo tidied=yes >> "$GITHUB_OUTPUT"; exit 9' INT TERM
					echo ready; while :; do sleep 0.1; done`)
				check(t, call.WaitFor("ready"))
				check(t, call.Cancel(guard(t)))
				result := outcome(t, call)
				wantWords(t, result.Output(), "tidying")
				equal(t, "outputs", result.Outputs, map[string]string{"tidied": "yes"})
				wantStopped(t, result)
			})

			t.Run("a tree that ignores signals is killed in time", func(t *testing.T) {
				call := j.start(t, `
					trap '' INT TERM
					sleep 3601 &
					bash -c 'set -m; sleep 3602 &'
					(setsid sleep 3603 &)
					echo ready; sleep 3604`)
				check(t, call.WaitFor("ready"))
				check(t, call.Cancel(guard(t)))
				wantStopped(t, outcome(t, call))
			})

			for name, signals := range map[string][]syscall.Signal{
				"SIGTERM alone":    {syscall.SIGTERM},
				"repeated signals": {syscall.SIGINT, syscall.SIGINT, syscall.SIGTERM},
			} {
				t.Run(name, func(t *testing.T) {
					call := j.start(t, "echo ready; sleep 3605")
					check(t, call.WaitFor("ready"))
					for _, signal := range signals {
						check(t, call.Signal(guard(t), signal))
					}
					wantStopped(t, outcome(t, call))
				})
			}

			t.Run("an overlapping step goes on", func(t *testing.T) {
				block, open := j.gate(t)
				kept, cancelled := j.start(t, "echo ready; "+block+"; echo done"), j.start(t, "echo ready; sleep 3606")
				check(t, kept.WaitFor("ready"))
				check(t, cancelled.WaitFor("ready"))
				check(t, cancelled.Cancel(guard(t)))
				wantStopped(t, outcome(t, cancelled))
				open()
				equal(t, "output", pass(t, kept).Output(), "ready\ndone")
			})
		})
	}
}

func TestCancelWhileThePodIsPending(t *testing.T) {
	t.Parallel()
	r := borrowRunner(t, harness.NoVolume)
	job := debianJob()
	job.Hook = r.withTemplate(t, "spec: {nodeSelector: {pool: none}}")
	call := r.StartJob(guard(t), job)
	r.waitForPod(t, "runner-workflow")
	check(t, call.Cancel(guard(t)))
	if result := outcome(t, call); result.ExitCode == 0 || slices.Contains(result.Signals, "SIGKILL") {
		t.Errorf("exit code %d after %v", result.ExitCode, result.Signals)
	}
	pass(t, r.FinishJob(guard(t)))
	r.wantNoLeftovers(t)
}

// A kubelet that goes on with a force-deleted pod creates its subPaths in the next job's _temp, as root.
func TestCancelWhileTheKubeletStartsContainers(t *testing.T) {
	t.Parallel()
	r := startRunner(t, harness.Options{Storage: harness.Affinity})
	changes, err := r.Pods.Watch(guard(t), metav1.ListOptions{FieldSelector: "metadata.name=runner-workflow"})
	check(t, err)
	defer changes.Stop()
	job := debianJob()
	job.Hook = r.withTemplate(t, fmt.Sprintf(`spec:
  containers:
    - name: slow
      image: %s
      command: [sleep, "600"]
      volumeMounts: [{name: work, mountPath: /work}]
      lifecycle: {postStart: {exec: {command: [sh, -c, "touch /work/starting; while [ -e /work/starting ]; do sleep 0.1; done"]}}}`, suite.debian))
	call := r.StartJob(guard(t), job)
	r.shell(t, "until [ -e "+runner.Work+"/starting ]; do sleep 0.05; done")
	cancelled := time.Now()
	check(t, call.Cancel(guard(t)))
	outcome(t, call)
	equal(t, "the hook has waited for the blocked kubelet", time.Since(cancelled) >= 5*time.Second, true)
	pass(t, r.FinishJob(guard(t)))
	r.wantNoLeftovers(t)
	r.shell(t, "rm "+runner.Work+"/starting")

	for change := range changes.ResultChan() {
		if pod, _ := change.Object.(*corev1.Pod); pod != nil && pod.DeletionGracePeriodSeconds != nil {
			equal(t, "the grace period of the first deletion", *pod.DeletionGracePeriodSeconds, int64(1))
			return
		}
	}
	t.Error("the pod's deletion was not seen")
}

func TestStepCancelledBeforeItsExecOpensNeverStarts(t *testing.T) {
	t.Parallel()
	r := borrowRunner(t, harness.Shared)
	job := debianJob()
	job.Hook = r.throughRelay(t)
	j := r.startJob(t, job)
	j.setFaults(t, relay.Faults{Down: true})
	j.traffic(t)
	call := j.start(t, "touch /tmp/deployed")
	eventually(t, "the hook has tried", func(context.Context) (bool, error) { return len(j.traffic(t).Requests) > 0, nil })
	check(t, call.Cancel(guard(t)))
	// A hook that went on trying, and so could still start the step, would get SIGTERM too.
	result := outcome(t, call)
	wantExit(t, result, 130)
	equal(t, "signals", result.Signals, []string{"SIGINT"})
	j.setFaults(t, noFaults)
	j.run(t, "test ! -e /tmp/deployed")
}
