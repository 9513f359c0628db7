// Package injector runs between a CI runner and podhook, inside the runner's pod.
// It gives each call a relay of its own, injects the requested fault, and reports what it saw.
//
//	BINARY inject bridge         carries Messages to standard output, and Instructions back
//	BINARY inject call CMD...    makes one call
//
// Nothing here imports Kubernetes.
package injector

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/podhook/podhook/test/runner/relay"
)

// Message is a line of JSON, which an Instruction answers. With no field set it says that the bridge is up.
type Message struct {
	// Begin holds the command of a call that is about to start. Only its answer is read.
	Begin []string
	// Marker says that the call has printed Instruction.Marker, or that Injection.Sever has taken effect.
	Marker bool
	// End is the call's record.
	End *Record
}

// Instruction is how to make one call.
type Instruction struct {
	// Config is podhook's configuration file.
	Config    string
	Injection Injection
	// Marker is a line of standard output to report, or empty.
	Marker string
	// Files are read after the call. Variables in their names are expanded.
	Files []string
	// IgnoreFailure hides a failure from the runner, so that the job goes on.
	IgnoreFailure bool
	// Limit is when the call counts as hung.
	Limit time.Duration
}

// Record is the result of a call.
type Record struct {
	// ExitCode is the one that the runner would report.
	ExitCode int
	// BuildFailure says that GitLab's runner would put the failure down to the script.
	BuildFailure   bool
	Stdout, Stderr string
	// Digests holds the SHA-256 of each of Instruction.Files, or "" for one that is missing.
	Digests []string
	Hung    bool
	// Injected says that the injection reached podhook.
	Injected bool
	Traffic  relay.Traffic
	Took     time.Duration
}

const socket = "/tmp/injector.sock"

// Init returns at once, unless the binary was started as the injector.
func Init() {
	args := os.Args[1:]
	if len(args) < 2 || args[0] != "inject" {
		return
	}
	code, err := 0, errors.New("usage: inject bridge | call CMD [ARG...]")
	switch {
	case args[1] == "bridge":
		err = bridge()
	case args[1] == "call" && len(args) > 2:
		code, err = call(args[2:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "injector:", err)
		code = 125
	}
	os.Exit(code)
}

// bridge serves one call at a time.
func bridge() error {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	instructions := bufio.NewReader(os.Stdin)
	ask := func(message []byte) ([]byte, error) {
		if _, err := os.Stdout.Write(message); err != nil {
			return nil, err
		}
		return instructions.ReadBytes('\n')
	}
	if _, err := ask([]byte("{}\n")); err != nil {
		return err
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		for messages := bufio.NewReader(conn); ; {
			message, err := messages.ReadBytes('\n')
			if err != nil {
				break
			}
			instruction, err := ask(message)
			if err != nil {
				return err
			}
			_, _ = conn.Write(instruction) // if the call has gone, the next read says so
		}
		conn.Close()
	}
}
