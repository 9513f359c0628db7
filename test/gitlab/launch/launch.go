// Package launch starts a gitlab-runner, real or mocked, for one job, and
// disturbs it on a test's orders. Each job thus has settings of its own in a
// runner pod that many share.
package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/BurntSushi/toml"

	"github.com/podhook/podhook/test/gitlab"
	"github.com/podhook/podhook/test/runner/relay"
)

// Request is the first JSON value of the input. Orders follow it.
type Request struct {
	// Binary is the path of gitlab-runner.
	Binary string
	Runner gitlab.Runner
	// Settings is the content of podhook's configuration file, if it has one.
	Settings string
	// Env holds NAME=value pairs to add.
	Env []string
	// Relay, if set, leads the way to the API server through a relay with these faults, and selects exec.
	Relay *relay.Faults
}

// Command is something to do to a runner at work.
type Command string

// The orders.
const (
	// Cut drops the relay's connections. It waits for nothing, and it is an error if no exec is among them.
	Cut Command = "cut"
	// Terminate sends the runner SIGTERM.
	Terminate Command = "terminate"
	// Kill ends the runner with no chance to clean up.
	Kill Command = "kill"
)

// Main returns when the runner has ended. The end of the input terminates it.
func Main(input io.Reader) error {
	var request Request
	decoder := json.NewDecoder(input)
	if err := decoder.Decode(&request); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "launch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cmd, through, err := request.command(dir)
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	orders, ended := make(chan Command), make(chan error)
	go func() { ended <- cmd.Wait() }()
	go func() {
		for order := Command(""); decoder.Decode(&order) == nil; {
			orders <- order
		}
		orders <- Terminate
	}()
	for {
		select {
		case cause := <-ended:
			return errors.Join(err, cause)
		case order := <-orders:
			switch {
			case order == Terminate:
				_ = cmd.Process.Signal(syscall.SIGTERM) // it may just have ended
			case order == Kill:
				return errors.Join(err, cmd.Process.Kill())
			case order != Cut || through == nil || through.Cut(relay.Drop) == 0:
				err = fmt.Errorf("the order %q had nothing to act on", order)
			}
		}
	}
}

func (r Request) command(dir string) (cmd *exec.Cmd, through *relay.Relay, err error) {
	config, settings, kubeconfig := filepath.Join(dir, "config.toml"), filepath.Join(dir, "podhook.yaml"), filepath.Join(dir, "kubeconfig")
	text, err := toml.Marshal(gitlab.Config{Runners: []gitlab.Runner{r.Runner}})
	if err = errors.Join(err, os.WriteFile(config, text, 0o600), os.WriteFile(settings, []byte(r.Settings), 0o600)); err != nil {
		return nil, nil, err
	}
	cmd = exec.Command(r.Binary, "run-single", "--config", config, "--runner", r.Runner.Name, "--max-builds", "1", "--wait-timeout", "30")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), r.Env...), os.Stdout, os.Stdout
	if r.Settings != "" {
		cmd.Env = append(cmd.Env, "PODHOOK_CONFIG="+settings)
	}
	if r.Relay != nil {
		if through, err = relay.StartInCluster(kubeconfig); err != nil {
			return nil, nil, err
		}
		through.SetFaults(*r.Relay)
		cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig, "PODHOOK_AGENT_TRANSPORT=exec")
	}
	return cmd, through, nil
}
