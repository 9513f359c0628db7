package direct

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/podhook/podhook/hook/agent/wire"
)

const greeting = "hello"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newIdentity(t *testing.T) Identity {
	t.Helper()
	id, err := NewIdentity()
	check(t, err)
	return id
}

// listen starts a listener that sends greeting, and returns its client's endpoint.
func listen(t *testing.T, ips string, avoid ...int) (*Listener, Endpoint) {
	t.Helper()
	id := newIdentity(t)
	l, err := Listen(wire.Listen{Client: id.Fingerprint(), IPs: parseAll(netip.MustParseAddr, ips), AvoidPorts: avoid}, func(conn io.ReadWriteCloser) {
		_, _ = io.WriteString(conn, greeting)
	})
	check(t, err)
	t.Cleanup(l.Close)
	return l, Endpoint{Identity: id, Listener: l.Listener}
}

func wantGreeting(t *testing.T, e Endpoint) {
	t.Helper()
	conn, err := e.Dial(t.Context())
	check(t, err)
	defer conn.Close()
	if got, _ := io.ReadAll(conn); string(got) != greeting || !conn.WasReset() {
		t.Errorf("got %q, and WasReset is %t", got, conn.WasReset())
	}
}

func TestOnlyTheTwoKeysConnect(t *testing.T) {
	_, e := listen(t, "127.0.0.1")
	_, other := listen(t, "127.0.0.1")
	wantGreeting(t, e)
	for name, wrong := range map[string]Endpoint{
		"another job's runner":          {Identity: other.Identity, Listener: e.Listener},
		"the certificate without a key": {Identity: Identity{other.Key, e.Certificate}, Listener: e.Listener},
		"another pod at the address":    {Identity: e.Identity, Listener: wire.Listener{Server: e.Server, Addresses: other.Addresses}},
		"another key at the address":    {Identity: e.Identity, Listener: wire.Listener{Server: other.Server, Addresses: e.Addresses}},
		"no address":                    {Identity: e.Identity, Listener: wire.Listener{Server: e.Server}},
	} {
		if _, err := wrong.Dial(t.Context()); err == nil {
			t.Errorf("%s: connected", name)
		}
	}

	for name, change := range map[string]func(*tls.Config){
		"no certificate":      func(c *tls.Config) { c.Certificates = nil },
		"another certificate": func(c *tls.Config) { own, _ := other.tlsConfig(""); c.Certificates = own.Certificates },
		"TLS 1.2":             func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS12, tls.VersionTLS12 },
		"a large handshake":   func(c *tls.Config) { c.NextProtos = slices.Repeat([]string{"protocol"}, maxHandshakeBytes/8) },
		"another server name": func(c *tls.Config) {
			c.ServerName, c.VerifyConnection = "other", func(tls.ConnectionState) error {
				t.Error("a stranger saw the certificate")
				return nil
			}
		},
	} {
		config, err := e.tlsConfig(e.Server)
		check(t, err)
		config.ServerName = serverName(e.Fingerprint())
		change(config)
		if _, err := e.dial(t.Context(), e.Addresses[0], config); err == nil {
			t.Errorf("%s: connected", name)
		}
	}
}

func TestStrangersCannotLockTheRunnerOut(t *testing.T) {
	l, e := listen(t, "127.0.0.1")
	connect := func(from string) net.Conn {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).Dial("tcp", e.Addresses[0].String())
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	slow := connect("127.0.0.2")
	for range 4 * maxPending {
		connect("127.0.0.1")
	}
	wantGreeting(t, e)
	l.mu.Lock()
	pending := len(l.pending)
	l.mu.Unlock()
	if pending > maxPending {
		t.Errorf("%d connections are pending", pending)
	}

	config, err := e.tlsConfig(e.Server)
	check(t, err)
	config.ServerName = serverName(e.Fingerprint())
	if got, err := io.ReadAll(tls.Client(slow, config)); string(got) != greeting {
		t.Errorf("the oldest connection, from another address, got %q, %v", got, err)
	}
}

func TestDialDoesNotWaitForAStalledAddress(t *testing.T) {
	stalled, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer stalled.Close()
	_, e := listen(t, "127.0.0.1 127.0.0.2")
	e.Addresses = []netip.AddrPort{stalled.Addr().(*net.TCPAddr).AddrPort(), e.Addresses[1]}
	wantGreeting(t, e)
}

func TestPortIsFreeAndUndeclared(t *testing.T) {
	const ip = "127.0.0.3"
	var declared []int
	for port := FirstPort; port <= LastPort-2; port++ {
		declared = append(declared, port)
	}
	first, _ := listen(t, ip, declared...)
	second, _ := listen(t, ip, declared...)
	a, b := first.Addresses[0].Port(), second.Addresses[0].Port()
	if min(a, b) != LastPort-1 || max(a, b) != LastPort {
		t.Errorf("the ports are %d and %d", a, b)
	}
	_, err := Listen(wire.Listen{IPs: []netip.Addr{netip.MustParseAddr(ip)}, AvoidPorts: declared}, nil)
	if !errors.As(err, new(*net.OpError)) {
		t.Errorf("with no port left, the error is %v", err)
	}
}
