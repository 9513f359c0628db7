//go:build linux

package mirror

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// The baseline is compared with a map, across merges, checkpoints and compactions.
func TestRandomBaselineEdits(t *testing.T) {
	forSeeds(t, 2, func(r *fixture, e editor) {
		dirs := []string{"", "a", "a-b", "a/b", "a/b/a", "b"}
		model := map[string]change{}
		for round := range 25 {
			must(r, useIndex(r.outside.at("index"), func(x *index) error {
				set := func(c change) {
					if x.set(c); c.kind == kindNone {
						delete(model, c.path())
					} else {
						model[c.path()] = c
					}
				}
				for _, path := range dirs[1:] {
					dir, name := split(path)
					set(change{dir, entry{name: name, kind: kindDir}})
				}
				for range e.IntN(1 << e.IntN(15)) {
					set(change{dirs[e.IntN(len(dirs))], entry{name: fmt.Sprint(e.IntN(3000)), kind: []kind{kindNone, kindFile, kindFile}[e.IntN(3)], size: int64(round)}})
				}
				if gone := dirs[1+e.IntN(len(dirs)-1)]; e.IntN(3) == 0 {
					dir, name := split(gone)
					set(change{dir, entry{name: name}})
					maps.DeleteFunc(model, func(path string, _ change) bool { return strings.HasPrefix(path, gone+"/") })
				}
				var got []change
				for _, dir := range dirs {
					for child := range x.children(dir, "") {
						got = append(got, change{dir, x.get(dir, child.name)})
					}
				}
				if !slices.Equal(got, slices.SortedFunc(maps.Values(model), compareChanges)) {
					return fmt.Errorf("in round %d, the baseline's %d entries differ from the model's %d", round, len(got), len(model))
				}
				return nil
			}))
		}
	})
}
