//go:build linux && !portable

package mirror

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func (d dir) shell(script string) string {
	d.tb.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = d.path
	out, err := cmd.CombinedOutput()
	if err != nil {
		d.tb.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

// An actionRoute carries a job's files to an action and back.
type actionRoute struct {
	job, action dir
	there, back func()
}

func actionRoutes() map[string]func(t *testing.T) actionRoute {
	return map[string]func(t *testing.T) actionRoute{
		"between pods": func(t *testing.T) actionRoute {
			t.Helper()
			job, action := newFixture(t), newFixture(t)
			a, b := Endpoint{job.Client, job.pod.path}, Endpoint{action.Client, action.pod.path}
			return actionRoute{job.pod, action.pod, func() { job.ok(Relay(t.Context(), a, b)) }, func() { job.ok(Relay(t.Context(), b, a)) }}
		},
		"from the runner": func(t *testing.T) actionRoute {
			t.Helper()
			r := newFixture(t)
			r.tree.InPlace = true
			return actionRoute{r.local, r.pod, func() { r.push() }, func() { r.pull() }}
		},
	}
}

func TestActionsChangeFilesInPlace(t *testing.T) {
	// ../kept is another link to log, which stands for a daemon's open descriptor.
	const daemon = "echo daemon >> ../kept"
	for name, test := range map[string]struct{ setup, action, meanwhile, check, want string }{
		"chmod":             {"", "chmod 666 log", daemon, "stat -c %a log; cat log", "666 old daemon"},
		"touch":             {"", "touch -d @5 log", "chmod 600 log", "stat -c '%a %Y' ../kept", "600 5"},
		"append":            {"", "echo new >> log", daemon, "cat log", "old daemon new"},
		"rewrite, longer":   {"", "echo longer > log", daemon, "cat ../kept", "longer daemon"},
		"rewrite, as long":  {"", "echo new > log", daemon, "cat ../kept", "new daemon"},
		"truncate":          {"", ": > log", daemon, "cat ../kept", "daemon"},
		"both rewrite":      {"", "echo new > log", "echo rewritten > log", "cat ../kept", "new"},
		"read-only":         {"chmod 444 log", "chmod 644 log; echo new > log; chmod 444 log", "", "stat -c %a log; cat ../kept", "444 new"},
		"replace":           {"", "sed -i s/old/new/ log", "", "cat log ../kept", "new old"},
		"move":              {"", "mkdir d; mv log d/log", daemon, "cat d/log; ls", "old daemon d"},
		"rotate":            {"echo older > log.1", "mv log.1 log.2; mv log log.1; : > log", daemon, "cat log.2 log.1 log", "older old daemon"},
		"swap":              {"echo other > b", "mv log t; mv b log; mv t b", "", "cat log b", "other old"},
		"move below itself": {"", "mv log t; mkdir log; mv t log/log", "", "cat log/log", "old"},
		"old links":         {"ln log a", "echo new >> a; test a -ef log", "", "cat log; stat -c %h a", "old new 3"},
		"new links":         {"", "ln log a; echo new > b; ln b c", "", "test b -ef c; test a -ef log; cat c", "new"},
		"deleted here":      {"mkdir d; echo x > d/f", "chmod 600 log d/f", "rm -r log d", "ls", ""},
		"holes": {
			"truncate -s 1G log", "echo x | dd of=log bs=1M seek=9 conv=notrunc 2>&1; truncate -s 2G log", "",
			`stat -c %s ../kept; tail -c +9437185 ../kept | head -c 1; echo; test "$(stat -c %b log)" -lt 999`, "2147483648 x",
		},
	} {
		for via, newRoute := range actionRoutes() {
			t.Run(name+" "+via, func(t *testing.T) {
				r := newRoute(t)
				r.job.shell("echo old > log; ln log ../kept; " + test.setup)
				r.there()
				r.action.shell(test.action)
				r.job.shell(test.meanwhile)
				r.back()
				r.back() // which must not repeat anything
				equal(t, r.job.shell(test.check), test.want)
			})
		}
	}
}

func TestOnlyPodsGetSpecialBits(t *testing.T) {
	for via, want := range map[string]string{"between pods": "4755 1777 2755", "from the runner": "755 777 755"} {
		r := actionRoutes()[via](t)
		r.job.shell("touch old; chmod 755 old")
		r.there()
		r.action.shell("chmod u+s old; mkdir -m 1777 tmp; touch new; chmod 2755 new")
		r.back()
		equal(t, r.job.shell("stat -c %a old tmp new"), want)
	}
}

func TestHolesAreNeitherSentNorWritten(t *testing.T) {
	const size = 1 << 40
	for name, move := range map[string]func(r *fixture, write func(dir)) dir{
		"push":  func(r *fixture, write func(dir)) dir { write(r.local); r.push(); return r.pod },
		"pull":  func(r *fixture, write func(dir)) dir { write(r.pod); r.pull(); return r.local },
		"fetch": func(r *fixture, write func(dir)) dir { write(r.pod); r.fetch("disk"); return r.local },
		"relay": func(r *fixture, write func(dir)) dir {
			other := newFixture(r.TB)
			write(other.pod)
			r.ok(Relay(r.Context(), Endpoint{other.Client, other.pod.path}, Endpoint{r.Client, r.pod.path}))
			return r.pod
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, data := newFixture(t), randomBytes(1, 100_000)
			r.interruptAfter(func() int64 { return 60_000 })
			to := move(r, func(d dir) {
				f, err := os.Create(d.at("disk"))
				must(t, err)
				_, first := f.WriteAt([]byte(data), 1<<20+1)
				_, second := f.WriteAt([]byte(data), size/2)
				must(t, errors.Join(first, second, f.Truncate(size), f.Close()))
			})
			info := to.stat("disk")
			equal(t, info.Size(), size)
			if used, sent := info.Sys().(*syscall.Stat_t).Blocks*512, r.traffic.Load(); used > 1<<20 || sent > 1<<20 {
				t.Errorf("%d bytes are used, and %d were sent", used, sent)
			}
			f, err := os.Open(to.at("disk"))
			must(t, err)
			defer f.Close()
			got := make([]byte, len(data))
			_, err = f.ReadAt(got, size/2)
			must(t, err)
			equal(t, string(got) == data, true)
		})
	}
}

func TestDigestIgnoresHowZerosAreStored(t *testing.T) {
	seen := map[uint64]string{}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var content []byte
		sparse := newContentSum()
		for range 1 + random.IntN(5) {
			part := make([]byte, []int{1, blockSize, 2 * blockSize, 1 + random.IntN(3*blockSize)}[random.IntN(4)])
			switch random.IntN(3) {
			case 0:
				part[random.IntN(len(part))] = 1
				fallthrough
			case 1:
				sparse.add(part, int64(len(content)))
			}
			content = append(content, part...)
		}
		dense := newContentSum()
		dense.add(content, 0)
		digest := dense.of(int64(len(content)))
		equal(t, fmt.Sprint(seed, sparse.of(int64(len(content)))), fmt.Sprint(seed, digest))
		if other, ok := seen[digest]; ok && other != string(content) {
			t.Errorf("seed %d: other content has the same digest", seed)
		}
		seen[digest] = string(content)
	}
}
