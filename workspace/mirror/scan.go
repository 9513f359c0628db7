package mirror

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/podhook/podhook/workspace/mirror/gitignore"
)

// scanResult is the result of a scan, or of a part of one.
type scanResult struct {
	// changes has each directory's before those of its children.
	changes *changeList
	// links are those that the includes follow.
	links *changeList
	left  []Skipped
	notes []noteValue
	err   error
	// listed counts the entries that were read from directories.
	listed int
	// With a watch, linked has the inodes of the files with several links, and watches the
	// descriptors that were added while a directory was being measured.
	linked  []uint64
	watches []int
}

func newScanResult(x *index) *scanResult {
	return &scanResult{changes: x.spool.newList(), links: x.spool.newList()}
}

type noteValue struct {
	note
	value string
}

func (f *scanResult) add(o *scanResult) {
	f.changes.addList(o.changes)
	f.links.addList(o.links)
	f.listed += o.listed
	f.linked = append(f.linked, o.linked...)
	f.watches = append(f.watches, o.watches...)
	f.left = append(f.left, o.left...)
	f.notes = append(f.notes, o.notes...)
	if f.err == nil {
		f.err = o.err
	}
}

// A scope is what a directory inherits from those above it.
type scope struct {
	gitScope
	forced   bool // by a "!" pattern
	inAction bool
	includes globState
	// excluded is set in a directory that is scanned only for the includes.
	excluded bool
}

// A scanner compares a tree with its baseline. It only reads, both the tree
// and the index.
type scanner struct {
	root  *root
	index *index
	rules rules
	// watch, if set, is made to cover all that the scan reads.
	watch *watch
	// maxListed, if set, ends the scan with errLargeTree once it has listed that many entries.
	maxListed int64

	patterns        gitignore.List
	done            <-chan struct{}
	clock           func() int64
	listed, skipped atomic.Int64

	workers workerPool
	scratch sync.Pool
}

type scratch struct {
	dirents []byte
	entries []entry
}

const maxScanners = 8

var errLargeTree = errors.New("too many entries")

func (s *scanner) tooLarge() bool { return s.maxListed > 0 && s.listed.Load() >= s.maxListed }

// scan finds the changes among the paths in only. A scanner is used once.
func (s *scanner) scan(ctx context.Context, only dirtySet) (*scanResult, error) {
	s.patterns, s.done, s.clock = gitignore.Parse(s.rules.patterns), ctx.Done(), sync.OnceValue(s.root.clock)
	s.scratch.New = func() any { return &scratch{dirents: make([]byte, 32<<10)} }
	s.workers.free.Store(int32(min(runtime.GOMAXPROCS(0), maxScanners) - 1))
	all := newScanResult(s.index)
	s.read(scanDir{dirHandle: s.root.dirHandle, only: only, listed: true}, scope{includes: s.rules.globs()}, all)
	if s.tooLarge() {
		return nil, errLargeTree
	}
	slices.SortFunc(all.left, func(a, b Skipped) int { return strings.Compare(a.Path, b.Path) })
	return all, cmp.Or(ctx.Err(), all.err, s.index.failure())
}

// watchPath adds a path to the watch, if there is one.
func (s *scanner) watchPath(path string, sc scope, out *scanResult) {
	if s.watch == nil {
		return
	}
	if descriptor, ok := s.watch.add(path); ok && sc.budget != nil {
		out.watches = append(out.watches, descriptor)
	}
}

// A scanDir is an open directory that is being scanned.
type scanDir struct {
	dirHandle
	path string
	self entry
	// only limits the scan to some entries.
	only   dirtySet
	listed bool // whether the directory may have been listed before
	// sharesBudget keeps subdirectories that share a sizeBudget in one goroutine.
	sharesBudget bool
}

// A subdir is a directory that is queued for scanning.
type subdir struct {
	entry
	scope
	isLink bool
	only   dirtySet
	// onDemand is set for a directory that is sent only if something in it is.
	onDemand bool
}

func (s *scanner) stopped(sc scope, out *scanResult) bool {
	select {
	case <-s.done:
		return true
	default:
		return out.err != nil || sc.budget.exceeded() || s.tooLarge()
	}
}

