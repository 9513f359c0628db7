package mirror

import (
	"errors"
	"io/fs"
	"strings"
	"unicode"
)

// version applies to both the wire protocol and the index file.
const version = 2

// A stream carries one request and its response:
//
//	opCursor   request                       →   ← cursor
//	opReceive  request, transfer             →   ← cursor
//	opSend     request, recheck..., done     →   ← transfer     cursor →
//	opFetch    request, want..., done        →   ← (file | left)...
//
//	transfer = plan, (entry | file | left)..., done
//	file     = entry, (data | hole)..., sum
//
// The server may send an error instead of any of its messages.
type messageType uint8

const (
	msgRequest messageType = iota + 1
	msgRecheck
	msgWant
	msgCursor
	msgPlan
	msgEntry
	msgData
	msgSum
	msgLeft
	msgDone
	msgError
	msgHole
)

// An op is what the server is asked to do.
type op uint8

const (
	opCursor op = iota + 1
	opReceive
	opSend
	opFetch
)

type request struct {
	op op
	// pair identifies the two indexes that mirror each other.
	pair uint64
	// serial increases with each request, and identifies its transfer, if any.
	serial uint64
	root   string
	// cursor is how much the server's peer has received from it.
	cursor cursor
	// since is the serial of the last opSend whose response the client has completely processed.
	since uint64
	rules rules
}

// A cursor is how far a receiver got in its latest transfer.
type cursor struct {
	serial  uint64
	count   int64
	partial partial
}

// A partial is the start of a large file, kept from an interrupted transfer.
type partial struct {
	path   string
	size   int64
	digest uint64
}

// A header announces a change. For a file, its data follows from offset on.
type header struct {
	change
	offset int64
	target string
	// holes is how much of the file after offset is expected to be holes.
	holes int64
	update
}

// A want asks for the file at part.path.
type want struct {
	root     string
	maxBytes int64
	follow   bool
	partial  partial
}

func (w *frameWriter) request(r request) error {
	w.begin(msgRequest)
	w.uint(version)
	w.uint(uint64(r.op))
	w.uint(r.pair)
	w.uint(r.serial)
	w.string(r.root)
	w.cursor(r.cursor)
	w.uint(r.since)
	w.string(r.rules.patterns)
	w.string(r.rules.includes)
	w.bool(r.rules.skipGitStores)
	w.int(r.rules.heavyFiles)
	w.int(r.rules.heavyBytes)
	w.bool(r.rules.removeLast)
	w.bool(r.rules.inPlace)
	w.bool(r.rules.watch)
	w.bool(r.rules.oneWay)
	return w.end()
}

func (m *message) request() (request, error) {
	if v := m.uint(); m.typ == msgRequest && v != version {
		return request{}, protocolError("version %d, but the agent supports %d: use the agent from the same release", v, version)
	}
	r := request{op: op(m.uint()), pair: m.uint(), serial: m.uint(), root: m.string(), cursor: m.cursor(), since: m.uint()}
	r.rules = rules{
		patterns: m.string(), includes: m.string(), skipGitStores: m.bool(), heavyFiles: m.int(), heavyBytes: m.int(),
		removeLast: m.bool(), inPlace: m.bool(), watch: m.bool(), oneWay: m.bool(),
	}
	return r, m.expect(msgRequest)
}

func (e *encoder) partial(p partial) {
	e.string(p.path)
	e.int(p.size)
	e.uint(p.digest)
}

func (d *decoder) partial() partial { return partial{d.string(), d.int(), d.uint()} }

func (e *encoder) cursor(c cursor) {
	e.uint(c.serial)
	e.int(c.count)
	e.partial(c.partial)
}

func (d *decoder) cursor() cursor { return cursor{d.uint(), d.int(), d.partial()} }

// sendCursor sends a cursor and flushes.
func (w *frameWriter) sendCursor(c cursor) error {
	w.begin(msgCursor)
	w.cursor(c)
	return w.finish()
}

// done ends a list and flushes.
func (w *frameWriter) done() error {
	w.begin(msgDone)
	return w.finish()
}

func (w *frameWriter) finish() error {
	if err := w.end(); err != nil {
		return err
	}
	return w.flush()
}

func (w *frameWriter) recheck(path string) error {
	w.begin(msgRecheck)
	w.string(path)
	return w.end()
}

func (w *frameWriter) want(v want) error {
	w.begin(msgWant)
	w.string(v.root)
	w.int(v.maxBytes)
	w.bool(v.follow)
	w.partial(v.partial)
	return w.end()
}

func (m *message) want() (want, error) {
	v := want{m.string(), m.int(), m.bool(), m.partial()}
	return v, m.expect(msgWant)
}

