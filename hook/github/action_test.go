package github

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/podhook/podhook/workspace"
)

func testActionDirs(t *testing.T, root string) workspace.Dirs {
	t.Helper()
	dirs, err := actionDirs(container{SystemMounts: []mount{
		{Source: dockerSocket, Target: dockerSocket},
		{Source: root + "/_temp", Target: "/github/runner_temp"},
		{Source: root + "/_temp/_github_home", Target: actionHome},
		{Source: root + "/app/app", Target: actionWorkspace},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return dirs
}

func TestActionDirs(t *testing.T) {
	want := []workspace.Mount{
		{Source: "/w", Target: workDir},
		{Source: "/w/_temp", Target: "/github/runner_temp"},
		{Source: "/w/_temp/_github_home", Target: actionHome},
		{Source: "/w/app/app", Target: actionWorkspace},
	}
	if diff := cmp.Diff(want, testActionDirs(t, "/w").Mounts); diff != "" {
		t.Error(diff)
	}
	for name, mounts := range map[string][]mount{
		"none":                  nil,
		"no workspace":          {{Source: "/w/_temp/_github_home", Target: actionHome}},
		"a workspace elsewhere": {{Source: "/w/_temp/_github_home", Target: actionHome}, {Source: "/etc", Target: actionWorkspace}},
	} {
		if _, err := actionDirs(container{SystemMounts: mounts}); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestActionArgs(t *testing.T) {
	for name, test := range map[string]struct {
		line string
		env  environment
		want []string
	}{
		"none":                  {},
		"from the manifest":     {line: ` "a b" "" "it's" "say \"hi\""`, want: []string{"a b", "", "it's", `say "hi"`}},
		"with.args":             {line: "-c \"a  b\n  c\"", env: environment{"INPUT_ARGS": "-c \"a  b\n  c\""}, want: []string{"-c", "a  b\n  c"}},
		"an unused with.args":   {line: ` "a"`, env: environment{"INPUT_ARGS": "b"}, want: []string{"a"}},
		"an input":              {line: " \"x\" \"  a\n  \\\"b\\\" \"", env: environment{"INPUT_CODE": "  a\n  \"b\" "}, want: []string{"x", "  a\n  \"b\" "}},
		"two ambiguous inputs":  {line: ` "a  b"`, env: environment{"INPUT_A": "a  b", "INPUT_B": "a   b"}, want: []string{"a b"}},
		"inputs in an argument": {line: ` "--title=a  b; a  b  c"`, env: environment{"INPUT_A": "a  b", "INPUT_B": "a  b  c"}, want: []string{"--title=a  b; a  b  c"}},
		"an unchanged input":    {line: ` "x a b c"`, env: environment{"INPUT_A": "a  b", "INPUT_B": "a b c"}, want: []string{"x a b c"}},
		"not from an input":     {line: ` "a b"`, env: environment{"OTHER": "a  b"}, want: []string{"a b"}},
		"no matching input":     {line: ` "a  b"`, want: []string{"a b"}},
	} {
		t.Run(name, func(t *testing.T) {
			ctr := container{EntryPointArgs: strings.Split(collapseSpaces(test.line), " "), Environment: test.env}
			if diff := cmp.Diff(test.want, ctr.actionArgs()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestActionName(t *testing.T) {
	root := t.TempDir()
	dirs := testActionDirs(t, root)
	for dir, image := range map[string]string{"_actions/acme/lint/v1": "docker/Dockerfile", "app/app/tools/x": "./build/Dockerfile"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, dir, "action.yml"), []byte("runs:\n  image: "+image), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct{ dockerfile, ref, want string }{
		{"_actions/acme/lint/v1/docker/Dockerfile", "v1", "acme/lint@v1"},
		{"_actions/acme/lint/v1/other/Dockerfile", "v1", "acme/lint/other@v1"},
		{"_actions/acme/lint/release/2/go/Dockerfile", "release/2", "acme/lint/go@release/2"},
		{"_actions/acme/lint/v2/Dockerfile", "the-composite's", "acme/lint@v2"},
		{"app/app/./tools/x/./build/Dockerfile", "", "./tools/x"},
		{"app/app/Dockerfile", "", "./"},
	} {
		if got := actionName(root+"/"+test.dockerfile, test.ref, dirs); got != test.want {
			t.Errorf("%s is named %q, want %q", test.dockerfile, got, test.want)
		}
	}
}

func TestRelativeArtifacts(t *testing.T) {
	const unchanged = "# /github/workspace/a\nrelative\n/elsewhere\nghcr.io/a@sha256:0\n"
	got := relativeArtifacts("/github/workspace/a b\r\n FILE:///github/runner_temp/c\n"+unchanged+"/github/workspace/#d", testActionDirs(t, "/w"))
	if diff := cmp.Diff("file://a b\nfile://../../_temp/c\n"+unchanged+"file://#d\n", got); diff != "" {
		t.Error(diff)
	}
}

func TestAnnotationWriter(t *testing.T) {
	long := strings.Repeat("x", 2*maxCommandHead)
	const unchanged = "/github/workspace/a\n\n \t\n: a\n  b\r\nsee ::error file=/github/workspace/a::m\n::set-output file=/github/workspace/a::m\n" +
		"::error title=/github/workspace/a::file=/github/workspace/a\n::error file=/github/workspaces/a::m\n"
	in := unchanged + "::" + long + "\n::error file=/github/workspace/a,line=1::" + long + "\r  ::Notice title=t,file=/github/workspace/b/c::/github/workspace/d\n::last"
	want := unchanged + "::" + long + "\n::error file=a,line=1::" + long + "\r  ::Notice title=t,file=b/c::/github/workspace/d\n::last"
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var out bytes.Buffer
		w := annotationWriter{out: &out}
		for rest := in; rest != ""; {
			size := min(1+random.IntN(1<<random.IntN(16)), len(rest))
			if n, err := w.Write([]byte(rest[:size])); n != size || err != nil {
				t.Fatalf("wrote %d of %d bytes: %v", n, size, err)
			}
			rest = rest[size:]
		}
		if err := w.Flush(); err != nil || out.String() != want {
			t.Fatalf("seed %d: %v\n%s", seed, err, strings.ReplaceAll(out.String(), long, "LONG"))
		}
	}
}
