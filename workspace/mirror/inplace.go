package mirror

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
)

// applyAttributes applies a file's header that has no content. If the file has been
// deleted on this side, it stays so.
func (r *receiver) applyAttributes(f dirHandle, h header) error {
	_, digest, err := r.content(h, func([]byte, int64) error { return nil })
	if err != nil {
		return err
	}
	done, err := r.updateFile(f, h, "", digest)
	if !done && err == nil {
		r.index.counted()
	}
	return r.root.fail(h.path(), err)
}

// commitFile gives h's path the content of temp, whose entry is e.
func (r *receiver) commitFile(f dirHandle, temp string, h header, e entry) error {
	if h.what != 0 {
		if done, err := r.updateFile(f, h, temp, e.digest); done || err != nil {
			_ = f.unlink(temp)
			return err
		}
	}
	if h.update = (update{}); r.inPlace {
		now, err := r.setAttributes(f, temp, h)
		if err != nil {
			return err
		}
		now.name, now.digest = e.name, e.digest
		e = now
	}
	return r.commitStaged(f, temp, change{h.dir, e})
}

// updateFile applies h to the inode that the receiver has for its origin, so that hard links
// and open descriptors see the change. temp holds the content, unless h omits it. done is
// false if there is no such inode, or if it may not be written.
//
// Unlike a rename, this is not atomic: a killed receiver can leave a mixture of both versions.
func (r *receiver) updateFile(f dirHandle, h header, temp string, digest uint64) (done bool, err error) {
	was := r.index.get(h.dir, h.name)
	if h.from != "" {
		if was = r.linkOrigin(f, h); was.kind != kindFile {
			return false, nil
		}
	}
	now, err := f.lstat(h.name)
	if err != nil || now.kind != kindFile {
		return false, nil //nolint:nilerr // creating the file reports a lasting error
	}
	if h.what&newContent != 0 {
		out, err := openToUpdate(f, now)
		if err != nil {
			return false, nil //nolint:nilerr // another user's file, or a running binary
		}
		err = writeContent(out, f, temp, was, h.keep)
		if err = cmp.Or(err, out.close()); err != nil {
			return false, err
		}
	}
	if h.what&(newTime|newContent) != 0 && now.size == was.size && now.mtime == was.mtime { // unless it was also written here
		_ = f.setTime(h.name, h.mtime)
	}
	if now, err = r.setAttributes(f, h.name, h); err != nil {
		return false, err
	}
	now.digest, now.flags = digest, flagRacy
	r.applied(change{h.dir, now})
	return true, nil
}

// linkOrigin makes h's path a hard link to h.from, and returns that file's baseline entry.
// The result has kindNone if the file is gone, has been replaced, or cannot be linked.
func (r *receiver) linkOrigin(f dirHandle, h header) entry {
	dir, name := split(h.from)
	was := r.index.get(dir, name)
	if was.kind != kindFile || was.digest != h.fromDigest || r.protects(dir, was) {
		return entry{}
	}
	side := walker{root: r.root.dirHandle, descend: descendPlain}
	defer side.close()
	source, err := side.enter(dir)
	if err != nil {
		return entry{}
	}
	if now, err := source.lstat(name); err != nil || now.kind != kindFile || now.inode != was.inode {
		return entry{}
	}
	temp := stagingName(r.index.pair, "link")
	defer func() { _ = f.unlink(temp) }() // a rename between two links of one file keeps both
	if f.link(source, name, temp) != nil || f.rename(temp, h.name) != nil {
		return entry{}
	}
	return was
}

// openToUpdate opens a file for writing, even if it is read-only for its owner.
func openToUpdate(f dirHandle, e entry) (file, error) {
	out, _, err := f.open(e.name, true)
	if errors.Is(err, fs.ErrPermission) && f.chmod(e.name, e.mode|0o600, e.special) == nil {
		out, _, err = f.open(e.name, true)
		_ = f.chmod(e.name, e.mode, e.special)
	}
	return out, err
}

// writeContent gives out the content of the staged file temp, whose first keep bytes it has
// already. What has been appended to out since it was in the state was stays.
func writeContent(out file, f dirHandle, temp string, was entry, keep int64) error {
	staged, e, err := f.open(temp, true)
	if err != nil {
		return err
	}
	defer func() { _ = staged.close() }()
	if keep > 0 {
		return appendFrom(out, staged, keep, e.size)
	}

	now, err := out.stat("")
	if err != nil {
		return err
	}
	size, onlyAppended := e.size, now.size == was.size || now.size > was.size && out.startsWith(was)
	if onlyAppended && size != was.size {
		// Only a write between the last read and the truncation is lost.
		_, err := out.readData(was.size, math.MaxInt64, func(p []byte, at int64) error {
			size = e.size + at - was.size + int64(len(p))
			return staged.writeAt(p, e.size+at-was.size)
		})
		if err != nil {
			return err
		}
	}
	if !onlyAppended || e.size != was.size {
		if err := out.truncate(size); err != nil {
			return err
		}
	}
	return copyData(staged, 0, size, out.writeAt, out.zero)
}

func appendFrom(out, staged file, from, end int64) error {
	if err := out.appendOnly(); err != nil {
		return err
	}
	return copyData(staged, from, end, out.writeAt, func(_, size int64) error {
		now, err := out.stat("")
		if err != nil {
			return err
		}
		return out.truncate(now.size + size)
	})
}

// copyData passes the file's data from at to end to write, and its holes to hole.
func copyData(f file, at, end int64, write func(p []byte, at int64) error, hole func(at, size int64) error) error {
	skipTo := func(next int64) error {
		if next == at {
			return nil
		}
		return hole(at, next-at)
	}
	end, err := f.readData(at, end, func(p []byte, next int64) error {
		err := skipTo(next)
		if at = next + int64(len(p)); err != nil {
			return err
		}
		return write(p, next)
	})
	if err != nil {
		return err
	}
	return skipTo(end)
}

// zero makes a part of the file a hole or, failing that, writes zeros there.
func (f file) zero(at, size int64) error {
	if f.punchHole(at, size) == nil {
		return nil
	}
	zeros := make([]byte, min(size, 128<<10))
	for end := at + size; at < end; at += int64(len(zeros)) {
		if err := f.writeAt(zeros[:min(int64(len(zeros)), end-at)], at); err != nil {
			return err
		}
	}
	return nil
}

// setAttributes gives the entry name what h has changed of its mode and owner, or all of them
// if h has no origin, and returns its new state. Errors of chown and chmod are ignored: a
// receiver that is not root cannot give files away, or change those of others.
func (r *receiver) setAttributes(f dirHandle, name string, h header) (entry, error) {
	now, err := f.lstat(name)
	if err != nil {
		return now, err
	}
	mode, special := now.mode, now.special
	if h.what == 0 || h.what&newMode != 0 {
		if mode = h.mode; r.inPod {
			special = h.special
		}
	}
	chown := r.inPod && (h.what == 0 || h.what&newOwner != 0) && (now.uid != h.uid || now.gid != h.gid)
	if chown && r.mayChown {
		_ = f.chown(name, h.uid, h.gid)
	} else if chown && now.gid != h.gid && now.uid == h.uid {
		_ = f.chown(name, now.uid, h.gid) // an owner may choose among its groups
	}
	if chmod := mode != now.mode || special != now.special || chown && special != 0; chmod && now.kind != kindLink {
		_ = f.chmod(name, mode, special) // after chown, which clears the setuid and setgid bits
	} else if !chown {
		return now, nil
	}
	return f.lstat(name)
}
