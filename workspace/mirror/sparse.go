package mirror

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// blockSize is the smallest hole worth finding.
const blockSize = 4 << 10

// A contentSum is the digest of a file's content. It counts blocks of zeros instead of
// hashing them, so a hole costs nothing, and gives the same digest as written zeros.
type contentSum struct {
	digest xxhash.Digest
	// hashed is the length of the content that digest covers. Any content after it is zeros.
	hashed int64
}

func newContentSum() *contentSum {
	var sum contentSum
	sum.digest.Reset()
	return &sum
}

// add adds p at an offset after all earlier data. Any gap is a hole.
func (s *contentSum) add(p []byte, at int64) {
	for len(p) > 0 {
		part := p[:min(int64(len(p)), blockSize-at%blockSize)]
		if at%blockSize != 0 && at == s.hashed || slices.ContainsFunc(part, func(b byte) bool { return b != 0 }) {
			s.pad(at)
			_, _ = s.digest.Write(part)
			s.hashed += int64(len(part))
		}
		p, at = p[len(part):], at+int64(len(part))
	}
}

// pad adds the zeros before end.
func (s *contentSum) pad(end int64) {
	if end == s.hashed {
		return
	}
	var zeros [blockSize]byte
	head := min(end-s.hashed, (blockSize-s.hashed%blockSize)%blockSize)
	rest := end - s.hashed - head
	_, _ = s.digest.Write(zeros[:head])
	if blocks := rest / blockSize; blocks > 0 {
		_, _ = s.digest.Write(binary.AppendVarint(binary.AppendVarint([]byte("\x00zeros"), s.hashed+head), blocks))
	}
	_, _ = s.digest.Write(zeros[:rest%blockSize])
	s.hashed = end
}

// of returns the digest of content that has the given size. More may still be added.
func (s *contentSum) of(size int64) uint64 {
	final := *s
	final.pad(size)
	return final.digest.Sum64()
}

// readRange passes the content from at to end to visit. buffer returns space for up to n
// bytes. The result is where it ended, which is before end if the file is shorter.
func (f file) readRange(at, end int64, buffer func(n int64) []byte, visit func(p []byte, at int64) error) (int64, error) {
	for at < end {
		buf := buffer(end - at)
		n, err := f.readAt(buf, at)
		if n == 0 {
			return at, err
		}
		if err := visit(buf[:n], at); err != nil {
			return at, err
		}
		at += int64(n)
	}
	return at, nil
}

// readData is readRange, and skips the holes.
func (f file) readData(at, end int64, visit func(p []byte, at int64) error) (_ int64, err error) {
	var buf []byte
	buffer := func(n int64) []byte {
		size := int(min(n, 128<<10))
		buf = slices.Grow(buf[:0], size)
		return buf[:size]
	}
	for at < end {
		next, hole := f.extent(at, end)
		if hole {
			at = next
		} else if at, err = f.readRange(at, next, buffer, visit); at < next {
			break
		}
	}
	return at, err
}

// hash adds up to size bytes from the start of the file to sum, and returns their digest.
func (f file) hash(sum *contentSum, size int64) (uint64, error) {
	end, err := f.readData(0, size, func(p []byte, at int64) error {
		sum.add(p, at)
		return nil
	})
	return sum.of(end), err
}

// startsWith reports whether the file begins with the content that e describes.
func (f file) startsWith(e entry) bool {
	digest, err := f.hash(newContentSum(), e.size)
	return err == nil && digest == e.digest
}

// holeBytes returns how much of the file from at to end is holes.
func (f file) holeBytes(at, end int64) (total int64) {
	for at < end {
		next, hole := f.extent(at, end)
		if hole {
			total += next - at
		}
		at = next
	}
	return total
}
