package agent_test

import (
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/podhook/podhook/hook/agent/direct"
	"github.com/podhook/podhook/hook/agent/wire"
)

func TestUpgradeMovesTransfersAndSteps(t *testing.T) {
	link, _ := serve(t)
	client, ctx := link.client(t, ""), t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	id, err := direct.NewIdentity()
	check(err)
	request := wire.Listen{Client: id.Fingerprint(), IPs: []netip.Addr{netip.MustParseAddr("127.0.0.4")}}
	listener, err := client.Listen(ctx, request)
	check(err)
	if again, err := client.Listen(ctx, request); again.Server != listener.Server || !slices.Equal(again.Addresses, listener.Addresses) {
		t.Errorf("a repeated request gave %v, %v; want %v", again, err, listener)
	}
	if _, err := client.Listen(ctx, wire.Listen{Client: "another"}); err == nil {
		t.Error("the agent accepted a second key")
	}
	if ports, err := client.Listening(ctx); err != nil || slices.Contains(ports, int(listener.Addresses[0].Port())) {
		t.Errorf("the services' ports are %v, %v", ports, err)
	}

	transfer, err := client.OpenMirror(ctx)
	check(err)
	defer transfer.Close()
	gate := filepath.Join(t.TempDir(), "gate")
	out := &onWrite{f: func() {
		conn, err := direct.Endpoint{Identity: id, Listener: listener}.Dial(ctx)
		check(err)
		check(client.Upgrade(ctx, conn))
		link.socket = "@closed" // so that a reconnect would fail
		check(os.WriteFile(gate, nil, 0o600))
	}}
	exit, err := client.Run(ctx, "during", shell("echo a; until [ -e "+gate+" ]; do sleep 0.01; done; echo b; exit 3"), out, io.Discard)
	if err != nil || exit.Code != 3 || out.String() != "a\nb\n" {
		t.Errorf("got %q, exit code %d, %v", out, exit.Code, err)
	}
	if _, err := transfer.Read(make([]byte, 1)); err == nil {
		t.Error("the transfer stayed on the old connection")
	}
	if got := run(t, client, "after", shell("echo c")); got.Stdout != "c\n" || client.Reconnects() != 0 {
		t.Errorf("got %+v after %d reconnects", got, client.Reconnects())
	}
}
