package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
)

// outside is on the pod's work volume, where nothing is copied from. A tree made
// there and then moved into the workspace costs its step only the copying.
const outside = "/__w/outside"

// copyingJobs starts two jobs: one to burden, and an empty one to compare with.
func (b *bench) copyingJobs() (burdened, empty *host) {
	burdened, empty = b.newHost(harness.Copy, ""), b.newHost(harness.Copy, "")
	burdened.start(runner.Job{})
	empty.start(runner.Job{})
	return burdened, empty
}

func (b *bench) unchangedFiles() {
	h, empty := b.copyingJobs()
	h.run("%s tree src 100000 100000000; sync", tool)
	h.shortStep()
	times := medians(stepSamples, h.shortStep, empty.shortStep)
	b.report(row{name: "Short step with 100,000 unchanged files", value: times[0], unit: seconds, against: "empty workspace", baseline: times[1], goal: 1.3})
	b.report(row{name: "Bytes moved by that step", value: h.stepTraffic(), unit: kibibytes, against: "empty workspace", baseline: empty.stepTraffic()})
}

// stepTraffic counts the bytes of a short step's exec.
func (h *host) stepTraffic() float64 {
	hook := h.throughRelay()
	hook.Env["PODHOOK_AGENT_TRANSPORT"] = "exec"
	h.step(runner.Step{Run: "echo hello", Hook: hook})
	traffic := h.traffic()
	return float64(traffic.ToPod + traffic.FromPod)
}

func (b *bench) ignoredFiles() {
	h, empty := b.copyingJobs()
	h.run("git init -q; echo target/ > .gitignore; %s sparse target 1000000 15000000000; sync", tool)
	times := medians(stepSamples, h.shortStep, empty.shortStep)
	b.report(row{
		name: "Short step with 1,000,000 ignored files, 15 GB", value: times[0], unit: seconds,
		against: "empty workspace", baseline: times[1], goal: 1.5,
	})
}

func (b *bench) scaling() {
	h := b.newHost(harness.Copy, "")
	h.start(runner.Job{})
	copyBack := func(build string) func() time.Duration {
		return func() time.Duration {
			h.run("%s %s; sync", tool, build)
			defer h.run("rm -r made")
			return h.run("mv %s made", outside).Duration
		}
	}
	times := medians(jobSamples, copyBack("tree "+outside+" 50000 50000000"), copyBack("tree "+outside+" 5000 5000000"))
	b.report(row{name: "50,000 new files come back", value: times[0], unit: seconds, against: "5,000", baseline: times[1], goal: 11})
	times = medians(jobSamples, copyBack("noise "+outside+" 500000000"), copyBack("noise "+outside+" 50000000"))
	b.report(row{name: "500 MB of noise come back", value: times[0], unit: seconds, against: "50 MB", baseline: times[1], goal: 11})
}

func (b *bench) memory() {
	const mebibyte = 1 << 20
	h := b.newHost(harness.Copy, "")
	h.start(runner.Job{})
	limit := func(name string, bytes int64, limit float64) {
		b.report(row{name: name, value: float64(bytes), unit: mebibytes, against: "limit", baseline: limit * mebibyte, goal: 1})
	}
	peak := func(script string, hook runner.HookOptions) int64 {
		hook.SampleMemory = true
		return h.step(runner.Step{Run: script, Hook: hook}).PeakRSS["podhook"]
	}

	h.shortStep()
	limit("Memory of the idle agent", h.agentMemory(), 15)
	limit("Memory of the hook, 2 GiB file", peak(fmt.Sprintf("%s noise big %d", tool, int64(2<<30)), runner.HookOptions{}), 64)
	h.run("rm big")
	slow := runner.HookOptions{Discard: true, ReadRate: 30e6}
	limit("Memory of the hook, 1 GiB log, slow reader", peak("yes 'a line of a very long build log' | head -c 1G", slow), 64)
	limit("Memory of the hook, 250,000 files", max(peak(tool+" tree src 250000 25000000", runner.HookOptions{}), peak("true", runner.HookOptions{})), 200)
	settle()
	limit("Memory of the idle agent after all that", h.agentMemory(), 15)
}

// agentMemory is the resident size of the job container's first process, as a
// step sees it while it runs.
func (h *host) agentMemory() int64 {
	output := h.run(`sleep 1; sed -n 's/^VmRSS:[^0-9]*\([0-9]*\) kB/\1/p' /proc/1/status`).Output()
	kibibytes, err := strconv.ParseInt(output, 10, 64)
	if h.err == nil {
		h.err = err
	}
	return kibibytes << 10
}
