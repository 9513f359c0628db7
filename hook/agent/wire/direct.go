package wire

import "net/netip"

// KindListen makes the agent accept direct connections. It is a Listen, answered with Listener.
const KindListen Kind = 50

// Listen is the hook's half of the key exchange for direct connections.
type Listen struct {
	// Client is the fingerprint of the only certificate to accept.
	Client string `json:"client"`
	// IPs are the pod's. If there are none, the agent uses those of its network interfaces.
	IPs []netip.Addr `json:"ips,omitempty"`
	// AvoidPorts are ports that a container of the pod is going to use.
	AvoidPorts []int `json:"avoidPorts,omitempty"`
}

// Listener is the agent's half. It holds for as long as the agent's process runs.
type Listener struct {
	// Server is the fingerprint of the agent's certificate.
	Server    string           `json:"server"`
	Addresses []netip.AddrPort `json:"addresses"`
}