func (w *frameWriter) plan(p Progress) error {
	w.begin(msgPlan)
	w.int(int64(p.TotalFiles))
	w.int(p.TotalBytes)
	for _, f := range p.LargestDirs {
		w.string(f.Path)
		w.int(int64(f.Files))
		w.int(f.Bytes)
	}
	return w.end()
}

func (m *message) plan() (Progress, error) {
	p := Progress{TotalFiles: int(m.int()), TotalBytes: m.int()}
	for len(m.buf) > 0 && len(p.LargestDirs) < maxHeaviest {
		f := DirSize{m.string(), int(m.int()), m.int()}
		f.Path = f.Path[:min(len(f.Path), maxPath)]
		p.LargestDirs = append(p.LargestDirs, f)
	}
	return p, m.expect(msgPlan)
}

// announced returns the fields of an entry that mean something to the peer.
func (e entry) announced() entry {
	return entry{
		name: e.name, kind: e.kind, mode: e.mode & permBits, size: e.size, mtime: e.mtime,
		uid: e.uid, gid: e.gid, special: e.special & specialBits,
	}
}

func (w *frameWriter) header(h header) error {
	w.begin(msgEntry)
	w.change(change{h.dir, h.announced()})
	w.int(h.offset)
	w.string(h.target)
	w.int(h.holes)
	w.uint(uint64(h.what))
	w.int(h.keep)
	w.string(h.from)
	w.uint(h.fromDigest)
	return w.end()
}

// header decodes a header, and rejects any that is unsafe to apply beneath a
// tree's root.
func (m *message) header() (header, error) {
	h := header{m.change(), m.int(), m.string(), m.int(), update{updates(m.uint()), m.int(), m.string(), m.uint()}}
	if err := m.expect(msgEntry); err != nil {
		return h, err
	}
	h.entry = h.announced()
	switch {
	case !validName(h.name) || !validPath(h.path()):
		return h, protocolError("path %.200q", h.path())
	case h.kind > kindLink:
		return h, protocolError("%q is of unknown kind %d", h.path(), h.kind)
	case h.from != "" && !validPath(h.from):
		return h, protocolError("path %.200q", h.from)
	case h.size < h.offset || h.size < h.keep || h.size-h.offset < h.holes:
		return h, protocolError("%q has a bad size", h.path())
	case h.kind == kindLink && (h.target == "" || len(h.target) >= maxPath || strings.Contains(h.target, "\x00")):
		return h, protocolError("link %q has a bad target", h.path())
	}
	return h, nil
}

func (w *frameWriter) hole(size int64) error {
	w.begin(msgHole)
	w.int(size)
	return w.end()
}

func (w *frameWriter) sum(digest uint64) error {
	w.begin(msgSum)
	w.uint(digest)
	return w.end()
}

func (w *frameWriter) left(l Skipped) error {
	w.begin(msgLeft)
	w.string(l.Path)
	w.uint(uint64(l.Reason))
	return w.end()
}

func (m *message) left() (Skipped, error) {
	l := Skipped{m.string(), Reason(m.uint())}
	if len(l.Path) > 2*maxPath || l.Reason < GitObjects || l.Reason > includedLink {
		m.fail()
	}
	return l, m.expect(msgLeft)
}

// expect checks a message after its fields were read.
func (m *message) expect(t messageType) error {
	if m.typ != t {
		return protocolError("message of type %d instead of %d", m.typ, t)
	}
	if m.bad {
		return protocolError("malformed message of type %d", t)
	}
	return nil
}

// causes lists the errors that [errors.Is] still matches after they cross the wire.
func causes() []error { return []error{ErrNoSpace, ErrProtocol, fs.ErrPermission} }

func (w *frameWriter) sendError(err error) error {
	path, cause := "", 0
	if e, ok := errors.AsType[*Error](err); ok {
		path, err = e.Path, e.Err
	}
	for i, c := range causes() {
		if errors.Is(err, c) {
			cause = i + 1
		}
	}
	w.begin(msgError)
	w.string(path)
	w.string(err.Error())
	w.uint(uint64(cause))
	return w.finish()
}

type remoteError struct {
	text  string
	cause error
}

func (e remoteError) Error() string { return e.text }
func (e remoteError) Unwrap() error { return e.cause }

// maxErrorText bounds what a pod can put in the log through an error.
const maxErrorText = 500

func (m *message) remoteError() error {
	path, text, cause := m.string(), m.string(), m.uint()
	remote := remoteError{text: strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text[:min(len(text), maxErrorText)])}
	if all := causes(); cause > 0 && cause <= uint64(len(all)) {
		remote.cause = all[cause-1]
	}
	return &Error{InPod: true, Path: path[:min(len(path), maxPath)], Err: remote}
}
