// Package agent is the hook's client for the agent in a job pod. It handles lost
// connections transparently: every request is idempotent, and is retried until the
// agent replies or the Transport gives up.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/podhook/podhook/hook/agent/wire"
)

const (
	// handshakeTimeout limits an exec that hangs, as one to an unreachable node does.
	handshakeTimeout = 20 * time.Second
	// A request fails after maxFailedAttempts consecutive attempts that each lost
	// their connection within minStableDuration and made no progress.
	maxFailedAttempts = 50
	minStableDuration = 2 * time.Second
	// stalledAfter is how long a cancelled request has to finish before its
	// connection is considered stalled.
	stalledAfter = 300 * time.Millisecond
)

var (
	// ErrReplaced reports an agent that has restarted without the job's Setup, and
	// so can run no further step.
	ErrReplaced = errors.New("the agent in the job pod has restarted, and has lost the job's environment")
	// ErrRestarted reports a step whose agent restarted. Later steps can run.
	ErrRestarted = errors.New("the job's container restarted during the step")
)

// Transport opens connections to an agent.
type Transport interface {
	// Connect opens byte streams and passes each to handshake, until handshake
	// returns nil or a retry cannot succeed; see Permanent.
	Connect(ctx context.Context, handshake func(io.ReadWriteCloser) error) error
}

// Permanent reports whether a handshake's error will recur on a new stream.
func Permanent(err error) bool {
	return errors.As(err, new(*wire.VersionError)) || errors.Is(err, ErrReplaced)
}

// Client talks to one agent over one connection at a time. It is safe for
// concurrent use.
type Client struct {
	transport   Transport
	heartbeat   wire.Heartbeat
	connections atomic.Int64
	restarts    atomic.Int64
	// closing is cancelled by the first Close, which aborts any connection attempt.
	closing      context.Context
	beginClosing context.CancelFunc

	lock     chan struct{} // a cancellable mutex that guards the fields below
	session  *session
	instance string
	podUID   string
}

// session is one connection, with the agent process at its other end.
type session struct {
	*yamux.Session
	process string
	// replaced ends, by a call of replace, when Upgrade has found a better connection.
	replaced context.Context
	replace  context.CancelFunc
}

// NewClient returns a Client that connects on first use. It accepts only the agent
// with this instance ID or, if that is empty, the first agent that it connects to.
func NewClient(transport Transport, heartbeat wire.Heartbeat, instance string) *Client {
	c := &Client{transport: transport, heartbeat: heartbeat, instance: instance, lock: make(chan struct{}, 1)}
	c.closing, c.beginClosing = context.WithCancel(context.Background())
	return c
}

// RequirePod makes the client accept only an agent that reports this pod UID. It must
// be called before the first connection.
func (c *Client) RequirePod(uid string) { c.podUID = uid }

// Connect waits for the agent to respond, and returns its instance ID.
func (c *Client) Connect(ctx context.Context) (instance string, err error) {
	if _, err := c.connect(ctx); err != nil {
		return "", err
	}
	return c.instance, nil
}

// Reconnects returns how many times a lost connection has been re-established.
func (c *Client) Reconnects() int { return int(max(c.connections.Load()-1, 0)) }

// Restarts returns the agent's restart count as of the last connection.
func (c *Client) Restarts() int { return int(c.restarts.Load()) }

// Close permanently closes the connection, or aborts the attempt to open one. Steps
// keep running.
func (c *Client) Close() error {
	c.beginClosing()
	c.lock <- struct{}{}
	defer func() { <-c.lock }()
	if c.session == nil {
		return nil
	}
	return c.session.Close()
}

// Setup prepares the agent for the job's steps.
func (c *Client) Setup(ctx context.Context, request wire.Setup) (wire.ContainerInfo, error) {
	var info wire.ContainerInfo
	err := c.call(ctx, wire.KindSetup, request, &info)
	return info, err
}

// Stop stops a step's processes, or those of all steps.
func (c *Client) Stop(ctx context.Context, request wire.Stop) error {
	return c.call(ctx, wire.KindStop, request, &struct{}{})
}

// Chown gives another user access to the job's files for good, with chown or chmod.
func (c *Client) Chown(ctx context.Context, request wire.Chown) error {
	return c.call(ctx, wire.KindChown, request, &struct{}{})
}

// Measure returns the container's usage, and the size of a directory in it.
func (c *Client) Measure(ctx context.Context, dir string) (reply wire.Measurement, err error) {
	err = c.call(ctx, wire.KindMeasure, wire.Measure{Dir: dir}, &reply)
	return reply, err
}

// Release makes an agent that runs as an init container exit, so that the pod's other
// containers start.
func (c *Client) Release(ctx context.Context) error {
	return c.call(ctx, wire.KindRelease, struct{}{}, &struct{}{})
}

// OpenMirror returns a stream to the agent's mirror server, which the caller
// must close when ctx ends.
func (c *Client) OpenMirror(ctx context.Context) (io.ReadWriteCloser, error) {
	var opened io.ReadWriteCloser
	err := c.retry(ctx, func(session *session) (bool, error) {
		stream, err := open(session, wire.KindMirror, nil)
		if err != nil {
			return false, err
		}
		finished := closeIfStalled(ctx, session)
		keep := context.AfterFunc(session.replaced, func() { stream.Close() })
		opened = watchedStream{stream, sync.OnceValue(func() error {
			defer finished()
			keep()
			return stream.Close()
		})}
		return true, nil
	})
	return opened, err
}

