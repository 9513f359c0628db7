package wait

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/podhook/podhook/hook/pod/meta"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/hook/diagnose"
)

// stage is the pod's state from a given second on.
type stage struct {
	from int
	pod  *corev1.Pod
}

// play runs a wait through stages on a simulated clock, from start until it ends.
func play(s state, start time.Duration, containers []Container, stages ...stage) (_ state, outcome string, lines []string) {
	for elapsed := start; elapsed < time.Hour; elapsed += tick {
		var pod *corev1.Pod
		for _, stage := range stages {
			if elapsed >= time.Duration(stage.from)*time.Second {
				pod = stage.pod
			}
		}
		var d decision
		s, d = s.stepPod(diagnose.Snapshot{Now: time.Time{}.Add(elapsed), Pod: pod}, containers, elapsed)
		lines = append(lines, d.lines...)
		if d.done {
			return s, fmt.Sprint(elapsed, " ready"), lines
		}
		if blocked, ok := errors.AsType[*BlockedError](d.err); ok {
			return s, fmt.Sprint(elapsed, " blocked ", blocked.Findings[0].Code, " storage=", blocked.Storage), lines
		}
		if failure, ok := errors.AsType[*Error](d.err); ok {
			return s, fmt.Sprintf("%s failed %s limit=%s", elapsed, failure.Findings[0].Code, failure.Limit), lines
		}
	}
	return s, "never ended", lines
}

func job() []Container { return []Container{{Name: "job"}} }

// pinnedPod shares PVC "work" with a runner on node-1.
func pinnedPod() *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "job", Image: "app:1"}, {Name: "mesh"}},
		Volumes: []corev1.Volume{{Name: "work", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "work"},
		}}},
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{"node-1"}}},
			}}},
		}},
	}}
}

func options(fallbackAfter time.Duration) Options {
	runner := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node-1", Volumes: pinnedPod().Spec.Volumes}}
	return Options{ImagePull: 30 * time.Second, FallbackAfter: fallbackAfter, Runner: runner}
}

func refused(message string) *corev1.Pod {
	pod := pinnedPod()
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: message}}
	return pod
}

func placed(state corev1.ContainerState, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := pinnedPod()
	pod.Spec.NodeName = "node-1"
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "job", State: state}}
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func running() corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
}

