// Package directpath stands between a hook and its agents' direct ports, to count the
// traffic and to break it as real networks do. It is to the direct transport what package
// relay is to exec. It changes only the network namespace of the runner pod that it runs in.
package directpath

// Mode is what becomes of a job's direct connections, open ones included.
type Mode int

const (
	// Pass relays faithfully.
	Pass Mode = iota
	// Block drops every packet, as a NetworkPolicy does.
	Block
	// Stall accepts connections and acknowledges their data, but passes nothing on, as a
	// misconfigured service mesh does.
	Stall
	// Refuse resets open connections, and new ones as soon as they are accepted.
	Refuse
)

// Request is one line of JSON. It replaces the faults of one job pod.
type Request struct {
	// IP is the job pod's. Empty stands for every pod that has had no Request of its own,
	// and so also for one that does not exist yet.
	IP   string
	Mode Mode
	// Reset ends the open connections.
	Reset bool
	// HalfOpen has the open connections carry nothing until the next Request. New ones work.
	HalfOpen bool
	// After, if positive, puts Mode, Reset and HalfOpen off until the pod's connections have
	// carried that many bytes in both directions together.
	After int64
	// ResetAfter resets the next connections, one for each element, once they have carried
	// that many bytes in both directions together.
	ResetAfter []int64
}

// Traffic answers a Request. It is the whole runner's, since the previous Request.
type Traffic struct {
	Connections, Resets int
	Bytes               int64
	// Broken says that a connection was reset or that Request.After was reached, and
	// Reconnects counts the connections since then.
	Broken     bool
	Reconnects int
}
