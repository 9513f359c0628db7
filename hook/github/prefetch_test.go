package github

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/podhook/podhook/workspace"
)

func TestLikelyRuntimes(t *testing.T) {
	for name, test := range map[string]struct {
		manifest, installed string
		musl, forced        bool
		want                string
	}{
		"as it says":          {"runs:\r\n  using: 'node20'\r\n", "node20 node24", false, false, "node20"},
		"on one line":         {"runs: {using: node24, main: a.js}", "node20 node24", false, false, "node24"},
		"a retired version":   {"runs:\n  using: node16", "node20 node24", false, false, "node20"},
		"forced to the newer": {"runs:\n  using: node20", "node20 node24", false, true, "node24"},
		"only the newer":      {"runs:\n  using: node20", "node24", false, false, "node24"},
		"on Alpine":           {"runs:\n  using: node20", "node20 node20_alpine", true, false, "node20_alpine"},
		"not installed":       {"runs:\n  using: node26", "node20 node24", false, false, ""},
		"in a comment":        {"runs:\n  # using: node20\n  using: composite", "node20", false, false, ""},
	} {
		root := t.TempDir()
		files := map[string]string{"_actions/acme/action/v1/action.yml": test.manifest, "_actions/acme/action/v1/sub/action.yaml": test.manifest}
		for version := range strings.FieldsSeq(test.installed) {
			files["externals/"+version+"/bin/node"] = ""
		}
		for file, content := range files {
			file = filepath.Join(root, file)
			if err := cmp.Or(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		dirs := workspace.Dirs{Runtimes: root + "/externals", Inputs: []workspace.Input{{Path: root + "/_actions", Kind: workspace.Actions}}}
		got := strings.Join(likelyRuntimes(dirs, test.musl, func() bool { return test.forced }), " ")
		if got = strings.NewReplacer(dirs.Runtimes+"/", "", "/bin/node", "").Replace(got); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestDefaultsToNode24(t *testing.T) {
	for value, want := range map[string]bool{"true": true, "True": true, "false": false} {
		if got := defaultsToNode24("    \"actions.runner.usenode24bydefault\": {\n      \"value\": \"" + value + "\"\n"); got != want {
			t.Errorf("%s: got %t", value, got)
		}
	}
}
