package workflow

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/podhook/podhook/workspace/mirror"
)

// describe writes an include as its pattern, "!" before each exception, and "@" if it follows links.
func describe(includes []mirror.Include) string {
	var all []string
	for _, i := range includes {
		text := strings.Join(append([]string{"/" + i.Pattern}, i.Except...), "!")
		if i.FollowLinks {
			text += "@"
		}
		all = append(all, text)
	}
	return strings.Join(all, " ")
}

func TestPatterns(t *testing.T) {
	t.Setenv("HOME", "/home/r")
	for expression, want := range map[string]string{
		`success() && HashFiles ('a/*.xml', './b/', 'it''s') != ''`:       "/a/*.xml /b /it's",
		`format('hashFiles(''no'') {0}', hashFiles('**/go.sum'))`:         "/**/go.sum",
		"hashFiles('a\n  # note\n\r\n b \r\n!!c')":                        "/a /b /c",
		`hashFiles('a', '!a/b', 'c', '! **/d/', '!e/**', '!f?', '!/g')`:   "/a!a/b!**/d/*!e/**/* /c!**/d/*!e/**/*",
		`hashFiles('--follow-symbolic-links', 'a/**/**/b')`:               "/a/**/b@",
		`hashFiles('a?[0-9]x', '??', '[a]b', 'c\[d', '{e,f}', 'g[', '.')`: "/a*x /* /ab /c[d /{e,f} /g[ /",
		`hashFiles('/home/r/w/a', '~/*/b', '/home', '/etc/c')`:            "/a /b /",
		`hashFiles('/**/w/a')`:                                         "/**/w/a /a",
		`hashFiles(format('{0}/{1}{{', github.workspace, 'a'))`:        "/a{",
		`hashFiles(format('{0}/v-{1}.sum', matrix.dir, f(a, b)), 'c')`: "/**/v-*.sum /c unknown",
		`hashFiles(inputs.path, format('{0}/**', env['x']))`:           " unknown",
		`hashFiles('a' || 'b')`:                                        " unknown",
		`hashFiles('***/a', '!***')`:                                   "/**/a unknown",
		`hashFiles('a', 'b`:                                            "/a unknown",
	} {
		access := Job{Calls: FindCalls(expression)}.Access("/home/r/w", "")
		got := describe(access.Reads)
		if len(access.Unknown) > 0 {
			got += " unknown"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", expression, got, want)
		}
	}
}

func TestActions(t *testing.T) {
	top := t.TempDir()
	composite := func(steps string) string { return "runs: {using: composite, steps: [" + steps + "]}" }
	for name, text := range map[string]string{
		"w/ci/action.yaml": "\ufeff# hashFiles('comment')\r\n" + composite(`{uses: o/r/sub@release/v1}, {uses: ./ci}, {uses: "docker://a"}, {uses: o/late@v1}`),
		"a/o/r/release/v1/sub/action.yml": composite(`{if: "hashFiles('if')", uses: $/other},
			{run: "echo don't hashFiles('text') ${{ format('}}{0}', hashFiles('run')) }}"}`),
		"a/o/r/release/v1/other/action.yml": `inputs: {key: {description: "${{ hashFiles('text') }}", default: "${{ hashFiles('default') }}"}}`,
		"w/js/action.yml":                   "runs: {using: node20, main: dist/main.js, post: ../post.js, pre: ../../outside.js}",
		"w/box/action.yml":                  "runs: {using: docker, image: Dockerfile}",
		"a/o/dynamic/v1/action.yml":         composite(`{with: {key: "${{ hashFiles(inputs.path) }}"}}`),
		"a/o/broken/v1/action.yml":          "composite: [",
		"a/actions/checkout/v1/action.yml":  "runs:\n  plugin: checkout",
		"a/o/conditions/v1/action.yml":      `runs: {main: a.js, pre-if: "hashFiles('pre')", post-if: "hashFiles('post')"}`,
		"a/o/describes/v1/action.yml":       composite(`{with: {description: "${{ hashFiles('input') }}"}}`),
		"a/o/node/v1/action.yml":            "runs: {using: node20}\ninputs: {plugin: {}}",
	} {
		name = filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	type result struct {
		Reads, Unknown string
		Writes         bool
	}
	for uses, want := range map[string]result{
		"./ci":                     {Reads: "/ci/action.yml /ci/action.yaml /if /default /run"},
		"./js":                     {Reads: "/js/action.yml /js/dist/main.js /post.js /js/action.yaml"},
		"./box":                    {Reads: "/box/action.yml /box/Dockerfile /box/action.yaml"},
		"./missing":                {Reads: "/missing/action.yml /missing/action.yaml"},
		"o/conditions@v1":          {Reads: "/pre /post"},
		"o/describes@v1":           {Reads: "/input"},
		"o/node@v1":                {},
		"***/r/other@release/v1":   {Reads: "/default"},
		"actions/checkout@v1":      {Writes: true},
		"o/dynamic@v1":             {Unknown: `"hashFiles(inputs.path)" in the action "o/dynamic@v1" has a pattern that only the runner knows`},
		"o/broken@v1":              {Unknown: `action.yml of the action "o/broken@v1" cannot be read`, Writes: true},
		"o/r/***/other@release/v1": {Unknown: `the action "o/r/***/other@release/v1" was not found`, Writes: true},
		"***@v1":                   {Unknown: `the action "***@v1" was not found`, Writes: true},
	} {
		access := Job{Uses: []string{uses}}.Access(top+"/w", top+"/a")
		if diff := cmp.Diff(want, result{describe(access.Reads), strings.Join(access.Unknown, "; "), access.Writes}); diff != "" {
			t.Errorf("%s:\n%s", uses, diff)
		}
	}
}
