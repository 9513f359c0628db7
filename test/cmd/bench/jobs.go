package main

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/runner/relay"
)

// How many samples a median is taken of.
const (
	stepSamples = 31
	jobSamples  = 3
)

func (b *bench) floors() {
	h := b.newHost(harness.Copy, "")
	starts := medians(5, func() time.Duration { return h.barePod(0) }, func() time.Duration { return h.barePod(1) })
	b.report(row{name: "Floor: bare pod start", value: starts[0], unit: seconds})
	b.report(row{name: "Floor: with one init container", value: starts[1], unit: seconds})

	const size = 256e6
	h.start(runner.Job{})
	transfers := medians(3,
		func() time.Duration { return h.bareExec(size, "sh", "-c", "cat >/dev/null") },
		func() time.Duration { return h.bareExec(0, "head", "-c", fmt.Sprint(int(size)), "/dev/zero") },
	)
	b.report(row{name: "Floor: exec into the pod", value: size / transfers[0], unit: rate})
	b.report(row{name: "Floor: exec out of the pod", value: size / transfers[1], unit: rate})
	h.finish()
}

// barePod times a pod from its creation until its status says that it runs.
func (h *host) barePod(initContainers int) time.Duration {
	if h.err != nil {
		return 0
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "bare-"},
		Spec: corev1.PodSpec{
			AutomountServiceAccountToken: new(false),
			Containers:                   []corev1.Container{{Name: "job", Image: h.jobImage, Command: []string{"sleep", "600"}}},
			InitContainers:               []corev1.Container{{Name: "init", Image: h.jobImage, Command: []string{"true"}}}[:initContainers],
		},
	}
	pods, began := h.runner.Pods, time.Now()
	for pod, h.err = pods.Create(h.ctx, pod, metav1.CreateOptions{}); h.err == nil && pod.Status.Phase == corev1.PodPending; {
		time.Sleep(20 * time.Millisecond)
		pod, h.err = pods.Get(h.ctx, pod.Name, metav1.GetOptions{})
	}
	took := time.Since(began)
	if h.err == nil {
		h.err = pods.Delete(h.ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	}
	settle()
	return took
}

// settle lets the kubelet finish with a deleted pod before the next sample.
func settle() { time.Sleep(3 * time.Second) }

func (b *bench) shortSteps() {
	peerGoals := map[harness.Storage]float64{harness.Affinity: 1.0 / 7, harness.Copy: 1.0 / 18}
	for _, storage := range harness.Strategies() {
		h := b.newHost(storage, "")
		h.start(runner.Job{})
		times := medians(stepSamples, h.shortStep, h.launcher)
		name := fmt.Sprintf("Short step, `%s`", storage)
		b.report(row{name: name, value: times[0], unit: seconds, against: "launcher alone", baseline: times[1], goal: 1.25})

		if script := b.peers[storage]; script != "" {
			peer := b.newHost(storage, script)
			peer.start(runner.Job{})
			times = medians(stepSamples/3, h.shortStep, peer.shortStep)
			b.report(row{name: name, value: times[0], unit: seconds, against: "other hook", baseline: times[1], goal: peerGoals[storage]})
			peer.finish()
		}
		h.finish()
		settle()
	}

	h := b.newHost(harness.Copy, "")
	h.start(runner.Job{Hook: runner.HookOptions{Env: map[string]string{"PODHOOK_AGENT_TRANSPORT": "exec"}}})
	times := medians(stepSamples, h.shortStep, func() time.Duration { return h.bareExec(0, "true") })
	b.report(row{name: "Short step, `copy`, over exec", value: times[0], unit: seconds, against: "launcher and bare exec", baseline: times[1], goal: 1.25})
	h.finish()
}

// compare reports a measurement of podhook, beside the peer's if there is one.
func (b *bench) compare(name string, storage harness.Storage, goal float64, peerSamples int, sample func(*host) time.Duration) {
	median := func(n int, h *host) float64 {
		return medians(n, func() time.Duration {
			defer settle()
			return sample(h)
		})[0]
	}
	r := row{name: fmt.Sprintf("%s, `%s`", name, storage), value: median(jobSamples, b.newHost(storage, "")), unit: seconds}
	if script := b.peers[storage]; script != "" {
		r.against, r.baseline, r.goal = "other hook", median(peerSamples, b.newHost(storage, script)), goal
	}
	b.report(r)
}

// jobWithAction is a job whose one JavaScript action is a tree of this size.
func jobWithAction(files, bytes int) runner.Job {
	return runner.Job{
		Actions: map[string]runner.Files{"acme/action@v1": {
			"action.yml": "runs: {using: node20, main: index.js}",
			"index.js":   `require("fs").appendFileSync(process.env.GITHUB_OUTPUT, "ran=yes\n")`,
		}},
		Setup: fmt.Sprintf("%s tree %s/_actions/acme/action/v1/lib %d %d; sync", tool, runner.Work, files, bytes),
	}
}

// startTypicalJob and typicalSteps are the parts of a typical job, before its cleanup.
func (h *host) startTypicalJob(hook runner.HookOptions) time.Duration {
	job := jobWithAction(300, 3e6)
	job.Hook = hook
	return h.start(job).Duration
}

func (h *host) typicalSteps() time.Duration {
	total := h.step(runner.Step{Uses: "acme/action@v1"}).Duration
	for i := range 9 {
		total += h.run(`echo %d > file%[1]d; echo "n=%[1]d" >> "$GITHUB_OUTPUT"`, i).Duration
	}
	return total
}

func (b *bench) typicalJobs() {
	typical := func(h *host) time.Duration {
		return h.startTypicalJob(runner.HookOptions{}) + h.typicalSteps() + h.finish().Duration
	}
	b.compare("Typical job", harness.Shared, 0, jobSamples, typical)
	b.compare("Typical job", harness.Affinity, 1.0/8, jobSamples, typical)
	b.compare("Typical job", harness.Copy, 1.0/10, jobSamples, typical)
}

// apiTraffic counts what a typical job sends through the API server.
func (b *bench) apiTraffic() {
	h := b.newHost(harness.Copy, "")
	h.startTypicalJob(h.throughRelay())
	start := h.traffic()
	h.typicalSteps()
	steps := h.traffic()
	h.finish()
	var requests, bytes float64
	for _, part := range []relay.Traffic{start, steps, h.traffic()} {
		requests, bytes = requests+float64(len(part.Requests)), bytes+float64(part.ToPod+part.FromPod)
	}
	b.report(row{name: "API requests of a typical job, `copy`", value: requests, unit: count, against: "limit", baseline: 25, goal: 1})
	b.report(row{name: "Of those, for its 10 steps", value: float64(len(steps.Requests)), unit: count})
	b.report(row{name: "Bytes through its execs", value: bytes, unit: kibibytes, against: "limit", baseline: 1 << 20, goal: 1})
}

func (b *bench) largeStart() {
	b.compare("Start with 25,781 files, 258 MB", harness.Copy, 1.0/35, 1, func(h *host) time.Duration {
		defer h.finish()
		return h.start(jobWithAction(25781, 258e6)).Duration
	})
}
