//go:build linux

package mirror

import (
	"strings"
	"testing"
)

func TestIncludes(t *testing.T) {
	for name, tt := range map[string]struct {
		include     Include
		back        string
		notIncluded []Skipped
	}{
		"in a heavy directory":   {include: Include{Pattern: "out/*/a*l"}, back: "out/x/a.xml out/y/a.xml"},
		"at any depth":           {include: Include{Pattern: "**/*.xml"}, back: ".git/objects/ab/a.xml logs/deep/a.xml out/x/a.xml out/y/a.xml"},
		"a directory":            {include: Include{Pattern: "logs/deep"}, back: "logs/deep/a.xml logs/deep/b"},
		"an excluded file":       {include: Include{Pattern: "*.tmp"}, back: "a.tmp"},
		"with exceptions":        {include: Include{Pattern: "**/a.xml", Except: []string{"out/y", "*/*/ab", "logs/*"}}, back: "out/x/a.xml"},
		"a chain of links":       {include: Include{Pattern: "out/l/file"}, back: "logs/deep/b out/l/file out/l/next"},
		"a link before wildcard": {include: Include{Pattern: "out/l/dir/*.xml"}, back: "logs/deep/a.xml out/l/dir"},
		"a link after wildcard":  {include: Include{Pattern: "out/l/d*/*.xml"}},
		"following links":        {include: Include{Pattern: "out/l/d*/*.xml", FollowLinks: true}, back: "logs/deep/a.xml out/l/dir"},
		"a cycle":                {include: Include{Pattern: "out/loop/**/b", FollowLinks: true}, back: "out/loop/self"},
		"a link that leaves":     {include: Include{Pattern: "out/away/a"}, notIncluded: []Skipped{{"out/away", UnfollowedLink}}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t)
			r.tree.HeavyFiles, r.tree.Exclude = 2, []string{"logs", "*.tmp"}
			r.pod.write(".gitignore", "out")
			r.pod.touch("out/x/a.xml", "out/x/b", "out/y/a.xml", "out/z/b", "logs/deep/a.xml", "logs/deep/b", "a.tmp", ".git/objects/ab/a.xml")
			r.pod.link("out/l/file", "next")
			r.pod.link("out/l/next", r.pod.at("logs/deep/b"))
			r.pod.link("out/l/dir", "../../logs/deep")
			r.pod.link("out/loop/self", ".")
			r.pod.link("out/away", "/usr")
			r.pull()

			r.tree.Include = []Include{tt.include}
			equal(t, r.pull().NotIncluded, tt.notIncluded)
			back := func() (names []string) {
				for _, name := range []string{".git/objects/ab/a.xml", "out/z"} {
					if r.local.snapshot()[name] != "" {
						names = append(names, name)
					}
				}
				return append(names, r.local.files()[1:]...)
			}
			equal(t, strings.Join(back(), " "), tt.back)
			r.assertNoChanges()

			for _, name := range strings.Fields(tt.back) {
				r.pod.remove(name)
			}
			r.pull()
			equal(t, back(), nil)
		})
	}
}