// read scans a directory and all beneath it.
func (s *scanner) read(p scanDir, sc scope, out *scanResult) {
	if s.stopped(sc, out) {
		return
	}
	if sc.ignored && s.mayBeHeavy(p, sc) {
		s.scanIgnored(p, sc, out)
		return
	}
	buf := s.scratch.Get().(*scratch)
	release := sync.OnceFunc(func() { s.scratch.Put(buf) })
	defer release()
	l, err := s.list(p, sc, buf, out)
	if err != nil {
		s.failed(p.path, err, out)
		return
	}
	inner := s.enterGit(p, sc, l)
	if s.mayBeHeavy(p, inner) && inner.ignores.ignoresContents(p.path) {
		release()
		p.listed, sc.repo = true, inner.repo
		s.scanIgnored(p, sc, out)
		return
	}
	p.sharesBudget = sc.budget != nil
	for some := range l.parts(p, &s.index.baseline) {
		if s.stopped(sc, out) {
			return
		}
		subdirs, err := s.examine(p, inner, some, out)
		if release(); err != nil { // only a listing of one part is in the buffer
			s.failed(p.path, err, out)
			return
		}
		s.descendAll(p, subdirs, out)
	}
}

// skip adds to the skipped paths, unless there are more than a Report would list.
func (s *scanner) skip(l Skipped, out *scanResult) {
	if s.skipped.Add(1) <= maxListed {
		out.left = append(out.left, l)
	}
}

// failed handles a directory that cannot be read. Its baseline stays as it is.
func (s *scanner) failed(path string, err error, out *scanResult) {
	switch {
	case replaced(err): // the next scan sees its new state
	case errors.Is(err, fs.ErrPermission) && path != "":
		s.skip(Skipped{path, Unreadable}, out)
		s.watch.mark(path, true)
	case out.err == nil:
		out.err = s.root.fail(path, err)
	}
}

// examine plans the changes in a part of a directory, and returns the subdirectories to scan.
func (s *scanner) examine(p scanDir, sc scope, some part, out *scanResult) ([]subdir, error) {
	entries := slices.DeleteFunc(some.entries, func(e entry) bool {
		if len(p.path)+len(e.name) >= maxPath || len(e.name) > maxName {
			s.skip(Skipped{join(p.path, e.name), BadName}, out)
			return true
		}
		return isStaging(e.name) || s.omitted(p.path, e, sc) && !sc.includes.step(e.name).needs(p.path, e.kind)
	})
	if s.watch != nil && sc.includes.open() {
		for _, e := range entries { // only the file's own watch sees a write through a new link elsewhere
			if e.kind == kindFile && sc.includes.step(e.name).matched() {
				s.watchPath(join(p.path, e.name), sc, out)
			}
		}
	}
	if err := s.statAll(p.dirHandle, entries); err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.kind == kindNone || e.kind == kindOther })

	var subdirs []subdir
	for i, e := range entries {
		if entries[i].flags = 0; e.flags == flagLinked && s.watch != nil {
			out.linked = append(out.linked, e.inode)
			s.watch.mark(join(p.path, e.name), false)
		}
		if e.kind == kindFile && sc.budget == nil {
			continue
		}
		sub := subdir{entry: e, scope: s.narrow(p.path, e, sc)}
		sub.budget.add(e)
		if e.kind == kindLink && sub.includes.needs(p.path, kindLink) {
			out.links.add(change{p.path, e})
		}
		if s.rules.actions && !sc.inAction && s.checkAction(p, entries, i, &sub, out) || sub.kind != kindDir {
			continue
		}
		path := join(p.path, e.name)
		if s.rules.skipGitStores && !sub.forced && !sub.excluded && isGitStore(path) {
			out.left, sub.excluded = append(out.left, Skipped{path, GitObjects}), true
		}
		onlyIncluded := sub.includes.open() && s.omitted(p.path, e, sc)
		switch sub.only = p.only[e.name]; {
		case !onlyIncluded && sub.only == nil || s.index.get(p.path, e.name).kind == kindDir:
		case onlyIncluded:
			sub.onDemand, entries[i].kind = true, kindNone
		default:
			sub.only = nil // the baseline has nothing of it
		}
		switch {
		case sub.excluded && !sub.includes.open():
		case s.root.mountsKernelFiles(path, e):
			out.left = append(out.left, Skipped{path, KernelFiles})
		default:
			subdirs = append(subdirs, sub)
		}
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.kind == kindNone })
	unscanned := func(e entry) bool {
		return s.excluded(p.path, e, sc) && !sc.includes.step(e.name).needs(p.path, e.kind)
	}
	plan(out.changes, p.path, some.base, entries, unscanned)
	return subdirs, nil
}

