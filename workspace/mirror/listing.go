package mirror

import (
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
)

// window is the most entries of one directory that are in memory at once.
const window = 4096

// A listing is the entries of a directory that a scan is to look at, with only their
// names and kinds set.
type listing struct {
	// entries are sorted. For a directory with more than a window of them, runs has them instead.
	entries []entry
	runs    []*changeList
	// partial is set if entries lacks some of the directory's.
	partial bool
}

// A part is some of a listing's entries, and the baseline's entries to compare them with.
type part struct {
	entries []entry
	base    iter.Seq[entry]
}

func compareNames(a, b entry) int { return strings.Compare(a.name, b.name) }

func (s *scanner) list(p scanDir, sc scope, buf *scratch, out *scanResult) (l listing, err error) {
	if p.only == nil {
		s.watchPath(p.path, sc, out)
	}
	if sc.sparse && sc.ignored && !s.wantedBelow(p.path, sc) && !sc.includes.open() {
		return l, nil
	}
	if p.only != nil {
		for _, name := range slices.Sorted(maps.Keys(p.only)) {
			l.entries = append(l.entries, entry{name: name})
		}
		err := s.statAll(p.dirHandle, l.entries)
		return listing{entries: slices.DeleteFunc(l.entries, func(e entry) bool { return e.kind == kindNone }), partial: true}, err
	}

	limit, count := math.MaxInt, 0
	if sc.budget != nil && sc.ignored && !sc.budget.skipTracked {
		limit = sc.budget.remainingEntries()
	}
	l.entries = buf.entries[:0]
	err = p.each(buf.dirents, p.listed, func(e entry) bool {
		if len(l.entries) == window {
			s.spill(&l)
		}
		l.entries, count = append(l.entries, e), count+1
		return count <= limit
	})
	if buf.entries = l.entries; count > limit {
		sc.budget.exhaust()
		return listing{}, err
	}
	if out.listed += count; sc.budget == nil {
		s.listed.Add(int64(count))
	}
	if len(l.runs) > 0 {
		s.spill(&l)
	}
	slices.SortFunc(l.entries, compareNames)
	return l, err
}

// spill moves the entries to a new run.
func (s *scanner) spill(l *listing) {
	slices.SortFunc(l.entries, compareNames)
	run := s.index.spool.newList()
	for _, e := range l.entries {
		run.add(change{entry: e})
	}
	run.flush()
	l.runs, l.entries, l.partial = append(l.runs, run), l.entries[:0], true
}

// kindOf returns the kind of the entry with a name, whether or not the scan looks at it.
func (l listing) kindOf(p scanDir, name string) kind {
	if l.partial {
		e, _ := p.lstat(name)
		return e.kind
	}
	if i, ok := findEntry(l.entries, name); ok {
		return l.entries[i].kind
	}
	return kindNone
}

// parts returns the listing in order, at least one part.
func (l listing) parts(p scanDir, b *baseline) iter.Seq[part] {
	return func(yield func(part) bool) {
		if p.only != nil {
			var base []entry
			for _, name := range slices.Sorted(maps.Keys(p.only)) {
				if e := b.get(p.path, name); e.kind != kindNone {
					base = append(base, e)
				}
			}
			yield(part{l.entries, slices.Values(base)})
			return
		}
		entries, after := l.entries, ""
		if len(l.runs) > 0 {
			entries = nil
			for c := range mergeSorted(l.runs) {
				if entries = append(entries, c.entry); len(entries) < window {
					continue
				}
				if !yield(part{entries, upTo(b.children(p.path, after), c.name)}) {
					return
				}
				entries, after = entries[:0], c.name
			}
		}
		yield(part{entries, b.children(p.path, after)})
	}
}

func upTo(sorted iter.Seq[entry], last string) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		sorted(func(e entry) bool { return e.name <= last && yield(e) })
	}
}
