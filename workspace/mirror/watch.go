package mirror

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/podhook/podhook/workspace/inotify"
)

// smallTree is the number of entries up to which a full scan is too quick to be worth avoiding.
const smallTree = 2000

// A dirtySet is the entries of a directory that may have changed. Each has the set for
// what is below it. The nil set stands for everything.
type dirtySet map[string]dirtySet

// add adds a path that is not the root, and all below it if deep is set. It returns the
// number of new entries.
func (d dirtySet) add(path string, deep bool) (added int) {
	for {
		name, rest, more := strings.Cut(path, "/")
		below, known := d[name]
		if !known {
			below, added = dirtySet{}, added+1
			d[strings.Clone(name)] = below
		}
		if below == nil || !more {
			if deep {
				d[name] = nil
			}
			return added
		}
		d, path = below, rest
	}
}

// maxDirty bounds the memory of a dirtySet. After more changes, the whole tree is scanned.
const maxDirty = 20_000

// A watch knows which paths of a tree may have changed since its last scan.
//
// The scan has inotify watch each directory before reading it. Whatever inotify does not
// cover is marked, so that every scan looks at it: directories beyond the limit on watches,
// mounts, files with several links, and files that a process could write through mmap.
type watch struct {
	root, realRoot string
	inode          uint64
	rules          rules
	// serial is the request that made the last scan.
	serial uint64
	// mounts are the mount points in the tree, and linked the files with several links.
	mounts  []string
	linked  map[uint64]bool
	inotify *inotify.Instance
	limit   int

	mu    sync.Mutex
	paths map[int]string // by watch descriptor
	dirty dirtySet
	count int
	// gitFiles has the state of each file of Git's on which a directory's scan depends.
	gitFiles map[dependency]entry
}

type dependency struct{ dir, file string }

func newWatch(r *root, rules rules, limit int) (*watch, error) {
	self, err := r.lstat(".")
	if err != nil {
		return nil, err
	}
	w := &watch{
		root: r.path, realRoot: resolve(r.path), inode: self.inode, rules: rules, limit: min(limit, inotify.FairShare()),
		paths: map[int]string{}, dirty: dirtySet{}, gitFiles: map[dependency]entry{},
	}
	if !inotify.SeesAllWrites(r.path) {
		return nil, errors.ErrUnsupported
	}
	if err := w.markMounts(); err != nil {
		return nil, err
	}
	w.inotify, err = inotify.Open(inotify.Entries|inotify.Writes|inotify.Self, w.record)
	return w, err
}

// close does not wait for the kernel, which takes milliseconds.
func (w *watch) close() {
	if w != nil {
		go w.inotify.Close()
	}
}

func (w *watch) record(e inotify.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	path, known := w.paths[e.Watch]
	switch {
	case e.Overflow:
		w.dirty = nil
	case !known:
	case e.Name != "":
		w.markLocked(join(path, e.Name), !e.OnlyAttributes)
	default:
		if w.markLocked(path, !e.OnlyAttributes); e.Removed {
			delete(w.paths, e.Watch)
		}
	}
}

// mark makes the next scan look at a path, and at all below it if deep is set.
func (w *watch) mark(path string, deep bool) {
	if w != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.markLocked(path, deep)
	}
}

func (w *watch) markLocked(path string, deep bool) {
	if dir, name := split(path); name == ".gitignore" || name == ".git" && deep {
		path, deep = dir, true // they decide what is heavy
	}
	if w.dirty == nil || path == "" && !deep {
		return
	}
	if w.count += w.dirty.add(path, deep); path == "" || w.count > maxDirty {
		w.dirty = nil
	}
}

// add watches a directory or a file, or else marks it.
func (w *watch) add(path string) (descriptor int, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A mount may show a directory a second time, and a descriptor has one path.
	if len(w.paths) < w.limit && !slices.ContainsFunc(w.mounts, func(mount string) bool { return within(mount, path) }) {
		if descriptor, err := w.inotify.Add(filepath.Join(w.realRoot, path)); err == nil {
			w.paths[descriptor] = path
			return descriptor, true
		}
	}
	w.markLocked(path, true)
	return 0, false
}

func (w *watch) remove(descriptors []int) {
	for _, descriptor := range descriptors {
		w.mu.Lock()
		delete(w.paths, descriptor)
		w.mu.Unlock()
		w.inotify.Remove(descriptor)
	}
}

