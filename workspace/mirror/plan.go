package mirror

import (
	"cmp"
	"iter"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/cespare/xxhash/v2"
)

// plan compares some of a directory's baseline with the current entries, both sorted by
// name, and adds the changes to out, deletions first. A baseline entry that is missing from
// now counts as deleted, unless unscanned returns true for it.
func plan(out *changeList, dir string, base iter.Seq[entry], now []entry, unscanned func(entry) bool) {
	var changed []change
	next := func(was entry) {
		if e, differs := compare(was, now[0]); differs {
			changed = append(changed, change{dir, e})
		}
		now = now[1:]
	}
	for old := range base {
		for len(now) > 0 && now[0].name < old.name {
			next(entry{})
		}
		if len(now) > 0 && now[0].name == old.name {
			next(old)
		} else if !unscanned(old) {
			out.add(change{dir, entry{name: old.name}})
		}
	}
	for len(now) > 0 {
		next(entry{})
	}
	for _, c := range changed {
		out.add(c)
	}
}

// compare reports whether now may differ from was. If that depends on the
// content, it returns now with flagSuspect set and the digest to compare with.
func compare(was, now entry) (entry, bool) {
	switch {
	case was.flags&flagStale != 0:
		return now, true
	case was.kind == kindDir && now.kind == kindDir:
		return now, was.mode != now.mode || !was.sameOwnership(now)
	case !was.sameMetadata(now):
		return now, true
	case was.sameStat(now) && was.sameOwnership(now) && was.flags&flagRacy == 0:
		return now, false
	}
	now.flags, now.digest = flagSuspect, was.digest
	return now, true
}

// removalsLast moves deletions to the end, except those whose name may collide
// with a new entry on a file system that ignores case or Unicode normalization.
func removalsLast(changes *changeList) *changeList {
	collisionKey := func(c change) string {
		if strings.ContainsFunc(c.name, func(r rune) bool { return r > unicode.MaxASCII }) {
			return c.dir + "/"
		}
		return c.dir + "/" + strings.ToLower(c.name)
	}
	arriving := map[uint64]bool{}
	for c := range changes.all() {
		if c.kind != kindNone {
			arriving[xxhash.Sum64String(collisionKey(c))] = true
		}
	}
	first, last := changes.spool.newList(), changes.spool.newList()
	for c := range changes.all() {
		if arriving[xxhash.Sum64String(collisionKey(c))] {
			first.add(c)
		} else {
			last.add(c)
		}
	}
	first.addList(last)
	return first
}

const maxHeaviest = 3

// totals sums a plan, and ranks its directories. Files are grouped by the first depth
// components of their path, unless groupOf knows better.
func totals(changes iter.Seq[change], depth int) Progress {
	var p Progress
	shares := map[string]DirSize{}
	rank := func() {
		for _, f := range shares {
			p.LargestDirs = heaviest(append(p.LargestDirs, f))
		}
		clear(shares)
	}
	for c := range changes {
		if c.kind != kindFile && c.kind != kindLink {
			continue
		}
		group, dir := groupOf(c.dir, depth)
		f, known := shares[group]
		if known {
			dir = commonDir(f.Path, dir)
		} else if len(shares) == window { // a group's changes are mostly adjacent
			rank()
		}
		shares[group] = DirSize{dir, f.Files + 1, f.Bytes + c.contentSize()}
		p.TotalFiles++
		p.TotalBytes += c.contentSize()
	}
	rank()
	return p
}

// groupOf returns the group of the files in dir, and the deepest directory that may stand
// for them. A directory that a tool fills is one group wherever it is, since users
// exclude it as a whole.
func groupOf(dir string, depth int) (group, deepest string) {
	level := 0
	for name := range strings.SplitSeq(dir, "/") {
		level++
		if strings.HasPrefix(name, ".") || slices.Contains([]string{"node_modules", "venv", "vendor", "target", "build", "dist"}, name) {
			group = prefix(dir, max(level, depth))
			return group, group
		}
	}
	return prefix(dir, depth), cmp.Or(dir, ".")
}

// commonDir returns the deepest directory that is or contains both a and b.
func commonDir(a, b string) string {
	for a != "." && !within(a, b) {
		a = path.Dir(a)
	}
	return a
}

func (e entry) contentSize() int64 {
	if e.kind == kindFile {
		return e.size
	}
	return 0
}

// prefix returns the first depth components of path.
func prefix(path string, depth int) string {
	for i := range len(path) {
		if path[i] == '/' {
			if depth--; depth == 0 {
				return path[:i]
			}
		}
	}
	return path
}

func heaviest(dirs []DirSize) []DirSize {
	// The per-file overhead takes about as long as transferring this many bytes.
	const perFile = 8 << 10
	weight := func(f DirSize) int64 { return f.Bytes + perFile*int64(f.Files) }
	slices.SortFunc(dirs, func(a, b DirSize) int {
		return cmp.Or(cmp.Compare(weight(b), weight(a)), strings.Compare(a.Path, b.Path))
	})
	return dirs[:min(len(dirs), maxHeaviest)]
}
