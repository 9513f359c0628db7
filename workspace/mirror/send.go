package mirror

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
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
	// links, if set, are named to the receiver as includedLink.
	links   *changeList
	origins origins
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
		if c.flags&flagSuspect == 0 || s.rules.inPlace && s.changedInode(c) {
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

// changedInode reports whether c has another inode or ownership than in the baseline.
func (s *sender) changedInode(c change) bool {
	was := s.index.get(c.dir, c.name)
	return was.inode != c.inode || !was.sameOwnership(c.entry)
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
	if s.rules.inPlace {
		changes = s.findOrigins(changes)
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
	if s.links != nil {
		for c := range s.links.all() {
			if err := w.left(Skipped{c.path(), includedLink}); err != nil {
				return err
			}
		}
	}
	return w.done()
}

func (s *sender) sendChange(w *frameWriter, c change, resume partial) error {
	if c.kind == kindNone || c.kind == kindDir {
		h := header{change: c}
		if c.kind == kindDir && s.rules.inPlace {
			h = s.dirHeader(c)
		}
		s.index.addSent(c)
		return w.header(h)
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
	h, id, origin := header{change: c}, identity{}, change{}
	if s.rules.inPlace {
		id = f.identify(c.name)
		origin = s.originOf(c, id)
		h.update = s.fileUpdate(opened, c, origin)
	}
	if h.omitsContent() {
		s.meter.moved(1, c.size)
		c.digest, err = origin.digest, w.header(h)
	} else {
		c.digest, err = sendContent(w, s.root, opened, h, resume, s.meter)
	}
	if err != nil {
		return err
	}
	if id.links > 1 && id.inode == c.inode && len(s.origins.sent) < maxOrigins {
		c.name = strings.Clone(c.name) // it may be part of a larger buffer
		s.origins.sent[id.fileID] = c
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

// sendContent writes a file's header and up to h.size bytes of it, skipping the
// prefix that the peer kept if that still matches. It returns the digest of the
// whole content.
func sendContent(w *frameWriter, r *root, f file, h header, resume partial, m *meter) (uint64, error) {
	sum := newContentSum()
	if resume.size > 0 && resume.size <= h.size && resume.path == h.path() {
		if digest, err := f.hash(sum, resume.size); err == nil && digest == resume.digest {
			h.offset = resume.size
		} else {
			sum = newContentSum()
		}
	}
	h.holes = f.holeBytes(h.offset, h.size)
	if err := w.header(h); err != nil {
		return 0, err
	}
	m.moved(0, h.offset)
	at := h.offset
	for at < h.size {
		next, hole := f.extent(at, h.size)
		if hole {
			if err := w.hole(next - at); err != nil {
				return 0, err
			}
			m.moved(0, next-at)
			at = next
			continue
		}
		var streamErr error
		end, err := f.readRange(at, next, w.reserve, func(p []byte, offset int64) error {
			sum.add(p, offset)
			m.moved(0, int64(len(p)))
			streamErr = w.data(len(p))
			return streamErr
		})
		if err != nil {
			return 0, cmp.Or(streamErr, r.fail(h.path(), err))
		}
		if at = end; end < next {
			break // the file has shrunk
		}
	}
	m.moved(1, 0)
	return sum.of(at), nil
}
