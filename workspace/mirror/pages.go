package mirror

import (
	"iter"
	"slices"
	"strings"
	"sync"
)

// A page is a run of a baseline's entries, which is a record in the index file. Pages
// are sorted by directory and name, never change once written, and are read on demand.
// So a step reads and writes only those near its changes.
type page struct {
	// first has the directory and name of the first entry.
	first change
	span
	count int
}

const (
	pageEntries    = 256
	maxCachedPages = 16
)

func compareChanges(a, b change) int {
	if c := strings.Compare(a.dir, b.dir); c != 0 {
		return c
	}
	return strings.Compare(a.name, b.name)
}

// A pageTable is the sorted entries of a baseline. Its pages may be read concurrently.
// Errors are kept by the journal.
type pageTable struct {
	log   *journal
	pages []page

	mu    sync.Mutex
	cache map[int64][]change // by offset
}

// find returns the position of the page that has or would have key.
func (t *pageTable) find(key change) int {
	i, found := slices.BinarySearchFunc(t.pages, key, func(p page, key change) int { return compareChanges(p.first, key) })
	if found {
		return i
	}
	return max(i-1, 0)
}

func (t *pageTable) read(p page) []change {
	t.mu.Lock()
	defer t.mu.Unlock()
	if all, ok := t.cache[p.offset]; ok {
		return all
	}
	if t.cache == nil || len(t.cache) == maxCachedPages {
		t.cache = map[int64][]change{}
	}
	t.cache[p.offset] = slices.AppendSeq(make([]change, 0, p.count), decodeChanges(t.log.readRecord(p.span)))
	return t.cache[p.offset]
}

// from returns the entries that are not before key.
func (t *pageTable) from(key change) iter.Seq[change] {
	return func(yield func(change) bool) {
		for _, p := range t.pages[t.find(key):] {
			all := t.read(p)
			at, _ := slices.BinarySearchFunc(all, key, compareChanges)
			for _, c := range all[at:] {
				if !yield(c) {
					return
				}
			}
		}
	}
}

// apply writes anew the pages that sorted edits fall into. An edit of kindNone deletes.
func (t *pageTable) apply(edits []change) {
	w := pageWriter{log: t.log}
	for i, p := range t.pages {
		end := len(edits)
		if i+1 < len(t.pages) {
			end, _ = slices.BinarySearchFunc(edits, t.pages[i+1].first, compareChanges)
		}
		if end == 0 {
			w.flush()
			w.pages = append(w.pages, p)
			continue
		}
		w.addAll(overlay(slices.Values(t.read(p)), edits[:end]))
		edits = edits[end:]
	}
	w.addAll(overlay(slices.Values([]change(nil)), edits))
	w.flush()
	t.pages = w.pages
	_ = t.log.sync() // the next sync returns it
}

// overlay returns the sorted entries of base with the sorted edits applied.
func overlay(base iter.Seq[change], edits []change) iter.Seq[change] {
	return func(yield func(change) bool) {
		rest := edits
		present := func(c change) bool { return c.kind == kindNone || yield(c) }
		for c := range base {
			for ; len(rest) > 0 && compareChanges(rest[0], c) < 0; rest = rest[1:] {
				if !present(rest[0]) {
					return
				}
			}
			if len(rest) > 0 && compareChanges(rest[0], c) == 0 {
				c, rest = rest[0], rest[1:]
			}
			if !present(c) {
				return
			}
		}
		for _, c := range rest {
			if !present(c) {
				return
			}
		}
	}
}

// A pageWriter cuts sorted entries into pages.
type pageWriter struct {
	log     *journal
	pages   []page
	pending []change
}

func (w *pageWriter) addAll(entries iter.Seq[change]) {
	for c := range entries {
		// A page that grows by a few entries is not split.
		if w.pending = append(w.pending, c); len(w.pending) == pageEntries+pageEntries/2 {
			w.write(pageEntries)
		}
	}
}

func (w *pageWriter) flush() { w.write(len(w.pending)) }

func (w *pageWriter) write(count int) {
	if count == 0 {
		return
	}
	w.log.begin(recPage)
	w.log.changes(w.pending[:count])
	first := change{w.pending[0].dir, entry{name: strings.Clone(w.pending[0].name)}}
	w.pages = append(w.pages, page{first, w.log.end(), count})
	w.pending = slices.Delete(w.pending, 0, count)
}

func (e *encoder) pages(pages []page) {
	for _, p := range pages {
		e.string(p.first.dir)
		e.string(p.first.name)
		e.int(p.offset)
		e.int(p.size)
		e.int(int64(p.count))
	}
}

func (d *decoder) pages() (pages []page) {
	for len(d.buf) > 0 {
		pages = append(pages, page{change{d.string(), entry{name: d.string()}}, span{d.int(), d.int()}, int(d.int())})
	}
	return pages
}
