package injector

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/podhook/podhook/test/runner/relay"
)

// windDown is how long podhook may outlive its launcher, which is above its own limit.
const windDown = 15 * time.Second

// call returns the exit code for the runner.
func call(argv []string) (int, error) {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	instructions := json.NewDecoder(conn)
	ask := func(message Message) (instruction Instruction, err error) {
		if err = json.NewEncoder(conn).Encode(message); err == nil {
			err = instructions.Decode(&instruction)
		}
		return instruction, err
	}
	instruction, err := ask(Message{Begin: argv})
	if err != nil {
		return 0, err
	}
	record, err := instruction.execute(argv, func() { _, _ = ask(Message{Marker: true}) }) // a failure recurs below
	if err != nil {
		return 0, err
	}
	code := record.ExitCode
	record.BuildFailure = strconv.Itoa(code) == os.Getenv("BUILD_FAILURE_EXIT_CODE")
	if text, err := os.ReadFile(os.Getenv("BUILD_EXIT_CODE_FILE")); err == nil && record.BuildFailure {
		// GitLab's runner reads a script's own code there.
		if own, _ := strconv.Atoi(strings.TrimSpace(string(text))); own > 0 {
			record.ExitCode = own
		}
	}
	if instruction.IgnoreFailure {
		code = 0
	}
	_, err = ask(Message{End: &record})
	return code, err
}

func (o Instruction) execute(argv []string, marker func()) (Record, error) {
	dir, err := os.MkdirTemp("/tmp", "injector-") // TMPDIR may be about to fill
	if err != nil {
		return Record{}, err
	}
	defer os.RemoveAll(dir)
	config, kubeconfig := filepath.Join(dir, "podhook.yaml"), filepath.Join(dir, "kubeconfig")
	through, err := relay.StartInCluster(kubeconfig)
	if err = errors.Join(err, os.WriteFile(config, []byte(o.Config), 0o600)); err != nil {
		return Record{}, err
	}

	ctx, cancel := context.WithTimeout(context.Background(), o.Limit)
	defer cancel()
	stdout, stderr := &markerWriter{marker: o.Marker, reached: marker}, &bytes.Buffer{}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// With the relay's address, podhook takes the cluster for the one that its runner is in.
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "PODHOOK_CONFIG="+config, "KUBERNETES_SERVICE_HOST=127.0.0.1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, io.MultiWriter(os.Stdout, stdout), io.MultiWriter(os.Stderr, stderr)
	cmd.WaitDelay = windDown
	cmd.Cancel = func() error { return syscall.Kill(hookOf(cmd.Process.Pid), syscall.SIGQUIT) } // it prints its stacks

	a := &pending{Injection: o.Injection, relay: through, cmd: cmd, severed: marker}
	if a.Line != "" {
		stdout.marker, stdout.reached = a.Line, func() { a.unlessOver(a.fire) }
	}
	began := time.Now()
	if err := a.start(); err != nil {
		return Record{}, err
	}
	waitErr := cmd.Wait()
	record := Record{
		ExitCode: cmd.ProcessState.ExitCode(), Stdout: stdout.text.String(), Stderr: stderr.String(),
		Hung:    ctx.Err() != nil || errors.Is(waitErr, exec.ErrWaitDelay),
		Traffic: through.TakeTraffic(), Took: time.Since(began),
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		record.ExitCode = 128 + int(status.Signal())
	}
	for _, file := range o.Files {
		digest := ""
		if data, err := os.ReadFile(os.ExpandEnv(file)); err == nil {
			digest = fmt.Sprintf("%x", sha256.Sum256(data))
		}
		record.Digests = append(record.Digests, digest)
	}
	record.Injected, err = a.finish(record)
	return record, err
}

// markerWriter keeps what is written, and calls reached once that holds the line marker.
type markerWriter struct {
	text    bytes.Buffer
	marker  string
	reached func()
}

func (w *markerWriter) Write(p []byte) (int, error) {
	w.text.Write(p)
	if w.marker != "" && bytes.Contains(w.text.Bytes(), []byte("\n"+w.marker+"\n")) {
		w.marker = ""
		w.reached()
	}
	return len(p), nil
}

// hookOf returns podhook's process, given its own or its launcher's.
func hookOf(pid int) int {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range stats {
		stat, _ := os.ReadFile(file)
		var child, parent int
		var state string
		if n, _ := fmt.Sscanf(string(stat), "%d (podhook) %s %d", &child, &state, &parent); n == 3 && parent == pid {
			return child
		}
	}
	return pid
}
