package mirror

import (
	"errors"
	"io/fs"
	"runtime"
)

// A one-way tree is never scanned in the pod, and no step uses a file in it before the
// Push that brings it has completed. So a small file needs no staging, journaling or
// baseline entry, and several directories can be written at once. A killed receiver may
// leave a file incomplete, which is then not counted, and is sent again.

const (
	// maxBatchBytes bounds a fileBatch, and each file in it.
	maxBatchBytes = 256 << 10
	maxWriters    = 4
)

// A fileBatch is consecutive files of one directory, which one goroutine writes.
type fileBatch struct {
	dir     dirHandle
	files   []change
	content []byte // of all files, in order
	// dirTime, if not zero, is the directory's mtime, which the files must not change.
	dirTime int64
	// written and err are set when done is closed.
	written int
	err     error
	done    chan struct{}
}

// batches are a receiver's batches that have not been counted yet.
type batches struct {
	filling *fileBatch
	running []*fileBatch
	// spare holds buffers for reuse.
	spare [][]byte
	// failed is set once a file was not written, after which no later one may be counted.
	failed bool
}

// batchable reports whether h is for addToBatch.
func (r *receiver) batchable(h header) bool {
	return r.oneWay && h.kind == kindFile && h.size <= maxBatchBytes && h.offset == 0 && h.holes == 0 && validOnThisOS(h.path()) &&
		r.staysWritable(h.dir)
}

// staysWritable reports whether dir is still writable once the walker has left it.
func (r *receiver) staysWritable(dir string) bool {
	parent, name := split(dir)
	return dir == "" || r.index.get(parent, name).mode&ownerAll == ownerAll
}

func (r *receiver) addToBatch(h header) error {
	b := r.batches.filling
	if b != nil && (b.files[0].dir != h.dir || len(b.content)+int(h.size) > maxBatchBytes || len(b.files) == spoolBatch) {
		if err := r.awaitBatches(min(runtime.GOMAXPROCS(0), maxWriters)); err != nil {
			return err
		}
		b = nil
	}
	var content []byte
	if spare := r.batches.spare; b != nil {
		content = b.content
	} else if len(spare) > 0 {
		content, r.batches.spare = spare[len(spare)-1], spare[:len(spare)-1]
	}
	start, sum := len(content), newContentSum()
	content = append(content, make([]byte, h.size)...)
	size, digest, err := r.content(h, func(p []byte, offset int64) error {
		sum.add(p, offset)
		copy(content[start+int(offset):], p)
		return nil
	})
	if err != nil {
		return err
	}
	if digest != sum.of(size) {
		return protocolError("%q does not match its digest", h.path())
	}
	if b == nil {
		if b, err = r.newBatch(h.dir); err != nil {
			return r.root.fail(h.dir, err)
		}
	}
	h.size = size
	b.files, b.content, r.batches.filling = append(b.files, h.change), content[:start+int(size)], b
	return nil
}

func (r *receiver) newBatch(dir string) (*fileBatch, error) {
	r.mayCreate = true
	f, err := r.walker.enter(dir)
	if err == nil {
		f, err = f.sub(".")
	}
	return &fileBatch{dir: f, dirTime: r.times[dir], done: make(chan struct{})}, err
}

// awaitBatches starts the batch that is being filled, and counts the oldest batches until
// at most limit are running.
func (r *receiver) awaitBatches(limit int) (err error) {
	all := &r.batches
	if b := all.filling; b != nil {
		all.filling, all.running = nil, append(all.running, b)
		go b.write()
	}
	for ; len(all.running) > limit; all.running = all.running[1:] {
		b := all.running[0]
		<-b.done
		if all.spare = append(all.spare, b.content[:0]); all.failed {
			continue
		}
		for range b.written {
			r.index.counted()
		}
		if b.err != nil {
			all.failed, err = true, r.root.fail(b.files[b.written].path(), b.err)
		}
	}
	return err
}

func (b *fileBatch) write() {
	defer close(b.done)
	defer b.dir.close()
	for content := b.content; b.written < len(b.files); b.written++ {
		e := b.files[b.written].entry
		if b.err = writeNew(b.dir, e, content[:e.size]); b.err != nil {
			return
		}
		content = content[e.size:]
	}
	if b.dirTime != 0 {
		_ = b.dir.setTime(".", b.dirTime)
	}
}

// writeNew creates the file e in place of whatever has its name.
func writeNew(dir dirHandle, e entry, content []byte) error {
	out, err := dir.create(e.name)
	if errors.Is(err, fs.ErrExist) {
		if err = dir.removeAll(e.name); err == nil {
			out, err = dir.create(e.name)
		}
	}
	if err != nil {
		return err
	}
	err = out.writeAt(content, 0)
	_ = out.chmod(e.mode) // as in stage
	if closeErr := out.close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = dir.unlink(e.name)
		return err
	}
	_ = dir.setTime(e.name, e.mtime)
	return nil
}
