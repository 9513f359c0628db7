package mirror

import (
	"cmp"
	"errors"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// A receiver applies transfers to a tree. It journals every modification before
// making it, so that repair can finish it after a crash. Otherwise the
// modification would look like a local change and be sent back over newer
// files.
type receiver struct {
	transferReader
	root  *root
	index *index
	// The client's checks on what the pod sends. The server sets none.
	filter    *filter
	linkGuard *linkGuard
	keepLocal bool
	// inPlace accepts headers that have an origin. inPod also applies their ownership, for
	// which mayChown is the function's result.
	inPlace, inPod, mayChown bool
	// report, if set, records the results.
	report *reporter

	// oneWay lets small files be written in batches.
	oneWay  bool
	batches batches

	// temp and partial are the staging names for small and for large files.
	temp, partial string
	walker        walker
	// mayCreate lets the walker create missing directories.
	mayCreate bool
	// times holds directory mtimes to restore after their entries are written.
	times map[string]int64
	// latest holds the changes applied during the latest file system clock tick.
	latest []change
}

func newReceiver(r *root, x *index) *receiver {
	rc := &receiver{
		root: r, index: x, times: map[string]int64{},
		temp: stagingName(x.pair, "small"), partial: stagingName(x.pair, "large"),
	}
	rc.walker = walker{root: r.dirHandle, descend: rc.descend, leave: rc.leave}
	return rc
}

// receive applies the transfer with the given serial.
func (r *receiver) receive(serial uint64) error {
	if err := r.plan(); err != nil {
		return err
	}
	// Receiving a plan means that the sender has processed the previous cursor.
	r.index.setReceived(cursor{serial: serial})

	err := r.changes(r.report, r.index, r.handle)
	err = cmp.Or(retryVanished(r.awaitBatches(0)), err)
	if !errors.Is(err, errInterrupted) {
		r.dropPartial()
	}
	for _, c := range r.latest {
		if r.index.get(c.dir, c.name) == c.entry {
			c.flags = flagRacy
			r.index.set(c)
		}
	}
	r.latest = nil
	r.walker.close()
	r.index.setNote(note{topic: noteStaging}, "")
	if syncErr := r.index.log.sync(); err == nil {
		err = syncErr
	}
	return err
}

func (r *receiver) handle(h header) error {
	if r.filter != nil && h.kind != kindNone && r.filter.excludes(h.dir, h.name, h.kind == kindDir) {
		return protocolError("the pod sent %q, which is excluded", h.path())
	}
	if h.update != (update{}) && !r.inPlace {
		return protocolError("the pod asked to change %q in place", h.path())
	}
	if r.batchable(h) {
		return retryVanished(r.addToBatch(h))
	}
	if err := r.awaitBatches(0); err != nil { // changes are counted in order
		return retryVanished(err)
	}
	if !validOnThisOS(h.path()) {
		r.report.leftOnce(r.index, Skipped{h.path(), BadName})
		return r.skip(h)
	}
	if h.kind == kindLink && r.linkGuard != nil {
		var inside bool
		if h.target, inside = r.linkGuard.allow(h.dir, h.target); !inside {
			r.report.leftOnce(r.index, Skipped{h.path(), OutsideLink})
			if r.keepLocal {
				return r.skip(h)
			}
			h.kind = kindNone // the file that the link replaced is still deleted
		}
	}
	return retryVanished(r.apply(h))
}

// validOnThisOS rejects paths that have a special meaning on Windows.
func validOnThisOS(path string) bool {
	return runtime.GOOS != "windows" || filepath.IsLocal(path) && !strings.ContainsAny(path, `\:*?"<>|`)
}

// skip counts a change without applying it.
func (r *receiver) skip(h header) error {
	if err := r.discard(h); err != nil {
		return err
	}
	r.index.counted()
	return nil
}

func (r *receiver) apply(h header) error {
	if r.filter != nil && r.filter.excludes(h.dir, h.name, false) && r.filter.excludes(h.dir, h.name, true) {
		return r.skip(h)
	}
	r.mayCreate = h.kind != kindNone && (h.kind != kindFile || !h.omitsContent())
	f, err := r.walker.enter(h.dir)
	switch {
	case errors.Is(err, errKept):
		return r.skip(h)
	case h.kind == kindNone && replaced(err):
		r.index.applied(change{h.dir, entry{name: h.name}})
		return nil
	case !r.mayCreate && replaced(err):
		return r.skip(h)
	case err != nil:
		return r.root.fail(h.dir, err)
	}

	switch h.kind {
	case kindFile:
		err = r.applyFile(f, h)
	case kindLink:
		err = r.root.fail(h.path(), r.applyLink(f, h))
	case kindDir:
		err = r.root.fail(h.path(), r.applyDir(f, h))
	default:
		err = r.root.fail(h.path(), r.remove(f, change{h.dir, entry{name: h.name}}))
	}
	if errors.Is(err, errKept) {
		r.index.counted()
		return nil
	}
	return err
}

// errKept means that a change was not applied, to protect a local file.
var errKept = errors.New("local file kept")

func (r *receiver) intend(c change) error {
	r.index.intend(c)
	return r.index.log.sync()
}

func (r *receiver) applied(c change) {
	if c.kind == kindFile || c.kind == kindLink {
		// A later ctime proves that the clock has advanced past the earlier
		// changes. A write during their tick would still have altered their
		// mtimes, unless an mtime is not older than its ctime.
		if len(r.latest) > 0 && r.latest[0].ctime != c.ctime {
			r.latest = r.latest[:0]
		}
		if r.latest = append(r.latest, c); c.kind == kindFile && c.mtime >= c.ctime {
			c.flags = flagRacy
		}
	}
	r.index.applied(c)
	r.report.count(c)
}

// remove deletes c's path. With flagInterim, it does not count as a change.
func (r *receiver) remove(f dirHandle, c change) error {
	now, err := f.lstat(c.name)
	switch {
	case replaced(err):
	case err != nil:
		return err
	case c.flags&flagInterim == 0 && r.protects(c.dir, now):
		return errKept
	case r.keepLocal:
		if err := r.removeUnchanged(f, c.dir, now); err != nil {
			return err
		}
	default:
		if err := r.intend(c); err != nil {
			return err
		}
		if err := f.removeAll(c.name); err != nil {
			return err
		}
	}
	if c.flags&flagInterim != 0 {
		r.index.set(c)
		return nil
	}
	if r.index.applied(c); now.kind != kindNone {
		r.report.count(c)
	}
	return nil
}

// protects reports whether a local entry is excluded, so the pod may not change it.
func (r *receiver) protects(dir string, local entry) bool {
	return r.filter != nil && r.filter.excludes(dir, local.name, local.kind == kindDir)
}

func (r *receiver) applyFile(f dirHandle, h header) error {
	if h.omitsContent() {
		return r.applyAttributes(f, h)
	}
	temp, large := r.temp, h.size >= minPartialSize
	if large {
		if temp = r.partial; r.index.notes[note{topic: notePartial}] != h.path() {
			r.dropPartial()
		}
	}
	if err := r.noteStaging(h, large); err != nil {
		return err
	}
	staged := h
	if r.inPlace {
		staged.mode = 0o600 // until commitFile has used it
	}
	e, err := r.stage(r.root, f, temp, staged)
	if large && errors.Is(err, errInterrupted) {
		return err
	}
	if err == nil {
		err = r.root.fail(h.path(), r.commitFile(f, temp, h, e))
	}
	if err != nil {
		_ = f.unlink(temp)
	}
	if large {
		r.index.setNote(note{topic: notePartial}, "")
	}
	return err
}

// noteStaging journals the location of a staged file before it is created.
func (r *receiver) noteStaging(h header, large bool) error {
	n, value := note{topic: noteStaging}, h.dir+"/"
	if large {
		n, value = note{topic: notePartial}, h.path()
	}
	if r.index.notes[n] == value {
		return nil
	}
	r.index.setNote(n, value)
	return r.index.log.sync()
}

func (r *receiver) applyLink(f dirHandle, h header) error {
	if err := r.noteStaging(h, false); err != nil {
		return err
	}
	_ = f.unlink(r.temp)
	if err := f.symlink(h.target, r.temp); err != nil {
		return err
	}
	e, err := f.lstat(r.temp)
	if r.inPlace {
		e, err = r.setAttributes(f, r.temp, h)
	}
	if e.name, e.digest = h.name, xxhash.Sum64String(h.target); err == nil {
		r.meter.moved(1, 0)
		err = r.commitStaged(f, r.temp, change{h.dir, e})
	}
	if err != nil {
		_ = f.unlink(r.temp)
	}
	return err
}

// commitStaged renames a staged file or link to its final name.
func (r *receiver) commitStaged(f dirHandle, temp string, c change) error {
	if r.keepLocal {
		if now, err := f.lstat(c.name); err == nil && now.kind != kindDir && r.conflicts(f, c.dir, now) {
			return errKept
		}
	}
	if err := r.intend(c); err != nil {
		return err
	}
	if err := f.rename(temp, c.name); err != nil {
		if now, _ := f.lstat(c.name); now.kind != kindDir {
			return err
		}
		if err := r.remove(f, change{c.dir, entry{name: c.name, flags: flagInterim}}); err != nil {
			return err
		}
		if err := r.intend(c); err != nil {
			return err
		}
		if err := f.rename(temp, c.name); err != nil {
			return err
		}
	}
	// The rename changed the ctime. Any other difference is a concurrent edit.
	if now, err := f.lstat(c.name); err == nil && now.inode == c.inode {
		c.ctime = now.ctime
	}
	r.applied(c)
	return nil
}
