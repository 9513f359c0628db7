package diagnose

import (
	"io/fs"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestLost(t *testing.T) {
	up, killed := job(running()), job(terminated("Error", 137))
	limited := func(s *Snapshot) {
		s.Pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")}
	}
	target := func(reason string) change {
		return withCondition(corev1.DisruptionTarget, corev1.ConditionTrue, reason, "because")
	}
	silent := func(s *Snapshot) {
		withCondition(corev1.ContainersReady, corev1.ConditionTrue, "", "")(s)
		withCondition(corev1.PodReady, corev1.ConditionFalse, "", "")(s)
	}
	restarted := func(s *Snapshot) { s.Pod.Status.ContainerStatuses[0].LastTerminationState = terminated("Error", 2) }
	for _, c := range []struct {
		name    string
		changes []change
		code    Code
		fault   Fault
		final   bool
		says    string
	}{
		{"gone", given(func(s *Snapshot) { s.Pod = nil }), PodDeleted, Infrastructure, true, "deleted"},
		{"being deleted", given(killed, deleted), PodDeleted, Infrastructure, true, "deleted"},
		{"out of memory", given(job(terminated("OOMKilled", 137)), limited, failed("", "")), OutOfMemory, Job, true, "its limit is 64Mi"},
		{"out of memory with no limit", given(job(terminated("OOMKilled", 137))), OutOfMemory, Job, true, "its node ran out"},
		{"drained", given(up, deleted, target("EvictionByEvictionAPI")), Evicted, Infrastructure, true, "EvictionByEvictionAPI: because"},
		{"an eviction that did not happen", given(up, target("EvictionByEvictionAPI")), ConnectionLost, Infrastructure, false, "running"},
		{"node pressure", given(killed, failed("Evicted", "The node was low on resource: memory. ")), Evicted, Infrastructure, true, "low on resource"},
		{"over its disk limit", given(killed, failed("Evicted", `Usage of EmptyDir volume "work" exceeds the limit "1Gi". `)), Evicted, Job, true, `"1Gi"`},
		{"preempted", given(up, deleted, target("PreemptionByScheduler")), Preempted, Infrastructure, true, "priority"},
		{"deadline", given(killed, failed("DeadlineExceeded", "x"), func(s *Snapshot) { s.Pod.Spec.ActiveDeadlineSeconds = new(int64(90)) }),
			DeadlineExceeded, Job, true, "1m30s"},
		{"a silent node", given(up, silent), NodeLost, Infrastructure, false, "node-1 has stopped reporting"},
		{"a silent node's pods are removed", given(up, silent, deleted, target("DeletionByTaintManager")), NodeLost, Infrastructure, true, "node-1"},
		{"a removed node", given(up, failed("", ""), target("DeletionByPodGC")), NodeLost, Infrastructure, true, "node-1"},
		{"shutdown", given(killed, failed("Terminated", "Pod was terminated in response to imminent node shutdown.")), NodeLost, Infrastructure, true, "shutdown"},
		{"agent exited", given(killed), AgentExited, Infrastructure, true, "exit code 137"},
		{"agent restarted", given(up, restarted), AgentExited, Infrastructure, true, "exit code 2"},
		{"a synthetic exit code", given(job(terminated(statusUnknown, 137)), failed("", "")), PodEnded, Infrastructure, true, "Failed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := Lost(snapshot(c.changes...).Pod, "job")
			if got.Code != c.code || got.Fault != c.fault || got.Final != c.final || !strings.Contains(got.Sentence(), c.says) {
				t.Errorf("got %q, fault %s, final %t; want %+v", got.Sentence(), got.Fault, got.Final, c)
			}
			if got.Final != (got.Verdict == FailNow) {
				t.Errorf("final is %t, but the verdict is %s", got.Final, got.Verdict)
			}
		})
	}
}

func TestLostAtStartDoesNotBlameAStep(t *testing.T) {
	got := LostAtStart(snapshot(job(terminated("Error", 5))).Pod, "job")
	if got.Code != ContainerExited || got.Container != "job" || !got.Final || !strings.Contains(got.Sentence(), "exit code 5") {
		t.Errorf("got %+v", got)
	}
	if got := LostAtStart(nil, "job"); got.Code != PodDeleted {
		t.Errorf("got %+v", got)
	}
}

func TestFindingsFromInsideThePod(t *testing.T) {
	dir := Directory{Path: "/__w", UID: 1234, GID: 5, OwnerUID: 50000, OwnerGID: 50001, Mode: fs.ModeDir | fs.ModeSetgid | 0o755}
	for want, got := range map[string]Finding{
		"a process of the step ran out of memory and was killed; the container's limit is 64Mi [step-out-of-memory]": StepOutOfMemory(64 << 20),
		"a process of the step ran out of memory and was killed [step-out-of-memory]":                                StepOutOfMemory(0),

		"the job (uid 1234, gid 5) cannot write to /__w, which belongs to uid 50000, gid 50001 and has mode 2755 [volume-unwritable]":                Unwritable(dir),
		"the job (uid 1234, gid 5) cannot change file modes in /__w, which belongs to uid 50000, gid 50001 and has mode 2755 [volume-chmod-refused]": ChmodRefused(dir),
	} {
		if got.String() != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestCopyIsAdvisedOnlyForTheRunnersPVC(t *testing.T) {
	for _, own := range []bool{false, true} {
		for _, f := range []Finding{Unwritable(Directory{JobOwned: own}), ChmodRefused(Directory{JobOwned: own})} {
			if strings.Contains(f.Advice, "copy strategy") == own {
				t.Errorf("own volume %t: %s", own, f.Advice)
			}
		}
	}
}

func TestPastDeadline(t *testing.T) {
	start := metav1.Unix(1000, 0)
	for name, test := range map[string]struct {
		start    *metav1.Time
		deadline *int64
		after    time.Duration
		want     bool
	}{
		"before the deadline": {&start, new(int64(90)), 89 * time.Second, false},
		"at the deadline":     {&start, new(int64(90)), 90 * time.Second, true},
		"no deadline":         {&start, nil, time.Hour, false},
		"not started":         {nil, new(int64(90)), time.Hour, false},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{ActiveDeadlineSeconds: test.deadline}, Status: corev1.PodStatus{StartTime: test.start}}
		f, got := PastDeadline(pod, start.Add(test.after))
		if got != test.want || got && (f.Code != DeadlineExceeded || f.Fault != Job) {
			t.Errorf("%s: got %+v, %t", name, f, got)
		}
	}
}

func TestOutOfMemoryBetweenStepsDoesNotBlameTheJob(t *testing.T) {
	got := Lost(snapshot(job(terminated("OOMKilled", 137))).Pod, "job").BetweenSteps()
	if text := got.Sentence(); got.Fault != Infrastructure || !strings.Contains(text, "podhook's agent") || strings.Contains(text, "job's memory use") {
		t.Errorf("got %q, fault %s", text, got.Fault)
	}
}
