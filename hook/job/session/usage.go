package session

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/job/usage"
)

// measureTimeout bounds Measure, for a pod whose node does not answer.
const measureTimeout = 10 * time.Second

// Measure adds the container's usage and the size of a directory in it to Stats. It tries
// to connect only once, and after a failure the figures are those of the last step.
func (s *Session) Measure(ctx context.Context, dir string) {
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	s.transport.noRetry.Store(true)
	defer s.transport.noRetry.Store(false)
	if measured, err := s.Agent.Measure(ctx, dir); err == nil {
		s.Stats.Usage.Observe(usage.Run{Restarts: s.Agent.Restarts(), Usage: measured.Usage})
		s.Stats.Usage.Workspace = measured.Size
	}
}

// countStep adds what a step's end says of the job's container. err is the step's error.
func (s *Session) countStep(exit wire.Exit, err error) {
	if s.container != s.State.AgentContainer() {
		return
	}
	totals := &s.Stats.Usage
	if exit.Usage != (wire.Usage{}) {
		totals.Observe(usage.Run{Restarts: s.Agent.Restarts(), Usage: exit.Usage})
	}
	if s.Stats.PodFailed {
		totals.Lost, totals.OOMKilled = exit.Usage == wire.Usage{}, fault.OutOfMemory(err)
	}
}

// copyTimer measures for how long at least one copy stream is open.
type copyTimer struct {
	mu    sync.Mutex
	open  int
	since time.Time
	total time.Duration
}

func (f files) OpenMirror(ctx context.Context) (io.ReadWriteCloser, error) {
	stream, err := f.Client.OpenMirror(ctx)
	if err != nil {
		return nil, err
	}
	f.copying.add(1)
	return timedStream{stream, sync.OnceFunc(func() { f.copying.add(-1) }), f.isDirect()}, nil
}

// add changes the number of open streams, and returns the total so far.
func (t *copyTimer) add(streams int) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if t.open > 0 {
		t.total += now.Sub(t.since)
	}
	t.open, t.since = t.open+streams, now
	return t.total
}

type timedStream struct {
	io.ReadWriteCloser
	closed func()
	direct bool
}

// Direct implements mirror.DirectStream.
func (s timedStream) Direct() bool { return s.direct }

func (s timedStream) Close() error {
	s.closed()
	return s.ReadWriteCloser.Close()
}