func (s *scanner) verdict(dir string, e entry) gitignore.Verdict {
	if s.patterns.Empty() {
		return gitignore.Unmatched
	}
	return s.patterns.Match(join(dir, e.name), e.kind == kindDir)
}

// omitted reports whether an entry is sent only if the includes need it.
func (s *scanner) omitted(dir string, e entry, sc scope) bool {
	return s.excluded(dir, e, sc) || sc.sparse && !s.wanted(dir, e, sc)
}

func (s *scanner) excluded(dir string, e entry, sc scope) bool {
	return sc.excluded || s.rules.actions && dir == "" && strings.HasPrefix(e.name, actionDownloadPrefix) ||
		s.verdict(dir, e) == gitignore.Ignored
}

// narrow returns the scope of an entry of dir.
func (s *scanner) narrow(dir string, e entry, sc scope) scope {
	sc.includes = sc.includes.step(e.name)
	if verdict := s.verdict(dir, e); sc.excluded || verdict == gitignore.Ignored {
		sc.excluded, sc.gitScope = true, gitScope{}
	} else if sc.forced || verdict == gitignore.Included {
		sc.forced, sc.gitScope = true, gitScope{}
	} else if s.rules.heavyFiles > 0 {
		sc.gitScope = sc.narrow(dir, e)
	}
	return sc
}

// statAll fills in the entries' metadata. One that no longer exists gets kindNone.
func (s *scanner) statAll(f dirHandle, entries []entry) error {
	const worthSplitting = 1024
	for i := range entries {
		if rest := entries[i:]; len(rest) >= worthSplitting && s.workers.tryAcquire() {
			var other error
			done := s.workers.run(func() { other = s.statAll(f, rest[len(rest)/2:]) })
			err := s.statAll(f, rest[:len(rest)/2])
			s.workers.await(done)
			return cmp.Or(err, other)
		}
		var err error
		if entries[i], err = f.lstatLinked(entries[i].name); err != nil && !replaced(err) {
			return err
		}
	}
	return nil
}

// descendAll scans subdirs, and hands half of them to another goroutine
// whenever a CPU is idle.
func (s *scanner) descendAll(parent scanDir, subdirs []subdir, out *scanResult) {
	for i, sub := range subdirs {
		if rest := subdirs[i:]; len(rest) > 1 && !parent.sharesBudget && s.workers.tryAcquire() {
			other := newScanResult(s.index)
			done := s.workers.run(func() { s.descendAll(parent, rest[len(rest)/2:], other) })
			s.descendAll(parent, rest[:len(rest)/2], out)
			s.workers.await(done)
			out.add(other)
			return
		}
		s.descend(parent, sub, out)
	}
}

func (s *scanner) descend(parent scanDir, sub subdir, out *scanResult) {
	if s.stopped(sub.scope, out) {
		return
	}
	p, open := scanDir{path: join(parent.path, sub.name), self: sub.entry, only: sub.only}, descendPlain
	if sub.isLink {
		open = descendLinks
	}
	var err error
	if p.dirHandle, err = open(parent.dirHandle, p.path, sub.name); err != nil {
		s.failed(p.path, err, out)
		return
	}
	defer p.close()
	if !sub.onDemand {
		s.read(p, sub.scope, out)
		return
	}
	inside := newScanResult(s.index)
	if s.read(p, sub.scope, inside); !inside.changes.empty() {
		out.changes.add(change{parent.path, sub.entry})
	}
	out.add(inside)
}

// A workerPool starts a goroutine only while a CPU is free for it. One
// goroutine per directory would cost a significant fraction of reading the
// directory.
type workerPool struct{ free atomic.Int32 }

// tryAcquire reserves a worker. If it returns true, the caller must call run.
func (c *workerPool) tryAcquire() bool {
	n := c.free.Load()
	return n > 0 && c.free.CompareAndSwap(n, n-1)
}

func (c *workerPool) run(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		work()
		c.free.Add(1)
		close(done)
	}()
	return done
}

// await waits for done, and releases the caller's worker in the meantime.
func (c *workerPool) await(done <-chan struct{}) {
	c.free.Add(1)
	<-done
	c.free.Add(-1)
}
