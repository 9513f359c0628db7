package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/podhook/podhook/test/chaos/injector"
)

// Options size the seeded part of a run.
type Options struct {
	Seed uint64
	// Runners is their number for each front end and strategy. All work at once.
	Runners int
	// Total is the number of steps that a fault is to strike. More are planned, since some faults miss.
	Total int
	// Short gives each runner one job with each fault that is quickly over, whatever Total is.
	Short bool
	// Only keeps the runners whose name holds it, such as "GitHub, copy".
	Only string
}

// Seeded injects the faults that affect only one job, so it may share its cluster.
func (r *Run) Seeded(ctx context.Context, o Options) error {
	faults, forwarded := seededFaults(), forwardedFaults()
	schedules := plan(o, faults, forwarded)
	planned, steps := plannedFaults(schedules)
	r.report.expect(slices.DeleteFunc(slices.Concat(faults, forwarded), func(f *fault) bool { return !planned[f] }))
	defer r.showProgress(steps)()
	return r.onRunners(ctx, schedules, "", func(l *chaosRunner, s schedule) error {
		for i, j := range s.jobs {
			try := l.try
			if j.forwarded {
				try = l.tryForwarded
			}
			if err := try(ctx, j, fmt.Sprintf("job %d in %s, over %s", i+1, l.runner.Namespace, j.transport)); err != nil {
				fmt.Fprintln(r.log, "chaos: a runner has stopped:", err)
				return err
			}
		}
		return nil
	}, nil)
}

// plannedFaults returns the faults that the jobs have, and how many steps have one.
func plannedFaults(schedules []schedule) (faults map[*fault]bool, steps int) {
	faults = map[*fault]bool{}
	for _, s := range schedules {
		for _, j := range s.jobs {
			faults[j.start.fault], faults[j.cleanup.fault] = true, true
			for _, c := range j.stages {
				faults[c.fault] = true
			}
			for _, c := range j.steps {
				if c.fault != nil {
					faults[c.fault] = true
					steps++
				}
			}
		}
	}
	return faults, steps
}

func (r *Run) showProgress(steps int) (stop func()) {
	began, ticker, done := time.Now(), time.NewTicker(15*time.Second), make(chan struct{})
	go func() {
		for shown := 0; ; {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			for _, detail := range r.report.violations()[shown:] {
				first, _, _ := strings.Cut(detail, "\n")
				fmt.Fprintln(r.log, "chaos:", first)
				shown++
			}
			fmt.Fprintf(r.log, "chaos: %.0f s: %d of %d faulted steps have run; %d violations in the jobs that are over\n",
				time.Since(began).Seconds(), r.report.faulted.Load(), steps, shown)
		}
	}()
	return func() {
		ticker.Stop()
		done <- struct{}{}
	}
}

// A planner draws faults from queues that all jobs share, so that rare ones come round too.
type planner struct {
	Options
	random            *rand.Rand
	faults, forwarded []*fault
	queues            map[string]*faultQueue
}

// plan returns the seeded jobs. The same options give the same ones.
func plan(o Options, faults, forwarded []*fault) []schedule {
	p := &planner{o, rand.New(rand.NewPCG(o.Seed, 0)), faults, forwarded, map[string]*faultQueue{}}
	all := slices.Repeat(setups(), o.Runners)
	wanted := func(s setup) bool { return strings.Contains(s.String(), o.Only) }
	runners := len(slices.DeleteFunc(slices.Clone(all), func(s setup) bool { return !wanted(s) }))
	// A direct step takes a fraction of the CPU of one that opens execs, so most are direct.
	share := o.Total*103/100/(6*max(runners, 1)) + 1
	steps := map[transport]int{overExec: share, overDirect: 4 * share, overEither: share}
	if o.Short {
		steps = map[transport]int{overExec: 12, overDirect: 14, overEither: 8}
	}

	var schedules []schedule
	for number, s := range all {
		if !wanted(s) {
			continue
		}
		over := func(i int) transport { return transports()[(number+number/3+number/6*2+i)%3] }
		var jobs []*job
		if !o.Short || number%3 == 2 {
			jobs = append(jobs, p.falseStart(s))
		}
		switch {
		case s.frontEnd == gitHub && (!o.Short || over(1) == overEither):
			jobs = append(jobs, p.forwardedJob(over(1), max(share/2, 4)))
		case s.frontEnd == gitLab && !o.Short:
			jobs = append(jobs, p.verdictJob(overExec, number), p.verdictJob(overDirect, number+2))
		}
		for i := range transports() {
			if i == 0 || !o.Short {
				jobs = append(jobs, p.longJob(s, over(i), steps[over(i)], number+i))
			}
		}
		// What a killed cleanup leaves goes with the runner's pod, so it comes last.
		if (number+number/6)%2 == 1 {
			p.aim(jobs[len(jobs)-1].cleanup, "killed", func(f *fault) bool { return f.kind == injector.KillHook })
		}
		schedules = append(schedules, schedule{s, jobs})
	}
	return schedules
}

// aim gives a call the next fault of the named queue, which holds those that are wanted.
func (p *planner) aim(c *call, queue string, wanted func(*fault) bool) {
	if p.queues[queue] == nil {
		faults := p.faults
		if c.kind == forwardedPort {
			faults = p.forwarded
		}
		p.queues[queue] = newFaultQueue(p.random, faults, func(f *fault) bool { return wanted(f) && (!f.slow || !p.Short) })
	}
	if c.fault, c.at, c.variant = p.queues[queue].next(), p.random.Float64(), p.random.IntN(60); p.Short {
		c.at = 0.1 + 0.7*c.at // clear of the handshake, whose timeout is long, and of the last words, which are a miss
	}
}

