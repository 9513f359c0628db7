//go:build linux && !portable

package mirror

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/podhook/podhook/workspace/inotify"
)

// upset makes an edit of a kind that editor.edit does not.
func (e editor) upset(d, outside dir) {
	path, other := e.pick(d, "top"), e.pick(d, "top")
	patterns := []string{"a", "/b", "b/", "a/*", "*", "!a", "!a-b/", ""}
	switch e.IntN(8) { // those that do not apply to the paths fail
	case 0, 1:
		_ = syscall.Rename(d.at(path), d.at(other))
	case 2:
		_ = syscall.Rename(d.at(path), outside.at("moved"))
		_ = syscall.Rename(outside.at("moved"), d.at(other))
	case 3:
		if info, err := os.Lstat(d.at(path)); err == nil && info.Mode().IsRegular() {
			_ = os.Link(d.at(path), d.at(other))
		}
	case 4, 5:
		_ = os.WriteFile(d.at(filepath.Dir(path)+"/.gitignore"), []byte(patterns[e.IntN(len(patterns))]), 0o644)
	case 6:
		d.write(".git/info/exclude", patterns[e.IntN(len(patterns))])
	case 7:
		d.git("add", "-f", "top")
		if e.IntN(3) > 0 {
			d.remove(".git/index")
		}
	}
}

// Two clients pull the same tree, one through a watch and one with full scans.
func TestRandomWatchedPullsEqualFullScans(t *testing.T) {
	forSeeds(t, 8, func(r *fixture, e editor) {
		full := newFixture(r.watch().TB)
		full.tree.Remote = r.tree.Remote
		r.pod.git("init", "-q", "--template=")
		if e.IntN(4) == 0 {
			r.server.MemoryLimit = func() int64 { return 100 << 10 } // six watches
		}
		includes := [][]Include{nil, {{Pattern: "**/b/a"}}, {{Pattern: "top/a", Except: []string{"**/a-b"}}}}[e.IntN(3)]
		excludes := [][]string{nil, {"a-b/", "index"}, {"/top/b", "!/top/a/b"}}[e.IntN(3)]
		for _, tree := range []*Tree{&r.tree, &full.tree} {
			tree.HeavyFiles, tree.Include, tree.Exclude = 4, includes, excludes
		}
		const rounds = 30
		watched := 0
		for range rounds {
			for range 1 + e.IntN(3) {
				if e.edit(r.pod, "top", 1); e.IntN(2) == 0 {
					e.upset(r.pod, r.outside)
				}
			}
			if e.IntN(10) == 0 {
				e.interrupt(r, func(ctx context.Context) (Report, error) { return r.Pull(ctx, r.tree) })
			}
			before := r.currentWatch()
			r.wrap = nil
			r.pull()
			full.pull()
			equal(r, r.local.snapshot(), full.local.snapshot())
			if before != nil && r.currentWatch() == before {
				watched++
			}
		}
		if watched < rounds/6 {
			r.Errorf("only %d of %d pulls used the watch", watched, rounds)
		}
	})
}

func TestWatchSeesWritesThatCauseNoEvent(t *testing.T) {
	r := newFixture(t).watch()
	r.tree.Include = []Include{{Pattern: "d/hashed"}}
	r.pod.touch("d/mapped", "d/open", "d/linked", "d/hashed", "d/twin")
	must(t, os.Link(r.pod.at("d/linked"), r.outside.at("linked")))
	r.pull()

	mapFile := func(name string) (*os.File, []byte) {
		file, err := os.OpenFile(r.pod.at(name), os.O_RDWR, 0)
		must(t, err)
		data, err := syscall.Mmap(int(file.Fd()), 0, 1, syscall.PROT_WRITE, syscall.MAP_SHARED)
		must(t, err)
		data[0] = '!'
		return file, data
	}
	file, data := mapFile("d/mapped")
	must(t, file.Close())
	defer syscall.Munmap(data) //nolint:errcheck // the test is over
	file, data = mapFile("d/open")
	must(t, syscall.Munmap(data))
	defer file.Close()
	r.outside.write("linked", "through an old link")
	equal(t, r.pullWatched().Files, 3)

	must(t, os.Link(r.pod.at("d/hashed"), r.outside.at("hashed")))
	r.outside.write("hashed", "through a link that is gone")
	r.outside.remove("hashed")
	equal(t, r.pullWatched().Files, 1)

	must(t, os.Link(r.pod.at("d/twin"), r.pod.at("twin")))
	r.pod.write("twin", "through a new link")
	r.pull()
	r.assertInSync()
}

