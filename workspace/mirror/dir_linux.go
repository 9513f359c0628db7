//go:build !portable

package mirror

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"
)

// A dirHandle is an open directory. Its methods take single names and do not
// follow symlinks, so they cannot affect anything outside it.
//
// This implementation uses raw file descriptors, because os.Root and os.File
// cost several more system calls and allocations per file. The "portable" build
// tag selects the implementation for other systems, so that it can be tested on
// Linux.
type dirHandle struct{ fd int }

// retryEINTR repeats a call that a signal interrupted, as happens on network
// and FUSE file systems.
func retryEINTR(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func openAt(dir int, name string, flags int, mode uint32) (fd int, err error) {
	err = retryEINTR(func() (err error) {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC, mode)
		return err
	})
	return fd, err
}

func openDir(path string) (dirHandle, error) { return dirHandle{unix.AT_FDCWD}.follow(path) }

func (f dirHandle) close() { _ = unix.Close(f.fd) }

func (f dirHandle) sub(name string) (dirHandle, error) {
	fd, err := openAt(f.fd, name, unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	return dirHandle{fd}, err
}

// follow is like sub, but follows a symlink to any directory.
func (f dirHandle) follow(name string) (dirHandle, error) {
	fd, err := openAt(f.fd, name, unix.O_DIRECTORY, 0)
	return dirHandle{fd}, err
}

// The layout of struct linux_dirent64.
const (
	direntLength = 16
	direntType   = 18
	direntName   = 19
)

// each calls visit for the directory's entries, unsorted and with only name and kind set,
// until it returns false. rewind must be set if the handle has been listed before.
func (f dirHandle) each(buf []byte, rewind bool, visit func(entry) bool) error {
	if rewind {
		if _, err := unix.Seek(f.fd, 0, io.SeekStart); err != nil {
			return err
		}
	}
	for {
		var n int
		err := retryEINTR(func() (err error) { n, err = unix.Getdents(f.fd, buf); return err })
		if err != nil || n == 0 {
			return err
		}
		text := string(buf[:n]) // one allocation for all the names
		for at := 0; at < n; at += int(binary.NativeEndian.Uint16(buf[at+direntLength:])) {
			e := entry{name: text[at+direntName:][:bytes.IndexByte(buf[at+direntName:], 0)]}
			if e.name == "." || e.name == ".." {
				continue
			}
			if e.kind = kindOf(uint32(buf[at+direntType]) << 12); buf[at+direntType] == unix.DT_UNKNOWN {
				seen, _ := f.lstat(e.name) // the caller's own lstat reports any error
				e.kind = seen.kind
			}
			if !visit(e) {
				return nil
			}
		}
	}
}

func kindOf(mode uint32) kind {
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return kindFile
	case unix.S_IFDIR:
		return kindDir
	case unix.S_IFLNK:
		return kindLink
	}
	return kindOther
}

func entryOf(name string, st *unix.Stat_t) entry {
	return entry{
		name: name, kind: kindOf(st.Mode), mode: uint16(st.Mode & permBits), size: st.Size,
		mtime: st.Mtim.Nano(), ctime: st.Ctim.Nano(), inode: st.Ino,
		uid: st.Uid, gid: st.Gid, special: uint8(st.Mode >> specialShift & specialBits),
	}
}

// lstatLinked is lstat, and sets flagLinked.
func (f dirHandle) lstatLinked(name string) (entry, error) {
	var st unix.Stat_t
	if err := retryEINTR(func() error { return unix.Fstatat(f.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return entry{name: name}, err
	}
	e := entryOf(name, &st)
	if e.kind != kindDir && st.Nlink > 1 {
		e.flags = flagLinked
	}
	return e, nil
}

func (f dirHandle) lstat(name string) (entry, error) {
	e, err := f.lstatLinked(name)
	e.flags = 0
	return e, err
}

func (f dirHandle) readlink(name string) (string, error) {
	var n int
	buf := make([]byte, maxPath)
	if err := retryEINTR(func() (err error) { n, err = unix.Readlinkat(f.fd, name, buf); return err }); err != nil {
		return "", err
	}
	return string(buf[:n]), nil
}

func (f dirHandle) mkdir(name string, mode uint16) error {
	return retryEINTR(func() error { return unix.Mkdirat(f.fd, name, uint32(mode)) })
}

func (f dirHandle) symlink(target, name string) error {
	return retryEINTR(func() error { return unix.Symlinkat(target, f.fd, name) })
}

func (f dirHandle) rename(from, to string) error {
	return retryEINTR(func() error { return unix.Renameat(f.fd, from, f.fd, to) })
}

func (f dirHandle) unlink(name string) error {
	return retryEINTR(func() error { return unix.Unlinkat(f.fd, name, 0) })
}

func (f dirHandle) rmdir(name string) error {
	return retryEINTR(func() error { return unix.Unlinkat(f.fd, name, unix.AT_REMOVEDIR) })
}

// chmodDir preserves the setgid bit, which makes new files inherit a volume's group.
func (f dirHandle) chmodDir(name string, mode uint16) error {
	// fchmodat would follow a symlink, and the mode may not allow a normal open.
	fd, err := openAt(f.fd, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	return retryEINTR(func() error { return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), uint32(mode)|st.Mode&unix.S_ISGID) })
}

func (f dirHandle) setTime(name string, mtime int64) error {
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(mtime)}
	return retryEINTR(func() error { return unix.UtimesNanoAt(f.fd, name, times, unix.AT_SYMLINK_NOFOLLOW) })
}

// anonymous creates an unnamed file, which other processes cannot see.
func (f dirHandle) anonymous() (file, error) {
	fd, err := openAt(f.fd, ".", unix.O_TMPFILE|unix.O_WRONLY, 0o600)
	return file{fd}, err
}

// openAny uses O_NONBLOCK, so that opening a FIFO does not block.
func (f dirHandle) openAny(name string, writable bool) (file, error) {
	flags := unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY
	if writable {
		flags |= unix.O_RDWR
	}
	fd, err := openAt(f.fd, name, flags, 0)
	return file{fd}, err
}

func (f dirHandle) create(name string) (file, error) {
	fd, err := openAt(f.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	return file{fd}, err
}

type file struct{ fd int }

func (f file) close() error { return unix.Close(f.fd) }

func (f file) stat(name string) (entry, error) {
	var st unix.Stat_t
	err := retryEINTR(func() error { return unix.Fstat(f.fd, &st) })
	return entryOf(name, &st), err
}

// readAt returns zero, and no error, at the end of the file.
func (f file) readAt(p []byte, offset int64) (n int, err error) {
	err = retryEINTR(func() (err error) { n, err = unix.Pread(f.fd, p, offset); return err })
	return max(n, 0), err
}

func (f file) writeAt(p []byte, offset int64) error {
	for len(p) > 0 {
		var n int
		if err := retryEINTR(func() (err error) { n, err = unix.Pwrite(f.fd, p, offset); return err }); err != nil {
			return err
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

func (f file) chmod(mode uint16) error {
	return retryEINTR(func() error { return unix.Fchmod(f.fd, uint32(mode)) })
}

// replaced reports whether err means that a name is gone, or is no longer of
// the kind that the call needs.
func replaced(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errReplaced) ||
		errno == unix.ENOTDIR || errno == unix.ELOOP || errno == unix.ENXIO || errno == unix.EINVAL || errno == unix.ESTALE
}
