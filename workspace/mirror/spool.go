package mirror

import (
	"iter"
	"os"
	"slices"
	"sync"
)

// A spool holds lists of changes, on disk once they are large: the agent's memory
// counts against the job's limit. It is safe for concurrent use.
type spool struct {
	dir string

	mu      sync.Mutex
	file    *os.File
	written int64
	encoder // what follows the file's content
	err     error
}

const (
	spoolBuffer = 512 << 10
	spoolBatch  = 256
)

func (s *spool) store(changes []change) span {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.buf) > spoolBuffer {
		s.spill()
	}
	before := len(s.buf)
	s.changes(changes)
	return span{s.written + int64(before), int64(len(s.buf) - before)}
}

func (s *spool) spill() {
	if s.file == nil && s.err == nil {
		if s.file, s.err = os.CreateTemp(s.dir, "spool"); s.err == nil {
			_ = os.Remove(s.file.Name()) // on Windows, close does
		}
	}
	if s.err == nil {
		_, s.err = s.file.Write(s.buf)
	}
	s.written, s.buf = s.written+int64(len(s.buf)), s.buf[:0]
}

// load returns nil after an error.
func (s *spool) load(at span) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	data := make([]byte, at.size)
	if at.offset >= s.written {
		copy(data, s.buf[at.offset-s.written:])
	} else if s.err == nil {
		_, s.err = s.file.ReadAt(data, at.offset)
	}
	if s.err != nil {
		return nil
	}
	return data
}

// failure returns the first error, after which the lists are incomplete.
func (s *spool) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fileError(s.dir, s.err)
}

func (s *spool) close() {
	if s.file != nil {
		_, _ = s.file.Close(), os.Remove(s.file.Name())
	}
}

// A changeList is a sequence of changes in a spool.
type changeList struct {
	spool   *spool
	stored  []span
	pending []change
}

func (s *spool) newList() *changeList { return &changeList{spool: s} }

func (l *changeList) add(c change) {
	if l.pending = append(l.pending, c); len(l.pending) >= spoolBatch {
		l.flush()
	}
}

func (l *changeList) flush() {
	if len(l.pending) > 0 {
		l.stored, l.pending = append(l.stored, l.spool.store(l.pending)), nil
	}
}

func (l *changeList) addList(other *changeList) {
	if len(other.stored) > 0 {
		l.flush()
		l.stored = append(l.stored, other.stored...)
	}
	for _, c := range other.pending {
		l.add(c)
	}
}

func (l *changeList) empty() bool { return len(l.stored)+len(l.pending) == 0 }

func (l *changeList) all() iter.Seq[change] {
	return func(yield func(change) bool) {
		for _, at := range l.stored {
			for c := range decodeChanges(l.spool.load(at)) {
				if !yield(c) {
					return
				}
			}
		}
		slices.Values(l.pending)(yield)
	}
}

// mergeSorted returns the changes of sorted lists, in order.
func mergeSorted(lists []*changeList) iter.Seq[change] {
	if len(lists) == 1 {
		return lists[0].all()
	}
	return func(yield func(change) bool) {
		next, stop := iter.Pull(mergeSorted(lists[len(lists)/2:]))
		defer stop()
		other, ok := next()
		for c := range mergeSorted(lists[:len(lists)/2]) {
			for ; ok && compareChanges(other, c) < 0; other, ok = next() {
				if !yield(other) {
					return
				}
			}
			if !yield(c) {
				return
			}
		}
		for ok && yield(other) {
			other, ok = next()
		}
	}
}
