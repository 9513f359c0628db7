package direct

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/podhook/podhook/hook/agent/wire"
)

// The limits on connections that have not authenticated yet.
const (
	maxPending        = 32
	maxHandshakeBytes = 8 << 10
	handshakeTimeout  = 10 * time.Second
)

// acceptRetryDelay follows a failed accept, usually caused by running out of file descriptors.
const acceptRetryDelay = 100 * time.Millisecond

// Listener is the agent's side. Its key exists only in memory.
type Listener struct {
	wire.Listener
	// Client is the fingerprint that it accepts.
	Client string

	config  *tls.Config
	sockets []net.Listener

	mu      sync.Mutex
	pending []*net.TCPConn // the oldest first
}

// Listen calls serve for each connection from the client that request names. It listens on
// the pod's IPs and not on loopback, where the job keeps every port.
func Listen(request wire.Listen, serve func(io.ReadWriteCloser)) (*Listener, error) {
	id, err := NewIdentity()
	if err != nil {
		return nil, err
	}
	config, err := id.tlsConfig(request.Client)
	if err != nil {
		return nil, err
	}
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName != serverName(request.Client) {
			return nil, errWrongPeer
		}
		return nil, nil
	}
	l := &Listener{Listener: wire.Listener{Server: id.Fingerprint()}, Client: request.Client, config: config}
	ips := request.IPs
	if len(ips) == 0 {
		ips = InterfaceIPs()
	}
	for _, ip := range ips[:min(len(ips), maxAddresses)] {
		socket, failure := bind(ip, request.AvoidPorts)
		if err = cmp.Or(err, failure); failure == nil {
			l.sockets, l.Addresses = append(l.sockets, socket), append(l.Addresses, socket.Addr().(*net.TCPAddr).AddrPort())
			go l.accept(socket, serve)
		}
	}
	if len(l.sockets) == 0 {
		return nil, cmp.Or(err, errors.New("the pod has no IP address"))
	}
	return l, nil
}

// bind takes a free port at random, so that no port is unusable for every job.
func bind(ip netip.Addr, avoid []int) (socket net.Listener, err error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	err = fmt.Errorf("the pod declares every port from %d to %d", FirstPort, LastPort)
	for _, offset := range rand.Perm(LastPort - FirstPort + 1) {
		if port := FirstPort + offset; !slices.Contains(avoid, port) {
			if socket, err = config.Listen(context.Background(), "tcp", netip.AddrPortFrom(ip, uint16(port)).String()); err == nil {
				break
			}
		}
	}
	return socket, err
}

// Close releases the ports. Open connections are not closed.
func (l *Listener) Close() {
	for _, socket := range l.sockets {
		socket.Close()
	}
}

func (l *Listener) accept(socket net.Listener, serve func(io.ReadWriteCloser)) {
	for {
		conn, err := socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptRetryDelay)
			continue
		}
		tcp := conn.(*net.TCPConn)
		l.admit(tcp)
		go func() {
			defer tcp.Close()
			if secured, err := l.authenticate(tcp); err == nil {
				serve(secured)
			}
		}()
	}
}

// admit never refuses a connection, since strangers could then lock the runner out. It makes
// room by closing the oldest one from the address that has the most.
func (l *Listener) admit(conn *net.TCPConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending = append(l.pending, conn); len(l.pending) <= maxPending {
		return
	}
	source := func(c *net.TCPConn) netip.Addr { return c.RemoteAddr().(*net.TCPAddr).AddrPort().Addr() }
	counts := map[netip.Addr]int{}
	for _, c := range l.pending {
		counts[source(c)]++
	}
	evicted := slices.MaxFunc(l.pending, func(a, b *net.TCPConn) int { return counts[source(a)] - counts[source(b)] })
	l.remove(evicted)
	evicted.Close()
}

// remove takes conn from the pending ones. The caller holds l.mu.
func (l *Listener) remove(conn *net.TCPConn) {
	l.pending = slices.DeleteFunc(l.pending, func(c *net.TCPConn) bool { return c == conn })
}

func (l *Listener) authenticate(tcp *net.TCPConn) (io.ReadWriteCloser, error) {
	limited := &limitedConn{Conn: tcp, in: io.LimitedReader{R: tcp, N: maxHandshakeBytes}}
	secured := tls.Server(limited, l.config)
	err := errors.Join(tcp.SetDeadline(time.Now().Add(handshakeTimeout)), secured.Handshake(), tcp.SetDeadline(time.Time{}))
	limited.in.N = math.MaxInt64
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(tcp)
	// Closing only the socket never blocks, and the protocol gives EOF no meaning.
	return struct {
		io.ReadWriter
		io.Closer
	}{secured, tcp}, err
}

type limitedConn struct {
	net.Conn
	in io.LimitedReader
}

func (c *limitedConn) Read(p []byte) (int, error) { return c.in.Read(p) }
