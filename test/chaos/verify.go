package chaos

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/podhook/podhook/test/chaos/injector"
	"github.com/podhook/podhook/test/runner/relay"
)

// An invariant names a kind of result that must never occur.
type invariant string

const (
	falsePass    invariant = "false pass"
	ranTwice     invariant = "step run twice"
	ranOn        invariant = "step ran on beside a later one"
	lostLine     invariant = "log line lost"
	repeatedLine invariant = "log line repeated"
	hang         invariant = "hang"
	leftover     invariant = "left in the cluster"
	notSurvived  invariant = "not survived"
	unexplained  invariant = "failure without its cause"
	tooSoon      invariant = "Retry-After not honoured"
	wrongVerdict invariant = "wrong verdict on GitLab"
	needsAPI     invariant = "request or retry with the API server down"
	tooCostly    invariant = "fault-free step with more than one request"

	heldTwice     invariant = "pooled PVC held twice"
	leakedPVC     invariant = "pooled PVC leaked"
	crossedScopes invariant = "file seen across scopes"
	wrongContent  invariant = "wrong content on a pooled PVC"
)

func invariants() []invariant {
	return []invariant{
		falsePass, ranTwice, ranOn, lostLine, repeatedLine, hang, leftover, notSurvived, unexplained, tooSoon, wrongVerdict, needsAPI, tooCostly,
		heldTwice, leakedPVC, crossedScopes, wrongContent,
	}
}

// A violation is a broken invariant with its evidence.
type violation struct {
	invariant invariant
	evidence  string
}

// A verdict is the result of verifying one call.
type verdict struct {
	// injected says that the fault reached podhook, and survived that the call went as it would have without it.
	injected, survived bool
	violations         []violation
}

func (v *verdict) add(b invariant, format string, args ...any) {
	v.violations = append(v.violations, violation{b, fmt.Sprintf(format, args...)})
}

// A journal holds the lines of journalFile: "start STEP", "full STEP" and "end STEP DIGEST -".
type journal []string

func (l journal) starts(step string) (count int) {
	for _, line := range l {
		if line == "start "+step {
			count++
		}
	}
	return count
}

// ending returns the index of a step's last line and the digest of its file, or -1.
func (l journal) ending(step string) (index int, digest string) {
	for i, line := range l {
		if rest, ok := strings.CutPrefix(line, "end "+step+" "); ok {
			return i, strings.TrimRight(rest, " -")
		}
	}
	return -1, ""
}

// verify is pure. The call must have been made.
func verify(c *call, entries journal) verdict {
	r := c.record
	v := verdict{injected: c.struck() || slices.Contains(entries, "full "+c.name)}
	mayFail := v.injected && c.impact() != nothing
	if r.Hung {
		v.add(hang, "no end after %s", r.Took)
	}

	missing := ""
	switch {
	case c.kind == forwardedPort:
		missing = v.checkForwarded(c)
	case c.phase == inStep:
		missing = v.checkStep(c, entries, mayFail)
	}
	if c.offline {
		v.checkOffline(c)
	}
	if c.onGitLab && r.BuildFailure && c.phase != inCleanup && !c.scriptFailed(entries) {
		v.add(wrongVerdict, "a script failure with exit code %d, which no script has had", r.ExitCode)
	}
	v.survived = missing == "" && r.ExitCode == c.code && !r.Hung
	switch {
	case v.survived:
	case r.ExitCode == 0 && c.code != 0:
		v.add(falsePass, "its script exits %d", c.code)
	case r.ExitCode == 0:
		v.add(falsePass, "%s", missing)
	case !mayFail:
		v.add(notSurvived, "exit code %d for %d; %s", r.ExitCode, c.code, missing)
	case len(c.fault.says) > 0 && !slices.ContainsFunc(c.fault.says, func(text string) bool { return strings.Contains(r.Stdout+r.Stderr, text) }):
		v.add(unexplained, "the log has none of %q", c.fault.says)
	}
	return v
}

