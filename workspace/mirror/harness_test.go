//go:build linux

package mirror

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/google/go-cmp/cmp"
)

// A fixture is a client and a server, each with a work directory. They are
// connected by unbuffered pipes, so any unnecessary wait deadlocks.
type fixture struct {
	testing.TB
	*Client
	server     *Server
	tree       Tree
	local, pod dir
	opened     atomic.Int64
	traffic    atomic.Int64 // in bytes, in both directions
	serving    sync.WaitGroup
	mu         sync.Mutex
	wrap       func(net.Conn) io.ReadWriteCloser
	outside    dir // next to the local work directory
	workDirs   Boundary
}

func newFixture(tb testing.TB) *fixture {
	tb.Helper()
	top := tempDir(tb)
	r := &fixture{TB: tb, server: NewServer(top.at("pod-state")), outside: top.sub("outside")}
	r.workDirs = Boundary{Local: top.at("work"), Remote: top.at("__w")}
	r.local, r.pod = top.sub("work/repo"), top.sub("__w/repo")
	r.tree = Tree{Local: r.local.path, Remote: r.pod.path, Boundary: r.workDirs}
	r.Client = &Client{StateDir: top.at("state"), Open: r.open}
	tb.Cleanup(r.serving.Wait)
	return r
}

func (r *fixture) open(context.Context) (io.ReadWriteCloser, error) {
	r.opened.Add(1)
	clientEnd, serverEnd := net.Pipe()
	r.serving.Go(func() { _ = r.server.Serve(r.Context(), countedConn{serverEnd, &r.traffic}) })
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.wrap != nil {
		return r.wrap(clientEnd), nil
	}
	return clientEnd, nil
}

func (r *fixture) ok(report Report, err error) Report {
	r.Helper()
	must(r, err)
	return report
}

func (r *fixture) push() Report { r.Helper(); return r.ok(r.Push(r.Context(), r.tree)) }
func (r *fixture) pull() Report { r.Helper(); return r.ok(r.Pull(r.Context(), r.tree)) }

func (r *fixture) fetch(names ...string) Report {
	r.Helper()
	var wants []FetchRequest
	for _, name := range names {
		wants = append(wants, FetchRequest{Tree: r.tree, Name: name})
	}
	return r.ok(r.Fetch(r.Context(), wants...))
}

// watch makes the server watch the tree however small it is, and look only at this process's files.
func (r *fixture) watch() *fixture {
	r.tree.Watch, r.server.smallTree = true, 0
	r.server.processes = func() ([]string, error) { return []string{"/proc/self"}, nil }
	r.Cleanup(func() { r.currentWatch().close() }) // closing twice is harmless
	return r
}

// currentWatch is replaced by every full scan.
func (r *fixture) currentWatch() (w *watch) {
	r.serving.Wait()
	for _, lease := range r.server.leases {
		w = lease.watch
	}
	return w
}

// pullWatched fails if the Pull scans the whole tree.
func (r *fixture) pullWatched() Report {
	r.Helper()
	before := r.currentWatch()
	report := r.pull()
	if before == nil || r.currentWatch() != before {
		r.Fatal("the whole tree was scanned")
	}
	return report
}

// assertInSync checks that the trees are equal and that no change is sent back.
func (r *fixture) assertInSync() {
	r.Helper()
	equal(r, r.local.snapshot(), r.pod.snapshot())
	r.assertNoChanges()
}

func (r *fixture) assertNoChanges() {
	r.Helper()
	r.wrap = nil
	equal(r, r.push(), Report{})
	equal(r, r.pull(), Report{})
}

// interruptAfter interrupts each stream after the number of bytes that limit
// returns.
func (r *fixture) interruptAfter(limit func() int64) {
	r.wrap = func(c net.Conn) io.ReadWriteCloser { return &faultyConn{Conn: c, left: limit()} }
}

// onByte calls do as the next stream passes its nth byte.
func (r *fixture) onByte(n int64, do func()) {
	r.wrap = func(c net.Conn) io.ReadWriteCloser {
		r.wrap = nil
		return &faultyConn{Conn: c, left: n, trip: do}
	}
}

// A faultyConn calls trip after a number of bytes, or closes the stream if trip
// is nil.
type faultyConn struct {
	net.Conn
	trip func()
	mu   sync.Mutex
	left int64
}

func (t *faultyConn) allow(n int) (allowed int, tripped bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.left
	t.left -= int64(n)
	if t.trip == nil {
		return int(max(min(before, int64(n)), 0)), t.left < 0
	}
	if before >= 0 && t.left < 0 {
		t.trip()
	}
	return n, false
}

