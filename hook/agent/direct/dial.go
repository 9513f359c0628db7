package direct

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/podhook/podhook/hook/agent/wire"
)

// silenceTimeout is how long the pod's kernel may acknowledge nothing. The network of a deleted
// pod may just drop packets, and a heartbeat, which must allow for a busy agent, takes far longer.
const silenceTimeout = 3 * time.Second

// Endpoint is all that the hook needs to connect to one agent.
type Endpoint struct {
	Identity
	// Listener's addresses must have passed InPod or InNetwork.
	wire.Listener
	// OnAccept, if set, is called when a TCP connection is open, before its handshake.
	OnAccept func() `json:"-"`
}

// Dial returns the first connection, to any of the addresses, on which both sides have
// authenticated. It uses no proxy.
func (e Endpoint) Dial(ctx context.Context) (*Conn, error) {
	config, err := e.tlsConfig(e.Server)
	if err != nil {
		return nil, err
	}
	config.ServerName = serverName(e.Fingerprint())
	ctx, cancel := context.WithTimeoutCause(ctx, handshakeTimeout, fmt.Errorf("no answer within %s", handshakeTimeout))
	defer cancel()
	var first atomic.Pointer[Conn]
	results := make(chan error)
	for _, address := range e.Addresses {
		go func() {
			conn, err := e.dial(ctx, address, config)
			if err == nil && first.CompareAndSwap(nil, conn) {
				cancel()
			} else if err == nil {
				conn.Close()
			}
			results <- err
		}()
	}
	for range e.Addresses {
		err = cmp.Or(err, <-results)
	}
	if conn := first.Load(); conn != nil {
		return conn, nil
	}
	return nil, cmp.Or(err, errors.New("the agent listens on none of its pod's addresses"))
}

func (e Endpoint) dial(ctx context.Context, address netip.AddrPort, config *tls.Config) (*Conn, error) {
	dialer := net.Dialer{
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: int(silenceTimeout/time.Second) - 1},
		Control:         limitRetransmission,
	}
	tcp, err := dialer.DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	if e.OnAccept != nil {
		e.OnAccept()
	}
	disarm := context.AfterFunc(ctx, func() { tcp.Close() })
	secured := tls.Client(tcp, config)
	conn := &Conn{tcp: tcp, in: bufio.NewReader(secured), out: secured}
	// In TLS 1.3 only the agent's first data shows that it has accepted the client.
	if _, err = conn.in.Peek(1); !disarm() {
		err = context.Cause(ctx)
	}
	if err != nil {
		tcp.Close()
		return nil, fmt.Errorf("TLS handshake with %s: %w", address, err)
	}
	return conn, nil
}

// Conn is the hook's side of a connection.
type Conn struct {
	tcp   net.Conn
	in    *bufio.Reader
	out   io.Writer
	reset atomic.Bool
}

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	return n, c.observe(err)
}

func (c *Conn) Write(p []byte) (int, error) {
	n, err := c.out.Write(p)
	return n, c.observe(err)
}

// Close closes only the socket, and so never blocks.
func (c *Conn) Close() error { return c.tcp.Close() }

func (c *Conn) observe(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		c.reset.Store(true)
	}
	return err
}

// WasReset tells a connection that the other side has ended from one that went silent.
func (c *Conn) WasReset() bool { return c.reset.Load() }
