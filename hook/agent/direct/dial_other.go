//go:build !linux

package direct

import "syscall"

// limitRetransmission does nothing here: the heartbeat notices unacknowledged data.
func limitRetransmission(string, string, syscall.RawConn) error { return nil }
