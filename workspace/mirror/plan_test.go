//go:build linux

package mirror

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

func TestPlan(t *testing.T) {
	file := entry{name: "f", kind: kindFile, mode: 0o644, size: 1, mtime: 2, ctime: 3, inode: 4}
	directory := entry{name: "f", kind: kindDir, mode: 0o755}
	with := func(e entry, edit func(*entry)) []entry { edit(&e); return []entry{e} }
	known := func(f flags) []entry { return with(file, func(e *entry) { e.digest, e.flags = 9, f }) }
	suspect := func(e []entry) []entry { return with(e[0], func(e *entry) { e.digest, e.flags = 9, flagSuspect }) }
	touched := with(file, func(e *entry) { e.ctime++ })
	moved := with(file, func(e *entry) { e.inode++ })
	grown := with(file, func(e *entry) { e.size++ })
	locked := with(directory, func(e *entry) { e.mode = 0o555 })
	for name, tt := range map[string]struct{ base, now, want []entry }{
		"unchanged":        {known(0), []entry{file}, nil},
		"new":              {nil, []entry{file}, []entry{file}},
		"size":             {known(0), grown, grown},
		"ctime":            {known(0), touched, suspect(touched)},
		"inode":            {known(0), moved, suspect(moved)},
		"racy":             {known(flagRacy), []entry{file}, suspect([]entry{file})},
		"stale":            {known(flagStale), []entry{file}, []entry{file}},
		"kind":             {known(0), []entry{directory}, []entry{directory}},
		"directory's mode": {[]entry{directory}, locked, locked},
		"directory's time": {[]entry{directory}, with(directory, func(e *entry) { e.mtime++ }), nil},
		"unscanned":        {with(file, func(e *entry) { e.name = "unscanned" }), nil, nil},
		"deletions first":  {with(file, func(e *entry) { e.name = "z" }), []entry{file}, []entry{{name: "z"}, file}},
	} {
		t.Run(name, func(t *testing.T) {
			var want []change
			for _, e := range tt.want {
				want = append(want, change{"d", e})
			}
			got := new(spool).newList()
			plan(got, "d", slices.Values(tt.base), tt.now, func(e entry) bool { return e.name == "unscanned" })
			equal(t, slices.Collect(got.all()), want)
		})
	}
}

func TestMarkRacy(t *testing.T) {
	const second = int64(time.Second)
	for _, tt := range []struct {
		ctime, clock int64
		want         flags
	}{
		{second + 1, second + 2, 0},
		{second + 1, second + 1, flagRacy},
		{second + 2, second + 1, flagRacy},
		{second, 2 * second, flagRacy},
		{second, 4 * second, 0},
	} {
		equal(t, entry{ctime: tt.ctime}.markRacy(tt.clock).flags, tt.want)
	}
}

func TestIndexSurvivesCompactionAndTruncation(t *testing.T) {
	path := tempDir(t).at("index")
	file := func(i int) change {
		return change{fmt.Sprint("d", i%3), entry{name: fmt.Sprint(i), kind: kindFile, size: int64(i)}}
	}
	const n = maxEditBytes / 64
	must(t, useIndex(path, func(x *index) error {
		for i := range n {
			x.applied(file(i))
		}
		x.set(change{"", entry{name: "d0"}})
		x.setNote(note{noteHeavy, "out"}, "stamp")
		return nil
	}))
	must(t, useIndex(path, func(x *index) error {
		if x.records > 10 {
			t.Errorf("%d records after compaction", x.records)
		}
		x.setNote(note{noteHeavy, "torn"}, "stamp")
		return nil
	}))
	info, err := os.Stat(path)
	must(t, err)
	must(t, os.Truncate(path, info.Size()-1))
	must(t, useIndex(path, func(x *index) error { x.counted(); return nil }))
	must(t, useIndex(path, func(x *index) error {
		equal(t, x.received.count, n+1)
		equal(t, x.notes[note{noteHeavy, "out"}]+x.notes[note{noteHeavy, "torn"}], "stamp")
		for i := range n {
			if c := file(i); (x.get(c.dir, c.name) == c.entry) != (c.dir != "d0") {
				t.Fatalf("%s is %+v", c.path(), x.get(c.dir, c.name))
			}
		}
		return nil
	}))
}
