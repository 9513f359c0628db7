package injector

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/podhook/podhook/test/runner/relay"
)

// Fault is a kind of fault to inject into a call.
type Fault string

// The faults. The zero value is none.
const (
	// Cut drops an exec, Injection.Times in a row.
	Cut Fault = "cut"
	// Close ends an exec as if it were complete.
	Close Fault = "close"
	// HalfOpen has an exec carry nothing more, and stay open.
	HalfOpen Fault = "half-open"
	// DropIdle drops an exec that has been silent for IdleLimit.
	DropIdle Fault = "drop-idle"
	// CutAll drops every connection, such as the one that follows a container's log. It needs Injection.Line.
	CutAll Fault = "cut-all"
	// Throttle answers requests with 429 and RetryAfter.
	Throttle Fault = "throttle"
	// Fail answers requests with Injection.Status.
	Fail Fault = "fail"
	// LoseReply lets a pod be created or deleted, and then answers as Fail does, or with status 0 not at all.
	LoseReply Fault = "lose-reply"
	// Ignore leaves a request unanswered.
	Ignore Fault = "ignore"
	// Outage drops connections and then refuses requests, as an API server does that has yet to read its Roles.
	Outage Fault = "outage"
	// Rotate replaces the token.
	Rotate Fault = "rotate"
	// KillHook and KillLauncher send SIGKILL.
	KillHook     Fault = "kill-hook"
	KillLauncher Fault = "kill-launcher"
	// FillDisk fills Injection.Disks until the call has ended.
	FillDisk Fault = "fill-disk"
)

const (
	// IdleLimit is the timeout of DropIdle.
	IdleLimit = 200 * time.Millisecond
	// RetryAfter is the pause that Throttle asks for.
	RetryAfter = time.Second
	// maxDisk keeps FillDisk from a disk that others use.
	maxDisk = 128 << 20
)

// Injection is a fault and its timing.
type Injection struct {
	Fault Fault
	// Request and Bytes are those of a relay.Trigger. A fault in requests that comes
	// after some bytes also drops the exec, so that there is a request to fail.
	Request int
	Bytes   int64
	// Line, if set, replaces both: the fault comes once standard output has that line.
	Line string
	// Offline drops every request of the call, and Sever those that follow the fault.
	Offline, Sever bool
	// Delay puts a kill off, so that it also lands between two messages.
	Delay time.Duration
	// Times is the number of execs or requests to fail.
	Times, Status int
	Disks         []string
}

// pending is an Injection that waits for its moment in one call.
type pending struct {
	Injection
	relay *relay.Relay
	cmd   *exec.Cmd
	// severed is called when Sever has taken effect.
	severed func()

	mu      sync.Mutex
	sprung  time.Time
	over    bool
	ballast []string
	err     error
}

// start sets the trigger, and starts the call.
func (a *pending) start() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.Fault == Rotate {
		if err := a.relay.RotateToken(); err != nil {
			return err
		}
	}
	a.relay.SetFaults(relay.Faults{Down: a.Offline})
	if a.Fault != "" && a.Line == "" {
		a.setTrigger()
	}
	return a.cmd.Start()
}

func (a *pending) setTrigger() {
	trap := relay.Trigger{Request: a.Request, Bytes: a.Bytes, Fire: func() { a.unlessOver(a.fire) }}
	switch a.Fault {
	case Close:
		trap.CutMode = relay.CloseFrame
	case HalfOpen:
		trap.CutMode = relay.HalfOpen
	case DropIdle:
		trap.Idle = IdleLimit
	case KillHook, KillLauncher, FillDisk:
		trap.CutMode = relay.NoCut
	}
	a.relay.SetTrigger(trap)
}

func (a *pending) unlessOver(act func() error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.over {
		a.err = errors.Join(a.err, act())
	}
}

func (a *pending) fire() error {
	if a.sprung.IsZero() {
		a.sprung = time.Now()
	}
	if a.Sever {
		a.relay.SetFaults(relay.Faults{Down: true})
		a.severed()
		return nil
	}
	answer := func(rules ...relay.Rule) { a.relay.SetFaults(relay.Faults{Rules: rules}) }
	switch a.Fault {
	case Cut:
		if a.Times--; a.Times > 0 {
			a.Bytes /= 2
			a.setTrigger()
		}
	case CutAll:
		a.relay.Cut(relay.Drop)
	case Throttle:
		// In pairs, since an exec that is refused tries SPDY next.
		answer(relay.Rule{Times: 2 * a.Times, Status: http.StatusTooManyRequests, RetryAfter: int(RetryAfter.Seconds())})
	case Fail:
		answer(relay.Rule{Times: a.Times, Status: a.Status})
	case LoseReply:
		answer(relay.Rule{Method: http.MethodPost, PathSuffix: "/pods", Times: 1, Forward: true, Status: a.Status},
			relay.Rule{Method: http.MethodDelete, Times: 1, Forward: true, Status: a.Status})
	case Ignore:
		answer(relay.Rule{Times: 1, Silent: true})
	case Outage:
		answer(relay.Rule{Times: 3 + a.Times}, relay.Rule{Times: 2, Status: http.StatusForbidden})
	case Rotate:
		return a.relay.RotateToken()
	case KillHook, KillLauncher:
		victim := a.cmd.Process.Pid
		if a.Fault == KillHook {
			victim = hookOf(victim)
		}
		time.AfterFunc(a.Delay, func() {
			a.unlessOver(func() error {
				_ = syscall.Kill(victim, syscall.SIGKILL) // it may just have ended
				return nil
			})
		})
	case FillDisk:
		for _, dir := range a.Disks {
			a.ballast = append(a.ballast, filepath.Join(dir, "ballast"))
			if err := fill(a.ballast[len(a.ballast)-1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// finish frees the disks, and tells from the record whether the fault reached podhook.
func (a *pending) finish(r Record) (injected bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.over = true
	for _, file := range a.ballast {
		a.err = errors.Join(a.err, os.Remove(file))
	}
	sentSince := func(inURL string) bool {
		return r.Hung || slices.ContainsFunc(r.Traffic.Requests, func(q relay.Request) bool {
			return q.At.After(a.sprung) && strings.Contains(q.Path+"?"+q.Query, inURL)
		})
	}
	switch {
	case a.sprung.IsZero():
	case a.Fault == FillDisk, a.Sever:
		injected = true
	case a.Fault == KillHook, a.Fault == KillLauncher:
		injected = r.ExitCode == 128+int(syscall.SIGKILL)
	case slices.Contains([]Fault{Cut, Close, HalfOpen, DropIdle}, a.Fault):
		// A cut after the last message that matters leaves podhook nothing to do.
		injected = sentSince("/exec?")
	case a.Fault == CutAll:
		injected = sentSince("follow=true")
	case a.Fault == Rotate:
		injected = sentSince("")
	default:
		injected = slices.ContainsFunc(r.Traffic.Requests, func(q relay.Request) bool { return q.Failed })
	}
	return injected, a.err
}

// fill writes a file until its disk is full.
func fill(name string) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	var disk syscall.Statfs_t
	if err := syscall.Statfs(name, &disk); err != nil || disk.Blocks*uint64(disk.Bsize) > maxDisk {
		return errors.Join(fmt.Errorf("%s is not on a disk of at most %d bytes", name, maxDisk), err)
	}
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return nil
	}
	return err
}
