package gitindex

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAgreesWithGit(t *testing.T) {
	want := []string{"a", "dir/" + strings.Repeat("n", 200), "dir/sub/b", "intent", "\xff z"}
	for _, hash := range []string{"sha1", "sha256"} {
		for _, option := range []string{"--index-version=2", "--index-version=4", "--split-index"} {
			t.Run(hash+option, func(t *testing.T) {
				repo := t.TempDir()
				for _, name := range want {
					path := filepath.Join(repo, name)
					if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o644) != nil {
						t.Fatalf("cannot write %q", path)
					}
				}
				for _, args := range [][]string{
					{"init", "--object-format=" + hash}, {"add", ".", ":!intent"}, {"write-tree"}, {"update-index", option}, {"add", "-N", "intent"},
				} {
					if out, err := exec.Command("git", append([]string{"-C", repo}, args...)...).CombinedOutput(); err != nil {
						t.Fatalf("git %v: %v\n%s", args, err, out)
					}
				}
				var parts []Index
				for name := "index"; name != ""; name = parts[len(parts)-1].Shared {
					parts = append(parts, parseWithCorruption(t, filepath.Join(repo, ".git", name)))
				}
				tracked := append(slices.Clone(want), "", "dir/", "dir/sub/")
				for _, path := range append(slices.Clone(tracked), "a/", "dir", "dir/n", "dir/sub", "sub/") {
					if got := slices.ContainsFunc(parts, func(x Index) bool { return x.Has(path) }); got != slices.Contains(tracked, path) {
						t.Errorf("Has(%q) is %t", path, got)
					}
				}
			})
		}
	}
}

// parseWithCorruption also checks that no truncation or changed byte causes a panic.
func parseWithCorruption(t *testing.T, path string) Index {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i := range data {
		_, _ = Parse(bytes.NewReader(data), int64(i))
		data[i] ^= 0xff
		_, _ = Parse(bytes.NewReader(data), int64(len(data)))
		data[i] ^= 0xff
	}
	index, err := Parse(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return index
}
