package mirror

import (
	"strings"
	"time"
)

type kind uint8

const (
	kindNone kind = iota // absent, or a deletion
	kindFile
	kindDir
	kindLink
	kindOther // a socket, pipe or device; never copied
)

type flags uint8

const (
	// flagRacy marks an entry that was read so soon after its last change that
	// another change might not alter its timestamps, like Git's "racily clean"
	// entries. Only the digest can show that it is unchanged.
	flagRacy flags = 1 << iota
	// flagStale marks an entry of which the peer may have a different version.
	flagStale
	// flagSuspect marks a planned change that is dropped if the digest matches.
	flagSuspect
	// flagInterim marks an operation that only prepares for a received change.
	flagInterim
	// flagLinked marks, during a scan, a file that has several hard links.
	flagLinked
)

const (
	maxPath  = 4096
	maxName  = 255
	permBits = 0o777
	ownerAll = 0o700
	// specialShift is the position in a mode of the sticky, setgid and setuid bits.
	specialShift = 9
	specialBits  = 0o7
	setgidBit    = 0o2
)

// An entry is one name in a directory. Times are in nanoseconds. ctime and
// inode are meaningful only on the side that read them.
type entry struct {
	name         string
	size         int64
	mtime, ctime int64
	inode        uint64
	digest       uint64 // of a file's content or a link's target
	mode         uint16 // permission bits only
	kind         kind
	flags        flags
	// Only an in-place transfer to a pod applies these.
	uid, gid uint32
	special  uint8 // the sticky, setgid and setuid bits
}

// sameStat reports whether two stat results for a file or link are identical.
func (e entry) sameStat(o entry) bool {
	return e.sameMetadata(o) && e.ctime == o.ctime && e.inode == o.inode
}

// sameOwnership compares what only an in-place transfer copies.
func (e entry) sameOwnership(o entry) bool {
	return e.uid == o.uid && e.gid == o.gid && e.special == o.special
}

// sameMetadata compares the attributes that are copied, other than the content.
func (e entry) sameMetadata(o entry) bool {
	if e.kind != o.kind || e.size != o.size {
		return false
	}
	return e.kind == kindLink || e.mode == o.mode && e.mtime == o.mtime
}

// coarsestTick is the coarsest timestamp resolution of any file system.
const coarsestTick = 2 * time.Second

// markRacy returns e with flagRacy set, unless the file system's clock had
// advanced past e's last change before its content was read.
func (e entry) markRacy(clock int64) entry {
	lastChange := e.ctime
	if lastChange%int64(time.Second) == 0 { // the mount may have coarser timestamps than clock
		lastChange += int64(coarsestTick)
	}
	e.flags = 0
	if lastChange >= clock {
		e.flags = flagRacy
	}
	return e
}

// A change is the new state of one path. The root directory's path is empty.
type change struct {
	dir string
	entry
}

func (c change) path() string { return join(c.dir, c.name) }

func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

func split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// within reports whether path is dir or lies beneath it.
func within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return dir == "" || ok && (rest == "" || rest[0] == '/')
}

func validName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= maxName &&
		!strings.ContainsAny(name, "/\x00") && !isStaging(name)
}

// validPath reports whether path names something strictly inside a tree.
func validPath(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if !validName(name) {
			return false
		}
	}
	return len(path) <= maxPath
}
