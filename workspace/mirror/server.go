package mirror

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"time"
)

// A Server is the pod's side. It holds no index in memory between requests.
type Server struct {
	// MemoryLimit, if set, returns the container's limit in bytes, or zero for none.
	MemoryLimit func() int64

	stateDir string
	// Tests change these two.
	smallTree int
	processes func() ([]string, error)

	mu     sync.Mutex
	leases map[string]*indexLease // the latest request for each index
	// retained holds each index open; see retain.
	retained map[string]*os.File
	active   int
	idle     *time.Timer
}

// An indexLease is one request's exclusive use of an index.
type indexLease struct {
	serial uint64
	cancel context.CancelFunc
	done   chan struct{}
	// watch, if set, is passed on from lease to lease.
	watch *watch
}

// idleAfter is how long after its last request the server returns its memory to
// the OS, where the job can use it.
const idleAfter = 500 * time.Millisecond

// NewServer returns a server that keeps its indexes in stateDir, which lies
// outside every pulled tree and is created when first needed.
func NewServer(stateDir string) *Server {
	s := &Server{stateDir: stateDir, smallTree: smallTree, processes: otherProcesses, leases: map[string]*indexLease{}, retained: map[string]*os.File{}}
	indexes, _ := os.ReadDir(stateDir) // those of an earlier Server
	for _, index := range indexes {
		_ = s.retain(index.Name()) // the first request reports it
	}
	return s
}

// Serve handles the one request on stream and closes it. It may be called
// concurrently. The client detects any failure itself, so the error is useful
// only in a debug log. See [Client.Open] for the requirements on stream.
func (s *Server) Serve(ctx context.Context, stream io.ReadWriteCloser) error {
	s.addActive(1)
	defer s.addActive(-1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cn := newConn(ctx, stream)
	defer cn.close()

	err := s.handle(ctx, cancel, cn)
	if err == nil || errors.Is(err, errInterrupted) || ctx.Err() != nil {
		return err
	}
	// The client may be writing, and may not read until it has finished. It
	// closes the stream once it has the error; closing first could lose the
	// error.
	var draining sync.WaitGroup
	draining.Go(func() { _, _ = io.Copy(io.Discard, stream) })
	_ = cn.w.sendError(err)
	draining.Wait()
	return err
}

func (s *Server) addActive(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle != nil {
		s.idle.Stop()
	}
	if s.active += n; s.active == 0 {
		s.idle = time.AfterFunc(idleAfter, func() {
			debug.FreeOSMemory()
			debug.FreeOSMemory() // pools take two collections to empty
		})
	}
}

func (s *Server) handle(ctx context.Context, cancel context.CancelFunc, cn *conn) error {
	m, err := cn.next()
	if err != nil {
		return err
	}
	req, err := m.request()
	switch {
	case err != nil:
		return err
	case req.op == opFetch:
		return serveFetch(cn)
	case req.op < opCursor || req.op > opFetch || !path.IsAbs(req.root):
		return protocolError("request %d for %q", req.op, req.root)
	}

	name := stateName(strconv.FormatUint(req.pair, 16), req.root)
	t := &indexLease{serial: req.serial, cancel: cancel, done: make(chan struct{})}
	if !s.acquireIndex(name, t) {
		return interrupted(errors.New("superseded by a later request"))
	}
	defer close(t.done)
	if err := s.retain(name); err != nil {
		return err
	}
	defer s.retain(name) //nolint:errcheck // the index may be a new file now; the next request reports an error
	r, err := createRoot(filepath.FromSlash(req.root))
	if err != nil {
		return err
	}
	defer r.close()
	return useIndex(filepath.Join(s.stateDir, name), func(x *index) error {
		repair(r, x)
		if req.op == opCursor {
			cur := newReceiver(r, x).cursor()
			if err := x.log.sync(); err != nil {
				return err
			}
			return cn.w.sendCursor(cur)
		}
		if x.commitSent(req.cursor, nil); req.op == opSend {
			return s.serveSend(ctx, cn, t, req, r, x)
		}
		rc := newReceiver(r, x)
		rc.oneWay = req.rules.oneWay && !req.rules.inPlace
		if rc.conn = cn; req.rules.inPlace {
			rc.inPlace, rc.inPod, rc.mayChown = true, true, mayChown()
		}
		if err := rc.receive(req.serial); err != nil {
			return err
		}
		return cn.w.sendCursor(x.received)
	})
}

// acquireIndex cancels the request that holds the index and waits for it to
// end. That request's client has abandoned it, although its stream may appear
// open for a long time. For the same reason, acquireIndex rejects a request
// that arrives after a later one.
func (s *Server) acquireIndex(name string, t *indexLease) bool {
	s.mu.Lock()
	previous := s.leases[name]
	if previous != nil && previous.serial >= t.serial {
		s.mu.Unlock()
		return false
	}
	s.leases[name] = t
	s.mu.Unlock()
	if previous != nil {
		previous.cancel()
		<-previous.done
		t.watch = previous.watch
	}
	return true
}

func (s *Server) serveSend(ctx context.Context, cn *conn, lease *indexLease, req request, r *root, x *index) error {
	fetched, err := readRechecks(cn, x, lease.watch)
	if err != nil {
		return err
	}
	found, err := s.scanChanges(ctx, lease, req, r, x)
	if err != nil {
		return err
	}
	for _, n := range found.notes {
		x.setNote(n.note, n.value)
	}
	out := newSender(r, x, req.rules, nil)
	defer out.close()
	out.left, out.links = found.left, found.links
	changes, err := out.confirm(ctx, found.changes)
	if err != nil {
		return err
	}
	if req.rules.removeLast {
		changes = removalsLast(changes)
	}
	// A path that was created, fetched and removed between two scans is not in
	// the plan.
	all := x.spool.newList()
	for _, c := range fetched {
		if now, err := out.walker.lstat(c.dir, c.name); err == nil && now.kind == kindNone {
			all.add(c)
		}
	}
	all.addList(changes)
	if err := out.send(cn.w, req.serial, all, req.cursor.partial); err != nil || x.sent == 0 {
		return err
	}
	cur, err := cn.readCursor()
	if err == nil {
		x.commitSent(cur, nil)
	}
	return err
}

// readRechecks reads the paths that the client fetched. It marks those in the
// baseline as stale, so that they are sent again, and returns deletions for the
// others.
func readRechecks(cn *conn, x *index, w *watch) (unknown []change, err error) {
	err = cn.readList(func(m *message) error {
		path := m.string()
		if !validPath(path) {
			m.fail()
		}
		if err := m.expect(msgRecheck); err != nil {
			return err
		}
		w.mark(path, false)
		dir, name := split(path)
		if c := (change{dir, x.get(dir, name)}); c.kind == kindNone {
			unknown = append(unknown, c)
		} else {
			c.flags |= flagStale
			x.set(c)
		}
		return nil
	})
	return unknown, err
}
