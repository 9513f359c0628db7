package inotify

import (
	"bytes"
	"encoding/binary"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// readPause lets events gather, and the kernel merge repeated ones, so that a busy
// writer does not wake the reader each time.
const readPause = 5 * time.Millisecond

// An Instance is a set of watches. Only Drain may overlap Close.
type Instance struct {
	file   *os.File
	conn   syscall.RawConn
	fd     int
	mask   uint32
	handle func(Event)

	mu  sync.Mutex
	buf [16 << 10]byte
}

// Open returns an Instance that calls handle for each event, one at a time.
func Open(events Events, handle func(Event)) (*Instance, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	in := &Instance{file: os.NewFile(uintptr(fd), "inotify"), fd: fd, handle: handle, mask: unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK}
	for kind, mask := range map[Events]uint32{
		Entries:  unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB,
		Writes:   unix.IN_MODIFY,
		Self:     unix.IN_DELETE_SELF | unix.IN_MOVE_SELF,
		OnlyDirs: unix.IN_ONLYDIR,
	} {
		if events&kind != 0 {
			in.mask |= mask
		}
	}
	if in.conn, err = in.file.SyscallConn(); err != nil {
		_ = in.Close()
		return nil, err
	}
	go func() { // the kernel's queue is short, so it is emptied whenever it is readable
		for in.conn.Read(in.read) == nil {
			time.Sleep(readPause)
		}
	}()
	return in, nil
}

// Add watches a file or directory, but not what a symlink leads to. It returns the same
// descriptor for the same inode.
func (in *Instance) Add(path string) (int, error) { return unix.InotifyAddWatch(in.fd, path, in.mask) }

// Remove ends a watch, unless it has ended already.
func (in *Instance) Remove(watch int) { _, _ = unix.InotifyRmWatch(in.fd, uint32(watch)) }

// Drain returns once the events so far have been handled.
func (in *Instance) Drain() { _ = in.conn.Control(func(fd uintptr) { in.read(fd) }) }

// Close ends all watches.
func (in *Instance) Close() error { return in.file.Close() }

// read handles the queued events, and reports whether there were any.
func (in *Instance) read(fd uintptr) (some bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	// Asking first keeps a busy writer from holding this call for ever.
	queued, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
	for queued > 0 {
		n, err := unix.Read(int(fd), in.buf[:])
		if err != nil {
			in.handle(Event{Overflow: true})
			return true
		}
		// Each is a unix.InotifyEvent, followed by a name that is padded with NUL bytes.
		for events := in.buf[:n]; len(events) > 0; {
			mask, end := binary.NativeEndian.Uint32(events[4:]), unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(events[12:])
			in.handle(Event{
				Watch: int(int32(binary.NativeEndian.Uint32(events))),
				Name:  string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")),
				IsDir: mask&unix.IN_ISDIR != 0, OnlyAttributes: mask&^unix.IN_ISDIR == unix.IN_ATTRIB,
				Removed: mask&unix.IN_IGNORED != 0, Overflow: mask&unix.IN_Q_OVERFLOW != 0,
			})
			events = events[end:]
		}
		queued, some = queued-n, true
	}
	return some
}

// FairShare returns how many watches leave most of the user's limit to the job and to the
// node's other pods, which share it. It is zero if the limit is not known.
func FairShare() int {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return limit / 4
}

// SeesAllWrites reports whether dir is on a file system that only this kernel changes.
func SeesAllWrites(dir string) bool {
	const zfsMagic = 0x2fc12fc1
	var mount unix.Statfs_t
	if unix.Statfs(dir, &mount) != nil {
		return false
	}
	switch uint32(mount.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		return true
	}
	return false
}
