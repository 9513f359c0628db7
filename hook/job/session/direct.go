package session

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/podhook/podhook/hook/agent"
	"github.com/podhook/podhook/hook/agent/direct"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/kube"
)

const (
	// headStart is how long one transport may be silent before the other is tried as well.
	headStart = time.Second
	// probeTimeout is how long the direct path is tried while an exec is open. A NetworkPolicy
	// may take some time to admit a new pod.
	probeTimeout = 10 * time.Second
	// handshakeGrace is how long the end of a start waits for a TLS handshake with a pod that
	// has accepted the connection. Without its result, the first step would open an exec.
	handshakeGrace = 50 * time.Millisecond
	// maxResets is how many direct connections one call may lose before it prefers exec.
	maxResets = 3
)

// DirectAdvice is what to do about a pod that the runner cannot reach.
func DirectAdvice() string {
	return fmt.Sprintf("allow TCP ports %d to %d from the runner to job pods in NetworkPolicies, firewalls and service meshes", direct.FirstPort, direct.LastPort)
}

// directPath is a transport's state for direct connections.
type directPath struct {
	// background is the work that goes on while an exec is in use.
	background sync.WaitGroup
	// first is the dialing that UseDirect has left in the background.
	first *dialing

	mu       sync.Mutex
	endpoint endpoint // read from the job's state on first use
	// stop ends the background work.
	stop context.CancelFunc
	// conn is the latest connection, if that is direct.
	conn              *direct.Conn
	resets, fallbacks int
}

// UseDirect exchanges keys with a new agent, and moves the session to a direct connection as
// soon as there is one. It waits for that, and fails without it, only if the job requires one.
func (s *Session) UseDirect(ctx context.Context) error {
	if s.State.Direct == nil {
		return nil
	}
	t := s.transport
	e, err := s.firstEndpoint(ctx)
	if err == nil {
		err = t.setEndpoint(e)
	}
	if s.Transport != config.Direct {
		if err != nil {
			slog.Debug("using exec", "container", s.container, "reason", err)
			return nil
		}
		t.direct.first = t.startDialing(0)
		t.direct.background.Go(func() { t.probe(t.direct.first) })
		return nil
	}
	if err == nil {
		d := t.startDialing(0)
		defer context.AfterFunc(ctx, d.stop)()
		err = t.upgrade(d)
	}
	if _, lost := fault.Finding(err); err == nil || lost || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return fault.Config(fmt.Errorf("pod %s is running, but %w", s.State.Pod, directRequired(err)))
}

func directRequired(cause error) error {
	return fmt.Errorf("there is no direct connection, which agent.transport requires (%v): %s, or set agent.transport to auto", cause, DirectAdvice()) //nolint:errorlint // as a net.Error it would count as an outage of the API server
}

// connectEither gives the transport that worked last a head start, and takes the first
// connection that either makes.
func (t *transport) connectEither(ctx context.Context, handshake handshakeFunc) error {
	e := t.afterLoss()
	if e.Status == unreachable {
		return t.connectExec(ctx, handshake)
	}
	d := t.startDialing(map[pathStatus]time.Duration{backup: headStart}[e.Status])
	execCtx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	defer context.AfterFunc(d.connected, interrupt)()
	if e.Status == preferred {
		select {
		case <-execCtx.Done():
		case <-d.failed:
		case <-time.After(headStart):
		}
	}
	err := context.Cause(execCtx)
	if err == nil {
		err = t.connectExec(execCtx, handshake)
	}
	switch {
	case err == nil:
		t.fallBack(e, d)
	case d.connected.Err() == nil || ctx.Err() != nil:
		t.direct.background.Go(d.discard)
	default:
		if err = t.useDirect(d.conn, handshake); err != nil && ctx.Err() == nil {
			t.setStatus(backup)
			return t.connectExec(ctx, handshake)
		}
	}
	return err
}

// afterLoss returns the endpoint for a new connection. A path that has gone silent or keeps
// being reset may still complete a handshake, as with too large an MTU, so exec goes first then.
func (t *transport) afterLoss() endpoint {
	p := &t.direct
	p.mu.Lock()
	lost := p.conn
	if p.conn = nil; lost != nil {
		p.resets++
	}
	demote := lost != nil && (!lost.WasReset() || p.resets >= maxResets)
	p.mu.Unlock()
	if demote {
		t.setStatus(backup)
	}
	return t.endpoint()
}

// fallBack follows an exec that was open before d had connected to e.
func (t *transport) fallBack(e endpoint, d *dialing) {
	s, background := t.session, &t.direct.background
	t.setStatus(map[pathStatus]pathStatus{untested: unreachable, preferred: backup, backup: backup}[e.Status])
	switch {
	case s.Agent.Restarts() != e.Restarts:
		background.Go(d.discard)
		ctx := t.newBackground()
		background.Go(func() {
			if err := t.renew(ctx, s.Agent); err == nil {
				t.probe(t.dial(ctx, 0))
			}
		})
	case e.Status == backup:
		background.Go(d.discard)
	default:
		background.Go(func() { t.probe(d) })
	}
}

// renew exchanges keys with a restarted agent.
func (t *transport) renew(ctx context.Context, client *agent.Client) error {
	e, err := t.session.currentEndpoint(ctx, client, t.endpoint().Identity)
	if err != nil {
		return err
	}
	return t.setEndpoint(e)
}

