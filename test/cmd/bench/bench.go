package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/runner/relay"
)

// sectionLimit is far above the slowest section, another hook's large start.
const sectionLimit = 30 * time.Minute

// bench is one section under way. After its first error its methods do nothing,
// so that a section reads as the list of what it measures.
type bench struct {
	*environment
	ctx     context.Context
	results *table
	// opened is closed after the section, the last first.
	opened []io.Closer
	err    error
}

func measure(ctx context.Context, env *environment, results *table, section func(*bench)) error {
	ctx, cancel := context.WithTimeout(ctx, sectionLimit)
	defer cancel()
	b := &bench{environment: env, ctx: ctx, results: results}
	section(b)
	for _, opened := range slices.Backward(b.opened) {
		b.err = errors.Join(b.err, opened.Close())
	}
	return b.err
}

func (b *bench) report(r row) {
	if b.err == nil {
		b.results.add(r)
	}
}

// host is a runner, with the hook that it calls.
type host struct {
	*bench
	runner *harness.Runner
	script string // empty for podhook
}

func (b *bench) newHost(storage harness.Storage, script string) *host {
	return b.newHostWith(harness.Options{Storage: storage}, script)
}

func (b *bench) newHostWith(options harness.Options, script string) *host {
	h := &host{bench: b, script: script}
	if b.err != nil {
		return h
	}
	options.Env = map[string]string{"ACTIONS_RUNNER_IMAGE": b.runnerImage} // for GitHub's copying hook
	options.Mutate = func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = b.runnerImage }
	h.runner, b.err = b.StartRunner(b.ctx, options)
	if b.err == nil {
		b.opened = append(b.opened, h.runner)
	}
	return h
}

// await runs a call, which must pass.
func (h *host) await(begin func(context.Context) *runner.Call) runner.Result {
	if h.err != nil {
		return runner.Result{}
	}
	result, err := begin(h.ctx).Wait()
	if h.err = err; err == nil && result.Failed {
		h.err = fmt.Errorf("a call failed: %.3000s", result.Log())
	}
	return result
}

func (h *host) start(job runner.Job) runner.Result {
	job.Container, job.Hook.Script = &runner.Container{Image: h.jobImage}, h.script
	return h.await(func(ctx context.Context) *runner.Call { return h.runner.StartJob(ctx, job) })
}

func (h *host) step(step runner.Step) runner.Result {
	return h.await(func(ctx context.Context) *runner.Call { return h.runner.Step(ctx, step) })
}

func (h *host) run(format string, args ...any) runner.Result {
	return h.step(runner.Step{Run: fmt.Sprintf(format, args...)})
}

func (h *host) finish() runner.Result {
	return h.await(func(ctx context.Context) *runner.Call { return h.runner.FinishJob(ctx) })
}

func (h *host) shortStep() time.Duration { return h.run("echo hello").Duration }

// launcher times the launcher alone.
func (h *host) launcher() time.Duration {
	return h.await(func(ctx context.Context) *runner.Call {
		return h.runner.Raw(ctx, runner.RawCall{Hook: runner.HookOptions{Script: emptyHook}})
	}).Duration
}

// bareExec times the launcher, a Go binary and one exec into the job's pod.
func (h *host) bareExec(stdin int64, argv ...string) time.Duration {
	return h.await(func(ctx context.Context) *runner.Call {
		request, _ := json.Marshal(struct { // strings and a number always encode
			Pod   string
			Argv  []string
			Stdin int64
		}{h.runner.Pod.Name + "-workflow", argv, stdin})
		return h.runner.Raw(ctx, runner.RawCall{Stdin: string(request), Hook: runner.HookOptions{Script: floorHook}})
	}).Duration
}

// throughRelay returns the options with which traffic sees a call's API requests.
func (h *host) throughRelay() runner.HookOptions {
	var kubeconfig string
	if h.err == nil {
		kubeconfig, h.err = h.runner.StartRelay(h.ctx)
	}
	return runner.HookOptions{Env: map[string]string{"KUBECONFIG": kubeconfig}}
}

// traffic returns what has passed the relay since the last call.
func (h *host) traffic() (traffic relay.Traffic) {
	if h.err == nil {
		traffic, h.err = h.runner.TakeTraffic(h.ctx)
	}
	return traffic
}

// medians takes n samples of each measurement in turn, so that a noisy moment
// touches all of them, and returns their medians in seconds.
func medians(n int, measurements ...func() time.Duration) []float64 {
	samples := make([][]time.Duration, len(measurements))
	for range n {
		for i, measure := range measurements {
			samples[i] = append(samples[i], measure())
		}
	}
	found := make([]float64, len(samples))
	for i, durations := range samples {
		slices.Sort(durations)
		found[i] = durations[n/2].Seconds()
	}
	return found
}
