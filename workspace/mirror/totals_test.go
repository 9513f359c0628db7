//go:build linux

package mirror

import (
	"path"
	"slices"
	"strings"
	"testing"
)

func TestLargestDirsAreThoseThatAUserWouldExclude(t *testing.T) {
	for files, want := range map[string]string{
		".venv/lib/a/f .venv/lib/b/f .venv/bin/f src/f":        ".venv src",
		".venv/lib/a/f .venv/lib/b/f":                          ".venv",
		"api/.venv/lib/f api/.venv/bin/f api/src/f":            "api/.venv api/src",
		"p/a/node_modules/x/f p/a/node_modules/.bin/f p/b/f f": "p/a/node_modules . p/b",
		"env/lib/f env/bin/f env/share/f":                      "env",
		"data/raw/1/f data/raw/12/f":                           "data/raw",
	} {
		var changes []change
		for file := range strings.FieldsSeq(files) {
			dir, name := path.Split(file)
			changes = append(changes, change{dir: strings.TrimSuffix(dir, "/"), entry: entry{name: name, kind: kindFile}})
		}
		var got []string
		for _, dir := range totals(slices.Values(changes), 1).LargestDirs {
			got = append(got, dir.Path)
		}
		equal(t, strings.Join(got, " "), want)
	}
}