// dependOn has the directory dir scanned again once a file changes. Call it before reading
// the file, which may be excluded or outside the tree.
func (w *watch) dependOn(dir, file string, clock func() int64) {
	if w == nil {
		return
	}
	d := dependency{dir, file}
	state := d.stat().markRacy(clock())
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.gitFiles[d]; !known {
		w.gitFiles[d] = state
	}
}

func (d dependency) stat() entry {
	dir, err := openDir(filepath.Dir(d.file))
	if err != nil {
		return entry{}
	}
	defer dir.close()
	e, _ := dir.lstat(filepath.Base(d.file))
	return e
}

// markMounts marks the present mount points, and those that are gone.
func (w *watch) markMounts() error {
	mounts, err := mountsBelow(w.realRoot)
	for _, mount := range slices.Concat(w.mounts, mounts) {
		w.mark(mount, true)
	}
	w.mounts = mounts
	return err
}

// take returns what may have changed since the last call. open lists the files that
// processes had open or mapped before the call, by any of their paths.
func (w *watch) take(open []string) dirtySet {
	// The tree is also mounted at the runner's path, which ends in the same name.
	rootName := "/" + filepath.Base(w.realRoot) + "/"
	for _, file := range open {
		for at := strings.Index(file, rootName); at >= 0; at = strings.Index(file, rootName) {
			if file = file[at+len(rootName)-1:]; validPath(file[1:]) {
				w.mark(file[1:], false)
			}
		}
	}
	if w.markMounts() != nil {
		return nil
	}
	w.inotify.Drain()

	w.mu.Lock()
	defer w.mu.Unlock()
	for d, was := range w.gitFiles {
		if was.flags&flagRacy != 0 || !was.sameStat(d.stat()) {
			w.markLocked(d.dir, true)
			delete(w.gitFiles, d)
		}
	}
	dirty := w.dirty
	w.dirty, w.count = dirtySet{}, 0
	return dirty
}

// setLinked records the files with several links that a scan has found, and reports whether
// all were known. If not, the tree may have other names for them that the scan has not seen.
func (w *watch) setLinked(inodes []uint64) (known bool) {
	known = !slices.ContainsFunc(inodes, func(inode uint64) bool { return !w.linked[inode] })
	w.linked = map[uint64]bool{}
	for _, inode := range inodes[:min(len(inodes), maxDirty)] {
		w.linked[inode] = true
	}
	return known
}

// scanChanges scans what has changed since the request's peer last completed a transfer:
// with the lease's watch where that is exact, and otherwise in full.
func (s *Server) scanChanges(ctx context.Context, lease *indexLease, req request, r *root, x *index) (*scanResult, error) {
	if w := lease.watch; w != nil && w.serial == req.since && w.rules == req.rules {
		w.serial = req.serial
		open, visible := openFiles(s.processes)
		self, _ := r.lstat(".")
		if dirty := w.take(open); dirty != nil && visible && self.inode == w.inode {
			if found, err := (&scanner{root: r, index: x, rules: req.rules, watch: w}).scan(ctx, dirty); err != nil || w.setLinked(found.linked) {
				return found, err
			}
		}
	}
	lease.watch.close()
	lease.watch = nil

	// The kernel allows a user few inotify instances, so a small tree gets none.
	if req.rules.watch && x.size() <= s.smallTree {
		found, err := (&scanner{root: r, index: x, rules: req.rules, maxListed: int64(s.smallTree) + 1}).scan(ctx, nil)
		if !errors.Is(err, errLargeTree) {
			return found, err
		}
	}
	if req.rules.watch {
		if _, visible := openFiles(s.processes); visible {
			if w, err := newWatch(r, req.rules, s.maxWatches()); err == nil {
				lease.watch, w.serial = w, req.serial
			}
		}
	}
	found, err := (&scanner{root: r, index: x, rules: req.rules, watch: lease.watch}).scan(ctx, nil)
	if err == nil && lease.watch != nil {
		lease.watch.setLinked(found.linked)
	}
	return found, err
}

// maxWatches keeps the inodes that watches hold in memory to a twelfth of the container's limit.
func (s *Server) maxWatches() int {
	const most, limitPerWatch = 64 << 10, 16 << 10
	if s.MemoryLimit != nil {
		if limit := s.MemoryLimit(); limit > 0 {
			return int(min(most, limit/limitPerWatch))
		}
	}
	return most
}
