package server

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/podhook/podhook/hook/agent/cgroup"
	"github.com/podhook/podhook/hook/agent/process"
	"github.com/podhook/podhook/hook/agent/process/processtest"
	"github.com/podhook/podhook/hook/agent/wire"
)

func TestMain(m *testing.M) { processtest.Main(m) }

func startScript(t *testing.T, spoolFile, script string) *step {
	t.Helper()
	spool, err := newSpool(t.TempDir(), spoolSize)
	if err == nil && spoolFile != "" {
		spool.file.Close()
		spool.file, err = os.OpenFile(spoolFile, os.O_RDWR, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(spool.discard)
	st, err := startStep(new(process.Launcher), new(cgroup.Meter), process.Spec{Argv: []string{"sh", "-c", script}, Env: os.Environ()}, wire.Console{}, func() string { return "" }, spool)
	if err != nil {
		t.Fatal(err)
	}
	// A child that is forked as SIGTERM arrives runs until the grace period ends,
	// after the test.
	t.Cleanup(st.tree.Kill)
	return st
}

func TestOutputThatCannotBeStoredAbortsTheStep(t *testing.T) {
	st := startScript(t, "/dev/full", "echo lost")
	record := make([]byte, 1<<10)
	n, err := st.spool.readAt(t.Context(), record, 0)
	if err != nil {
		t.Fatal(err)
	}
	var exit wire.Exit
	err = wire.Frame{Payload: record[wire.HeaderSize:n]}.Decode(&exit)
	if err != nil || !strings.Contains(exit.Aborted, "no space left") {
		t.Errorf("got %+v, %v, want a step that a full disk aborted", exit, err)
	}
}

func TestDetachedStepIsAbandoned(t *testing.T) {
	st := startScript(t, "", "sleep 600")
	detach := st.attach(time.Millisecond)
	detach()
	if status, err := st.tree.Wait(); err != nil || status.Code != 128+int(syscall.SIGTERM) {
		t.Errorf("got %+v, %v, want a terminated step", status, err)
	}
	if _, err := st.spool.readAt(t.Context(), make([]byte, 1), 0); !errors.Is(err, errDiscarded) {
		t.Errorf("its output is still kept: %v", err)
	}
}
