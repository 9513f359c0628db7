//go:build !portable

package mirror

import (
	"cmp"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// extent returns where the data or hole at an offset ends, at most at end.
func (f file) extent(at, end int64) (next int64, hole bool) {
	if end <= blockSize {
		return end, false
	}
	next, err := unix.Seek(f.fd, at, unix.SEEK_HOLE)
	if err != nil {
		return end, false
	}
	if next > at {
		return min(next, end), false
	}
	switch next, err = unix.Seek(f.fd, at, unix.SEEK_DATA); {
	case errors.Is(err, unix.ENXIO):
		return end, true
	case err != nil || next <= at:
		return end, false
	}
	return min(next, end), true
}

func (f file) truncate(size int64) error {
	return retryEINTR(func() error { return unix.Ftruncate(f.fd, size) })
}

func (f file) punchHole(at, size int64) error {
	return retryEINTR(func() error {
		return unix.Fallocate(f.fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, at, size)
	})
}

// appendOnly makes writeAt write at the end of the file, whatever the offset.
func (f file) appendOnly() error {
	_, err := unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, unix.O_APPEND)
	return err
}

// identify returns the zero value after an error. path may lead through symlinks.
func (f dirHandle) identify(path string) (id identity) {
	var st unix.Statx_t
	if unix.Statx(f.fd, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_NLINK|unix.STATX_BTIME, &st) != nil {
		return id
	}
	id = identity{fileID: fileID{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino}, links: st.Nlink}
	if st.Mask&unix.STATX_BTIME != 0 {
		id.created = st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
	}
	return id
}

// link creates name as a hard link to the entry source of dir.
func (f dirHandle) link(dir dirHandle, source, name string) error {
	return retryEINTR(func() error { return unix.Linkat(dir.fd, source, f.fd, name, 0) })
}

func (f dirHandle) chown(name string, uid, gid uint32) error {
	return retryEINTR(func() error { return unix.Fchownat(f.fd, name, int(uid), int(gid), unix.AT_SYMLINK_NOFOLLOW) })
}

// chmod sets all the mode bits of a file or directory.
func (f dirHandle) chmod(name string, mode uint16, special uint8) error {
	fd, err := openAt(f.fd, name, unix.O_PATH|unix.O_NOFOLLOW, 0) // as in chmodDir
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if e, err := (file{fd}).stat(name); err != nil || e.kind == kindLink {
		return cmp.Or(err, errReplaced)
	}
	return retryEINTR(func() error {
		return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), uint32(mode)|uint32(special)<<specialShift)
	})
}

// mayChown reports whether this process can give files away, and still change them afterwards.
func mayChown() bool {
	const needed = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER
	var data [2]unix.CapUserData
	return unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &data[0]) == nil && data[0].Effective&needed == needed
}

// mayRead reports whether this process can read a file, or list and enter a directory.
// Any failure but a refusal counts as success.
func mayRead(path string, isDir bool) bool {
	mode := uint32(unix.R_OK)
	if isDir {
		mode |= unix.X_OK
	}
	return !errors.Is(unix.Access(path, mode), unix.EACCES)
}
