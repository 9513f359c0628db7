package github

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/podhook/podhook/workspace"
)

// maxScannedScript limits how much of a step's script is searched for runtimes.
const maxScannedScript = 1 << 20

// namedRuntimes returns the runner's directories in /__e that a step's command, script or
// variables name. Docker mounts them all, so a script can use the runner's Node and npm.
func namedRuntimes(plan workspace.Plan, argv []string, env environment) []string {
	texts := slices.Concat(argv, env.pairs())
	for _, arg := range argv {
		if file := plan.Dirs.RunnerPath(arg); path.Dir(file) == path.Join(plan.Dirs.Root, "_temp") {
			script, _ := readRegular(file, maxScannedScript)
			texts = append(texts, script)
		}
	}
	var dirs []string
	for _, name := range runtimeNames(strings.Join(texts, "\n")) {
		dir := path.Join(plan.Dirs.Runtimes, name)
		if info, err := os.Stat(dir); err == nil && info.IsDir() && !plan.ReplacesRuntime(path.Join(dir, "bin/node")) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// runtimeNames returns each NAME in text's /__e/NAME, once.
func runtimeNames(text string) []string {
	var names []string
	for _, rest := range strings.Split(text, externals+"/")[1:] {
		after := strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz0123456789_")
		if name := rest[:len(rest)-len(after)]; name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
