package mirror

import (
	"context"
	"os"
)

// Fetch cannot wait for a tree's index, which a long Pull may have locked. It
// records each path that it writes in the fetch log, a journal with its own
// lock. The next holder of the index merges that log into the baseline.
const fetchLogSuffix = ".receipts"

// withFetchLogged adds c to the fetch log and then runs write, which must apply c.
func withFetchLogged(ctx context.Context, state string, c change, write func() error) error {
	unlock, err := lock(ctx, state+fetchLogSuffix)
	if err != nil {
		return err
	}
	defer unlock()
	j, err := openJournal(state + fetchLogSuffix)
	if err != nil {
		return err
	}
	j.begin(recSet)
	j.change(c)
	j.end()
	if err := j.close(); err != nil {
		return err
	}
	return write()
}

// withFetchLogMerged merges the fetch log into the baseline, and runs work
// while holding the log's lock.
func withFetchLogMerged(ctx context.Context, state string, r *root, x *index, work func() error) error {
	unlock, err := lock(ctx, state+fetchLogSuffix)
	if err != nil {
		return err
	}
	defer unlock()
	if path := state + fetchLogSuffix; marker(path).exists() {
		if err := mergeFetchLog(path, r, x); err != nil {
			return err
		}
	}
	return work()
}

func mergeFetchLog(path string, r *root, x *index) error {
	w := walker{root: r.dirHandle, descend: descendPlain}
	defer w.close()
	j, err := openJournal(path)
	if err != nil {
		return err
	}
	j.replay(j.live, func(_ recordType, d *decoder, _ span) {
		c := d.change()
		now, _ := w.lstat(c.dir, c.name)
		switch {
		case c.kind == kindDir && now.kind == kindDir:
			c.entry = now
		case x.get(c.dir, c.name).kind == kindDir:
			return // this side removed a directory there and has not sent the deletion yet
		case now.sameMetadata(c.entry) && now.inode == c.inode:
			c.flags, c.ctime = flagRacy, now.ctime
		default:
			return // never written, or changed since
		}
		x.set(c)
		x.setNote(note{noteFetched, c.path()}, "yes")
	})
	if err := j.close(); err != nil {
		return err
	}
	if err := x.log.sync(); err != nil {
		return err
	}
	return fileError(path, os.Remove(path))
}

// A marker is an empty file whose existence is a flag.
type marker string

func (m marker) exists() bool {
	_, err := os.Lstat(string(m))
	return !os.IsNotExist(err)
}

func (m marker) create() error { return fileError(string(m), os.WriteFile(string(m), nil, 0o600)) }