func TestWatchFallsBackToAFullScan(t *testing.T) {
	for name, upset := range map[string]func(r *fixture){
		"the kernel's queue overflows": func(r *fixture) { r.currentWatch().record(inotify.Event{Overflow: true}) },
		"a process is hidden":          func(r *fixture) { r.server.processes = func() ([]string, error) { return nil, os.ErrPermission } },
		"the rules change":             func(r *fixture) { r.tree.Exclude = []string{"x"} },
		"the server restarts":          func(r *fixture) { r.currentWatch().close(); r.server = NewServer(r.server.stateDir) },
		"too many changes": func(r *fixture) {
			w := r.currentWatch()
			w.mu.Lock()
			w.count = maxDirty
			w.mu.Unlock()
			r.pod.touch("other")
		},
		"the root is replaced": func(r *fixture) {
			must(r, os.Rename(r.workDirs.Remote, r.outside.at("old")))
			r.pod.touch("d/unwatched")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t).watch()
			r.pod.touch("d/unwatched")
			r.pull()
			must(t, os.Link(r.pod.at("d/unwatched"), r.outside.at("link")))
			r.outside.write("link", "only a full scan sees this")
			equal(t, r.pullWatched(), Report{})
			upset(r)
			r.pull()
			r.assertInSync()
		})
	}
}

func TestWatchSeesMounts(t *testing.T) {
	if !withOwnMounts(t) {
		return
	}
	r := newFixture(t).watch()
	r.pod.touch("d/mount/hidden")
	r.pull()
	r.pod.sub("d/mount").mount("tmpfs", "mode=755")
	for _, name := range []string{"d/mount/one", "d/mount/two"} {
		r.pod.touch(name)
		r.pullWatched()
		r.assertInSync()
	}
	r.serving.Wait()
	must(t, syscall.Unmount(r.pod.at("d/mount"), 0))
	r.pullWatched()
	r.assertInSync()
}

// bytesRead returns how much this process has read from files.
func bytesRead(tb testing.TB) (n int64) {
	tb.Helper()
	text, err := os.ReadFile("/proc/self/io")
	must(tb, err)
	_, err = fmt.Sscanf(string(text), "rchar: %d", &n)
	must(tb, err)
	return n
}

// The directory is several windows wide, and its lists and indexes do not fit their buffers.
func TestStepInAWideDirCostsWhatChanged(t *testing.T) {
	if !inChild(t, nil) { // for bytesRead
		return
	}
	r := newFixture(t).watch()
	r.server.smallTree, r.tree.Exclusive = smallTree, true
	name := func(i int) string { return fmt.Sprintf("d/%05d%s", i, strings.Repeat("x", 240)) }
	r.push()
	r.pod.touch("d/first")
	r.pull()
	equal(t, r.currentWatch() == nil, true)
	const files = 2*window + 500
	for i := range files {
		r.pod.write(name(i), "")
	}
	equal(t, r.pull().Files, files)

	r.serving.Wait()
	before := bytesRead(t)
	equal(t, r.push(), Report{})
	r.pod.write(name(5000), "changed")
	r.pod.remove(name(77))
	equal(t, r.pullWatched(), Report{Files: 1, Bytes: 7, Deleted: 1})
	if read, index := bytesRead(t)-before, int64(files*290); read > index/2 {
		t.Errorf("a step read %d bytes, and each of the two indexes has %d", read, index)
	}

	r.local.touch("d/from-the-runner")
	equal(t, r.push().Files, 1)
	r.tree.Watch, r.tree.Exclusive = false, false
	for i := 100; i < files; i += 2 {
		must(t, os.Remove(r.pod.at(name(i))))
	}
	equal(t, r.pull(), Report{Deleted: (files - 100) / 2})
	r.assertInSync()
	r.pod.remove("d")
	equal(t, r.pull(), Report{Deleted: 1})
	r.assertInSync()
}
