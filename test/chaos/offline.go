package chaos

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/podhook/podhook/test/harness"
)

// servicePoll is the least time between a step's requests for the status of its job's services.
const servicePoll = 2 * time.Second

// Offline runs jobs whose API server drops every request after the start, under the
// transports auto and direct. For comparison, it is back for as many steps again.
func (r *Run) Offline(ctx context.Context) error {
	const steps = 10
	var schedules []schedule
	for _, s := range setups() {
		var jobs []*job
		for _, over := range []transport{overDirect, overEither} {
			j := newJob(over)
			j.offline, j.service = true, over == overDirect && s.strategy == harness.Shared
			for i := range 2 * steps {
				step := j.addStep(nil)
				step.offline, step.code = i < steps, []int{0, 3}[i%2]
			}
			if s.frontEnd == gitHub {
				j.steps[2].kind = nodeAction
			}
			j.addStep(nil).offline = true
			jobs = append(jobs, j)
		}
		schedules = append(schedules, schedule{s, jobs})
	}
	return r.onRunners(ctx, schedules, "", func(l *chaosRunner, s schedule) error {
		for _, j := range s.jobs {
			if err := l.try(ctx, j, fmt.Sprintf("the offline job over %s", j.transport)); err != nil {
				return err
			}
			r.report.addTimes(l.setup, j.steps)
		}
		return nil
	}, nil)
}

// checkOffline wants a fault-free call to connect once to each agent that it needs, and
// to send no request.
func (v *verdict) checkOffline(c *call) {
	agents := 1
	if c.name == lastStage { // it also reads the job container's resource usage
		agents = 2
	}
	allowed := 0
	if c.service { // it is polled, and once more if the step fails
		allowed = int(c.record.Took/servicePoll) + min(c.code, 1)
	}
	// Under auto the first call to an agent may try both transports.
	first := c.transport == overEither && (c.name == firstStep || c.name == firstStage)
	if requests := c.record.Traffic.Requests; len(requests) > allowed && !first {
		v.add(needsAPI, "it sent %v", requests)
	}
	if c.direct.Connections > agents {
		v.add(needsAPI, "it made %d direct connections", c.direct.Connections)
	}
}

// stepTimes are how long fault-free steps took, with the API server down and up.
type stepTimes struct{ down, up []time.Duration }

func (r *Report) addTimes(s setup, steps []*call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	times := r.times[s]
	for _, c := range steps {
		switch {
		case c.record == nil:
		case c.offline:
			times.down = append(times.down, c.record.Took)
		default:
			times.up = append(times.up, c.record.Took)
		}
	}
	r.times[s] = times
}

func (r *Report) printTimes(out io.Writer) {
	median := func(all []time.Duration) int64 { return slices.Sorted(slices.Values(all))[len(all)/2].Milliseconds() }
	var rows [][]any
	for _, s := range setups() {
		if t := r.times[s]; len(t.down) > 0 && len(t.up) > 0 {
			rows = append(rows, []any{s, len(t.down), median(t.down), median(t.up)})
		}
	}
	printTable(out, []any{"Offline", "Steps with the API server down", "Median, ms", "With it up"}, rows)
}