// aimAtStep gives a step any fault of its transport that leaves the pod alone.
func (p *planner) aimAtStep(c *call, frontEnd string, number int) {
	switchesTo := c.switchAt(number)
	p.aim(c, fmt.Sprint("steps", frontEnd, c.transport, switchesTo), func(f *fault) bool {
		return f.suitsStep(c.transport) && f.impact != thePod && f.switchesTo == switchesTo && (!f.githubOnly || frontEnd == gitHub)
	})
	c.code = []int{0, 0, 3, 7}[p.random.IntN(4)]
	switch {
	case switchesTo != 0:
		c.lines = switchLines
	case p.random.IntN(32) == 0:
		c.lines, c.fileSize = 30_000, 300<<10 // past an acknowledgement, and many frames of a copy
	}
}

// switchAt returns the transport on which a job's nth faulted step is to end, if not the one that it begins on.
func (c *call) switchAt(n int) transport {
	if c.transport != overEither {
		return 0
	}
	return []transport{overExec, overDirect}[n%2]
}

func (p *planner) aimAtPod(c *call) {
	p.aim(c, "endings", func(f *fault) bool { return f.impact == thePod })
}

// faultedJob returns a job with a fault in its start and its cleanup, and a first step without one.
func (p *planner) faultedJob(over transport, service bool) *job {
	j := newJob(over)
	j.service = service
	p.aim(j.start, fmt.Sprint("starts", over == overDirect), func(f *fault) bool { return f.suitsStart(over) && f.impact == nothing })
	p.aim(j.cleanup, "cleanups", func(f *fault) bool { return f.phases&inCleanup != 0 && f.kind != injector.KillHook })
	// It shows how long an exchange is, and leaves a job under auto on the direct transport.
	j.addStep(nil).offline = over != overExec
	return j
}

// longJob serves many faults with one pod. Its number varies what else it has.
func (p *planner) longJob(s setup, over transport, steps, number int) *job {
	j := p.faultedJob(over, number%2 == 1)
	if over == overDirect { // a failure is explained without the API server too
		c := j.addStep(nil)
		c.offline, c.code = true, 3
	}
	for i := range steps {
		p.aimAtStep(j.addStep(nil), s.frontEnd, i)
	}
	// Actions come last: the step after one that was killed needs the API server, to delete its pod.
	for _, kind := range []stepKind{containerAction, imageAction} {
		if s.frontEnd != gitHub || !j.service {
			break
		}
		c := j.addStep(nil)
		c.kind, c.code = kind, []int{0, 3}[p.random.IntN(2)]
		if kind == imageAction && !p.Short && number%4 == 1 {
			p.aim(c, "logs", func(f *fault) bool { return f.kind == injector.CutAll })
		} else {
			p.aim(c, fmt.Sprint("actions", over == overDirect), func(f *fault) bool { return f.suitsStart(over) })
		}
	}
	// Whatever came before, the job can go on.
	switch last := j.addStep(nil); number % 4 {
	case 0, 3:
		p.aimAtPod(last)
	case 1:
		last.code = 3
	}
	return j
}

// falseStart returns a job whose start may fail. GitLab's runner then tries again.
func (p *planner) falseStart(s setup) *job {
	j := newJob(overExec)
	p.aim(j.start, "false starts", func(f *fault) bool { return f.suitsStart(overExec) && f.impact == theCall })
	if s.frontEnd == gitLab {
		j.addStep(nil)
	}
	return j
}

// verdictJob returns a GitLab job in which no failure is hidden from the runner, and whose
// own stages have faults too. Its number picks its end: a pass, a script that fails, a
// failed step or stage, or a lost pod.
func (p *planner) verdictJob(over transport, number int) *job {
	j := p.faultedJob(over, false)
	j.stages = map[string]*call{}
	aim := func(c *call, most impact) {
		p.aim(c, fmt.Sprint("verdicts", over, c.phase, most), func(f *fault) bool {
			return f.suitsStep(over) && f.impact == most && !f.githubOnly && (c.phase == inStep || f.script == "")
		})
	}
	for _, name := range []string{firstStage, sourcesStage, artifactStage} {
		j.stages[name] = &call{name: name, phase: inStage, transport: over}
		aim(j.stages[name], nothing)
	}
	last := j.addStep(nil)
	aim(last, nothing)
	switch number % 5 {
	case 1:
		last.code = 7
	case 2:
		aim(last, theCall)
	case 3:
		p.aimAtPod(last)
	case 4:
		if over == overExec { // only there can the injector time a kill without knowing the stage's output
			aim(j.stages[[]string{sourcesStage, artifactStage}[p.random.IntN(2)]], theCall)
		}
	}
	return j
}

func (p *planner) forwardedJob(over transport, steps int) *job {
	j := newJob(over)
	j.forwarded = true
	for i := range steps {
		c := j.addStep(nil)
		c.kind, c.lines = forwardedPort, switchLines
		switchesTo := c.switchAt(i)
		p.aim(c, fmt.Sprint("forwarded", over, switchesTo), func(f *fault) bool { return f.over == over && f.switchesTo == switchesTo })
	}
	return j
}
