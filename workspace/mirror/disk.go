package mirror

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"
)

var errReplaced = errors.New("no longer the same kind of file")

// fileError wraps a file system error with its path. It returns nil for nil.
func fileError(path string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	const windowsDiskFull = syscall.Errno(112)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) ||
		runtime.GOOS == "windows" && errors.Is(err, windowsDiskFull) {
		err = ErrNoSpace
	}
	return &Error{Path: path, Err: err}
}

// A root is the open top-level directory of a tree.
type root struct {
	dirHandle
	path string
}

func openRoot(path string) (*root, error) {
	f, err := openDir(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	return &root{f, path}, nil
}

func createRoot(path string) (*root, error) {
	r, err := openRoot(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	if err := os.MkdirAll(path, permBits); err != nil {
		return nil, fileError(path, err)
	}
	return openRoot(path)
}

// fail is fileError for a path inside the tree.
func (r *root) fail(path string, err error) error {
	if _, named := errors.AsType[*Error](err); named || err == nil {
		return err
	}
	return fileError(filepath.Join(r.path, filepath.FromSlash(path)), err)
}

// clock returns a time no later than the ctime of any future change in the
// tree. It reads the file system's clock, which may be coarse or on a remote
// server.
func (r *root) clock() int64 {
	probe, err := r.anonymous()
	if err != nil {
		name := stagingName(rand.Uint64(), "clock")
		if probe, err = r.create(name); err == nil {
			defer func() { _ = r.unlink(name) }()
		}
	}
	if err == nil {
		defer func() { _ = probe.close() }()
		if e, err := probe.stat(""); err == nil {
			return e.ctime
		}
	}
	return time.Now().Add(-coarsestTick).UnixNano()
}

// open opens a regular file, and fails with errReplaced for anything else.
func (f dirHandle) open(name string, writable bool) (file, entry, error) {
	opened, err := f.openAny(name, writable)
	if err != nil {
		return opened, entry{}, err
	}
	e, err := opened.stat(name)
	if err == nil && e.kind != kindFile {
		err = errReplaced
	}
	if err != nil {
		_ = opened.close()
	}
	return opened, e, err
}

// digest hashes the content of the file, or the target of the link, that e
// describes.
func (f dirHandle) digest(e entry) (uint64, error) {
	if e.kind == kindLink {
		target, err := f.readlink(e.name)
		return xxhash.Sum64String(target), err
	}
	opened, now, err := f.open(e.name, false)
	if err != nil {
		return 0, err
	}
	defer func() { _ = opened.close() }()
	return opened.hash(newContentSum(), now.size)
}

var errTooLarge = errors.New("file too large")

// readFile returns the content of a regular file of at most limit bytes.
func (f dirHandle) readFile(name string, limit int64) ([]byte, error) {
	opened, e, err := f.open(name, false)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.close() }()
	if e.size > limit {
		return nil, errTooLarge
	}
	data := make([]byte, e.size)
	for at := 0; at < len(data); {
		n, err := opened.readAt(data[at:], int64(at))
		if n == 0 {
			return data[:at], err
		}
		at += n
	}
	return data, nil
}

// removeAll removes name recursively, including read-only directories. It
// leaves mount points, and directories that another process is writing to.
func (f dirHandle) removeAll(name string) error {
	unlinkErr := f.unlink(name)
	if unlinkErr == nil {
		return nil
	}
	e, err := f.lstat(name)
	switch {
	case replaced(err):
		return nil
	case err != nil:
		return err
	case e.kind != kindDir:
		return unlinkErr
	case e.mode&ownerAll != ownerAll:
		_ = f.chmodDir(name, e.mode|ownerAll) // if the chmod was needed, the next operation fails
	}
	if err := f.removeContents(name); err != nil && !replaced(err) {
		return err
	}
	if err := f.rmdir(name); err != nil && !replaced(err) && !errors.Is(err, syscall.EBUSY) && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (f dirHandle) removeContents(name string) error {
	dir, err := f.sub(name)
	if err != nil {
		return err
	}
	defer dir.close()
	// Some file systems skip entries of a directory that changes while it is read.
	for buf, previous := make([]byte, 8<<10), ""; ; {
		var names []string
		err := dir.each(buf, true, func(e entry) bool {
			names = append(names, e.name)
			return len(names) < window
		})
		for _, name := range names {
			if err == nil {
				err = dir.removeAll(name)
			}
		}
		if err != nil || len(names) < window || names[window-1] == previous {
			return err
		}
		previous = names[window-1]
	}
}

func (f dirHandle) listAll() (all []entry, err error) {
	err = f.each(make([]byte, 8<<10), false, func(e entry) bool {
		all = append(all, e)
		return true
	})
	return all, err
}

// A walker keeps the directories along one path open, since changes come sorted by
// directory and mostly share their parents.
type walker struct {
	root dirHandle
	// descend opens the directory at path, the child name of parent.
	descend func(parent dirHandle, path, name string) (dirHandle, error)
	// leave, if set, runs after that directory is closed.
	leave func(parent dirHandle, path, name string)
	stack []level
}

type level struct {
	dirHandle
	path string
}

func descendPlain(parent dirHandle, _, name string) (dirHandle, error) { return parent.sub(name) }

func descendLinks(parent dirHandle, _, name string) (dirHandle, error) { return parent.follow(name) }

func (w *walker) top() level {
	if len(w.stack) == 0 {
		return level{dirHandle: w.root}
	}
	return w.stack[len(w.stack)-1]
}

// enter returns the directory at dir, which stays open until the next call.
func (w *walker) enter(dir string) (dirHandle, error) {
	w.closeUnused(dir)
	for top := w.top(); ; top = w.top() {
		if top.path == dir {
			return top.dirHandle, nil
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(dir[len(top.path):], "/"), "/")
		path := join(top.path, name)
		f, err := w.descend(top.dirHandle, path, name)
		if err != nil {
			return f, err
		}
		w.stack = append(w.stack, level{f, path})
	}
}

// closeUnused closes the open directories that are not dir or its ancestors.
func (w *walker) closeUnused(dir string) {
	for top := w.top(); !within(top.path, dir); top = w.top() {
		top.close()
		w.stack = w.stack[:len(w.stack)-1]
		if w.leave != nil {
			_, name := split(top.path)
			w.leave(w.top().dirHandle, top.path, name)
		}
	}
}

func (w *walker) close() { w.closeUnused("") }

// lstat returns an entry of kindNone, and no error, for a path that is absent.
func (w *walker) lstat(dir, name string) (entry, error) {
	f, err := w.enter(dir)
	e := entry{name: name}
	if err == nil {
		e, err = f.lstat(name)
	}
	if replaced(err) {
		err = nil
	}
	return e, err
}
