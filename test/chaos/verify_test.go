package chaos

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/podhook/podhook/test/chaos/injector"
	"github.com/podhook/podhook/test/directpath"
	"github.com/podhook/podhook/test/runner/relay"
)

// evidence is a step that was cut and survived, for a test to doctor.
type evidence struct {
	*call
	*injector.Record
	entries journal
}

func validEvidence() *evidence {
	c := &call{name: "s2", phase: inStep, fault: &fault{name: "cut"}, lines: 20}
	count := func(n int) (text string) {
		for i := range n {
			text += c.line(i+1) + "\n"
		}
		return text
	}
	c.record = &injector.Record{
		Injected: true, Stdout: "podhook: a word of its own\n" + count(c.lines), Stderr: count(errorLines),
		Digests: []string{"abc", fmt.Sprintf("%x", sha256.Sum256([]byte("step=s2\n")))},
	}
	return &evidence{c, c.record, journal{"start s1", "end s1 def  -", "start s2", "end s2 abc  -", "start s3", ""}}
}

func (e *evidence) replace(old, with string) { e.Stdout = strings.Replace(e.Stdout, old, with, 1) }

// kill makes it a step whose hook was killed within its twelfth line.
func (e *evidence) kill() {
	e.fault.impact, e.ExitCode, e.entries = theCall, 137, journal{"start s2", "start s3"}
	e.Stdout = e.Stdout[:strings.Index(e.Stdout, "s2 12")+4]
}

func (e *evidence) throttle(pause time.Duration) {
	e.Traffic.Requests = []relay.Request{
		{Status: http.StatusTooManyRequests, Upgrade: "websocket"}, {Status: http.StatusTooManyRequests}, {At: time.Time{}.Add(pause)},
	}
}

// goOffline makes it a fault-free step that had so many requests dropped, and made so many direct connections.
func (e *evidence) goOffline(over transport, requests, connections int) {
	e.offline, e.transport = true, over
	e.Traffic.Requests, e.direct.Connections = make([]relay.Request, requests), connections
}

// failOnGitLab makes it a step whose driver reported a script failure.
func (e *evidence) failOnGitLab(code int) {
	e.onGitLab, e.Stdout = true, e.Stderr+e.Stdout
	e.BuildFailure, e.ExitCode = true, code
}

// forward makes it a step on the runner whose first connection broke after 9 lines, with the given exit code.
func (e *evidence) forward(code string) {
	e.kind, e.entries = forwardedPort, nil
	broken, _, _ := strings.Cut(e.Stdout, "chaos s2 10")
	e.Stdout = broken + "\n" + connectionEnded + code + "\n" + e.Stdout + "\n" + connectionEnded + "0\n"
}

func (v verdict) invariants() (found []invariant) {
	for _, o := range v.violations {
		found = append(found, o.invariant)
	}
	return found
}

