package mirror

import (
	"errors"
	"io/fs"
	"strconv"
)

func (r *receiver) applyDir(f dirHandle, h header) error {
	c := h.change
	made, err := r.makeDir(f, c)
	if err == nil && r.inPod {
		made.entry, err = r.setAttributes(f, c.name, h)
	}
	if err == nil {
		r.times[c.path()] = c.mtime
		_ = f.setTime(c.name, c.mtime) // fails on a mount point owned by another user
		r.applied(made)
	}
	return err
}

// makeDir creates the directory c and returns its actual state. The caller must
// complete the journaled intent.
func (r *receiver) makeDir(f dirHandle, c change) (change, error) {
	now, err := f.lstat(c.name)
	switch {
	case err != nil && !replaced(err):
		return c, err
	case now.kind == kindDir && r.keepLocal && now.mode != r.index.get(c.dir, c.name).mode:
		c.mode = now.mode
	case now.kind == kindDir || now.kind == kindNone:
	case r.keepLocal && r.protects(c.dir, now) || r.conflicts(f, c.dir, now):
		return c, errKept
	}
	// If the baseline has a directory here, its entries stay in the baseline,
	// because this side deleted them and has not sent those deletions yet.
	if err := r.intend(c); err != nil {
		return c, err
	}
	c.entry, err = forceDir(f, c.entry, now.kind)
	return c, err
}

// forceDir replaces the existing entry, of kind found, with the directory e. It
// returns the directory's actual state, because chmod may fail on a mount
// point.
func forceDir(f dirHandle, e entry, found kind) (entry, error) {
	if found != kindDir && found != kindNone {
		if err := f.unlink(e.name); err != nil && !replaced(err) {
			return e, err
		}
	}
	if found != kindDir {
		if err := f.mkdir(e.name, e.mode); err != nil && !errors.Is(err, fs.ErrExist) {
			return e, err
		}
	}
	now, err := f.lstat(e.name)
	if err != nil || now.mode == e.mode || f.chmodDir(e.name, e.mode) != nil {
		return now, err
	}
	return f.lstat(e.name)
}

// descend opens a directory for writing. The sender assumes that it exists, but
// this side may have removed or replaced it since the last sync.
func (r *receiver) descend(parent dirHandle, path, name string) (dirHandle, error) {
	dir, _ := split(path)
	now, err := parent.lstat(name)
	if err != nil && !replaced(err) {
		return parent, err
	}
	if now.kind != kindDir && !r.mayCreate {
		return parent, errReplaced
	}
	if was := r.index.get(dir, name); r.mayCreate && (now.kind != kindDir || was.kind != kindDir) {
		c := change{dir, entry{name: name, kind: kindDir, mode: 0o755, flags: flagInterim}}
		if now.kind == kindDir {
			c.mode = now.mode
		} else if was.kind == kindDir {
			c.mode = was.mode
		}
		if err := r.budget.spendEntry(path); err != nil {
			return parent, err
		}
		if c, err = r.makeDir(parent, c); err != nil {
			return parent, err
		}
		r.index.set(c)
		now = c.entry
	}
	if now.mode&ownerAll != ownerAll {
		r.index.setNote(note{noteUnlocked, path}, strconv.Itoa(int(now.mode)))
		if err := r.index.log.sync(); err != nil {
			return parent, err
		}
		_ = parent.chmodDir(name, now.mode|ownerAll) // if the chmod was needed, the next operation fails
	}
	return parent.sub(name)
}

func (r *receiver) leave(parent dirHandle, path, name string) {
	if mode, err := strconv.Atoi(r.index.notes[note{noteUnlocked, path}]); err == nil {
		_ = parent.chmodDir(name, uint16(mode))
		r.index.setNote(note{noteUnlocked, path}, "")
	}
	if mtime, ok := r.times[path]; ok {
		_ = parent.setTime(name, mtime)
	}
}
