package wire

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/podhook/podhook/hook/version"
)

// Protocol is the version of all messages between the hook and the agent, including
// those of package mirror. Increment it when the previous release would misread,
// reject or ignore something that a job depends on, because only a mismatch here
// stops a job before its first step.
const Protocol = 2

// window is how many bytes of one stream may be in flight. It bounds memory, and
// still fills a 40 MB/s link with a round trip of 50 ms.
const window = 2 << 20

// Hello opens a connection. Its format is the same in every protocol version.
type Hello struct {
	Protocol int    `json:"podhook"`
	Version  string `json:"version"`
	Agent
}

// Agent identifies the agent in a container. It is zero in the hook's Hello.
type Agent struct {
	// Instance stays the same when the container restarts, provided that the agent
	// could restore the job's Setup.
	Instance string `json:"instance,omitempty"`
	// Process changes with each restart. Steps belong to one process.
	Process string `json:"process,omitempty"`
	// Restarts counts the restarts of the Instance.
	Restarts int `json:"restarts,omitempty"`
	// PodUID is set if the container that copied the agent had PodUIDVariable.
	PodUID string `json:"podUID,omitempty"`
}

// PodUIDVariable gives the pod's UID to the container that copies the agent.
const PodUIDVariable = "PODHOOK_POD_UID"

// VersionError reports a peer that uses another protocol version.
type VersionError struct{ Peer Hello }

func (e *VersionError) Error() string {
	return fmt.Sprintf("this is podhook %s (protocol %d), but its peer is %.64q (protocol %d): use one release for the hook and the agent image",
		version.String(), Protocol, e.Peer.Version, e.Peer.Protocol)
}

// Heartbeat configures the pings that keep an idle connection open and detect a dead one.
type Heartbeat struct {
	Period   time.Duration
	Deadline time.Duration // for the reply to one ping
}

// Connect is the hook's side of the handshake. If it fails, the caller must close
// conn; otherwise the session owns conn.
func Connect(conn io.ReadWriteCloser, beat Heartbeat) (*yamux.Session, Hello, error) {
	// The agent writes first, so its Hello arrives together with the exec's response.
	in := buffer(conn)
	peer, err := readHello(in.Reader)
	if err != nil {
		return nil, peer, err
	}
	if err := writeHello(conn, Agent{}); err != nil {
		return nil, peer, err
	}
	config := sessionConfig(beat)
	// yamux only half-closes. Reset a stream that the hook has abandoned, so that the
	// agent does not stay blocked writing to it.
	config.StreamCloseTimeout = 2 * time.Second
	session, err := yamux.Client(in, config)
	if err != nil {
		return nil, peer, err
	}
	go func() {
		// An agent opens no streams. One that does could fill the hook's memory.
		if _, err := session.Accept(); err == nil {
			session.Close()
		}
	}()
	return session, peer, nil
}

// Accept is the agent's side of the handshake.
func Accept(conn io.ReadWriteCloser, agent Agent) (*yamux.Session, error) {
	if err := writeHello(conn, agent); err != nil {
		return nil, err
	}
	in := buffer(conn)
	if _, err := readHello(in.Reader); err != nil {
		return nil, err
	}
	return yamux.Server(in, sessionConfig(Heartbeat{Period: 15 * time.Second, Deadline: time.Minute}))
}

func sessionConfig(beat Heartbeat) *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval = beat.Period
	config.ConnectionWriteTimeout = beat.Deadline
	config.MaxStreamWindowSize = window
	config.LogOutput = io.Discard
	return config
}

func writeHello(w io.Writer, agent Agent) error {
	return json.NewEncoder(w).Encode(Hello{Protocol: Protocol, Version: version.String(), Agent: agent})
}

func readHello(in *bufio.Reader) (Hello, error) {
	var peer Hello
	line, err := in.ReadSlice('\n')
	switch {
	case err != nil && !errors.Is(err, bufio.ErrBufferFull):
		return peer, err
	case json.Unmarshal(line, &peer) != nil || peer.Protocol == 0:
		return peer, fmt.Errorf("%w: expected podhook's greeting, got %.200q", ErrProtocol, line)
	case peer.Protocol != Protocol:
		return peer, &VersionError{Peer: peer}
	}
	return peer, nil
}

// buffered keeps the bytes that were read past the Hello line.
type buffered struct {
	*bufio.Reader
	io.WriteCloser
}

func buffer(conn io.ReadWriteCloser) buffered { return buffered{bufio.NewReader(conn), conn} }

// Stream is a yamux stream whose Close also interrupts pending reads and writes.
type Stream struct{ *yamux.Stream }

// Close implements io.Closer.
func (s Stream) Close() error {
	return errors.Join(s.SetDeadline(time.Now()), s.Stream.Close())
}
