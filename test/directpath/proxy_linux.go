package directpath

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/podhook/podhook/hook/agent/direct"
)

// Serve answers Requests until in ends, and then restores the network. It needs CAP_NET_ADMIN.
// It does not see connections that were open before it started, and breaks them.
func Serve(in io.Reader, out io.Writer) (err error) {
	p := &proxy{faults: map[string]*Request{"": {}}, open: map[*connection]bool{}}
	p.changed = sync.NewCond(&p.mu)
	listening := net.ListenConfig{Control: socketOption(unix.SOL_IP, unix.IP_TRANSPARENT, 1)}
	listening.SetMultipathTCP(false)
	for port := direct.FirstPort; port <= direct.LastPort; port++ {
		listener, err := listening.Listen(context.Background(), "tcp4", ":"+strconv.Itoa(port))
		if err != nil {
			return err
		}
		go p.accept(listener)
	}
	defer func() { err = errors.Join(err, removeRules()) }()
	if err := addRoutes(); err != nil {
		return err
	}
	for requests := json.NewDecoder(in); requests.More(); {
		var request Request
		if err := requests.Decode(&request); err != nil {
			return err
		}
		traffic, err := p.apply(request)
		if err != nil {
			return err
		}
		if err := json.NewEncoder(out).Encode(traffic); err != nil {
			return err
		}
	}
	return nil
}

func socketOption(level, option, value int) func(string, string, syscall.RawConn) error {
	return func(_, _ string, socket syscall.RawConn) error {
		var err error
		controlErr := socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), level, option, value) })
		return errors.Join(controlErr, err)
	}
}

// proxy is a transparent one: a connection's local address is the agent's.
type proxy struct {
	dials atomic.Int64

	mu      sync.Mutex
	changed *sync.Cond
	faults  map[string]*Request // by IP
	open    map[*connection]bool
	traffic Traffic
	err     error // from routing
}

type connection struct {
	hook      *net.TCPConn
	ip        string
	allowance int64
	halfOpen  bool
}

// mode is the one that is in effect.
func (r *Request) mode() Mode {
	if r.After > 0 {
		return Pass
	}
	return r.Mode
}

func (p *proxy) apply(request Request) (Traffic, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults[request.IP] = &request
	p.enforce(&request)
	traffic := p.traffic
	p.traffic = Traffic{}
	return traffic, p.err
}

// enforce, faultsOf and reset need p.mu.
func (p *proxy) enforce(request *Request) {
	defer p.changed.Broadcast()
	p.err = errors.Join(p.err, route(request.IP, request.mode() == Block))
	due := request.After <= 0
	for c := range p.open {
		if p.faultsOf(c) != request {
			continue
		}
		if c.halfOpen = due && request.HalfOpen; due && (request.Reset || request.Mode == Refuse) {
			p.reset(c)
		}
	}
}

func (p *proxy) faultsOf(c *connection) *Request {
	if faults, ok := p.faults[c.ip]; ok {
		return faults
	}
	return p.faults[""]
}

func (p *proxy) reset(c *connection) {
	_ = c.hook.SetLinger(0) // fails only if it is closed already
	c.hook.Close()
	delete(p.open, c)
	p.traffic.Resets++
	p.traffic.Broken = true
}

func (p *proxy) accept(listener net.Listener) {
	for {
		hook, err := listener.Accept()
		if err != nil {
			return
		}
		c := &connection{hook.(*net.TCPConn), hook.LocalAddr().(*net.TCPAddr).IP.String(), math.MaxInt64, false}
		p.mu.Lock()
		p.open[c] = true
		p.traffic.Connections++
		if p.traffic.Broken {
			p.traffic.Reconnects++
		}
		if faults := p.faultsOf(c); faults.mode() == Refuse {
			p.reset(c)
		} else {
			if len(faults.ResetAfter) > 0 {
				c.allowance, faults.ResetAfter = faults.ResetAfter[0], faults.ResetAfter[1:]
			}
			go p.join(c)
		}
		p.mu.Unlock()
	}
}

func (p *proxy) join(c *connection) {
	defer func() {
		c.hook.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.open, c)
	}()
	source := &net.TCPAddr{Port: firstProxyPort + int(p.dials.Add(1)%proxyPorts)}
	dialer := net.Dialer{LocalAddr: source, Control: socketOption(unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)}
	agent, err := dialer.Dial("tcp4", c.hook.LocalAddr().String())
	if err != nil {
		return
	}
	defer agent.Close()
	ended := make(chan struct{}, 2)
	go func() { p.copy(c, agent, c.hook); ended <- struct{}{} }()
	go func() { p.copy(c, c.hook, agent); ended <- struct{}{} }()
	<-ended
}

func (p *proxy) copy(c *connection, to, from net.Conn) {
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if !p.spend(c, n) || err != nil {
			return
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}

// spend waits until c may carry data, and reports whether it has survived n more bytes.
func (p *proxy) spend(c *connection, n int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if faults := p.faultsOf(c); faults.After > 0 {
		if faults.After -= int64(n); faults.After <= 0 {
			p.traffic.Broken = true
			p.enforce(faults)
		}
	}
	for p.open[c] && (c.halfOpen || p.faultsOf(c).mode() != Pass) {
		p.changed.Wait()
	}
	p.traffic.Bytes += int64(n)
	if c.allowance -= int64(n); c.allowance < 0 && p.open[c] {
		p.reset(c)
	}
	return p.open[c]
}
