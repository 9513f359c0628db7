//go:build !linux || portable

package mirror

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// A dirHandle is an open directory. Its methods take single names and do not
// follow symlinks, so they cannot affect anything outside it. See dir_linux.go
// for their contracts.
type dirHandle struct{ root *os.Root }

func openDir(path string) (dirHandle, error) {
	root, err := os.OpenRoot(path)
	return dirHandle{root}, err
}

func (f dirHandle) close() { _ = f.root.Close() }

// is fails unless name is of kind k. A Root follows links that stay inside it.
func (f dirHandle) is(name string, k kind) error {
	e, err := f.lstat(name)
	if err == nil && e.kind != k {
		return errReplaced
	}
	return err
}

func (f dirHandle) sub(name string) (dirHandle, error) {
	if err := f.is(name, kindDir); err != nil {
		return dirHandle{}, err
	}
	root, err := f.root.OpenRoot(name)
	return dirHandle{root}, err
}

func (f dirHandle) follow(name string) (dirHandle, error) {
	path := filepath.Join(f.root.Name(), name)
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return dirHandle{}, errReplaced
	}
	return openDir(path)
}

func (f dirHandle) each(_ []byte, _ bool, visit func(entry) bool) error {
	dir, err := f.root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	for {
		batch, err := dir.ReadDir(1024)
		for _, d := range batch {
			if !visit(entry{name: d.Name(), kind: kindOf(d.Type())}) {
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// lstatLinked sets no flag: only a watch needs it.
func (f dirHandle) lstatLinked(name string) (entry, error) { return f.lstat(name) }

func kindOf(mode fs.FileMode) kind {
	switch mode.Type() {
	case 0:
		return kindFile
	case fs.ModeDir:
		return kindDir
	case fs.ModeSymlink:
		return kindLink
	}
	return kindOther
}

func entryOf(name string, info fs.FileInfo) entry {
	e := entry{
		name: name, kind: kindOf(info.Mode()), mode: uint16(info.Mode().Perm()),
		size: info.Size(), mtime: info.ModTime().UnixNano(),
	}
	e.ctime, e.inode = ctimeAndInode(info)
	if runtime.GOOS == "windows" {
		// Windows has no execute bit. As with docker build, everything gets one.
		e.mode = e.mode&0o755 | 0o111
	}
	return e
}

func (f dirHandle) lstat(name string) (entry, error) {
	info, err := f.root.Lstat(name)
	if err != nil {
		return entry{name: name}, err
	}
	return entryOf(name, info), nil
}

func (f dirHandle) readlink(name string) (string, error) {
	target, err := f.root.Readlink(name)
	return filepath.ToSlash(target), err
}

func (f dirHandle) mkdir(name string, mode uint16) error {
	return f.root.Mkdir(name, fs.FileMode(mode))
}

func (f dirHandle) symlink(target, name string) error {
	return f.root.Symlink(filepath.FromSlash(target), name)
}

func (f dirHandle) rename(from, to string) error { return f.root.Rename(from, to) }

func (f dirHandle) unlink(name string) error {
	if f.is(name, kindDir) == nil {
		return syscall.EISDIR
	}
	return f.root.Remove(name)
}

func (f dirHandle) rmdir(name string) error { return f.root.Remove(name) }

func (f dirHandle) chmodDir(name string, mode uint16) error {
	if err := f.is(name, kindDir); err != nil {
		return err
	}
	return f.root.Chmod(name, fs.FileMode(mode))
}

func (f dirHandle) setTime(name string, mtime int64) error {
	return f.root.Chtimes(name, time.Time{}, time.Unix(0, mtime))
}

func (f dirHandle) anonymous() (file, error) { return file{}, errors.ErrUnsupported }

func (f dirHandle) openAny(name string, writable bool) (file, error) {
	if err := f.is(name, kindFile); err != nil {
		return file{}, err
	}
	flags := os.O_RDONLY
	if writable {
		flags = os.O_RDWR
	}
	opened, err := f.root.OpenFile(name, flags|syscall.O_NONBLOCK, 0)
	return file{opened}, err
}

func (f dirHandle) create(name string) (file, error) {
	created, err := f.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return file{created}, err
}

type file struct{ os *os.File }

func (f file) close() error { return f.os.Close() }

func (f file) stat(name string) (entry, error) {
	info, err := f.os.Stat()
	if err != nil {
		return entry{}, err
	}
	return entryOf(name, info), nil
}

func (f file) readAt(p []byte, offset int64) (int, error) {
	n, err := f.os.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (f file) writeAt(p []byte, offset int64) error {
	_, err := f.os.WriteAt(p, offset)
	return err
}

func (f file) chmod(mode uint16) error { return f.os.Chmod(fs.FileMode(mode)) }

func replaced(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errReplaced) ||
		errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.EINVAL)
}
