//go:build linux

package mirror

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// An editor makes random edits among few names, so that they collide often.
type editor struct{ *rand.Rand }

func newEditor(seed uint64) editor { return editor{rand.New(rand.NewPCG(seed, 1))} }

// pick returns a path beneath top whose parents are real directories.
func (e editor) pick(d dir, top string) string {
	names := []string{"a", "b", "a-b", "\xff\n"}
	path := d.sub(top).path[len(d.path):]
	for {
		path = filepath.Join(path, names[e.IntN(len(names))])
		if info, err := os.Lstat(d.at(path)); err != nil || !info.IsDir() || e.IntN(6) == 0 {
			return path
		}
	}
}

func (e editor) edit(d dir, top string, n int) {
	for range n {
		path := e.pick(d, top)
		parent := filepath.Dir(path)
		mode := d.stat(parent).Mode()
		d.chmod(parent, 0o755)
		info, err := os.Lstat(d.at(path))
		switch choice := e.IntN(12); {
		case choice < 3 && err == nil && info.Mode().IsRegular():
			d.chmod(path, 0o644)
			d.writeKeepingMtime(path, randomBytes(e.Uint64(), int(info.Size())))
		case choice < 5 && err == nil && info.Mode().Type() != fs.ModeSymlink:
			d.chmod(path, []fs.FileMode{0o500, 0o555, 0o700, 0o777}[e.IntN(4)])
		case choice < 7:
			d.remove(path)
			d.write(path, randomBytes(e.Uint64(), 1<<e.IntN(17)-1))
		case choice < 10:
			d.remove(path)
			d.touch(path+"/a", path+"/b/a")
		case choice < 11:
			d.remove(path)
			d.link(path, []string{"a", "b", "b/a"}[e.IntN(3)])
		default:
			d.remove(path)
		}
		d.chmod(parent, mode)
	}
}

// interruptions interrupts most streams at a random byte, but never enough in a
// row to stall.
func (e editor) interruptions() func() int64 {
	random, n := rand.New(rand.NewPCG(e.Uint64(), 2)), 0
	return func() int64 {
		if n++; n%7 > 3 {
			return 1 << 40
		}
		return random.Int64N(1 << random.IntN(17))
	}
}

// interrupt starts a call and cancels it at a random byte.
func (e editor) interrupt(r *fixture, call func(context.Context) (Report, error)) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	r.onByte(e.Int64N(1<<e.IntN(16)), cancel)
	if _, err := call(ctx); !errors.Is(err, context.Canceled) {
		must(r, err)
	}
}

var seeds = flag.Uint64("seeds", 0, "run each property test with this many seeds")

func forSeeds(t *testing.T, n uint64, test func(*fixture, editor)) {
	t.Helper()
	t.Parallel()
	for seed := range max(n, *seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := newFixture(t)
			if seed%2 == 1 {
				r.watch()
			}
			test(r, newEditor(seed))
		})
	}
}

// Each side edits its own half, so neither may ever see its half change.
func TestRandomEditsSurviveInterruptionsAndCancellation(t *testing.T) {
	forSeeds(t, 3, func(r *fixture, e editor) {
		mine, theirs := "x", "y"
		for range 5 {
			for range 3 {
				e.edit(r.local, mine, 6)
				e.edit(r.pod, theirs, 6)
				local, pod := r.local.sub(mine).snapshot(), r.pod.sub(theirs).snapshot()
				e.interrupt(r, func(ctx context.Context) (Report, error) { return r.Push(ctx, r.tree) })
				e.interrupt(r, func(ctx context.Context) (Report, error) { return r.Pull(ctx, r.tree) })
				r.interruptAfter(e.interruptions())
				if e.IntN(2) == 0 {
					r.push()
				}
				if e.IntN(2) == 0 {
					r.pull()
				}
				equal(r, r.local.sub(mine).snapshot(), local)
				equal(r, r.pod.sub(theirs).snapshot(), pod)
			}
			r.push()
			r.pull()
			r.assertInSync()
			mine, theirs = theirs, mine
		}
	})
}

func TestRandomConflictsEndInEqualTrees(t *testing.T) {
	forSeeds(t, 5, func(r *fixture, e editor) {
		for range 8 {
			e.edit(r.local, "", 8)
			e.edit(r.pod, "", 8)
			r.interruptAfter(e.interruptions())
			if files := r.pod.files(); len(files) > 0 && e.IntN(2) == 0 {
				r.fetch(files[e.IntN(len(files))])
				e.edit(r.pod, "", 4)
			}
			if e.IntN(2) == 0 {
				r.pull()
			}
			r.push()
			r.pull()
			r.assertInSync()
		}
	})
}

// A path that one Pull excludes is not deleted in the pod, and a later Pull can
// still copy it.
func TestRandomRulesLoseNothing(t *testing.T) {
	forSeeds(t, 3, func(r *fixture, e editor) {
		patterns := []string{"a", "/b", "b/", "a/*", "*", "!a", "!/a/b", "!a-b/", "!/b/b/a"}
		some := func() []string {
			return []string{patterns[e.IntN(len(patterns))], patterns[e.IntN(len(patterns))]}[:e.IntN(3)]
		}
		r.tree.HeavyFiles = 2
		for range 8 {
			e.edit(r.pod, "", 8)
			r.pod.write(".gitignore", strings.Join(some(), "\n"))
			want := r.pod.snapshot()
			r.tree.Exclude = some()
			r.interruptAfter(e.interruptions())
			r.pull()
			r.push()
			equal(r, r.pod.snapshot(), want)
		}
		r.tree.Exclude, r.tree.IncludeAll = nil, true
		r.pull()
		r.assertInSync()
	})
}

func TestRandomConflictsNeverLoseALocalEdit(t *testing.T) {
	forSeeds(t, 10, func(r *fixture, e editor) {
		r.tree.KeepLocal = true
		e.edit(r.local, "", 30)
		r.push()
		synced := r.local.snapshot()
		e.edit(r.local, "", 10)
		e.edit(r.pod, "", 20)
		edited := r.local.snapshot()
		r.interruptAfter(e.interruptions())
		r.pull()
		after := r.local.snapshot()
		for name, state := range edited {
			if state != synced[name] && !strings.HasPrefix(state, "d") && after[name] != state {
				r.Errorf("%q was %s and is now %s", name, state, after[name])
			}
		}
	})
}

func TestRandomRelays(t *testing.T) {
	forSeeds(t, 3, func(job *fixture, e editor) {
		action := newFixture(job.TB)
		from, to := job, action
		for range 6 {
			e.edit(from.pod, "", 12)
			want := from.pod.snapshot()
			interruptions := e.interruptions()
			[]*fixture{job, action}[e.IntN(2)].interruptAfter(interruptions)
			job.ok(Relay(job.Context(), Endpoint{from.Client, from.pod.path}, Endpoint{to.Client, to.pod.path}))
			equal(job, to.pod.snapshot(), want)
			job.wrap, action.wrap = nil, nil
			job.pull()
			job.assertInSync()
			from, to = to, from
		}
	})
}