// connectDirect is one attempt for a job that requires a direct connection. It opens an exec
// only after a failure, to find out whether the agent has restarted.
func (t *transport) connectDirect(ctx context.Context, handshake handshakeFunc) error {
	s, e := t.session, t.endpoint()
	conn, err := e.Dial(ctx)
	if err == nil {
		return t.useDirect(conn, handshake)
	}
	client := agent.NewClient(singleExec{t}, s.Heartbeat(), t.instance)
	defer client.Close()
	if _, execErr := client.Connect(ctx); agent.Permanent(execErr) {
		return execErr
	} else if execErr == nil && client.Restarts() != e.Restarts {
		if err = t.renew(ctx, client); err == nil {
			conn, err = t.endpoint().Dial(ctx)
		}
	}
	if err != nil {
		return directRequired(err)
	}
	return t.useDirect(conn, handshake)
}

// singleExec is an agent.Transport that does not retry.
type singleExec struct{ *transport }

func (e singleExec) Connect(_ context.Context, handshake handshakeFunc) error {
	return handshake(e.exec())
}

func (t *transport) useDirect(conn *direct.Conn, handshake handshakeFunc) error {
	t.setStatus(preferred)
	return t.attempt(config.Direct, conn, func(stream io.ReadWriteCloser) error {
		err := handshake(stream)
		if err == nil {
			t.direct.mu.Lock()
			defer t.direct.mu.Unlock()
			t.direct.conn = conn
		}
		return err
	})
}

// upgrade moves the session from its exec to d's connection, if d makes one in time.
func (t *transport) upgrade(d *dialing) error {
	timeout := time.AfterFunc(probeTimeout, d.stop)
	<-d.done
	if expired := !timeout.Stop(); d.conn == nil {
		if expired && t.endpoint().Status == untested {
			t.setStatus(unreachable)
		}
		return d.err
	}
	return t.useDirect(d.conn, func(stream io.ReadWriteCloser) error { return t.session.Agent.Upgrade(d.ctx, stream) })
}

// probe is upgrade for a session that can do without.
func (t *transport) probe(d *dialing) {
	if err := t.upgrade(d); err != nil && d.conn == nil {
		slog.Debug("using exec", "container", t.session.container, "reason", err)
	}
}

// dialing repeats a direct dial in the background, until it connects or is stopped.
type dialing struct {
	ctx  context.Context
	stop context.CancelFunc
	// accepted is set once a TCP connection has been open.
	accepted atomic.Bool
	// failed is closed after the first failure.
	failed chan struct{}
	// done is closed once conn or err is set, and connected ends once conn is.
	done      chan struct{}
	connected context.Context
	conn      *direct.Conn
	err       error
}

func (t *transport) startDialing(delay time.Duration) *dialing {
	return t.dial(t.newBackground(), delay)
}

func (t *transport) dial(ctx context.Context, delay time.Duration) *dialing {
	connected, announce := context.WithCancel(context.Background())
	d := &dialing{failed: make(chan struct{}), done: make(chan struct{}), connected: connected}
	d.ctx, d.stop = context.WithCancel(ctx)
	e, fail := t.endpoint(), sync.OnceFunc(func() { close(d.failed) })
	e.OnAccept = func() { d.accepted.Store(true) }
	t.direct.background.Go(func() {
		defer close(d.done)
		d.err = fmt.Errorf("no answer from %v", e.Addresses)
		for schedule := kube.NewBackOff(0); kube.Sleep(d.ctx, delay); delay = min(schedule.NextBackOff(), headStart) {
			conn, err := e.Dial(d.ctx)
			if err == nil {
				d.conn = conn
				announce()
				return
			}
			if d.ctx.Err() == nil {
				d.err = err
			}
			fail()
		}
	})
	return d
}

func (d *dialing) discard() {
	d.stop()
	if <-d.done; d.conn != nil {
		d.conn.Close()
	}
}

// newBackground ends the earlier background work, and returns the context for the next.
func (t *transport) newBackground() (ctx context.Context) {
	p := &t.direct
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop != nil {
		p.stop()
	}
	ctx, p.stop = context.WithCancel(context.Background())
	return ctx
}

// endBackground returns when nothing more is written to the job's state.
func (t *transport) endBackground() {
	if d := t.direct.first; d != nil && d.accepted.Load() {
		select {
		case <-d.done:
		case <-d.failed:
		case <-time.After(handshakeGrace):
		}
	}
	t.newBackground()
	t.direct.background.Wait()
}

func (t *transport) endpoint() endpoint {
	p := &t.direct
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.endpoint.Status == "" {
		p.endpoint = t.session.loadEndpoint()
	}
	return p.endpoint
}

func (t *transport) setEndpoint(e endpoint) error {
	t.direct.mu.Lock()
	defer t.direct.mu.Unlock()
	t.direct.endpoint = e
	return t.session.saveEndpoint(e)
}

func (t *transport) setStatus(status pathStatus) {
	p := &t.direct
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.endpoint.Status == status {
		return
	}
	if status == backup {
		p.fallbacks++
	}
	p.endpoint.Status = status
	err := t.session.saveEndpoint(p.endpoint) // at worst the next call finds out again
	slog.Debug("the direct path's status has changed", "container", t.session.container, "status", status, "error", err)
}