func TestOutcome(t *testing.T) {
	creating := waiting("ContainerCreating", "")
	var (
		ready     = placed(running())
		full      = refused("1 Insufficient cpu")
		ambiguous = placed(creating)
		mounting  = placed(creating, func(p *corev1.Pod) {
			p.Spec.InitContainers = []corev1.Container{{Name: meta.InitContainer, Image: "agent:1"}}
		})
		booting = placed(creating, func(p *corev1.Pod) { p.Status.ContainerStatuses = nil })
		noTag   = placed(waiting("ErrImagePull", "app:1: not found"))
		backOff = placed(waiting("ImagePullBackOff", `Back-off pulling image "app:1"`))
		outage  = placed(waiting("ErrImagePull", "503 Service Unavailable"))
		noPVC   = refused(`persistentvolumeclaim "work" not found`)
		pulling = placed(creating, func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionTrue}}
		})
	)
	const auto, named = time.Minute, 0
	for _, c := range []struct {
		name     string
		fallback time.Duration
		stages   []stage
		want     string
	}{
		{"a slow mount succeeds", named, []stage{{0, mounting}, {120, ready}}, "2m0s ready"},
		{"the storage limit counts only storage", named, []stage{{0, full}, {100, mounting}}, "6m40s failed mount-slow limit=storage"},
		{"the start limit", named, []stage{{0, full}}, "10m0s failed insufficient-resources limit=start"},
		{"ready on the limit", named, []stage{{0, full}, {600, ready}}, "10m0s ready"},
		{"an invalid name", auto, []stage{{0, pulling}, {1, placed(waiting("InvalidImageName", ""))}}, "1s failed image-name-invalid limit="},
		{"a missing tag's grace spans back-offs", auto, []stage{{0, pulling}, {2, noTag}, {10, backOff}, {25, noTag}, {28, backOff}}, "32s failed image-not-found limit="},
		{"a tag that appears", auto, []stage{{0, noTag}, {29, ready}}, "29s ready"},
		{"a registry outage", auto, []stage{{0, outage}, {200, ready}}, "3m20s ready"},
		{"a missing PVC", named, []stage{{0, noPVC}}, "5s failed claim-missing limit="},
		{"a grace period restarts", named, []stage{{0, noPVC}, {4, full}, {10, noPVC}}, "15s failed claim-missing limit="},
		{"a terminating pod", auto, []stage{{0, placed(running(), func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} })}}, "0s failed pod-deleted limit="},
		{"a stale status in an ended pod", auto, []stage{{0, placed(running(), func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed })}}, "5s failed pod-ended limit="},

		{"no room on the runner's node", auto, []stage{{0, pinnedPod()}, {1, full}}, "1m1s blocked insufficient-resources storage=false"},
		{"selectors rule it out", auto, []stage{{0, refused("1 node(s) didn't match Pod's node affinity/selector")}}, "0s blocked selector-mismatch storage=false"},
		{"volumes do not mount", auto, []stage{{0, mounting}}, "1m0s blocked mount-slow storage=true"},
		{"getting a node is progress", auto, []stage{{0, full}, {59, mounting}, {100, ready}}, "1m40s ready"},
		{"a failure of the PVC falls back", auto, []stage{{0, noPVC}}, "5s blocked claim-missing storage=true"},
		{"the storage limit falls back", 8 * time.Minute, []stage{{0, mounting}}, "5m0s blocked mount-slow storage=true"},
		{"a slow pull does not fall back", auto, []stage{{0, pulling}, {500, ready}}, "8m20s ready"},
		{"a booting node does not fall back", auto, []stage{{0, booting}, {500, ready}}, "8m20s ready"},
		{"what may be a pull falls back late", auto, []stage{{0, ambiguous}}, "5m0s blocked mount-or-pull-slow storage=true"},
		{"what may be a pull ignores the storage limit", named, []stage{{0, ambiguous}, {500, ready}}, "8m20s ready"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, got, _ := play(newState(options(c.fallback)), 0, job(), c.stages...); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestNoPullRetry(t *testing.T) {
	stages := []stage{{0, placed(waiting("ContainerCreating", ""))}, {3, placed(waiting("ErrImagePull", "503 Service Unavailable"))}, {9, placed(running())}}
	for want, containers := range map[string][]Container{
		"3s failed image-pull-failing limit=": {{Name: "job", NoPullRetry: true}},
		"9s ready":                            job(),
	} {
		if _, got, _ := play(newState(options(0)), 0, containers, stages...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEndedContainers(t *testing.T) {
	for _, c := range []struct {
		reason  string
		mayExit bool
		want    string
	}{
		{"Error", true, "0s ready"},
		{"Error", false, "0s failed container-exited limit="},
		{"ContainerStatusUnknown", true, "5s failed pod-ended limit="},
	} {
		pod := placed(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: c.reason, ExitCode: 137}})
		pod.Status.Phase = corev1.PodFailed
		if _, got, _ := play(newState(Options{}), 0, []Container{{Name: "job", MayExit: c.mayExit}}, stage{0, pod}); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestStartupProbeIsWaitedFor(t *testing.T) {
	probed := func(passed bool) *corev1.Pod {
		return placed(running(), func(pod *corev1.Pod) {
			pod.Spec.Containers[0].StartupProbe, pod.Status.ContainerStatuses[0].Started = &corev1.Probe{}, &passed
		})
	}
	_, got, lines := play(newState(Options{}), 0, []Container{{Name: "job", Probed: true}}, stage{0, probed(false)}, stage{9, probed(true)})
	if got != "9s ready" || len(lines) == 0 || !strings.Contains(lines[0], "container job has not passed its startup probe") {
		t.Errorf("got %q after %q", got, lines)
	}
}

func TestReplacementSharesTheLimitAndIsNotReplaced(t *testing.T) {
	full := stage{0, refused("1 Insufficient cpu")}
	s, _, _ := play(newState(options(time.Minute)), 0, job(), full)
	if _, got, _ := play(s, time.Minute, job(), full); got != "10m0s failed insufficient-resources limit=start" {
		t.Errorf("got %q", got)
	}
}

func TestQuickStartIsSilent(t *testing.T) {
	_, outcome, lines := play(newState(options(time.Minute)), 0, job(),
		stage{0, pinnedPod()}, stage{1, placed(waiting("ContainerCreating", ""))}, stage{4, placed(running())})
	if outcome != "4s ready" || len(lines) > 0 {
		t.Errorf("got %q after %q", outcome, lines)
	}
}

func TestBriefRoutineStatesAreNotLogged(t *testing.T) {
	_, _, lines := play(newState(options(0)), 0, job(),
		stage{0, pinnedPod()}, stage{7, placed(waiting("ContainerCreating", ""))}, stage{8, placed(running())})
	want := []string{"waiting for the pod to be scheduled (5s): default-scheduler has not scheduled the pod yet"}
	if diff := cmp.Diff(want, lines); diff != "" {
		t.Error(diff)
	}
}

func TestSlowStartLogsOnChangeAndPeriodically(t *testing.T) {
	s, _, lines := play(newState(options(0)), 0, job(),
		stage{0, pinnedPod()}, stage{1, refused("1 Insufficient cpu")}, stage{20, refused("2 Insufficient cpu")},
		stage{31, placed(waiting("ContainerCreating", ""))}, stage{33, placed(running())})
	const room = "there is no room for the pod (the pod must run on node node-1) [insufficient-resources]"
	want := []string{
		"waiting for the pod to be scheduled (1s): " + room,
		"  scheduler: 1 Insufficient cpu",
		"  What to do: The pod starts when room is freed on node node-1; a new node does not help.",
		"waiting for the pod to be scheduled (15s): " + room,
		"waiting for the pod to be scheduled (29s): " + room,
		"  scheduler: 2 Insufficient cpu",
		"waiting for volumes to be mounted (32s): the node is either pulling the first images or mounting a volume: PVC work",
	}
	if diff := cmp.Diff(want, lines); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{
		"   0.0s  scheduling     31.0s  insufficient-resources",
		"  31.0s  mounting        2.0s",
	}, s.timeline.Lines()); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(map[diagnose.Phase]float64{diagnose.Scheduling: 31, diagnose.Mounting: 2}, s.timeline.Seconds()); diff != "" {
		t.Error(diff)
	}
	if got := s.timeline.Codes(); !slices.Equal(got, []diagnose.Code{diagnose.InsufficientResources}) {
		t.Errorf("codes: %v", got)
	}
}

func TestPollingSlowsDown(t *testing.T) {
	requests := 0
	for waited := time.Duration(0); waited < 10*time.Minute; requests++ {
		interval := jitter(pollInterval(waited))
		if interval < 400*time.Millisecond {
			t.Fatalf("%s between polls at %s", interval, waited)
		}
		waited += interval
	}
	if requests > 500 {
		t.Errorf("%d polls in ten minutes", requests)
	}
}
