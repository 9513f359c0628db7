package direct

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// limitRetransmission applies silenceTimeout while data is unacknowledged, when TCP sends no
// keepalive. A kernel that lacks the option leaves that case to the heartbeat.
func limitRetransmission(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silenceTimeout.Milliseconds()))
	})
}
