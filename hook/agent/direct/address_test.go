package direct

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func parseAll[T any](parse func(string) T, text string) (values []T) {
	for field := range strings.FieldsSeq(text) {
		values = append(values, parse(field))
	}
	return values
}

func TestAgentCannotChooseTheAddress(t *testing.T) {
	const runner = "10.244.1.7 fd00:10:244:1::7"
	for _, c := range []struct {
		name               string
		filter             func([]netip.AddrPort, []netip.Addr) []netip.AddrPort
		ips, offered, want string
	}{
		{"dual stack", InPod, "10.0.0.2 fd00::2", "10.0.0.2:61700 [fd00::2]:61999", "10.0.0.2:61700 [fd00::2]:61999"},
		{"another IP", InPod, "10.0.0.2", "10.0.0.3:61700 127.0.0.1:61700 [::ffff:10.0.0.3]:61700", ""},
		{"another port", InPod, "10.0.0.2", "10.0.0.2:10250 10.0.0.2:61699 10.0.0.2:62000", ""},
		{"too many", InPod, "10.0.0.2", strings.Repeat("10.0.0.2:61700 ", 100), strings.Repeat("10.0.0.2:61700 ", maxAddresses)},
		{"another node's pod", InNetwork, runner, "10.244.9.2:61700 [fd00:10:244:9::2]:61700", "10.244.9.2:61700 [fd00:10:244:9::2]:61700"},
		{"the runner itself", InNetwork, runner, "10.244.1.7:61700 127.0.0.1:61700 0.0.0.0:61700 [::ffff:10.244.1.7]:61700", ""},
		{"another network", InNetwork, runner, "10.96.0.1:61700 192.0.2.1:61700 [fe80::1]:61700 [fd00:10:244:9::2%eth0]:61700", ""},
		{"another port in the network", InNetwork, runner, "10.244.9.2:443", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := c.filter(parseAll(netip.MustParseAddrPort, c.offered), parseAll(netip.MustParseAddr, c.ips))
			if want := parseAll(netip.MustParseAddrPort, c.want); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}
