package chaos

import (
	"github.com/podhook/podhook/test/chaos/injector"
	"github.com/podhook/podhook/test/directpath"
)

// A transport is a value of agent.transport. Transports are bits, so that they also form sets.
type transport int

const (
	overExec transport = 1 << iota
	overDirect
	// overEither is auto. Each faulted step of such a job changes from one transport to the other.
	overEither

	overAny = overExec | overDirect | overEither
)

func transports() []transport { return []transport{overExec, overDirect, overEither} }

func (t transport) String() string {
	return map[transport]string{overExec: "exec", overDirect: "direct", overEither: "auto"}[t]
}

const (
	// tlsHandshake is about the bytes that a direct connection carries before its first message.
	tlsHandshake = 4000
	// switchLines makes a step's output several times as long as all that precedes it, so
	// that a fault in the middle half of its bytes is sure to be within the output.
	switchLines = 3000
)

// transportFaults break direct connections, and make a step change its transport.
func transportFaults() []*fault {
	reset := func(c *call, bytes int64) directpath.Request {
		if c.variant%10 == 0 {
			bytes %= tlsHandshake
		}
		return directpath.Request{ResetAfter: []int64{bytes, (bytes + tlsHandshake) / 2, bytes}[:1+c.variant%3]}
	}
	resetAlways := func(_ *call, bytes int64) directpath.Request {
		const soon = tlsHandshake + 2000
		return directpath.Request{ResetAfter: []int64{bytes, soon, soon, soon, soon, soon}}
	}
	halfOpen := func(_ *call, bytes int64) directpath.Request { return directpath.Request{After: bytes, HalfOpen: true} }
	become := func(mode directpath.Mode) func(*call, int64) directpath.Request {
		return func(_ *call, bytes int64) directpath.Request { return directpath.Request{After: bytes, Mode: mode} }
	}
	// The path is open again when the exec has been lost.
	refuse := func(*call, int64) directpath.Request { return directpath.Request{Mode: directpath.Refuse} }

	switches := []*fault{
		{name: "direct to exec: refused", switchesTo: overExec, path: become(directpath.Refuse)},
		{name: "direct to exec: reset again and again", switchesTo: overExec, path: resetAlways},
		{name: "direct to exec: stalled", switchesTo: overExec, path: become(directpath.Stall), silent: true},
		{name: "direct to exec: packets dropped", switchesTo: overExec, path: become(directpath.Block), silent: true},
		{name: "exec to direct: cut, API server down", switchesTo: overDirect, path: refuse, kind: injector.Cut},
		{name: "exec to direct: half-open, API server down", switchesTo: overDirect, path: refuse, kind: injector.HalfOpen, silent: true},
	}
	for _, f := range switches {
		f.phases, f.over, f.script = inStep, overEither, "sleep 0.2"
	}
	return append([]*fault{
		{name: "direct connection reset, 1 to 3 times", phases: inStart | inStep, over: overDirect, path: reset},
		{name: "direct connection reset, API server down", phases: inStep, over: overDirect, path: reset, offline: true},
		{name: "direct connection left half-open", phases: inStep, over: overDirect, path: halfOpen, silent: true},
	}, switches...)
}

// faultOffset is the number of bytes after which a call's fault comes, given those that
// its connections would carry without faults.
func (c *call) faultOffset(span int64) int64 {
	switch {
	case c.fault.switchesTo != 0:
		return int64((0.25 + c.at/2) * float64(c.outputSize()))
	case c.fault.path != nil:
		return tlsHandshake + int64(c.at*float64(max(span-tlsHandshake, 0)))
	}
	return int64(c.at * float64(span))
}

// struck reports whether the fault of a call that has been made took effect. A broken
// connection counts only if podhook made another, and a switch only if both transports
// carried a part of the step.
func (c *call) struck() bool {
	switch r, f := c.record, c.fault; {
	case f == nil:
		return false
	case f.path == nil:
		return r.Injected || c.injected
	case f.switchesTo == overExec:
		return c.direct.Broken && r.Traffic.FromPod > 0
	case f.switchesTo == overDirect:
		return r.Injected && c.direct.Bytes > tlsHandshake
	}
	return c.direct.Reconnects > 0
}