func TestVerify(t *testing.T) {
	for name, test := range map[string]struct {
		doctor func(*evidence)
		want   []invariant
	}{
		"nothing":                   {func(*evidence) {}, nil},
		"a script that fails":       {func(e *evidence) { e.code, e.ExitCode = 3, 3 }, nil},
		"a kill":                    {(*evidence).kill, nil},
		"a pause after 429":         {func(e *evidence) { e.throttle(time.Second) }, nil},
		"no pause after 429":        {func(e *evidence) { e.throttle(time.Millisecond) }, []invariant{tooSoon}},
		"a failing script passes":   {func(e *evidence) { e.code = 3 }, []invariant{falsePass}},
		"another exit code":         {func(e *evidence) { e.code, e.ExitCode = 3, 1 }, []invariant{notSurvived}},
		"a passing script fails":    {func(e *evidence) { e.ExitCode = 1 }, []invariant{notSurvived}},
		"an unfinished script":      {func(e *evidence) { e.entries = journal{"start s2"} }, []invariant{falsePass}},
		"a script that never ran":   {func(e *evidence) { e.entries = nil }, []invariant{falsePass}},
		"a stale file":              {func(e *evidence) { e.Digests[0] = "def" }, []invariant{falsePass}},
		"no output":                 {func(e *evidence) { e.Digests[1] = "" }, []invariant{falsePass}},
		"two runs":                  {func(e *evidence) { e.entries = append(e.entries, "start s2") }, []invariant{ranTwice}},
		"an overlap":                {func(e *evidence) { e.entries = journal{"start s2", "start s3", "end s2 abc  -"} }, []invariant{ranOn}},
		"a gap":                     {func(e *evidence) { e.replace("chaos s2 7\n", "") }, []invariant{lostLine, falsePass}},
		"no last line":              {func(e *evidence) { e.replace("chaos s2 20\n", "") }, []invariant{lostLine, falsePass}},
		"a torn line":               {func(e *evidence) { e.replace("chaos s2 7\n", "chaos s2 ") }, []invariant{lostLine, falsePass}},
		"no standard error":         {func(e *evidence) { e.Stderr = "" }, []invariant{lostLine, falsePass}},
		"a line twice":              {func(e *evidence) { e.replace("s2 7\n", "s2 7\nchaos s2 7\n") }, []invariant{repeatedLine, falsePass}},
		"a line's end twice":        {func(e *evidence) { e.replace("s2 7\n", "s2 7\n2 7\n") }, []invariant{repeatedLine, falsePass}},
		"all twice":                 {func(e *evidence) { e.Stdout += e.Stdout }, []invariant{repeatedLine, falsePass}},
		"an earlier step's line":    {func(e *evidence) { e.Stdout = "chaos s1 20\n" + e.Stdout }, []invariant{repeatedLine, falsePass}},
		"a hang":                    {func(e *evidence) { e.Hung, e.ExitCode = true, 2 }, []invariant{hang, notSurvived}},
		"a kill that passes":        {func(e *evidence) { e.kill(); e.ExitCode = 0 }, []invariant{lostLine, falsePass}},
		"a gap before a kill":       {func(e *evidence) { e.kill(); e.replace("chaos s2 7\n", "") }, []invariant{lostLine}},
		"a failure without a fault": {func(e *evidence) { e.kill(); e.Injected = false }, []invariant{lostLine, notSurvived}},
		"no cause":                  {func(e *evidence) { e.kill(); e.fault.says = []string{"[evicted]"} }, []invariant{unexplained}},
		"a start that fails":        {func(e *evidence) { e.phase, e.ExitCode = inStart, 1 }, []invariant{notSurvived}},

		"offline":                              {func(e *evidence) { e.goOffline(overDirect, 0, 1) }, nil},
		"offline, with a request":              {func(e *evidence) { e.goOffline(overDirect, 1, 1) }, []invariant{needsAPI}},
		"offline under auto, with a request":   {func(e *evidence) { e.goOffline(overEither, 1, 1) }, []invariant{needsAPI}},
		"offline, with a poll of the service":  {func(e *evidence) { e.goOffline(overDirect, 1, 1); e.service, e.Took = true, 3*time.Second }, nil},
		"offline, with a poll that is retried": {func(e *evidence) { e.goOffline(overDirect, 3, 1); e.service, e.Took = true, 3*time.Second }, []invariant{needsAPI}},
		"offline, with a retry":                {func(e *evidence) { e.goOffline(overDirect, 0, 2) }, []invariant{needsAPI}},

		"a script failure":                     {func(e *evidence) { e.code = 3; e.failOnGitLab(3) }, nil},
		"a kill as a script failure":           {func(e *evidence) { e.kill(); e.failOnGitLab(143) }, []invariant{wrongVerdict}},
		"a script failure as a system failure": {func(e *evidence) { e.code = 3; e.failOnGitLab(2); e.BuildFailure = false }, []invariant{notSurvived}},

		"an action that ran twice": {func(e *evidence) { e.kind, e.entries = containerAction, append(e.entries, "start s2") }, []invariant{ranTwice}},
		"a line twice in an action's log": {func(e *evidence) {
			e.replace("s2 17\n", "s2 17\nchaos s2 17\n")
			e.kind, e.Stdout = imageAction, e.Stderr+e.Stdout
		}, []invariant{repeatedLine, falsePass}},
		"an exec too soon in a job with a service": {func(e *evidence) {
			e.service = true
			e.Traffic.Requests = []relay.Request{{Path: "/exec", Status: http.StatusTooManyRequests}, {Path: "/exec"}}
		}, []invariant{tooSoon}},

		"a forwarded connection is reset":  {func(e *evidence) { e.forward("1") }, nil},
		"a forwarded connection is closed": {func(e *evidence) { e.forward("0") }, []invariant{lostLine, falsePass}},
		"a forwarded connection hangs":     {func(e *evidence) { e.forward("124") }, []invariant{hang}},
		"a gap before a reset":             {func(e *evidence) { e.forward("1"); e.replace("chaos s2 7\n", "") }, []invariant{lostLine}},
		"a forwarded line twice":           {func(e *evidence) { e.forward("1"); e.replace("s2 17\n", "s2 17\nchaos s2 17\n") }, []invariant{repeatedLine, falsePass}},
		"a port that never works again":    {func(e *evidence) { e.forward("1"); e.replace("ended: 0", "ended: 1"); e.ExitCode = 1 }, []invariant{notSurvived}},
	} {
		t.Run(name, func(t *testing.T) {
			e := validEvidence()
			test.doctor(e)
			v := verify(e.call, e.entries)
			if !slices.Equal(v.invariants(), test.want) {
				t.Errorf("got %q, want %q", v.violations, test.want)
			}

			report := newReport()
			report.expect([]*fault{e.fault})
			report.add(setups()[0], "job", e.call, v)
			if err := report.Err(1); (err != nil) != (test.want != nil) {
				t.Errorf("the report's error is %v", err)
			}
		})
	}
}

