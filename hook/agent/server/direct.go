package server

import (
	"errors"
	"slices"
	"sync"

	"github.com/podhook/podhook/hook/agent/direct"
	"github.com/podhook/podhook/hook/agent/wire"
)

// directPort holds the listener for direct connections, once the hook has asked for one.
type directPort struct {
	mu       sync.Mutex
	listener *direct.Listener
}

func (s *Server) listen(request wire.Listen) (_ wire.Listener, err error) {
	p := &s.direct
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener == nil {
		if p.listener, err = direct.Listen(request, s.ServeConn); err != nil {
			return wire.Listener{}, err
		}
	}
	if p.listener.Client != request.Client {
		return wire.Listener{}, errors.New("it already listens for another key")
	}
	return p.listener.Listener, nil
}

func (p *directPort) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		p.listener.Close()
	}
}

// servicePorts is listeningPorts without the agent's own.
func (p *directPort) servicePorts(struct{}) ([]int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ports, err := listeningPorts()
	if p.listener != nil {
		for _, own := range p.listener.Addresses {
			ports = slices.DeleteFunc(ports, func(port int) bool { return port == int(own.Port()) })
		}
	}
	return ports, err
}
