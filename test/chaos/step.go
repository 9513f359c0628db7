package chaos

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/podhook/podhook/test/chaos/injector"
)

const (
	// journalFile, in the job's container or its service, is the steps' own record. It is read without podhook.
	journalFile = "/tmp/journal"
	// linePrefix begins the lines that are checked.
	linePrefix = "chaos "
	errorLines = 10
)

// line is the nth that a step prints on a stream, from 1.
func (c *call) line(n int) string { return fmt.Sprint(linePrefix, c.name, " ", n) }

// output is what a step writes to GITHUB_OUTPUT.
func (c *call) output() string { return "step=" + c.name + "\n" }

// outputSize is about the bytes of a step's standard output.
func (c *call) outputSize() int64 { return int64(c.lines * len(c.line(c.lines))) }

func printLines(from, to int) string {
	return fmt.Sprintf(`seq -f "%s$step %%.0f" %d %d`, linePrefix, from, to)
}

// timedByOutput reports whether the injector waits for one of the step's lines, since it
// sees neither a direct connection nor the bytes of a container's log.
func (c *call) timedByOutput() bool {
	if c.fault == nil || c.fault.kind == "" || c.phase != inStep {
		return false
	}
	if c.hasOwnPod() {
		return c.fault.kind == injector.CutAll || c.fault.impact == theCall && c.variant%2 == 0
	}
	return c.transport == overDirect
}

func (c *call) script() string {
	note, middle := `note() { echo "$1" >> `+journalFile+"; }", ""
	if c.service {
		note = noteInService
	}
	if c.kind == imageAction {
		note += "; exec 2>&1" // a container's log does not keep the order of two streams
	}
	if c.fault != nil {
		middle = c.fault.script
	}
	if middle == "" && c.timedByOutput() {
		middle = "sleep 0.3"
	}
	return strings.Join([]string{
		fmt.Sprintf("step=%s variant=%d", c.name, c.variant),
		note,
		`note "start $step"`,
		`[ -z "${GITHUB_OUTPUT:-}" ] || sha256sum --quiet --check sources.sum || exit 99`, // what the start brought
		printLines(1, errorLines) + " >&2",
		printLines(1, c.lines/2),
		middle,
		printLines(c.lines/2+1, c.lines),
		`echo "step=$step" >> "${GITHUB_OUTPUT:-/dev/null}"`,
		fmt.Sprintf(`sum=$(head -c %d /dev/urandom | tee result | sha256sum)`, c.fileSize),
		`note "end $step $sum"`,
		fmt.Sprint("exit ", c.code),
	}, "\n")
}

// injection times the call's fault, given the bytes that its connections would carry without faults.
func (c *call) injection(span int64) injector.Injection {
	if c.fault == nil {
		return injector.Injection{Offline: c.offline}
	}
	statuses := []int{http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	s := injector.Injection{
		Fault: c.fault.kind, Bytes: c.faultOffset(span), Offline: c.fault.offline, Sever: c.fault.switchesTo == overDirect,
		Times: 1 + c.variant%3, Status: statuses[c.variant%4], Delay: time.Duration(c.variant%5) * time.Millisecond,
	}
	if c.timedByOutput() {
		s.Line = c.line(2 + int(c.at*float64(c.lines/2-2)))
		return s
	}
	switch s.Fault {
	case injector.Cut, injector.Close, injector.HalfOpen, injector.DropIdle:
	case injector.LoseReply:
		s.Request, s.Status = 1, s.Status*(c.variant/4%2)
	default:
		// A start makes some ten requests before it waits, an action five, and a cleanup three.
		requests := map[phase]float64{inStart: 10, inCleanup: 3}[c.phase]
		if c.hasOwnPod() {
			requests = 5
		}
		if c.phase != inStep || c.hasOwnPod() || c.variant%5 == 0 && c.fault.impact == nothing {
			s.Request = 1 + int(c.at*requests)
		}
	}
	return s
}
