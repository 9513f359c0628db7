package server

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/podhook/podhook/hook/agent/cgroup"
	"github.com/podhook/podhook/hook/agent/process"
	"github.com/podhook/podhook/hook/agent/wire"
)

// step is one command, from its start to the acknowledgement of its exit.
type step struct {
	spool *spool
	tree  *process.Tree // nil if it was stopped before it started
	input *input        // nil without a wire.Console
	// stopGrace is that of wire.Command.
	stopGrace time.Duration

	mu          sync.Mutex
	attached    int
	detachTimer *time.Timer // runs while no hook is attached
	stopping    chan struct{}
	aborted     string
}

// endFunc is called between a step's end and its exit record. It returns wire.Exit.StorageError.
type endFunc func() (storageError string)

func startStep(launcher *process.Launcher, meter *cgroup.Meter, spec process.Spec, console wire.Console, ended endFunc, spool *spool) (*step, error) {
	streams, err := openStdio(console, spool)
	if err != nil {
		return nil, err
	}
	defer streams.closeProcessEnds()
	spec.Stdin = streams.stdin
	stopWatching := meter.Watch()
	tree, err := launcher.Start(spec, streams.stdout, streams.stderr)
	if err != nil {
		stopWatching()
		streams.closeAgentEnds()
		return nil, err
	}
	st := &step{spool: spool, tree: tree, input: streams.input, stopGrace: spec.StopGrace}
	go st.supervise(streams.pumps, meter, stopWatching, ended)
	return st, nil
}

// supervise spools the step's output, and then its exit record.
func (st *step) supervise(pumps []*pump, meter *cgroup.Meter, stopWatching func() (oomKilled bool), ended endFunc) {
	var pumping sync.WaitGroup
	for _, p := range pumps {
		pumping.Go(func() {
			if err := p.run(); err != nil && !errors.Is(err, errDiscarded) {
				st.abort(fmt.Sprintf("its output could not be stored in the pod: %v", err))
			}
			go p.drain()
		})
	}

	status, err := st.tree.Wait()
	st.input.close()
	if err != nil {
		st.abort(err.Error())
	}
	st.mu.Lock()
	stopping := st.stopping
	st.mu.Unlock()
	if stopping != nil {
		<-stopping // include the output that the rest of the tree writes while stopping
	}
	for _, p := range pumps {
		p.linger()
	}
	pumping.Wait()

	exit := wire.Exit{Code: status.Code, NotStarted: status.NotStarted, OutOfMemory: stopWatching(), Usage: meter.Usage()}
	exit.StorageError = ended()
	st.finish(exit)
}

func (st *step) finish(exit wire.Exit) {
	st.mu.Lock()
	exit.Aborted = st.aborted
	st.mu.Unlock()
	var record bytes.Buffer
	_ = wire.Send(&record, wire.KindExit, exit) // neither the encoding nor the buffer can fail
	st.spool.finish(record.Bytes())
}

// stop starts stopping the step's processes with method, unless that has already
// begun. The returned channel is closed when it has finished.
func (st *step) stop(method func(*process.Tree)) <-chan struct{} {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.stopping == nil {
		st.stopping = make(chan struct{})
		go func() {
			defer close(st.stopping)
			if st.tree != nil {
				method(st.tree)
			}
		}()
	}
	return st.stopping
}

// abort stops the step and marks it as aborted, whatever its exit code.
func (st *step) abort(reason string) <-chan struct{} {
	st.mu.Lock()
	if st.aborted == "" {
		st.aborted = reason
	}
	st.mu.Unlock()
	return st.stop((*process.Tree).Stop)
}

// attach records that a hook is reading the step's output. The step is abandoned if
// no hook is attached for timeout after detach is called.
func (st *step) attach(timeout time.Duration) (detach func()) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.attached++
	if st.detachTimer != nil {
		st.detachTimer.Stop()
	}
	return func() {
		st.mu.Lock()
		defer st.mu.Unlock()
		if st.attached--; st.attached == 0 {
			st.detachTimer = time.AfterFunc(timeout, st.abandon)
		}
	}
}

// abandon discards the output and aborts a running step. The background processes of
// a finished step keep running.
func (st *step) abandon() {
	st.spool.discard()
	if !st.spool.finished() {
		st.abort("no hook has been attached to it for too long")
	}
}
