package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// A file is staged in its destination directory, under a name that scans skip,
// and renamed once it is complete. Any other directory might be on a different
// mount.
const (
	stagingPrefix = ".podhook-"
	stagingSuffix = ".partial"
	// An interrupted file of at least minPartialSize bytes is kept so that it
	// can resume.
	minPartialSize = 16 << 10
)

func stagingName(owner uint64, purpose string) string {
	return fmt.Sprintf("%s%016x-%s%s", stagingPrefix, owner, purpose, stagingSuffix)
}

func isStaging(name string) bool {
	return strings.HasPrefix(name, stagingPrefix) && strings.HasSuffix(name, stagingSuffix)
}

// A budget is what remains of the [Limits] during one operation. A nil budget
// has no limits.
type budget struct {
	limits  Limits
	entries int
	bytes   int64
}

func newBudget(l Limits) *budget { return &budget{limits: l.orDefaults()} }

// spendEntry charges more for a long path, which takes more memory.
func (b *budget) spendEntry(path string) error {
	if b == nil {
		return nil
	}
	if b.entries += 1 + len(path)/256; b.entries > b.limits.MaxEntries {
		return fmt.Errorf("%w: the pod sent more than %d entries", ErrLimit, b.limits.MaxEntries)
	}
	return nil
}

// checkSize rejects a file whose announced size is over the limit, before it
// fills the disk.
func (b *budget) checkSize(h header) error {
	if b != nil && h.kind == kindFile && !h.omitsContent() && h.size-h.offset-h.holes > b.limits.MaxBytes-b.bytes {
		return b.tooLarge(h)
	}
	return nil
}

func (b *budget) spendBytes(h header, n int64) error {
	if b == nil {
		return nil
	}
	if b.bytes += n; b.bytes > b.limits.MaxBytes {
		return b.tooLarge(h)
	}
	return nil
}

func (b *budget) tooLarge(h header) error {
	return fmt.Errorf("%w: with %q the pod sends more than %d bytes", ErrLimit, h.path(), b.limits.MaxBytes)
}

// A transferReader reads a transfer from a stream and enforces the limits.
type transferReader struct {
	conn   *conn
	budget *budget
	meter  *meter
	// skipped, if set, is called with each path that the sender has skipped.
	skipped func(Skipped)
}

// plan reads the start of a transfer.
func (in transferReader) plan() error {
	m, err := in.conn.next()
	if err != nil {
		return err
	}
	total, err := m.plan()
	if err == nil {
		in.meter.planned(total)
	}
	return err
}

// changes reads the rest of a transfer. It adds the paths that the sender
// skipped to report, and calls take for each change. take must read a file's
// content.
func (in transferReader) changes(report *reporter, x *index, take func(header) error) error {
	return in.conn.readList(func(m *message) error {
		if m.typ == msgLeft {
			l, err := m.left()
			if err = cmp.Or(err, in.budget.spendEntry(l.Path)); err != nil {
				return err
			}
			if l.Reason != includedLink {
				report.leftOnce(x, l)
			}
			if in.skipped != nil {
				in.skipped(l)
			}
			return nil
		}
		h, err := in.header(m)
		if err != nil {
			return err
		}
		return take(h)
	})
}

// header checks the start of a change against the limits.
func (in transferReader) header(m *message) (header, error) {
	h, err := m.header()
	if err != nil {
		return h, err
	}
	return h, cmp.Or(in.budget.spendEntry(h.path()), in.budget.checkSize(h))
}

// retryVanished makes the error retryable if a directory was removed while a
// file was being written into it, which a concurrent step may do.
func retryVanished(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return interrupted(err)
	}
	return err
}

// content passes the data that follows h to write, and returns the file's size and the
// sender's digest.
func (in transferReader) content(h header, write func(p []byte, offset int64) error) (size int64, digest uint64, err error) {
	in.meter.moved(0, h.offset)
	for at := h.offset; ; {
		m, err := in.conn.next()
		if err != nil {
			return 0, 0, err
		}
		n, cost := int64(len(m.buf)), int64(len(m.buf))
		switch m.typ {
		case msgData:
		case msgHole: // which may make the next byte take a whole block
			n, cost = m.int(), blockSize
		default:
			in.meter.moved(1, 0)
			digest := m.uint()
			return at, digest, m.expect(msgSum)
		}
		if n == 0 || n > h.size-at {
			return 0, 0, protocolError("%q does not have the size announced", h.path())
		}
		if err = in.budget.spendBytes(h, cost); err == nil && m.typ == msgData {
			err = write(m.buf, at)
		}
		if err != nil {
			return 0, 0, err
		}
		at += n
		in.meter.moved(0, n)
	}
}

func (in transferReader) discard(h header) error {
	if h.kind != kindFile {
		return nil
	}
	_, _, err := in.content(h, func([]byte, int64) error { return nil })
	return err
}

// stage writes the file that follows h to temp in f, and checks it. It returns
// the file's entry, under its final name. The caller removes temp on failure.
func (in transferReader) stage(r *root, f dirHandle, temp string, h header) (entry, error) {
	sum, written := newContentSum(), h.offset
	out, err := openStaged(f, temp, h.offset, sum)
	if errors.Is(err, errInterrupted) {
		return entry{}, err
	}
	if err != nil {
		return entry{}, r.fail(h.path(), err)
	}
	size, digest, err := in.content(h, func(p []byte, offset int64) error {
		sum.add(p, offset)
		written = offset + int64(len(p))
		return r.fail(h.path(), out.writeAt(p, offset))
	})
	if err == nil && digest != sum.of(size) {
		err = protocolError("%q does not match its digest", h.path())
	}
	if err == nil && written < size {
		err = r.fail(h.path(), out.truncate(size))
	}
	if err != nil {
		_ = out.close()
		return entry{}, err
	}
	// Some volumes do not support modes or times, and some report a full disk
	// on close.
	_ = out.chmod(h.mode)
	if err := out.close(); err != nil {
		return entry{}, r.fail(h.path(), err)
	}
	_ = f.setTime(temp, h.mtime)
	e, err := f.lstat(temp)
	e.name, e.digest = h.name, digest
	return e, r.fail(h.path(), err)
}

// openStaged opens temp, keeps its first offset bytes and adds them to sum.
func openStaged(f dirHandle, temp string, offset int64, sum *contentSum) (file, error) {
	if offset == 0 {
		out, err := f.create(temp)
		if errors.Is(err, fs.ErrExist) && f.unlink(temp) == nil {
			return f.create(temp)
		}
		return out, err
	}
	out, e, err := f.open(temp, true)
	if err == nil {
		if _, err := out.hash(sum, offset); err == nil && e.size == offset {
			return out, nil
		}
		_ = out.close()
	}
	_ = f.unlink(temp)
	return out, interrupted(errors.New("the partially received file is missing"))
}

// statPartial describes the partial copy of path in temp. It is zero if there
// is none.
func statPartial(f dirHandle, temp, path string) partial {
	e, err := f.lstat(temp)
	if err != nil || e.kind != kindFile {
		return partial{}
	}
	digest, err := f.digest(e)
	if err != nil {
		return partial{}
	}
	return partial{path, e.size, digest}
}
