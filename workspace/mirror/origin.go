package mirror

import (
	"slices"
	"strings"
)

// In an in-place transfer the sender finds each file's origin: the entry that the peer
// already has for the same inode, under any name. It says how the file differs from that,
// and the receiver changes only that much of its own inode.

// An update is what a header says of its origin. The zero value means that there is none.
type update struct {
	what updates
	// keep is the length of the origin if the file has only been appended to.
	keep int64
	// from is the origin's path if the file was moved or linked from there, and fromDigest its digest.
	from       string
	fromDigest uint64
}

type updates uint8

const (
	hasOrigin updates = 1 << iota
	newContent
	newMode
	newOwner
	newTime
)

// omitsContent reports whether no data follows the header. A moved file is sent although
// it is unchanged, since the receiver may not have the origin any more.
func (u update) omitsContent() bool {
	return u.what&(hasOrigin|newContent) == hasOrigin && u.from == ""
}

type fileID struct{ device, inode uint64 }

// An identity tells files apart. created is zero if the file system does not record it.
type identity struct {
	fileID
	links   uint32
	created int64
}

// maxOrigins bounds the memory for finding moved and linked files. Others arrive as new files.
const maxOrigins = 32 << 10

type origins struct {
	// synced holds the latest baseline entry for the inodes of changed files.
	synced map[uint64]change
	// sent holds the files with several links that this transfer has sent.
	sent map[fileID]change
}

// findOrigins returns changes with the moved and linked files first, while the receiver
// still has their origins.
func (s *sender) findOrigins(changes *changeList) *changeList {
	s.origins = origins{synced: map[uint64]change{}, sent: map[fileID]change{}}
	if s.index.size() == 0 {
		return changes
	}
	synced := s.origins.synced
	for c := range changes.all() {
		if c.kind == kindFile && len(synced) < maxOrigins {
			synced[c.inode] = change{}
		}
	}
	if len(synced) == 0 {
		return changes
	}
	s.index.merge()
	for c := range s.index.table.from(change{}) {
		if latest, wanted := synced[c.inode]; wanted && c.kind == kindFile && c.ctime > latest.ctime {
			c.name = strings.Clone(c.name)
			synced[c.inode] = c
		}
	}

	var replacing []change
	first, rest := changes.spool.newList(), changes.spool.newList()
	for c := range changes.all() {
		origin := synced[c.inode]
		// Where case is ignored, the old name's deletion must not come after the new name.
		if c.kind != kindFile || origin.kind != kindFile || strings.EqualFold(origin.path(), c.path()) {
			rest.add(c)
		} else if was := s.index.get(c.dir, c.name); was.kind == kindNone {
			first.add(c)
		} else if was.inode == c.inode {
			rest.add(c)
		} else {
			replacing = append(replacing, c)
		}
	}
	for _, c := range slices.Backward(replacing) { // as in rotating logs: log.1 to log.2, and then log to log.1
		first.add(c)
	}
	first.addList(rest)
	return first
}

// originOf returns an entry of kindNone for a new file.
func (s *sender) originOf(c change, id identity) change {
	if origin, ok := s.origins.sent[id.fileID]; ok {
		return origin
	}
	// A new file may get the inode number of a deleted one, or of one on another volume.
	if origin := s.origins.synced[c.inode]; origin.kind == kindFile && id.created != 0 && id.created <= origin.ctime {
		if other := s.root.identify(origin.path()); other.inode != id.inode || other.device == id.device {
			return origin
		}
	}
	if was := s.index.get(c.dir, c.name); was.kind == kindFile && was.inode == c.inode && id.created <= was.ctime {
		return change{c.dir, was}
	}
	return change{}
}

// fileUpdate compares the open file c with its origin.
func (s *sender) fileUpdate(f file, c, origin change) (u update) {
	if origin.kind != kindFile {
		return u
	}
	u.what = attributeUpdates(origin.entry, c.entry)
	if was := s.index.get(c.dir, c.name); origin.path() != c.path() && (was.kind != kindFile || was.inode != c.inode) {
		u.from, u.fromDigest = origin.path(), origin.digest
	}
	switch {
	case origin.flags&flagStale != 0 || c.size < origin.size || !f.startsWith(origin.entry):
		u.what |= newContent
	case c.size > origin.size:
		u.what, u.keep = u.what|newContent, origin.size
	}
	return u
}

// dirHeader announces a directory.
func (s *sender) dirHeader(c change) header {
	h := header{change: c}
	if was := s.index.get(c.dir, c.name); was.kind == kindDir {
		h.what = attributeUpdates(was, c.entry)
	} else if top, _ := s.root.lstat("."); top.special&setgidBit != 0 {
		h.special &^= setgidBit // inherited from a volume with an fsGroup
	}
	return h
}

func attributeUpdates(was, now entry) updates {
	what := hasOrigin
	if was.mode != now.mode || was.special != now.special {
		what |= newMode
	}
	if was.uid != now.uid || was.gid != now.gid {
		what |= newOwner
	}
	if was.mtime != now.mtime {
		what |= newTime
	}
	return what
}
