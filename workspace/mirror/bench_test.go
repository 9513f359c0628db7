//go:build linux

package mirror

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// populate writes n files of the given size, twelve to a directory. About a third
// of each does not compress.
func (d dir) populate(n, size int) {
	for i := range n {
		content := randomBytes(uint64(i), size/3) + strings.Repeat("module.exports = 1;\n", size/20+1)
		d.write(fmt.Sprintf("pkg%d/lib%d/file-%d.js", i/240, i/12, i), content[:size])
	}
}

func BenchmarkShortStep(b *testing.B) {
	r := newFixture(b)
	r.multiplex()
	r.local.populate(300, 100)
	temp := Tree{Local: r.outside.path, Remote: tempDir(b).path}
	r.ok(r.Push(b.Context(), r.tree, temp))
	for i := 0; b.Loop(); i++ {
		b.StopTimer()
		var wants []FetchRequest
		for _, name := range []string{"path", "env", "output", "state", "summary", "artifacts"} {
			wants = append(wants, FetchRequest{Tree: temp, Name: fmt.Sprint("commands/", name, i)})
			r.outside.write(wants[len(wants)-1].Name, "")
		}
		r.outside.write(fmt.Sprint(i, ".sh"), "true")
		r.outside.write("workflow/event.json", "{}")
		b.StartTimer()
		r.ok(r.Push(b.Context(), r.tree, temp))
		r.ok(r.Fetch(b.Context(), wants...))
		r.pull()
	}
}

// BenchmarkUnchanged also reports its time as a multiple of one find with stat.
func BenchmarkUnchanged(b *testing.B) {
	r := newFixture(b)
	r.pod.write(".gitignore", "node_modules/\n*.log\n/dist\n")
	r.pod.populate(100_000, 30)
	r.pull()
	r.assertNoChanges()
	var find time.Duration
	for b.Loop() {
		r.assertNoChanges()
		b.StopTimer()
		start := time.Now()
		must(b, exec.Command("find", r.pod.path, "-printf", "%s %T@").Run())
		find += time.Since(start)
		b.StartTimer()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(find), "finds/op")
}

// BenchmarkWatchedStep changes one file of many.
func BenchmarkWatchedStep(b *testing.B) {
	r := newFixture(b).watch()
	r.tree.Exclusive = true
	r.push()
	r.pod.populate(100_000, 30)
	r.pull()
	for i := 0; b.Loop(); i++ {
		r.push()
		r.pod.write(fmt.Sprintf("pkg%d/new", i%400), fmt.Sprint(i))
		equal(b, r.pullWatched().Files, 1)
	}
}

func benchmarkFirstPush(b *testing.B, layout Layout, files, size int) {
	b.Helper()
	source := tempDir(b)
	source.populate(files, size)
	b.SetBytes(int64(files * size))
	for b.Loop() {
		r := newFixture(b)
		r.multiplex()
		r.tree.Local, r.tree.Layout = source.path, layout
		equal(b, r.push().Files, files)
	}
}

func BenchmarkManyFiles(b *testing.B) { benchmarkFirstPush(b, Plain, 25_781, 10_000) }

func BenchmarkManyFilesOneWay(b *testing.B) { benchmarkFirstPush(b, Actions, 25_781, 10_000) }

func BenchmarkLargeFile(b *testing.B) { benchmarkFirstPush(b, Plain, 1, 100<<20) }
