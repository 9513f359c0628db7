package agent

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/podhook/podhook/hook/agent/wire"
)

// drainPoll is how often a replaced connection is checked for remaining requests.
const drainPoll = 20 * time.Millisecond

// Listen has the agent accept direct connections.
func (c *Client) Listen(ctx context.Context, request wire.Listen) (reply wire.Listener, err error) {
	err = c.call(ctx, wire.KindListen, request, &reply)
	return reply, err
}

// Upgrade replaces the connection with a better one to the same agent, and owns conn.
// Transfers and steps resume on the new one at once, and other requests finish on the old one.
func (c *Client) Upgrade(ctx context.Context, conn io.ReadWriteCloser) error {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		conn.Close()
		return context.Cause(ctx)
	}
	if c.closing.Err() != nil {
		conn.Close()
		return net.ErrClosed
	}
	old := c.session
	if err := c.handshake(ctx, conn); err != nil {
		return err
	}
	if old != nil && !old.IsClosed() {
		c.connections.Add(-1) // nothing was lost
		go c.drain(old)
	}
	return nil
}

func (c *Client) drain(old *session) {
	defer old.Close()
	for old.replace(); old.NumStreams() > 0; {
		select {
		case <-time.After(drainPoll):
		case <-old.CloseChan():
			return
		case <-c.closing.Done():
			return
		}
	}
}
