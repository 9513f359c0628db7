package chaos

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/podhook/podhook/test/runner/relay"
)

// The job of the load run.
const (
	loadSteps     = 10
	loadWorkspace = 10 << 20
	loadFile      = 100 << 10
)

// Load runs so many fault-free jobs at once, spread over the front ends and strategies,
// and counts their requests. No step begins before every job's pod is up.
func (r *Run) Load(ctx context.Context, jobs int) error {
	var all []*job
	var schedules []schedule
	for _, s := range slices.Repeat(setups(), jobs)[:jobs] {
		j := newJob(overExec)
		j.workspace = loadWorkspace
		for range loadSteps {
			j.addStep(nil).fileSize = loadFile
		}
		j.steps[0].kind = nodeAction // as actions/checkout is, which needs Node in the pod
		all, schedules = append(all, j), append(schedules, schedule{s, []*job{j}})
	}
	up := newBarrier(all, func() error { return nil })
	return r.onRunners(ctx, schedules, "", func(l *chaosRunner, s schedule) error {
		j := s.jobs[0]
		defer up.leave[j]()
		j.ready = func() { _ = up.wait(j) } // its action cannot fail
		err := l.try(ctx, j, "the load job in "+l.runner.Namespace)
		if err == nil {
			r.report.addCost(l.setup, l.jobRun.made)
		}
		return err
	}, nil)
}

// A cost is what one fault-free job asked of the API server.
type cost struct {
	// Requests: up to the pod's creation, in the rest of the start, and in the later calls.
	start, waiting, steps, cleanup int
	calls                          int // steps and stages
	// Bytes through exec: in the start, in a step that needs Node, and in the other steps.
	startBytes, actionBytes, stepBytes int64
	startTook                          time.Duration
}

func (r *Report) addCost(s setup, calls []*call) {
	var total cost
	for _, c := range calls {
		traffic := c.record.Traffic
		requests, bytes := len(traffic.Requests), traffic.ToPod+traffic.FromPod
		switch c.phase {
		case inStart:
			created := slices.IndexFunc(traffic.Requests, func(q relay.Request) bool { return q.Method == http.MethodPost && strings.HasSuffix(q.Path, "/pods") })
			total.start, total.waiting = created+1, requests-created-1
			total.startBytes, total.startTook = bytes, c.record.Took
		case inCleanup:
			total.cleanup += requests
		default:
			total.calls++
			total.steps += requests
			if c.kind == nodeAction {
				total.actionBytes += bytes
			} else {
				total.stepBytes += bytes
			}
			want := 1
			if c.name == lastStage { // GitLab's last stage also reads the job container's resource usage
				want = 2
			}
			if requests != want {
				r.addViolation(s, c.String(), violation{tooCostly, fmt.Sprint(traffic.Requests)})
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.impact[s] = append(r.impact[s], total)
}

func (r *Report) printCosts(out io.Writer) {
	var rows [][]any
	for _, s := range setups() {
		jobs := r.impact[s]
		if len(jobs) == 0 {
			continue
		}
		spread := func(of func(cost) float64, format string) string {
			values := make([]float64, len(jobs))
			for i, c := range jobs {
				values[i] = of(c)
			}
			least, most := fmt.Sprintf(format, slices.Min(values)), fmt.Sprintf(format, slices.Max(values))
			return strings.Join(slices.Compact([]string{least, most}), " to ")
		}
		count := func(of func(cost) int) string { return spread(func(c cost) float64 { return float64(of(c)) }, "%.0f") }
		kib := func(of func(cost) int64) string { return count(func(c cost) int { return int(of(c) >> 10) }) }
		rows = append(rows, []any{
			s, len(jobs),
			count(func(c cost) int { return c.start }), count(func(c cost) int { return c.waiting }),
			spread(func(c cost) float64 { return c.startTook.Seconds() }, "%.0f"),
			spread(func(c cost) float64 { return float64(c.steps) / float64(c.calls) }, "%.3g"),
			count(func(c cost) int { return c.cleanup }),
			kib(func(c cost) int64 { return c.startBytes }), kib(func(c cost) int64 { return c.actionBytes }),
			kib(func(c cost) int64 { return c.stepBytes / int64(c.calls-1) }),
		})
	}
	printTable(out, []any{
		"Load, for each job", "Jobs", "Requests to create", "To wait", "Start, s", "For a step", "To clean up", "KiB at start", "First step", "Later step",
	}, rows)
}
