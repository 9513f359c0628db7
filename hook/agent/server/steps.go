package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/podhook/podhook/hook/agent/process"
	"github.com/podhook/podhook/hook/agent/wire"
)

// shutdownFlushDelay is how long a terminating agent waits for exit records to be sent.
const shutdownFlushDelay = 200 * time.Millisecond

// run serves a Run request: it sends the step's frames and reads the hook's
// acknowledgements, until the hook closes the stream.
func (s *Server) run(ctx context.Context, stream io.ReadWriter, frame wire.Frame) error {
	var request wire.Run
	if err := frame.Decode(&request); err != nil {
		return err
	}
	st, detachTimeout, err := s.start(request)
	if err != nil {
		return err
	}
	defer st.attach(detachTimeout)()
	st.spool.ack(request.Offset) // the last ack may have been lost with its connection

	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		readAcks(stream, st.spool)
	}()
	buf := make([]byte, 64<<10)
	for offset := request.Offset; ; {
		n, err := st.spool.readAt(ctx, buf, offset)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			<-ctx.Done()
			return nil
		}
		if err != nil && offset == request.Offset {
			return err
		}
		// After the first write the stream may be in the middle of a frame, where an
		// error frame would be read as output. Close the stream instead.
		if err != nil {
			return nil // the hook retries, and gets the error then
		}
		if _, err := stream.Write(buf[:n]); err != nil {
			return nil // the hook has disconnected
		}
		offset += int64(n)
	}
}

func readAcks(stream io.Reader, spool *spool) {
	frames := wire.NewReader(stream, wire.MaxReply)
	for {
		var ack wire.Ack
		frame, err := frames.Next()
		if err != nil || frame.Kind != wire.KindAck || frame.Decode(&ack) != nil {
			return
		}
		if spool.ack(ack.Offset) {
			spool.discard()
			return
		}
	}
}

// start returns the requested step, starting it if this is its first request.
func (s *Server) start(request wire.Run) (*step, time.Duration, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if st, ok := s.steps[request.ID]; ok {
		return st, s.detachTimeout, nil
	}
	if request.Command == nil || request.Offset != 0 {
		return nil, 0, fmt.Errorf("step %s is unknown to the agent", request.ID)
	}
	spool, err := newSpool(s.dir, spoolSize)
	if err != nil {
		return nil, 0, fmt.Errorf("creating the file for the step's output in the pod: %w", err)
	}
	st, err := s.launch(*request.Command, spool)
	if err != nil {
		spool.discard()
		return nil, 0, err
	}
	s.steps[request.ID] = st
	return st, s.detachTimeout, nil
}

// prepareNextStep starts the next step's supervisor. A connection usually ends between two steps.
// An agent that has run no step may never run one, as in a pod that has only services.
func (s *Server) prepareNextStep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.steps) > 0 {
		s.launcher.Prepare()
	}
}

// launch starts a step or a shell. The caller holds s.mu.
func (s *Server) launch(request wire.Command, spool *spool) (_ *step, err error) {
	command := request
	if request.Shell {
		if command, err = s.history.shell(request, s.env, spool); err != nil {
			return nil, err
		}
	}
	volume, endStep := s.saved.Setup.Volume, func() {}
	if !request.Shell {
		endStep = s.grants.beginStep()
	}
	st, err := startCommand(&s.launcher, s.Meter, command, s.env, func() string {
		endStep()
		return storageError(volume)
	}, spool)
	if err != nil {
		endStep()
	} else if !request.Shell && !request.Internal {
		s.history = s.history.with(st, command)
	}
	return st, err
}

func (s *Server) stop(request wire.Stop) (emptyReply, error) {
	if request.ID == "" {
		s.eachStep(func(st *step) {
			if st.tree != nil {
				st.tree.Kill()
			}
		})
		return emptyReply{}, nil
	}
	st, err := s.stepToStop(request.ID)
	if err != nil {
		return emptyReply{}, err
	}
	method := func(tree *process.Tree) { tree.StopWithin(st.stopGrace) }
	if request.Interrupt {
		method = (*process.Tree).Interrupt
	}
	<-st.stop(method)
	return emptyReply{}, nil
}

// stepToStop returns the step with this ID. If its Run request has not arrived yet,
// it registers an aborted step, which keeps that request from starting it.
func (s *Server) stepToStop(id string) (*step, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if st, ok := s.steps[id]; ok {
		return st, nil
	}
	spool, err := newSpool(s.dir, spoolSize)
	if err != nil {
		return nil, err
	}
	st := &step{spool: spool, aborted: "it was stopped before it started"}
	st.finish(wire.Exit{})
	s.steps[id] = st
	return st, nil
}

// shutDown aborts the running steps, so that one that exits 0 on SIGTERM does not pass.
func (s *Server) shutDown() {
	s.eachStep(func(st *step) { <-st.abort("its container was told to stop") })
	time.Sleep(shutdownFlushDelay)
}

// eachStep calls f for all steps concurrently, and waits.
func (s *Server) eachStep(f func(*step)) {
	s.mu.Lock()
	steps := slices.Collect(maps.Values(s.steps))
	s.mu.Unlock()
	var calls sync.WaitGroup
	for _, st := range steps {
		calls.Go(func() { f(st) })
	}
	calls.Wait()
}
