package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Launcher starts process trees. Its zero value is ready to use, and is safe for
// concurrent use.
type Launcher struct {
	mu    sync.Mutex
	spare *supervisor
}

// Prepare starts a spare supervisor for the next Start, which saves half of a
// short step's time in the pod. If that fails, Start reports the error.
func (l *Launcher) Prepare() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.spare == nil {
		l.spare, _ = startSupervisor()
	}
}

// Discard stops the spare supervisor. It must be called after the process changes its
// user.
func (l *Launcher) Discard() {
	if s := l.takeSpare(); s != nil {
		s.discard()
	}
}

func (l *Launcher) takeSpare() (s *supervisor) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, l.spare = l.spare, nil
	return s
}

// Start starts spec. The caller may close stdout and stderr afterwards.
func (l *Launcher) Start(spec Spec, stdout, stderr *os.File) (*Tree, error) {
	message, err := json.Marshal(startRequest{Argv: spec.Argv, Env: spec.Env, Dir: spec.Dir})
	if err != nil {
		return nil, err
	}
	streams := []int{int(stdout.Fd()), int(stderr.Fd())}
	if spec.Stdin != nil {
		streams = append(streams, int(spec.Stdin.Fd()))
	}
	// Another step may have killed the spare.
	if s := l.takeSpare(); s != nil && s.sendStreams(streams) == nil {
		return s.run(message), nil
	}
	s, err := startSupervisor()
	if err == nil {
		err = s.sendStreams(streams)
	}
	if err != nil {
		return nil, fmt.Errorf("starting the step's supervisor process: %w", err)
	}
	return s.run(message), nil
}

// supervisor is a process running Supervise that has not received its startRequest yet.
type supervisor struct {
	cmd      *exec.Cmd
	requests *os.File
	statuses io.Reader
}

func startSupervisor() (*supervisor, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	s := &supervisor{cmd: exec.Command("/proc/self/exe", SupervisorArg), requests: os.NewFile(uintptr(ends[0]), "requests")}
	stdin := os.NewFile(uintptr(ends[1]), "requests")
	defer stdin.Close()
	s.cmd.Args[0] = "podhook-agent"
	s.cmd.Env = []string{"GOMAXPROCS=1"}
	s.cmd.Stdin, s.cmd.Stderr = stdin, os.Stderr
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if s.statuses, err = s.cmd.StdoutPipe(); err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		s.requests.Close()
		return nil, err
	}
	return s, nil
}

// sendStreams passes the step's stdout, stderr and any stdin to the supervisor, and
// discards the supervisor if that fails.
func (s *supervisor) sendStreams(streams []int) error {
	err := unix.Sendmsg(int(s.requests.Fd()), []byte{0}, unix.UnixRights(streams...), nil, unix.MSG_NOSIGNAL)
	if err != nil {
		s.discard()
	}
	return err
}

func (s *supervisor) discard() {
	s.requests.Close()
	go s.cmd.Wait() //nolint:errcheck // it has run nothing
}

func (s *supervisor) run(request []byte) *Tree {
	t := &Tree{supervisor: s.cmd.Process.Pid, ended: make(chan struct{}), gone: make(chan struct{})}
	go func() {
		_, _ = s.requests.Write(request) // if this fails, reading the status fails too
		s.requests.Close()
		if json.NewDecoder(s.statuses).Decode(&t.status) != nil {
			t.err = errors.New("the step's supervisor process was killed, so its result is unknown")
		}
		close(t.ended)
		_ = s.cmd.Wait() // the status is the result, and Reap may have reaped the process first
		close(t.gone)
	}()
	return t
}
