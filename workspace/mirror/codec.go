package mirror

import (
	"encoding/binary"
	"iter"
	"unsafe"
)

// An encoder builds the records of both the index file and the wire protocol.
type encoder struct{ buf []byte }

func (e *encoder) uint(v uint64) { e.buf = binary.AppendUvarint(e.buf, v) }

func (e *encoder) int(v int64) { e.uint(uint64(v)) }

func (e *encoder) bool(v bool) {
	if v {
		e.uint(1)
	} else {
		e.uint(0)
	}
}

func (e *encoder) string(s string) {
	e.uint(uint64(len(s)))
	e.buf = append(e.buf, s...)
}

// entrySize is an encoded entry's size, after its name.
const entrySize = 53

func (e *encoder) entry(v entry) {
	e.string(v.name)
	for _, n := range [...]uint64{uint64(v.size), uint64(v.mtime), uint64(v.ctime), v.inode, v.digest, uint64(v.uid) | uint64(v.gid)<<32} {
		e.buf = binary.LittleEndian.AppendUint64(e.buf, n)
	}
	e.buf = append(binary.LittleEndian.AppendUint16(e.buf, v.mode), byte(v.kind), byte(v.flags), v.special)
}

func (e *encoder) change(c change) {
	e.string(c.dir)
	e.entry(c.entry)
}

// changes writes a run of changes. Of each directory it writes only what differs from the last.
func (e *encoder) changes(changes []change) {
	dir := ""
	for _, c := range changes {
		shared := 0
		if c.dir == dir {
			shared = len(dir)
		}
		for shared < min(len(dir), len(c.dir)) && dir[shared] == c.dir[shared] {
			shared++
		}
		e.uint(uint64(shared))
		e.string(c.dir[shared:])
		e.entry(c.entry)
		dir = c.dir
	}
}

// decodeChanges reads what encoder.changes wrote. The names point into data; see sharedEntry.
func decodeChanges(data []byte) iter.Seq[change] {
	return func(yield func(change) bool) {
		dir := ""
		for d := (decoder{buf: data}); len(d.buf) > 0; {
			dir = dir[:min(d.uint(), uint64(len(dir)))] + d.string()
			if c := (change{dir, d.sharedEntry()}); d.bad || !yield(c) {
				return
			}
		}
	}
}

// A decoder reads what an encoder wrote. After the first error it sets bad and
// returns zero values, so callers need to check only once.
type decoder struct {
	buf []byte
	bad bool
}

func (d *decoder) fail() { d.buf, d.bad = nil, true }

func (d *decoder) uint() uint64 {
	v, n := binary.Uvarint(d.buf)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.buf = d.buf[n:]
	return v
}

// int reads a count or size, which is never negative.
func (d *decoder) int() int64 {
	v := int64(d.uint())
	if v < 0 {
		d.fail()
	}
	return max(v, 0)
}

func (d *decoder) bool() bool { return d.uint() != 0 }

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.buf)) {
		d.fail()
		return nil
	}
	b := d.buf[:n:n]
	d.buf = d.buf[n:]
	return b
}

func (d *decoder) string() string { return string(d.take(d.uint())) }

// sharedEntry reads an entry whose name points into the buffer, which must
// never change again. This saves one allocation per entry during a scan.
func (d *decoder) sharedEntry() entry {
	name := d.take(d.uint())
	e := d.entryFields()
	e.name = unsafe.String(unsafe.SliceData(name), len(name))
	return e
}

func (d *decoder) change() change {
	dir, name := d.string(), d.string()
	c := change{dir, d.entryFields()}
	c.name = name
	return c
}

// entryFields reads the part of an entry after its name.
func (d *decoder) entryFields() entry {
	b := d.take(entrySize)
	if len(b) < entrySize {
		return entry{}
	}
	le := binary.LittleEndian
	return entry{
		size: int64(le.Uint64(b)), mtime: int64(le.Uint64(b[8:])), ctime: int64(le.Uint64(b[16:])),
		inode: le.Uint64(b[24:]), digest: le.Uint64(b[32:]), uid: le.Uint32(b[40:]), gid: le.Uint32(b[44:]),
		mode: le.Uint16(b[48:]), kind: kind(b[50]), flags: flags(b[51]), special: b[52],
	}
}
