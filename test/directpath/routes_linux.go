package directpath

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/podhook/podhook/hook/agent/direct"
)

// Routing rules send packets for the agents' ports to one of two tables. The proxy's own
// packets take the normal route. They are known by their source port, since the kernel also
// applies the rules when it checks the source of a reply, which has no mark.
const (
	firstProxyPort, proxyPorts = 20000, 10000
	// proxyTable delivers locally, and dropTable to an interface that leads nowhere. A
	// blackhole route would not do, since it gives the sender an error.
	proxyTable, dropTable = 100, 101
	// The rules' priorities, in the order in which they are tried.
	proxyPriority, jobPriority, defaultPriority = 100, 101, 102
)

func addRoutes() error {
	attrs := netlink.NewLinkAttrs()
	attrs.Name = "drop"
	drop := netlink.NewVeth(attrs)
	drop.PeerName = "drop-peer"
	if err := netlink.LinkAdd(drop); err != nil {
		return fmt.Errorf("adding an interface: %w", err)
	}
	peer, peerErr := netlink.LinkByName(drop.PeerName)
	loopback, err := netlink.LinkByName("lo")
	if err = errors.Join(peerErr, err); err != nil {
		return err
	}
	// Without a source, the kernel would take a local route's destination for it.
	own := direct.InterfaceIPs()[0].AsSlice()
	all := &net.IPNet{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)}
	normal := netlink.NewRule()
	normal.Priority, normal.Table = proxyPriority, unix.RT_TABLE_MAIN
	normal.Sport = netlink.NewRulePortRange(firstProxyPort, firstProxyPort+proxyPorts-1)
	return errors.Join(
		netlink.LinkSetARPOff(drop), netlink.LinkSetUp(drop), netlink.LinkSetUp(peer),
		netlink.RouteAdd(&netlink.Route{Table: dropTable, Dst: all, Src: own, LinkIndex: drop.Index, Scope: netlink.SCOPE_LINK}),
		netlink.RouteAdd(&netlink.Route{Table: proxyTable, Dst: all, Src: own, LinkIndex: loopback.Attrs().Index, Scope: netlink.SCOPE_HOST, Type: unix.RTN_LOCAL}),
		netlink.RuleAdd(normal), route("", false),
	)
}

// route sets the rule for a job pod, or with an empty ip the default one.
func route(ip string, drop bool) error {
	rule := func(table int) *netlink.Rule {
		r := netlink.NewRule()
		r.Priority, r.Table, r.IPProto = defaultPriority, table, unix.IPPROTO_TCP
		r.Dport = netlink.NewRulePortRange(direct.FirstPort, direct.LastPort)
		if ip != "" {
			r.Priority, r.Dst = jobPriority, netlink.NewIPNet(net.ParseIP(ip))
		}
		return r
	}
	wanted, other := rule(proxyTable), rule(dropTable)
	if drop {
		wanted, other = other, wanted
	}
	if err := netlink.RuleAdd(wanted); err != nil && !errors.Is(err, syscall.EEXIST) {
		return fmt.Errorf("adding a routing rule: %w", err)
	}
	if err := netlink.RuleDel(other); err != nil && !errors.Is(err, syscall.ENOENT) {
		return fmt.Errorf("removing a routing rule: %w", err)
	}
	return nil
}

func removeRules() error {
	rules, err := netlink.RuleList(netlink.FAMILY_V4)
	for _, rule := range rules {
		if rule.Table == proxyTable || rule.Table == dropTable {
			err = errors.Join(err, netlink.RuleDel(&rule))
		}
	}
	return err
}
