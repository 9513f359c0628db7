package mirror

import (
	"maps"
	"slices"
	"strings"
)

// A listing is a directory's entries, encoded and sorted by name. It never changes
// once built, and is only decoded as it is read.
type listing []byte

func (l listing) entries() []entry {
	var all []entry
	for d := (decoder{buf: l}); len(d.buf) > 0; {
		all = append(all, d.sharedEntry())
	}
	return all
}

// A baseline is the state of a tree on this side as of the last sync.
type baseline struct {
	// listings is complete after merge, and may then be read concurrently.
	listings map[string]listing
	edits    map[string]map[string]entry
	edited   int
	decoded  map[string][]entry
}

// maxEdits limits the edits not yet merged into their listings, because they
// use several times the memory of encoded entries.
const maxEdits = 16 << 10

func newBaseline() baseline {
	return baseline{listings: map[string]listing{}, edits: map[string]map[string]entry{}, decoded: map[string][]entry{}}
}

// get returns an entry of kindNone for an unknown path.
func (b *baseline) get(dir, name string) entry {
	if e, ok := b.edits[dir][name]; ok {
		return e
	}
	all, ok := b.decoded[dir]
	if !ok {
		all = b.listings[dir].entries()
		b.decoded[dir] = all
	}
	if i, ok := findEntry(all, name); ok {
		return all[i]
	}
	return entry{name: name}
}

// lookUp is get for concurrent use after merge.
func (b *baseline) lookUp(dir, name string) entry {
	for d := (decoder{buf: b.listings[dir]}); len(d.buf) > 0; {
		if e := d.sharedEntry(); e.name == name {
			return e
		}
	}
	return entry{name: name}
}

func findEntry(sorted []entry, name string) (int, bool) {
	return slices.BinarySearchFunc(sorted, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
}

// put stores c. Unless c is a directory, it drops all entries beneath c.
func (b *baseline) put(c change) {
	if c.kind != kindDir {
		b.forget(c.path())
	}
	if b.edits[c.dir] == nil {
		b.edits[c.dir] = map[string]entry{}
	}
	b.edits[c.dir][c.name] = c.entry
	if b.edited++; b.edited >= maxEdits {
		b.merge()
	}
}

func (b *baseline) forget(dir string) {
	if b.listings[dir] == nil && b.edits[dir] == nil {
		return
	}
	b.mergeDir(dir)
	for _, e := range b.listings[dir].entries() {
		if e.kind == kindDir {
			b.forget(join(dir, e.name))
		}
	}
	delete(b.listings, dir)
}

func (b *baseline) merge() {
	for dir := range b.edits {
		b.mergeDir(dir)
	}
	b.edited = 0
	clear(b.decoded)
}

func (b *baseline) mergeDir(dir string) {
	edits, old := b.edits[dir], decoder{buf: b.listings[dir]}
	size := len(old.buf)
	for name := range edits {
		size += 2 + len(name) + entrySize
	}
	out := encoder{make([]byte, 0, size)}
	for _, name := range slices.Sorted(maps.Keys(edits)) {
		for len(old.buf) > 0 {
			ahead := old
			e := ahead.sharedEntry()
			if e.name > name {
				break
			}
			if old = ahead; e.name < name {
				out.entry(e)
			}
		}
		if e := edits[name]; e.kind != kindNone {
			out.entry(e)
		}
	}
	if b.listings[dir] = append(out.buf, old.buf...); len(b.listings[dir]) == 0 {
		delete(b.listings, dir)
	}
	delete(b.edits, dir)
	delete(b.decoded, dir)
}
