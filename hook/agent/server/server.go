// Package server implements the agent, which is PID 1 of a job's container. It owns
// the job's steps, so that they and their output survive a lost connection.
package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/podhook/podhook/hook/agent/cgroup"
	"github.com/podhook/podhook/hook/agent/process"
	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/workspace/mirror"
)

const (
	// defaultDetachTimeout is how long a step keeps running with no hook attached,
	// unless a Setup request sets another value.
	defaultDetachTimeout = 10 * time.Minute
	acceptRetryDelay     = 100 * time.Millisecond
)

// Server handles the hook's requests.
type Server struct {
	// OnRelease, if set, is called when the hook releases a pod that this agent holds
	// in its init phase.
	OnRelease func()
	// Meter measures the container. The default knows nothing.
	Meter *cgroup.Meter

	dir      string
	identity wire.Agent
	mirror   *mirror.Server
	network  network
	direct   directPort
	launcher process.Launcher
	changes  changeLog
	grants   grants

	mu            sync.Mutex
	saved         savedState
	env           []string // the container's environment
	detachTimeout time.Duration
	steps         map[string]*step // never shrinks: an ID is used once
	history       history
}

// New returns a Server that keeps its files in dir.
func New(dir string) *Server {
	s := &Server{
		Meter:         new(cgroup.Meter),
		dir:           dir,
		identity:      wire.Agent{Instance: rand.Text(), Process: rand.Text()},
		mirror:        mirror.NewServer(filepath.Join(dir, "mirror")),
		env:           os.Environ(),
		detachTimeout: defaultDetachTimeout,
		steps:         map[string]*step{},
	}
	s.mirror.MemoryLimit = func() int64 { return s.Meter.Usage().MemoryLimit }
	return s
}

// SetPodUID sets the UID that the agent reports. It must be called before Serve.
func (s *Server) SetPodUID(uid string) { s.identity.PodUID = uid }

// Serve accepts connections until ctx is cancelled, and then stops every step.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	go s.repairFiles(ctx)
	if err := s.accept(ctx, listener); err != nil {
		return err
	}
	s.direct.close()
	s.shutDown()
	return nil
}

// accept serves the listener's connections until ctx is cancelled.
func (s *Server) accept(ctx context.Context, listener net.Listener) error {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, net.ErrClosed) {
			return fmt.Errorf("accepting a connection: %w", err)
		}
		if err != nil { // out of file descriptors or memory, which may be temporary
			time.Sleep(acceptRetryDelay)
			continue
		}
		go s.ServeConn(conn)
	}
}

// ServeConn serves one connection until it ends, and closes it.
func (s *Server) ServeConn(conn io.ReadWriteCloser) {
	defer s.prepareNextStep()
	defer conn.Close()

	session, err := wire.Accept(conn, s.identity)
	if err != nil {
		return // the hook reports the error, or has disconnected
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		go serveStream(ctx, wire.Stream{Stream: stream}, s.handle)
	}
}

// serveStream reads a stream's request, passes it to handle, and closes the stream.
func serveStream(ctx context.Context, stream io.ReadWriteCloser, handle func(context.Context, io.ReadWriteCloser, wire.Frame) error) {
	defer stream.Close()
	request, err := wire.NewReader(stream, wire.MaxRequest).Next()
	if err != nil {
		return
	}
	if err := handle(ctx, stream, request); err != nil {
		// If the stream itself failed, this write fails too, and the hook retries.
		_, _ = stream.Write(wire.Frame{Kind: wire.KindError, Payload: []byte(err.Error())}.Append(nil))
	}
}

func (s *Server) handle(ctx context.Context, stream io.ReadWriteCloser, request wire.Frame) (err error) {
	switch request.Kind {
	case wire.KindSetup:
		err = handleUnary(stream, request, s.setup)
	case wire.KindStop:
		err = handleUnary(stream, request, s.stop)
	case wire.KindChown:
		err = handleUnary(stream, request, s.grants.chown)
	case wire.KindOwn:
		err = handleUnary(stream, request, s.own)
	case wire.KindGrant:
		err = handleUnary(stream, request, s.grants.grant)
	case wire.KindShare:
		err = handleUnary(stream, request, s.grants.share)
	case wire.KindChownCheckout:
		err = handleUnary(stream, request, chownCheckout)
	case wire.KindCache:
		err = handleUnary(stream, request, maintainCache)
	case wire.KindInstall:
		err = handleUnary(stream, request, install)
	case wire.KindRevalidate:
		err = handleUnary(stream, request, s.changes.revalidate)
	case wire.KindChanges:
		err = handleUnary(stream, request, s.changes.list)
	case wire.KindWriteTest:
		err = handleUnary(stream, request, writeTest)
	case wire.KindRelease:
		err = handleUnary(stream, request, s.release)
	case wire.KindMeasure:
		err = handleUnary(stream, request, s.measure)
	case wire.KindRun:
		err = s.run(ctx, stream, request)
	case wire.KindInput:
		err = handleUnary(stream, request, s.writeInput)
	case wire.KindResize:
		err = handleUnary(stream, request, s.resize)
	case wire.KindNetwork:
		err = handleUnary(stream, request, s.setUpNetwork)
	case wire.KindListening:
		err = handleUnary(stream, request, s.direct.servicePorts)
	case wire.KindListen:
		err = handleUnary(stream, request, s.listen)
	case wire.KindDial:
		err = s.network.dial(ctx, stream, request)
	case wire.KindMirror:
		_ = s.mirror.Serve(ctx, stream) // the mirror protocol reports failures to the hook
	default:
		err = fmt.Errorf("unknown request %d: the agent is older than the hook", request.Kind)
	}
	return err
}

// handleUnary serves a request that has a single reply.
func handleUnary[Request, Reply any](w io.Writer, frame wire.Frame, handle func(Request) (Reply, error)) error {
	var request Request
	if err := frame.Decode(&request); err != nil {
		return err
	}
	reply, err := handle(request)
	if err != nil {
		return err
	}
	return wire.Send(w, wire.KindReply, reply)
}

// emptyReply is the reply to a request that has no result.
type emptyReply struct{}

func writeTest(request wire.WriteTest) (wire.WriteResult, error) {
	return wire.WriteResult{StorageError: storageError(request.Dir)}, nil
}

func (s *Server) release(struct{}) (emptyReply, error) {
	if s.OnRelease == nil {
		return emptyReply{}, errors.New("this agent was not started with hold, so it has no pod to release")
	}
	s.OnRelease()
	return emptyReply{}, nil
}
