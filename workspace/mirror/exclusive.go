package mirror

import (
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// topEntries bounds the entries that a fingerprint looks at.
const topEntries = 64

// topFingerprint changes when an entry is added to or removed from the root or one of its
// first subdirectories, as one is in .git by every checkout. It lets Push notice most
// writes to a Tree that was wrongly declared Exclusive.
func topFingerprint(r *root, x *index) string {
	var state encoder
	for _, known := range append(x.firstChildren("", topEntries), entry{name: "."}) {
		now, _ := r.lstat(known.name)
		state.entry(now)
	}
	return strconv.FormatUint(xxhash.Sum64(state.buf), 16)
}

// untouched reports whether an Exclusive tree is as the last complete Push or Pull left it.
func untouched(t Tree, r *root, x *index) bool {
	return t.Exclusive && x.notes[note{topic: noteTop}] == topFingerprint(r, x)
}