func (t *faultyConn) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	if n, tripped := t.allow(n); tripped {
		_ = t.Close()
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func (t *faultyConn) Write(p []byte) (int, error) {
	n, tripped := t.allow(len(p))
	n, err := t.Conn.Write(p[:n])
	if tripped {
		_ = t.Close()
		return n, io.ErrClosedPipe
	}
	return n, err
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(entry{}, change{})); diff != "" {
		tb.Fatalf("(-want +got)\n%s", diff)
	}
}

// A dir edits a directory, and fails the test on any error.
type dir struct {
	tb   testing.TB
	path string
}

func tempDir(tb testing.TB) dir {
	tb.Helper()
	d := dir{tb, tb.TempDir()}
	tb.Cleanup(func() { d.unlock("") })
	return d
}

func (d dir) at(name string) string { return filepath.Join(d.path, name) }

func (d dir) sub(name string) dir {
	d.tb.Helper()
	must(d.tb, os.MkdirAll(d.at(name), 0o755))
	return dir{d.tb, d.at(name)}
}

func (d dir) write(name, content string) {
	d.tb.Helper()
	d.sub(filepath.Dir(name))
	must(d.tb, os.WriteFile(d.at(name), []byte(content), 0o644))
}

// touch writes files that hold their own names.
func (d dir) touch(names ...string) {
	d.tb.Helper()
	for _, name := range names {
		d.write(name, name)
	}
}

// fill writes n small files into a directory.
func (d dir) fill(name string, n int) {
	d.tb.Helper()
	for i := range n {
		d.touch(fmt.Sprintf("%s/f%d", name, i))
	}
}

// writeKeepingMtime rewrites a file and restores its mtime.
func (d dir) writeKeepingMtime(name, content string) {
	d.tb.Helper()
	before := d.stat(name).ModTime()
	d.write(name, content)
	must(d.tb, os.Chtimes(d.at(name), time.Time{}, before))
}

func (d dir) link(name, target string) {
	d.tb.Helper()
	d.sub(filepath.Dir(name))
	must(d.tb, os.Symlink(target, d.at(name)))
}

func (d dir) chmod(name string, mode fs.FileMode) {
	d.tb.Helper()
	must(d.tb, os.Chmod(d.at(name), mode))
}

func (d dir) unlock(name string) {
	_ = filepath.WalkDir(d.at(name), func(path string, e fs.DirEntry, _ error) error {
		if e != nil && e.IsDir() {
			_ = os.Chmod(path, 0o755)
		}
		return nil
	})
}

func (d dir) remove(name string) {
	d.tb.Helper()
	d.unlock(name)
	must(d.tb, os.RemoveAll(d.at(name)))
}

func (d dir) stat(name string) fs.FileInfo {
	d.tb.Helper()
	info, err := os.Lstat(d.at(name))
	must(d.tb, err)
	return info
}

func (d dir) read(name string) string {
	d.tb.Helper()
	data, err := os.ReadFile(d.at(name))
	must(d.tb, err)
	return string(data)
}

func (d dir) readlink(name string) string {
	d.tb.Helper()
	target, err := os.Readlink(d.at(name))
	must(d.tb, err)
	return target
}

func (d dir) git(args ...string) {
	d.tb.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
	cmd.Dir, cmd.Env = d.path, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		d.tb.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

func (d dir) walk(visit func(name string, info fs.FileInfo)) {
	d.tb.Helper()
	must(d.tb, filepath.Walk(d.path, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != d.path {
			visit(path[len(d.path)+1:], info)
		}
		return err
	}))
}

// snapshot describes all that a copy must preserve.
func (d dir) snapshot() map[string]string {
	d.tb.Helper()
	all := map[string]string{}
	d.walk(func(name string, info fs.FileInfo) {
		all[name] = info.Mode().String()
		switch info.Mode().Type() {
		case 0:
			all[name] += fmt.Sprintf(" %d %d %x", info.Size(), info.ModTime().UnixNano(), xxhash.Sum64String(d.read(name)))
		case fs.ModeSymlink:
			all[name] += " " + d.readlink(name)
		}
	})
	return all
}

// files lists the files and links, apart from those of Git itself.
func (d dir) files() []string {
	d.tb.Helper()
	var names []string
	d.walk(func(name string, info fs.FileInfo) {
		if !info.IsDir() && !strings.Contains("/"+name+"/", "/.git/") {
			names = append(names, name)
		}
	})
	return names
}

// randomBytes returns bytes that do not compress.
func randomBytes(seed uint64, n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return string(data)
}

type countedConn struct {
	net.Conn
	bytes *atomic.Int64
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

func (c countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.bytes.Add(int64(n))
	return n, err
}