type watchedStream struct {
	io.ReadWriter
	close func() error
}

func (s watchedStream) Close() error { return s.close() }

// closeIfStalled closes session unless finished is called soon after ctx is
// cancelled. Nothing else unblocks a write to a stalled connection: yamux applies no
// deadline to it, and closing a stream is also such a write.
func closeIfStalled(ctx context.Context, session *session) (finished func()) {
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-done:
		case <-time.After(stalledAfter):
			session.Close()
		}
	})
	return func() {
		stop()
		close(done)
	}
}

func (c *Client) connect(ctx context.Context) (*session, error) {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if c.session != nil && !c.session.IsClosed() {
		return c.session, nil
	}
	if c.closing.Err() != nil {
		return nil, net.ErrClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.closing, cancel)()
	err := c.transport.Connect(ctx, func(conn io.ReadWriteCloser) error { return c.handshake(ctx, conn) })
	return c.session, err
}

func (c *Client) handshake(ctx context.Context, conn io.ReadWriteCloser) error {
	ctx, cancel := context.WithTimeoutCause(ctx, handshakeTimeout, fmt.Errorf("the agent did not answer within %s", handshakeTimeout))
	defer cancel()
	disarm := context.AfterFunc(ctx, func() { conn.Close() })
	multiplexer, hello, err := wire.Connect(conn, c.heartbeat)
	switch {
	case !disarm():
		err = context.Cause(ctx)
	case err == nil && c.podUID != "" && hello.PodUID != c.podUID:
		err = errors.New("the exec has reached an earlier pod of the same name")
	case err == nil && c.instance != "" && hello.Instance != c.instance:
		err = ErrReplaced
	}
	if err != nil {
		conn.Close()
		return err
	}
	if c.instance == "" {
		c.instance = hello.Instance
	}
	c.session = &session{Session: multiplexer, process: hello.Process}
	c.session.replaced, c.session.replace = context.WithCancel(context.Background())
	c.restarts.Store(int64(hello.Restarts))
	c.connections.Add(1)
	return nil
}

// streamError marks a failure of the stream rather than of the request.
type streamError struct{ error }

func (e streamError) Unwrap() error { return e.error }

// retry repeats attempt for as long as it returns a streamError.
func (c *Client) retry(ctx context.Context, attempt func(*session) (progressed bool, err error)) error {
	for failures := 0; ; {
		session, err := c.connect(ctx)
		if err != nil {
			return err
		}
		began, finished := time.Now(), closeIfStalled(ctx, session)
		progressed, err := attempt(session)
		finished()
		if !errors.As(err, &streamError{}) {
			return err
		}
		if failures++; progressed || time.Since(began) > minStableDuration {
			failures = 0
		}
		if failures == maxFailedAttempts {
			return fmt.Errorf("the connection to the job pod was lost %d times in a row: %w", failures, err)
		}
		select {
		case <-time.After(time.Duration(failures) * 20 * time.Millisecond):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

func (c *Client) call(ctx context.Context, kind wire.Kind, request, reply any) error {
	return c.retry(ctx, func(session *session) (bool, error) {
		stream, frame, err := roundTrip(ctx, session, kind, request)
		if err != nil {
			return false, err
		}
		defer stream.Close()
		return true, frame.Decode(reply)
	})
}

// roundTrip sends a request, and returns its reply with the stream still open.
func roundTrip(ctx context.Context, session *session, kind wire.Kind, request any) (io.ReadWriteCloser, wire.Frame, error) {
	stream, err := open(session, kind, request)
	if err != nil {
		return nil, wire.Frame{}, err
	}
	defer context.AfterFunc(ctx, func() { stream.Close() })()
	frame, err := next(wire.NewReader(stream, wire.MaxReply))
	if err == nil && frame.Kind != wire.KindReply {
		err = unexpected(frame)
	}
	if err != nil {
		stream.Close()
	}
	return stream, frame, err
}

func open(session *session, kind wire.Kind, request any) (io.ReadWriteCloser, error) {
	raw, err := session.OpenStream()
	if err != nil {
		session.Close()
		return nil, streamError{err}
	}
	stream := wire.Stream{Stream: raw}
	if err := wire.Send(stream, kind, request); err != nil {
		stream.Close()
		return nil, streamError{err}
	}
	return stream, nil
}

func next(frames *wire.Reader) (wire.Frame, error) {
	frame, err := frames.Next()
	if err != nil && !errors.Is(err, wire.ErrProtocol) {
		return frame, streamError{err}
	}
	return frame, err
}

func unexpected(frame wire.Frame) error {
	if frame.Kind == wire.KindError {
		return fmt.Errorf("the agent reported: %.1000s", frame.Payload)
	}
	return fmt.Errorf("%w: unexpected frame of kind %d", wire.ErrProtocol, frame.Kind)
}
