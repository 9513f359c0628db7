package direct

import (
	"net"
	"net/netip"
	"slices"
)

// The agent listens on a port from FirstPort to LastPort. They are above Linux's ephemeral
// ports, among which are fixed ones such as gRPC's 50051, and IANA assigns none of them.
const (
	FirstPort = 61700
	LastPort  = 61999
)

const (
	maxAddresses = 4
	// Addresses that share a prefix of this length count as being in one pod network.
	networkBits4 = 12
	networkBits6 = 48
)

// InRange reports whether an agent may listen on port.
func InRange(port int) bool { return FirstPort <= port && port <= LastPort }

// InterfaceIPs returns this process's own addresses, except loopback and link-local ones.
func InterfaceIPs() (ips []netip.Addr) {
	addresses, _ := net.InterfaceAddrs() // without any, there is no direct connection
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			ips = append(ips, prefix.Addr())
		}
	}
	return ips
}

// InPod returns those of an agent's addresses that the hook may connect to, given the IPs in
// its pod's status. The agent is untrusted, so it has no choice beyond the port.
func InPod(offered []netip.AddrPort, podIPs []netip.Addr) []netip.AddrPort {
	return allowed(offered, func(ip netip.Addr) bool { return slices.Contains(podIPs, ip) })
}

// InNetwork is InPod for a pod whose status has no IP yet. It allows the pod network around
// the runner's own IPs, and so is only for a pod in which nothing of the job's has run.
func InNetwork(offered []netip.AddrPort, runnerIPs []netip.Addr) []netip.AddrPort {
	return allowed(offered, func(ip netip.Addr) bool {
		bits := networkBits6
		if ip.Is4() {
			bits = networkBits4
		}
		return !slices.Contains(runnerIPs, ip) && slices.ContainsFunc(runnerIPs, func(own netip.Addr) bool {
			return netip.PrefixFrom(own, bits).Contains(ip)
		})
	})
}

func allowed(offered []netip.AddrPort, allow func(netip.Addr) bool) (addresses []netip.AddrPort) {
	for _, address := range offered[:min(len(offered), maxAddresses)] {
		if InRange(int(address.Port())) && allow(address.Addr()) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
