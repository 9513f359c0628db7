package mirror

import (
	"iter"
	"slices"
	"strings"
)

// A baseline is the state of a tree on this side as of the last sync. It may be read
// concurrently while nothing modifies it.
type baseline struct {
	table pageTable
	// edits holds, by directory and name, what is not in the pages yet.
	edits map[string]map[string]entry
	// editBytes estimates the memory that the edits use.
	editBytes int
}

const maxEditBytes = 2 << 20

// get returns an entry of kindNone for an unknown path.
func (b *baseline) get(dir, name string) entry {
	if e, ok := b.edits[dir][name]; ok {
		return e
	}
	key := change{dir, entry{name: name}}
	for c := range b.table.from(key) {
		if compareChanges(c, key) == 0 {
			return c.entry
		}
		break
	}
	return key.entry
}

// children returns, sorted, the entries of dir whose names come after the given one.
func (b *baseline) children(dir, after string) iter.Seq[entry] {
	var edits []change
	for name, e := range b.edits[dir] {
		if name > after {
			edits = append(edits, change{dir, e})
		}
	}
	slices.SortFunc(edits, compareChanges)
	return func(yield func(entry) bool) {
		for c := range overlay(b.table.from(change{dir, entry{name: after + "\x00"}}), edits) {
			if c.dir != dir || !yield(c.entry) {
				return
			}
		}
	}
}

// firstChildren returns up to limit of dir's entries.
func (b *baseline) firstChildren(dir string, limit int) (first []entry) {
	for e := range b.children(dir, "") {
		if first = append(first, e); len(first) == limit {
			break
		}
	}
	return first
}

// size estimates the number of entries.
func (b *baseline) size() (n int) {
	for _, p := range b.table.pages {
		n += p.count
	}
	for _, edits := range b.edits {
		n += len(edits)
	}
	return n
}

func findEntry(sorted []entry, name string) (int, bool) {
	return slices.BinarySearchFunc(sorted, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
}

// put stores c. Unless c is a directory, it drops all entries beneath c.
func (b *baseline) put(c change) {
	if c.kind != kindDir {
		b.forget(c.path())
	}
	b.edit(c)
}

func (b *baseline) edit(c change) {
	const perEntry, perDir = 160, 900
	if b.edits[c.dir] == nil {
		b.edits[c.dir] = map[string]entry{}
		b.editBytes += perDir + len(c.dir)
	}
	c.name = strings.Clone(c.name) // it may be part of a larger buffer
	b.edits[c.dir][c.name] = c.entry
	if b.editBytes += perEntry + len(c.name); b.editBytes > maxEditBytes {
		b.merge()
	}
}

func (b *baseline) forget(dir string) {
	for more := true; more; {
		some := b.firstChildren(dir, window)
		for _, e := range some {
			if e.kind == kindDir {
				b.forget(join(dir, e.name))
			}
			b.edit(change{dir, entry{name: e.name}})
		}
		more = len(some) == window
	}
}

// merge moves the edits into the pages.
func (b *baseline) merge() {
	var sorted []change
	for dir, edits := range b.edits {
		for _, e := range edits {
			sorted = append(sorted, change{dir, e})
		}
	}
	slices.SortFunc(sorted, compareChanges)
	b.table.apply(sorted)
	b.edits, b.editBytes = map[string]map[string]entry{}, 0
}
