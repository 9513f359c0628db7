package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/podhook/podhook/hook/agent/wire"
)

func TestWiden(t *testing.T) {
	user := wire.Account{UID: 1001, GID: 123}
	for name, test := range map[string]struct {
		mode, access fs.FileMode
		uid, gid     int
		want         string
	}{
		"private":                   {0o600, mayRead, 0, 0, "640 123"},
		"readable already":          {0o644, mayRead, 0, 0, "644 0"},
		"a daemon's group reads it": {0o750, mayRead | maySearch, 0, 999, "755 999"},
		"the group is shut out":     {0o604, mayRead, 0, 123, "644 123"},
		"never writable by all":     {0o750, mayRead | mayWrite | maySearch, 0, 999, "770 123"},
		"the user's own":            {0, mayRead, 1001, 0, "400 0"},
	} {
		if mode, gid := widen(test.mode, test.uid, test.gid, user, test.access); fmt.Sprintf("%o %d", mode, gid) != test.want {
			t.Errorf("%s: mode %o and gid %d, want %s", name, mode, gid, test.want)
		}
	}
}

func TestGrantsEndWhenAStepBegins(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	wantModes := func(when, want string) {
		t.Helper()
		var got string
		for _, name := range []string{"app", "app/dir", "app/dir/lock", "app/dir/key", "app/log"} {
			info, err := os.Stat(at(name))
			check(err)
			got += fmt.Sprintf(" %o", info.Mode().Perm())
		}
		if got[1:] != want {
			t.Errorf("%s: modes%s, want %s", when, got, want)
		}
	}
	check(errors.Join(os.MkdirAll(at("app/dir"), 0o700), os.Chmod(at("app"), 0o755), os.WriteFile(at("app/log"), nil, 0o600), os.Chmod(at("app/log"), 0o644),
		os.WriteFile(at("app/dir/lock"), nil, 0o600), os.WriteFile(at("app/dir/key"), nil, 0o600), os.Symlink("dir/lock", at("app/link"))))
	other := wire.Account{UID: os.Geteuid() + 1, GID: os.Getegid()}
	var g grants
	g.start(wire.Own{Workspace: at("app"), Runner: &other})
	_, err := g.grant(wire.Grant{Root: root, Paths: []string{"app/link", "app/missing"}, User: other})
	check(err)
	wantModes("between steps", "775 750 640 600 644")

	check(os.Chmod(at("app/dir/lock"), 0o400))
	g.beginStep()()
	wantModes("after a background process's chmod, and a step", "775 700 400 600 644")

	_, err = g.share(wire.Share{Action: "a", Dirs: []string{at("app")}, User: other})
	check(err)
	end := g.beginStep()
	wantModes("in a step next to an action", "775 700 400 600 664")
	_, err = g.share(wire.Share{Action: "a", Done: true})
	check(err)
	wantModes("in that step after the action", "755 700 400 600 644")
	end()

	check(errors.Join(os.Mkdir(at("app/built"), 0o700), os.Chmod(at("app/built"), 0o755), os.Rename(at("app/log"), at("app/built/log"))))
	_, err = g.share(wire.Share{Action: "b", Dirs: []string{at("app")}, User: other})
	check(err)
	check(errors.Join(os.Rename(at("app/built/log"), at("app/log")), os.Remove(at("app/built"))))
	_, err = g.share(wire.Share{Action: "b", Done: true})
	check(err)
	wantModes("after an action has moved a file", "775 700 400 600 644")
}

func TestChownIncludesItsRoot(t *testing.T) {
	workspace, runner := t.TempDir(), wire.Account{UID: os.Geteuid() + 1, GID: os.Getegid()}
	if err := errors.Join(os.Chmod(workspace, 0o755), chownAll(wire.Chown{Root: workspace, Account: runner})); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(workspace)
	if err != nil {
		t.Fatal(err)
	}
	if !ownedBy(info, runner.UID) && info.Mode().Perm() != 0o775 { // with and without root
		t.Errorf("the runner cannot write to the directory, whose mode is %s", info.Mode())
	}
}
