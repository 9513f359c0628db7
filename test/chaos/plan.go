package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/podhook/podhook/test/chaos/injector"
	"github.com/podhook/podhook/test/directpath"
	"github.com/podhook/podhook/test/harness"
)

// The front ends.
const (
	gitHub = "GitHub"
	gitLab = "GitLab"
)

// A setup is a front end under a strategy.
type setup struct {
	frontEnd string
	strategy harness.Storage
}

func (s setup) String() string { return s.frontEnd + ", " + string(s.strategy) }

func setups() []setup {
	var all []setup
	for _, frontEnd := range []string{gitHub, gitLab} {
		for _, strategy := range harness.Strategies() {
			all = append(all, setup{frontEnd, strategy})
		}
	}
	return all
}

// A job is planned in full before it runs.
type job struct {
	start, cleanup *call
	steps          []*call
	transport      transport
	// stages, if set, are those of GitLab's own that have a fault. No failure is hidden from the runner then.
	stages map[string]*call
	// service gives it one beside its container, and forwarded one in place of it.
	service, forwarded bool
	// offline has the API server down during GitLab's own stages.
	offline bool
	// workspace is the number of random bytes that it begins with.
	workspace int
	// node, if set, is where its pod must run.
	node string
	// ready, if set, is called before the first step.
	ready func()

	outcome *outcome // nil on GitHub
}

// A stepKind is a way to run a step's script.
type stepKind string

const (
	runStep         stepKind = "script"
	nodeAction      stepKind = "JavaScript action"
	containerAction stepKind = "container action"
	// imageAction has no agent, and its output is its container's log.
	imageAction   stepKind = "container action with its image's entrypoint"
	forwardedPort stepKind = "forwarded port"
)

// firstStep is the name that addStep gives first.
const firstStep = "s1"

// A call is one of podhook's, as planned and then as it went.
type call struct {
	name  string
	phase phase
	// transport and service are its job's.
	transport transport
	service   bool
	// offline has the API server drop every request.
	offline bool
	fault   *fault // nil for a fault-free one
	// at, from 0 to 1, says when in the call the fault is injected, and variant picks its details.
	at      float64
	variant int

	// A step prints so many lines, writes a file of so many bytes, and exits with code.
	lines, fileSize, code int
	kind                  stepKind

	record *injector.Record // nil if it was never made
	direct directpath.Traffic
	// injected is set by a fault from outside.
	injected bool
	// onGitLab is set by that front end, and failureHidden if its runner is told that the call has passed.
	onGitLab, failureHidden bool
}

// hasOwnPod reports whether the call is a container action.
func (c *call) hasOwnPod() bool { return c.kind == containerAction || c.kind == imageAction }

func (c *call) String() string {
	if c.fault == nil {
		return c.name
	}
	return fmt.Sprintf("%s (%s, at %.2f, variant %d)", c.name, c.fault.name, c.at, c.variant)
}

func (c *call) impact() impact {
	if c.fault == nil {
		return nothing
	}
	return c.fault.impact
}

// newJob returns one without faults or steps.
func newJob(over transport) *job {
	return &job{
		start: &call{name: "start", phase: inStart, transport: over}, cleanup: &call{name: "cleanup", phase: inCleanup, transport: over},
		transport: over, workspace: 256 << 10,
	}
}

// addStep adds a small step that passes.
func (j *job) addStep(f *fault) *call {
	step := &call{name: fmt.Sprint("s", len(j.steps)+1), phase: inStep, fault: f, kind: runStep, transport: j.transport, service: j.service, lines: 100, fileSize: 1 << 10}
	j.steps = append(j.steps, step)
	return step
}

// A faultQueue returns faults in a random order, and each once before any twice.
type faultQueue struct {
	random    *rand.Rand
	all, left []*fault
}

func newFaultQueue(random *rand.Rand, faults []*fault, wanted func(*fault) bool) *faultQueue {
	return &faultQueue{random: random, all: slices.DeleteFunc(slices.Clone(faults), func(f *fault) bool { return !wanted(f) })}
}

func (d *faultQueue) next() *fault {
	if len(d.left) == 0 {
		d.left = slices.Clone(d.all)
		d.random.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
		// Starts are few, so a fault that no step can have must not be left in the queue.
		slices.SortStableFunc(d.left, func(a, b *fault) int { return int(a.phases&inStep - b.phases&inStep) })
	}
	f := d.left[0]
	d.left = d.left[1:]
	return f
}

// A schedule is the jobs of one runner, which it runs in turn.
type schedule struct {
	setup
	jobs []*job
}
