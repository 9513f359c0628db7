package mirror

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// A sender turns a plan into a transfer.
type sender struct {
	root  *root
	index *index
	rules rules
	meter *meter
	// source, if set, is the file to read for every change, whatever its name.
	source string

	walker walker
	// clock is read once, before any file content is read.
	clock func() int64
	left  []Skipped
}

// newSender accepts a nil root if it is only to send deletions.
func newSender(r *root, x *index, rules rules, m *meter) *sender {
	s := &sender{root: r, index: x, rules: rules, meter: m}
	if r != nil {
		s.walker, s.clock = walker{root: r.dirHandle, descend: descendPlain}, sync.OnceValue(r.clock)
	}
	if rules.actions {
		s.walker.descend = descendLinks
	}
	return s
}

func (s *sender) close() { s.walker.close() }

// confirm drops the flagSuspect changes whose content is unchanged, and updates
// their stat data in the baseline so that they are not hashed again.
func (s *sender) confirm(ctx context.Context, changes *changeList) (*changeList, error) {
	kept := changes.spool.newList()
	for c := range changes.all() {
		if c.flags&flagSuspect == 0 {
			kept.add(c)
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		c.entry = c.markRacy(s.clock())
		digest, err := s.digest(c)
		switch {
		case err == nil && digest == c.digest:
			s.index.set(c)
		case errors.Is(err, fs.ErrPermission) && s.index.get(c.dir, c.name).sameStat(c.entry):
			// The file was received with an unreadable mode, so rely on its
			// stat data.
		default:
			kept.add(c)
		}
	}
	return kept, s.index.failure()
}

func (s *sender) digest(c change) (uint64, error) {
	f, err := s.walker.enter(c.dir)
	if err != nil {
		return 0, err
	}
	c.name = cmp.Or(s.source, c.name)
	return f.digest(c.entry)
}

// send writes a whole transfer.
func (s *sender) send(w *frameWriter, serial uint64, changes *changeList, resume partial) error {
	depth := 1
	if s.rules.actions {
		depth = actionDepth
	}
	total := totals(changes.all(), depth)
	s.meter.planned(total)
	if !changes.empty() {
		s.index.beginSend(serial)
	}
	w.before = s.index.failure
	defer func() { w.before = nil }()

	if err := w.plan(total); err != nil {
		return err
	}
	for c := range changes.all() {
		if err := s.sendChange(w, c, resume); err != nil {
			return err
		}
	}
	for _, l := range s.left {
		if err := w.left(l); err != nil {
			return err
		}
	}
	return w.done()
}

func (s *sender) sendChange(w *frameWriter, c change, resume partial) error {
	if c.kind == kindNone || c.kind == kindDir {
		s.index.addSent(c)
		return w.header(header{change: c})
	}
	clock := s.clock()
	f, err := s.walker.enter(c.dir)
	if err != nil {
		return s.skipUnopened(w, c, err)
	}
	if c.kind == kindLink {
		target, err := f.readlink(c.name)
		if err != nil {
			return s.skipUnopened(w, c, err)
		}
		c.digest = xxhash.Sum64String(target)
		s.index.addSent(change{c.dir, c.markRacy(clock)})
		s.meter.moved(1, 0)
		return w.header(header{change: c, target: target})
	}

	// The stat data is taken before the content is read, so a file that changes
	// during the read no longer matches it, and is sent again next time.
	opened, e, err := f.open(cmp.Or(s.source, c.name), false)
	if err != nil {
		return s.skipUnopened(w, c, err)
	}
	defer func() { _ = opened.close() }()
	e.name = c.name
	c.entry = e.markRacy(clock)
	if c.digest, err = sendContent(w, s.root, opened, c, resume, s.meter); err != nil {
		return err
	}
	s.index.addSent(c)
	return w.sum(c.digest)
}

// skipUnopened handles a file that cannot be opened. The baseline is not
// updated, so the next scan finds the file or its replacement.
func (s *sender) skipUnopened(w *frameWriter, c change, err error) error {
	switch {
	case replaced(err):
		return nil
	case errors.Is(err, fs.ErrPermission) && s.source == "":
		s.left = append(s.left, Skipped{c.path(), Unreadable})
		if s.rules.dropsUnreadable() && s.index.get(c.dir, c.name).kind != kindNone {
			return s.sendChange(w, change{c.dir, entry{name: c.name}}, partial{})
		}
		return nil
	}
	return s.root.fail(cmp.Or(s.source, c.path()), err)
}

// sendContent writes a file's header and up to c.size bytes of it, skipping the
// prefix that the peer kept if that still matches. It returns the digest of the
// whole content.
func sendContent(w *frameWriter, r *root, f file, c change, resume partial, m *meter) (uint64, error) {
	sum, h := xxhash.New(), header{change: c}
	if resume.size > 0 && resume.size <= c.size && resume.path == c.path() {
		if err := f.hash(sum, resume.size); err == nil && sum.Sum64() == resume.digest {
			h.offset = resume.size
		} else {
			sum.Reset()
		}
	}
	if err := w.header(h); err != nil {
		return 0, err
	}
	m.moved(0, h.offset)
	for at := h.offset; at < c.size; {
		buf := w.reserve(c.size - at)
		n, err := f.readAt(buf, at)
		if err != nil {
			return 0, r.fail(c.path(), err)
		}
		if n == 0 {
			break // the file has shrunk
		}
		_, _ = sum.Write(buf[:n])
		if err := w.data(n); err != nil {
			return 0, err
		}
		at += int64(n)
		m.moved(0, int64(n))
	}
	m.moved(1, 0)
	return sum.Sum64(), nil
}