func TestReportFailsWithoutABadStep(t *testing.T) {
	s := setups()[0]
	withoutFaults := func(requests int) []*call {
		step := &call{phase: inStep, record: &injector.Record{Traffic: relay.Traffic{Requests: make([]relay.Request, requests)}}}
		return []*call{step, step}
	}
	for want, doctor := range map[string]func(*Report){
		"never reached podhook": func(r *Report) { r.expect([]*fault{{name: "rare"}}) },
		"only 0 steps":          func(r *Report) { r.byFault[total].steps = 0 },
		string(leftover):        func(r *Report) { r.addLeftovers(s, "at the end", []string{"pod/job"}) },
		string(tooCostly):       func(r *Report) { r.addCost(s, withoutFaults(2)) },
		"nothing is in error":   func(r *Report) { r.addLeftovers(s, "at the end", nil); r.addCost(s, withoutFaults(1)) },
	} {
		r, e := newReport(), validEvidence()
		r.expect([]*fault{e.fault})
		r.add(s, "job", e.call, verify(e.call, e.entries))
		doctor(r)
		r.Print(io.Discard)
		got := "nothing is in error"
		if err := r.Err(1); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyWhatStruckIsCounted(t *testing.T) {
	var got tally
	for _, injected := range []bool{true, false, false} {
		e := validEvidence()
		e.Injected = injected
		got.add(e.call, verify(e.call, e.entries))
	}
	if want := (tally{steps: 1, survived: 1, missed: 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAFaultOnTheDirectPathNeedsEvidence(t *testing.T) {
	const switched = 50_000
	for _, f := range transportFaults() {
		for _, test := range []struct {
			name    string
			direct  directpath.Traffic
			exec    int64
			severed bool
			strikes bool
		}{
			{"it was never due", directpath.Traffic{Bytes: switched}, 0, false, false},
			{"the step ran on exec alone", directpath.Traffic{}, switched, true, false},
			{"it came after the last message", directpath.Traffic{Bytes: switched, Broken: true}, 0, false, false},
			{"podhook connected again", directpath.Traffic{Bytes: switched, Broken: true, Reconnects: 1}, 0, false, f.switchesTo == 0},
			{"exec took over", directpath.Traffic{Bytes: switched, Broken: true}, switched, false, f.switchesTo == overExec},
			{"the direct path took over", directpath.Traffic{Bytes: switched}, switched, true, f.switchesTo == overDirect},
		} {
			e := validEvidence()
			e.fault, e.direct, e.Traffic.FromPod, e.Injected = f, test.direct, test.exec, test.severed
			if got := verify(e.call, e.entries).injected; got != test.strikes {
				t.Errorf("%s, and %s: counted is %t", f.name, test.name, got)
			}
		}
	}
}

func TestPlan(t *testing.T) {
	faults, forwarded := seededFaults(), forwardedFaults()
	planned := func(seed uint64, total int) []schedule {
		return plan(Options{Seed: seed, Runners: 2, Total: total}, faults, forwarded)
	}
	if !reflect.DeepEqual(planned(1, 100), planned(1, 100)) || reflect.DeepEqual(planned(1, 100), planned(2, 100)) {
		t.Error("a seed must give one plan, and another seed another")
	}
	for _, total := range []int{1200, 10_000} {
		used, steps := plannedFaults(planned(1, total))
		if steps < total*105/100 || steps > total*12/10 {
			t.Errorf("%d faulted steps are planned for a total of %d", steps, total)
		}
		for _, f := range slices.Concat(faults, forwarded) {
			if !used[f] {
				t.Errorf("%q is not planned for a total of %d", f.name, total)
			}
		}
	}
}
