// Package background manages a process on the runner that outlives the call that starts
// it. A job has at most one: the forwarder of a job that has only services, or else the
// process that copies Node ahead of the first step that needs it.
package background

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/podhook/podhook/hook/job/state"
)

const (
	// exitTimeout bounds the wait for a killed process to free its ports and files.
	exitTimeout = 3 * time.Second
	maxRequest  = 16 << 20
)

// Start runs this binary with a subcommand, which must call ReadRequest and then Register.
// The caller must close the process's standard output.
//
// The process does not get the caller's streams, since a CI system waits for them to close. It
// does get the environment, by which a runner finds the processes that a job has left running.
func Start(dir state.Dir, subcommand string, request any) (cmd *exec.Cmd, stdout io.ReadCloser, err error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	cmd = exec.Command(binary, subcommand)
	cmd.SysProcAttr = detached()
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	defer stdin.Close() // without a request the process exits
	if err := savePID(dir, cmd.Process.Pid); err != nil {
		return nil, nil, errors.Join(err, stdout.Close())
	}
	_ = json.NewEncoder(stdin).Encode(request)
	return cmd, stdout, nil
}

// ReadRequest decodes the request on the process's standard input.
func ReadRequest(in io.Reader, request any) error {
	if err := json.NewDecoder(io.LimitReader(in, maxRequest)).Decode(request); err != nil {
		return fmt.Errorf("podhook starts this command itself: %w", err)
	}
	return nil
}

// pidFile holds the process's ID, which is valid while the file is locked. The name is part
// of the state's format.
func pidFile(dir state.Dir) string { return dir.Path("forwarder.pid") }

func savePID(dir state.Dir, pid int) error {
	if err := os.WriteFile(pidFile(dir), []byte(strconv.Itoa(pid)), 0o600); err != nil {
		return fmt.Errorf("saving the process ID: %w", err)
	}
	return nil
}

// Register lets Stop end the calling process, until the result is closed. It fails if Stop
// came first.
func Register(dir state.Dir) (io.Closer, error) {
	lock := flock.New(pidFile(dir), flock.SetFlag(os.O_RDWR))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("locking the process ID: %w", err)
	}
	if info, err := os.Stat(lock.Path()); err != nil || info.Size() == 0 {
		return nil, errors.Join(errors.New("the job has ended"), lock.Close())
	}
	return lock, nil
}

// Stop ends the job's process, if it has one. The lock shows that the process ID is still that one's.
func Stop(dir state.Dir) {
	lock := flock.New(pidFile(dir), flock.SetFlag(os.O_RDWR))
	defer lock.Close()
	if free, err := lock.TryLock(); free || err != nil {
		_ = os.Truncate(lock.Path(), 0) // for a process that has yet to call Register
		return
	}
	text, _ := os.ReadFile(lock.Path())
	if pid, err := strconv.Atoi(string(text)); err == nil && pid > 1 {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Kill() // if it cannot be killed, it ends with the pod
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), exitTimeout)
	defer cancel()
	_, _ = lock.TryLockContext(ctx, 5*time.Millisecond)
}
