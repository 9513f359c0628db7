//go:build linux

package mirror

import (
	"errors"
	"slices"
	"testing"
)

func newKeepLocalFixture(t *testing.T) *fixture {
	t.Helper()
	r := newFixture(t)
	r.tree.KeepLocal, r.tree.IncludeAll = true, true
	return r
}

func TestUnfinishedPullLosesNoMovedFile(t *testing.T) {
	r := newKeepLocalFixture(t)
	r.local.write("a/thesis", randomBytes(1, 1<<20))
	r.push()
	r.pod.remove("a")
	r.pod.write("b/thesis", randomBytes(1, 1<<20))

	r.Limits.MaxBytes = 1000
	if _, err := r.Pull(t.Context(), r.tree); !errors.Is(err, ErrLimit) {
		t.Fatalf("Pull over the limit: %v", err)
	}
	equal(t, r.local.files(), []string{"a/thesis"})

	r.Limits.MaxBytes = 0
	r.cancelPullAt(500_000)
	equal(t, r.local.files(), []string{"a/thesis"})
	r.pull()
	r.assertInSync()
}

func TestRemovalsLast(t *testing.T) {
	gone := func(dir, name string) change { return change{dir, entry{name: name}} }
	file := func(dir, name string) change { return change{dir, entry{name: name, kind: kindFile}} }
	const composed, decomposed = "\u00e9", "e\u0301"
	changes := new(spool).newList()
	changes.pending = []change{gone("", "Readme"), gone("", "x"), gone("", composed), file("", "README"), file("", decomposed), file("d", "X")}
	equal(t, slices.Collect(removalsLast(changes).all()),
		[]change{gone("", "Readme"), gone("", composed), file("", "README"), file("", decomposed), file("d", "X"), gone("", "x")})
}

func TestRejectedLinkKeepsTheLocalFile(t *testing.T) {
	r := newKeepLocalFixture(t)
	r.local.touch("data/set")
	r.local.link("python", "/usr/bin/python3")
	r.push()
	for _, name := range []string{"data", "python"} {
		r.pod.remove(name)
		r.pod.link(name, "/scratch/"+name)
	}
	equal(t, r.pull(), Report{Skipped: []Skipped{{"data", OutsideLink}, {"python", OutsideLink}}})
	equal(t, r.local.files(), []string{"data/set", "python"})
	r.assertNoChanges()
}
