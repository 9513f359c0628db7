package e2e

import (
	"net/http"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/runner/relay"
)

func TestLossDuringAStep(t *testing.T) {
	t.Parallel()
	r := startRunner(t, harness.Options{Config: "version: 1\n" + podSpec("containers: [{name: $job, resources: {limits: {memory: 48Mi}}}]")})
	jobs := 0
	// wantLoss wants the step to fail with the finding, and the job's record to have it.
	wantLoss := func(t *testing.T, j *testJob, call *runner.Call, code, fault string, words ...string) {
		t.Helper()
		result := outcome(t, call)
		errs := withPrefix(result, errorPrefix)
		if !result.Failed || len(errs) != 1 {
			t.Fatalf("want a failure with one error; log:\n%s", abridge(result.Log()))
		}
		wantWords(t, errs[0], append(words, "["+code+"]", "the "+fault+" failed")...)
		j.finish(t)
		record := r.lastRecord(t, jobs)
		equal(t, "the record's last finding and fault", []string{record.lastFinding(), record.Fault}, []string{code, fault})
	}
	start := func(t *testing.T) *testJob {
		t.Helper()
		t.Cleanup(func() { r.log.printIfFailed(t) })
		jobs++
		return r.startJob(t, debianJob())
	}
	// The step would pass if it were merely stopped.
	willing := func(t *testing.T, j *testJob) *runner.Call {
		t.Helper()
		call := j.start(t, "trap 'exit 0' TERM INT HUP; echo ready; sleep 3600 & wait")
		check(t, call.WaitFor("ready"))
		return call
	}

	t.Run("a process runs out of memory", func(t *testing.T) {
		j, code := start(t), "step-out-of-memory"
		// On cgroup v2 the kubelet has the kernel kill a container's processes together.
		if j.run(t, "cat /sys/fs/cgroup/memory.oom.group 2>/dev/null || true") == "1" {
			code = "out-of-memory"
		}
		call := j.start(t, "tail /dev/zero")
		if outcome(t, call); code == "step-out-of-memory" {
			equal(t, "the next step", j.run(t, "echo alive"), "alive")
		}
		wantLoss(t, j, call, code, "job", "48Mi")
	})
	t.Run("the container runs out of memory", func(t *testing.T) {
		j := start(t)
		// Files in memory belong to no process, so killing the writers frees nothing.
		call := j.start(t, "for i in $(seq 100); do head -c 1M /dev/zero >> /dev/shm/ballast || true; done; sleep 3600")
		wantLoss(t, j, call, "out-of-memory", "job", "container job", "48Mi")
	})
	for _, transport := range []string{"auto", "exec"} {
		t.Run("eviction under "+transport, func(t *testing.T) {
			jobs++
			j := r.startJob(t, over(transport, debianJob()))
			call := willing(t, j)
			check(t, r.Pods.EvictV1(guard(t), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: jobPod, Namespace: r.Namespace}}))
			wantLoss(t, j, call, "evicted", "infrastructure", "Eviction API")
		})
	}
	t.Run("the workspace exceeds its size", func(t *testing.T) {
		jobs++
		// A sidecar that ignores SIGTERM delays the pod's status.
		j := r.startJob(t, r.configured(t, debianJob(), "workspace: {strategy: copy, copy: {volume: {size: 50Mi}}}\n%s",
			podSpec("containers: [{name: slow, image: %q, command: [sleep, '3600']}]", suite.debian)))
		// The kubelet measures a volume only once in one or two minutes, by default.
		call := j.Step(longGuard(t), runner.Step{Run: "head -c 90M /dev/zero > big; sleep 3600"})
		wantLoss(t, j, call, "evicted", "job", "50Mi", "workspace.copy.volume.size")
		equal(t, "warnings", withPrefix(outcome(t, call), warningPrefix), nil)
	})
	t.Run("deletion", func(t *testing.T) {
		j := start(t)
		call := willing(t, j)
		r.namespace().deletePod(t, jobPod)
		wantLoss(t, j, call, "pod-deleted", "infrastructure")
	})
	t.Run("deadline", func(t *testing.T) {
		j := start(t)
		call := willing(t, j)
		_, err := r.Pods.Patch(guard(t), jobPod, types.MergePatchType, []byte(`{"spec": {"activeDeadlineSeconds": 1}}`), metav1.PatchOptions{})
		check(t, err)
		wantLoss(t, j, call, "deadline-exceeded", "job")
	})
	t.Run("connection", func(t *testing.T) {
		j := start(t)
		hook := r.configured(t, runner.Job{Hook: r.throughRelay(t)}, "timeouts: {reconnect: 2s}").Hook
		call := j.Step(guard(t), runner.Step{Run: "echo ready; sleep 3600", Hook: hook})
		check(t, call.WaitFor("ready"))
		r.setFaults(t, relay.Faults{Rules: []relay.Rule{{PathSuffix: "/exec", Status: http.StatusBadGateway}}})
		_, err := r.Cut(guard(t), relay.Drop)
		check(t, err)
		wantLoss(t, j, call, "connection-lost", "infrastructure")
	})
	t.Run("the step stops the agent", func(t *testing.T) {
		j := start(t)
		wantLoss(t, j, j.start(t, "kill 1; sleep 3600"), "agent-exited", "infrastructure")
	})
}

func TestKeepFailed(t *testing.T) {
	t.Parallel()
	r := startRunner(t, harness.Options{})
	const absentImage = "podhook.test/absent:1"
	const keepFailed = "timeouts: {imagePull: 0s}\npod: {keepFailed: %s, template: {spec: {containers: [{name: $job, imagePullPolicy: Never}]}}}"
	job := imageJob(absentImage)

	t.Run("until the job is cancelled", func(t *testing.T) {
		call := r.StartJob(guard(t), r.configured(t, job, keepFailed, time.Hour))
		check(t, call.WaitFor("keeping pod "+jobPod+" for 1h"))
		pod, err := r.Pods.Get(guard(t), jobPod, metav1.GetOptions{})
		check(t, err)
		equal(t, "the pod's deletion", pod.DeletionTimestamp, nil)
		equal(t, "the record, which does not wait", r.lastRecord(t, 1).PodFailed, true)

		check(t, call.Cancel(guard(t)))
		wantInOrder(t, outcome(t, call).Output(), errorPrefix, "[image-not-found]", "timeline of the start", "keeping pod")
		if _, err := r.Pods.Get(guard(t), jobPod, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			t.Errorf("the pod is left: %v", err)
		}
		outcome(t, r.FinishJob(guard(t)))
	})
	t.Run("for its period", func(t *testing.T) {
		const period = 8 * time.Second
		if result := r.failedStart(t, r.configured(t, job, keepFailed, period), "[image-not-found]"); result.Duration < period {
			t.Errorf("the job ended after %s", result.Duration)
		}
	})
	t.Run("for an action's pod, but not for a step that merely fails", func(t *testing.T) {
		j := r.startJob(t, r.configured(t, debianJob(), keepFailed, time.Hour))
		call := j.Step(guard(t), runner.Step{Uses: "docker://" + absentImage})
		check(t, call.WaitFor("keeping pod runner-step-"))
		check(t, call.Cancel(guard(t)))
		wantInOrder(t, outcome(t, call).Output(), errorPrefix, "[image-not-found]", "timeline of the start", "keeping pod")
		wantExit(t, outcome(t, j.start(t, "exit 3")), 3)
		wantAbsent(t, j.finish(t).Output(), "keeping pod")
		equal(t, "whose fault the action's image is", r.lastRecord(t, 3).Fault, "job")
	})
}