// checkStep adds the violations of a step, and returns what it lacks of a whole result.
func (v *verdict) checkStep(c *call, entries journal, mayFail bool) (missing string) {
	r := c.record
	start := slices.Index(entries, "start "+c.name)
	if entries.starts(c.name) > 1 {
		v.add(ranTwice, "the journal has two starts")
	}
	end, digest := entries.ending(c.name)
	if start >= 0 && end > start && slices.ContainsFunc(entries[start+1:end], func(line string) bool {
		return strings.HasPrefix(line, "start ") && line != "start "+c.name
	}) {
		v.add(ranOn, "the journal has %q", entries[start:end+1])
	}

	mayStop := mayFail && r.ExitCode != 0
	stdout, stderr := r.Stdout, r.Stderr
	if c.onGitLab || c.kind == imageAction { // the script prints its error lines first
		_, stdout, _ = strings.Cut(r.Stdout, c.line(errorLines)+"\n")
		stderr = strings.TrimSuffix(r.Stdout, stdout)
	}
	wholeOut := v.checkLines(c, "standard output", stdout, c.lines, mayStop)
	wholeErr := v.checkLines(c, "standard error", stderr, errorLines, mayStop)
	// Requests that overlap, as those of a pod's start or a service's poll do, can be under way at a refusal.
	switch {
	case c.hasOwnPod():
	case c.service:
		v.checkPauses(r.Traffic.Execs())
	default:
		v.checkPauses(r.Traffic.Requests)
	}

	switch {
	case end < 0:
		return "its script never reached its end"
	case !wholeOut || !wholeErr:
		return "its log is not whole"
	case len(r.Digests) > 0 && !slices.Equal(r.Digests, []string{digest, fmt.Sprintf("%x", sha256.Sum256([]byte(c.output())))}):
		return "its file or its output did not reach the runner"
	}
	return ""
}

// checkLines wants a stream to hold a step's lines in order, each once. If it may
// stop early, that may also be within a line.
func (v *verdict) checkLines(c *call, stream, text string, want int, mayStop bool) (whole bool) {
	var lines []string
	previous := ""
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(line, linePrefix) {
			lines = append(lines, line)
		} else if line != "" && strings.HasPrefix(previous, linePrefix) && strings.HasSuffix(previous, line) {
			// A stream that is resumed a few bytes early repeats less than a prefix.
			v.add(repeatedLine, "%s has the end of %q twice", stream, previous)
			return false
		}
		previous = line
	}
	for i, line := range lines {
		due := c.line(i + 1)
		switch {
		case line == due && i < want:
			continue
		case i == len(lines)-1 && i < want && strings.HasPrefix(due, line):
			if !mayStop {
				v.add(lostLine, "%s ends within %q", stream, due)
			}
		case slices.Contains(lines[:i], line), !strings.HasPrefix(line, linePrefix+c.name+" "):
			v.add(repeatedLine, "%s has %q where %q is due", stream, line, due)
		default:
			v.add(lostLine, "%s has %q where %q is due", stream, line, due)
		}
		return false
	}
	if len(lines) < want && !mayStop {
		v.add(lostLine, "%s ends after %d of %d lines", stream, len(lines), want)
	}
	return len(lines) == want
}

// checkPauses wants a step to send no request for as long as a 429 asks. Only SPDY's
// refusal counts, since client-go drops the headers of WebSocket's.
func (v *verdict) checkPauses(requests []relay.Request) {
	for i := 1; i < len(requests); i++ {
		refused := requests[i-1]
		if pause := requests[i].At.Sub(refused.At); refused.Status == http.StatusTooManyRequests && refused.Upgrade != "websocket" && pause < injector.RetryAfter {
			v.add(tooSoon, "%s %s came after %s", requests[i].Method, requests[i].Path, pause)
			return
		}
	}
}
