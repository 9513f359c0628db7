package server

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/podhook/podhook/hook/agent/cgroup"
	"github.com/podhook/podhook/hook/agent/process"
	"github.com/podhook/podhook/hook/agent/wire"
)

// startCommand starts a step in a container that has the environment base.
func startCommand(launcher *process.Launcher, meter *cgroup.Meter, command wire.Command, base []string, ended endFunc, spool *spool) (*step, error) {
	spec := process.Spec{Argv: command.Argv, Env: stepEnv(base, command), Dir: process.Native(command.Dir), StopGrace: command.StopGrace}
	if len(spec.Argv) > 0 && len(command.Alternatives) > 0 {
		binaries := slices.Concat(spec.Argv[:1], command.Alternatives)
		found := slices.IndexFunc(binaries, func(binary string) bool { return hasBinary(binary, spec.Env) })
		spec.Argv = slices.Concat([]string{binaries[max(found, 0)]}, spec.Argv[1:])
	}
	if command.Script == nil {
		return startStep(launcher, meter, spec, command.Console, ended, spool)
	}

	script := *command.Script
	script.Path = process.Native(script.Path)
	if i := slices.Index(spec.Argv, command.Script.Path); i >= 0 {
		spec.Argv[i] = script.Path // a Windows binary may parse a slash as an option
	}
	remove, err := writeScript(script)
	if err != nil {
		return nil, fmt.Errorf("storing the script in the pod: %w", err)
	}
	st, err := startStep(launcher, meter, spec, command.Console, ended, spool)
	if err != nil {
		remove()
		return nil, err
	}
	go func() {
		_, _ = st.tree.Wait() // step.supervise reports the result
		remove()
	}()
	return st, nil
}

func writeScript(script wire.Script) (remove func(), err error) {
	dir := filepath.Dir(script.Path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	remove = func() {
		_ = os.Remove(script.Path)
		_ = os.Remove(dir)
	}
	var stored []byte
	if err = os.WriteFile(script.Path, script.Data, 0o600); err == nil {
		stored, err = os.ReadFile(script.Path)
	}
	if err == nil && sha256.Sum256(stored) != script.Digest {
		err = errors.New("it differs from the one that was sent")
	}
	if err != nil {
		remove()
		return nil, err
	}
	return remove, nil
}

// hasBinary reports whether name is an executable's absolute path, or is found in the
// PATH of env.
func hasBinary(name string, env []string) bool {
	runnable := func(path string) bool {
		_, err := exec.LookPath(path)
		return filepath.IsAbs(path) && err == nil
	}
	if filepath.IsAbs(name) {
		return runnable(name)
	}
	return slices.ContainsFunc(filepath.SplitList(process.Getenv(env, "PATH")), func(dir string) bool { return runnable(filepath.Join(dir, name)) })
}
