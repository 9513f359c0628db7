package pod

import (
	"fmt"
	"slices"

	"github.com/docker/go-connections/nat"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/spec"
)

// maxPorts bounds the ports of one service, ranges included.
const maxPorts = 1024

// Published is one port of a service, and where steps may find it.
type Published struct {
	Target wire.Port `json:"target"`
	// First and Last bound the host port. They are 0 if any will do.
	First int `json:"first,omitempty"`
	Last  int `json:"last,omitempty"`
}

// Fixed reports whether only one host port will do.
func (p Published) Fixed() bool { return p.First != 0 && p.First == p.Last }

// Host is the first host port.
func (p Published) Host() wire.Port { return wire.Port{Protocol: p.Target.Protocol, Number: p.First} }

// Mapping maps the first host port to the container port.
func (p Published) Mapping() wire.Mapping { return wire.Mapping{Host: p.First, Target: p.Target} }

// parsePorts drops a mapping's host address: every one is served on loopback.
func parsePorts(specs []string) ([]Published, error) {
	var ports []Published
	for _, text := range specs {
		mappings, err := nat.ParsePortSpec(text)
		if err != nil {
			return nil, fmt.Errorf("cannot read the port %.100q (%.200s): write it as in 5432, 15432:5432 or 53:53/udp", text, err.Error())
		}
		for _, mapping := range mappings {
			p := Published{Target: wire.Port{Protocol: mapping.Port.Proto(), Number: mapping.Port.Int()}}
			if p.First, p.Last, err = nat.ParsePortRangeToInt(mapping.Binding.HostPort); err != nil {
				return nil, fmt.Errorf("cannot read the port %.100q: %w", text, err)
			}
			if p.Target.Number == 0 || (p.Target.Protocol != wire.TCP && p.Target.Protocol != wire.UDP) {
				return nil, fmt.Errorf("cannot serve the port %.100q: name a TCP or UDP port from 1 to 65535", text)
			}
			if !slices.Contains(ports, p) {
				ports = append(ports, p)
			}
			if len(ports) > maxPorts {
				return nil, fmt.Errorf("it has more than the limit of %d ports: list only those that the job uses", maxPorts)
			}
		}
	}
	return ports, nil
}

// StepPorts returns the ports that the job declares for its steps. It skips a mapping that
// it cannot read, since none is published.
func StepPorts(job spec.Job) (ports []Published) {
	for _, mapping := range job.Ports {
		parsed, _ := parsePorts([]string{mapping})
		ports = append(ports, parsed...)
	}
	return ports
}

// Targets returns the service's container ports, each once.
func (s Service) Targets() []wire.Port {
	var targets []wire.Port
	for _, p := range s.Published {
		if !slices.Contains(targets, p.Target) {
			targets = append(targets, p.Target)
		}
	}
	return targets
}

// portUse is the service and container port that a host port is mapped to.
type portUse struct {
	service string
	target  wire.Port
}

// assignPorts reports port conflicts between the services. If the host ports listen
// inPod, where they can conflict with container ports, it also chooses each one.
func assignPorts(services []Service, inPod bool) error {
	used := map[wire.Port]portUse{}
	for _, s := range services {
		for _, target := range s.Targets() {
			if other, taken := used[target]; taken {
				return fmt.Errorf("services %s and %s both listen on port %s, and %s", other.service, s.Label, target, OneNetwork)
			}
			used[target] = portUse{s.Label, target}
		}
	}
	if !inPod {
		clear(used)
	}
	for _, s := range services {
		for _, p := range s.Published {
			if !p.Fixed() {
				continue
			}
			if other, taken := used[p.Host()]; taken && other.target != p.Target {
				return fmt.Errorf("service %s wants port %s for its port %d, but service %s has it for its port %d: change the first number of the mapping %d:%[3]d",
					s.Label, p.Host(), p.Target.Number, other.service, other.target.Number, p.First)
			}
			used[p.Host()] = portUse{s.Label, p.Target}
		}
	}
	if !inPod {
		return nil
	}
	for _, s := range services {
		for i := range s.Published {
			if !s.Published[i].choose(used) {
				return fmt.Errorf("service %s finds no free port in the range of its mapping for port %s: widen the range", s.Label, s.Published[i].Target)
			}
		}
	}
	return nil
}

// OneNetwork ends a message about two services that listen on one port.
const OneNetwork = "a job's services share one network, whatever host ports they map: " +
	"have one of them listen on another port, through its command or variables, and map that port"

// choose sets the host port: to the container port if any will do, and otherwise to
// the first in the range that is not mapped to another container port.
func (p *Published) choose(used map[wire.Port]portUse) bool {
	if p.First == 0 {
		p.First, p.Last = p.Target.Number, p.Target.Number
	}
	for ; p.First <= p.Last; p.First++ {
		if other, taken := used[p.Host()]; !taken || other.target == p.Target {
			p.Last, used[p.Host()] = p.First, portUse{other.service, p.Target}
			return true
		}
	}
	return false
}

// PortTable maps container ports to host ports. Of several for one number, it
// has the first TCP one.
func PortTable(ports []Published) map[int]int {
	table := map[int]int{}
	for _, protocol := range []string{wire.TCP, wire.UDP} {
		for _, p := range ports {
			if _, known := table[p.Target.Number]; !known && p.Target.Protocol == protocol {
				table[p.Target.Number] = p.First
			}
		}
	}
	return table
}
