package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"text/tabwriter"
)

// Report is what was injected, and its result. Read it once a run's parts have returned.
type Report struct {
	// faulted counts the steps with a planned fault that have run, for the progress.
	faulted atomic.Int64

	mu      sync.Mutex
	faults  []string
	byFault map[string]*tally
	// byGroup counts the same calls again: by runner, by transport, and by kind of step.
	byGroup map[string]*tally
	// verdicts counts GitLab's jobs by their failure reason, or their state.
	verdicts   map[string]int
	times      map[setup]stepTimes
	invariants map[invariant]int
	details    []string
	impact     map[setup][]cost
	pools      [][]any
}

// A tally counts calls. Only those that their fault reached are in any count but missed.
type tally struct{ steps, others, survived, failed, wrong, missed int }

func (t *tally) add(c *call, v verdict) {
	switch {
	case !v.injected:
		t.missed++
		return
	case len(v.violations) > 0:
		t.wrong++
	case v.survived:
		t.survived++
	default:
		t.failed++
	}
	if c.phase == inStep {
		t.steps++
	} else {
		t.others++
	}
}

func (t *tally) row(name any) []any {
	return []any{name, t.steps, t.others, t.survived, t.failed, t.wrong, t.missed}
}

// total is the name of the last row.
const total = "all"

func newReport() *Report {
	return &Report{
		byFault: map[string]*tally{total: {}}, byGroup: map[string]*tally{}, verdicts: map[string]int{},
		times: map[setup]stepTimes{}, invariants: map[invariant]int{}, impact: map[setup][]cost{},
	}
}

// expect adds rows.
func (r *Report) expect(faults []*fault) {
	for _, f := range faults {
		r.faults, r.byFault[f.name] = append(r.faults, f.name), &tally{}
	}
}

func (r *Report) add(s setup, job string, c *call, v verdict) {
	for i, o := range v.violations {
		if i == len(v.violations)-1 {
			o.evidence += "\n" + ownLines(c.record.Stdout+c.record.Stderr)
		}
		r.addViolation(s, job+", "+c.String(), o)
	}
	if c.fault == nil || c.fault.name == "" { // a stage that shares in a step's fault is not counted
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byFault[c.fault.name].add(c, v)
	r.byFault[total].add(c, v)
	groups := []string{"runner: " + s.String(), "transport: " + c.transport.String()}
	switch {
	case c.service && c.kind == runStep:
		groups = append(groups, "step: script with a service")
	case c.phase == inStep:
		groups = append(groups, "step: "+string(c.kind))
	}
	for _, name := range groups {
		r.byGroup[name] = cmp.Or(r.byGroup[name], &tally{})
		r.byGroup[name].add(c, v)
	}
}

func (r *Report) addOutcome(s setup, job string, o *outcome, v verdict) {
	for _, found := range v.violations {
		r.addViolation(s, job, found)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.verdicts[cmp.Or(o.Reason, o.State)]++
}

// violations returns those that have been found so far.
func (r *Report) violations() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.details)
}

// ownLines returns the first of a call's lines that are not a step's count.
func ownLines(output string) string {
	const most = 400 // room for the stacks of a call that hung
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
		return strings.HasPrefix(line, linePrefix) || strings.Trim(line, "0123456789") == ""
	})
	return "    " + strings.Join(lines[:min(len(lines), most)], "\n    ")
}

func (r *Report) addLeftovers(s setup, when string, left []string) {
	if len(left) > 0 {
		r.addViolation(s, when, violation{leftover, strings.Join(left, ", ")})
	}
}

func (r *Report) addViolation(s setup, where string, o violation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.invariants[o.invariant]++
	r.details = append(r.details, fmt.Sprintf("%s: %s, %s: %s", o.invariant, s, where, o.evidence))
}

// Err lists all that podhook did wrong. A run also fails if it proves too little:
// if a fault never reached podhook, or fewer than so many steps had a fault.
func (r *Report) Err(leastSteps int) error {
	var errs []error
	for _, detail := range r.details {
		errs = append(errs, errors.New(detail))
	}
	for _, name := range r.faults {
		if t := r.byFault[name]; t.steps+t.others == 0 {
			errs = append(errs, fmt.Errorf("the fault %q never reached podhook", name))
		}
	}
	if injected := r.byFault[total].steps; injected < leastSteps {
		errs = append(errs, fmt.Errorf("only %d steps had a fault, of the %d that are wanted", injected, leastSteps))
	}
	return errors.Join(errs...)
}

// Print writes the tables in Markdown.
func (r *Report) Print(out io.Writer) {
	head := []any{"Steps with a fault", "Other calls with a fault", "Survived", "Failed as expected", "Wrong", "Missed"}
	var faults, groups, verdicts, counts [][]any
	if len(r.faults) > 0 {
		for _, name := range append(slices.Clone(r.faults), total) {
			faults = append(faults, r.byFault[name].row(name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.byGroup)) {
		groups = append(groups, r.byGroup[name].row(name))
	}
	for _, name := range slices.Sorted(maps.Keys(r.verdicts)) {
		verdicts = append(verdicts, []any{name, r.verdicts[name]})
	}
	for _, b := range invariants() {
		counts = append(counts, []any{b, r.invariants[b]})
	}
	printTable(out, append([]any{"Fault"}, head...), faults)
	printTable(out, append([]any{"Group"}, head...), groups)
	printTable(out, []any{"GitLab's verdict", "Jobs"}, verdicts)
	r.printTimes(out)
	r.printCosts(out)
	r.printPools(out)
	printTable(out, []any{"Check", "Found"}, counts)
}

// printTable prints nothing if there are no rows.
func printTable(out io.Writer, head []any, rows [][]any) {
	if len(rows) == 0 {
		return
	}
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	for _, row := range slices.Concat([][]any{head, slices.Repeat([]any{"---"}, len(head))}, rows) {
		for _, cell := range row {
			fmt.Fprintf(w, "| %v\t", cell)
		}
		fmt.Fprintln(w, "|")
	}
	fmt.Fprintln(w)
	_ = w.Flush() // there is nowhere else to report to
}
