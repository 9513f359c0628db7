// Package workflow finds out what GitHub's runner itself reads and writes in a job's
// workspace. The runner evaluates hashFiles() and loads local actions on its own disk,
// and does not tell the hook.
package workflow

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podhook/podhook/workspace/mirror"
)

// Masked replaces secrets in the runner's log, from which a Job is read.
const Masked = "***"

const (
	maxManifest  = 1 << 20
	maxManifests = 1000
	// maxPatternBytes keeps the includes well within one copy request.
	maxPatternBytes = 256 << 10
)

// Job is what the job message says of a job's steps.
type Job struct {
	// Calls are the calls of hashFiles(), as FindCalls returns them.
	Calls []string `json:"calls,omitempty"`
	// Uses are the steps' actions, in a workflow's syntax.
	Uses []string `json:"uses,omitempty"`
	// Unreadable, if set, says why the steps are not known.
	Unreadable string `json:"unreadable,omitempty"`
}

// Access is what the runner does in the workspace.
type Access struct {
	// Reads matches all that it is known to read, and may match more.
	Reads []mirror.Include
	// Unknown has a clause for each reason why it may read other files.
	Unknown []string
	// Writes is set if it may write, as it does for a plugin action such as actions/checkout@v1.
	Writes bool
	// Plugin is set if the job is known to have such an action.
	Plugin bool
}

// Access reads the manifests of the job's actions, as far as the runner has them now.
// The arguments are the runner's directories.
func (j Job) Access(workspace, actions string) Access {
	f := finder{workspace: workspace, actions: actions, seen: map[string]bool{}}
	if j.Unreadable != "" {
		f.Unknown, f.Writes = []string{j.Unreadable}, true
	}
	f.addCalls(j.Calls, "the workflow")
	for _, uses := range j.Uses {
		f.addAction(uses, "")
	}
	return f.Access
}

type finder struct {
	Access
	workspace, actions string
	// seen holds the action directories that have been visited.
	seen         map[string]bool
	patternBytes int
}

func (f *finder) unknown(format string, args ...any) {
	if clause := fmt.Sprintf(format, args...); !slices.Contains(f.Unknown, clause) {
		f.Unknown = append(f.Unknown, clause)
	}
}

func (f *finder) read(includes ...mirror.Include) {
	for _, include := range includes {
		if f.patternBytes += len(include.Pattern) + len(strings.Join(include.Except, "/")) + 8; f.patternBytes > maxPatternBytes {
			f.unknown("the job has more than %d KiB of patterns", maxPatternBytes>>10)
			return
		}
		f.Reads = append(f.Reads, include)
	}
}

func (f *finder) addCalls(calls []string, source string) {
	for _, call := range calls {
		includes, known := includesOf(call, f.workspace)
		if f.read(includes...); !known {
			f.unknown("%.200q in %s has a pattern that only the runner knows", call, source)
		}
	}
}

// addAction adds the action that a step uses. repository is the directory of the
// downloaded action that has the step, if any.
func (f *finder) addAction(uses, repository string) {
	uses = strings.ReplaceAll(uses, `\`, "/")
	name, ref, _ := strings.Cut(uses, "@")
	inside, sameRepository := strings.CutPrefix(uses, "$/")
	switch parts := strings.SplitN(name+"/", "/", 3); {
	case strings.HasPrefix(uses, "docker://"):
		return
	case uses == "." || strings.HasPrefix(uses, "./"):
		if f.addManifest(uses, filepath.Join(f.workspace, uses), ""); !strings.Contains(uses, Masked) {
			return
		}
		repository = ""
	case sameRepository && repository == "": // the workflow's repository, at a commit
		repository = filepath.Join(f.actions, Masked, Masked, Masked)
	case sameRepository:
	case len(parts) == 3:
		repository, inside = filepath.Join(f.actions, parts[0], parts[1], ref), parts[2]
	default:
		repository = ""
	}
	candidates := []string{repository}
	if repository == "" || strings.Contains(repository, Masked) {
		candidates, _ = filepath.Glob(repository)
	}
	if len(candidates) == 0 || strings.Contains(inside, Masked) {
		f.unknown("the action %.200q was not found", uses)
		f.Writes = true
	}
	for _, dir := range candidates {
		f.addManifest(uses, filepath.Join(dir, inside), dir)
	}
}

// addManifest adds the action in dir. It may be missing: a step can create a local action,
// and the runner downloads the actions that a local one uses only when it gets to it.
func (f *finder) addManifest(uses, dir, repository string) {
	if f.seen[dir] {
		return
	}
	if f.seen[dir] = true; len(f.seen) > maxManifests {
		f.unknown("the job has more than %d actions", maxManifests)
		return
	}
	readOwn := func(name string) {
		if local := path.Join(uses, name); repository == "" && name != "" && filepath.IsLocal(local) {
			f.read(mirror.Include{Pattern: local})
		}
	}
	for _, name := range []string{"action.yml", "action.yaml"} {
		readOwn(name)
		document, err := readManifest(filepath.Join(dir, name), repository == "")
		if err != nil {
			f.unknown("%s of the action %.200q cannot be read", name, uses)
			f.Writes = true
			continue
		}
		eachScalar(document, "", func(key, text string) {
			switch {
			case key == ".runs.plugin":
				f.Writes, f.Plugin = true, true
			case key == ".runs.main", key == ".runs.pre", key == ".runs.post", key == ".runs.image" && !strings.HasPrefix(text, "docker://"):
				readOwn(text) // the runner checks that it exists
			case key == ".runs.steps.uses":
				f.addAction(text, repository)
			case slices.Contains([]string{".runs.steps.if", ".runs.pre-if", ".runs.post-if"}, key) && !strings.Contains(text, "${{"):
				f.addCalls(FindCalls(text), fmt.Sprintf("the action %.200q", uses))
			case strings.HasPrefix(key, ".runs.") || !strings.HasSuffix(key, ".description"):
				f.addCalls(embeddedCalls(text), fmt.Sprintf("the action %.200q", uses))
			}
		})
	}
}

// readManifest returns an empty document for a file that is missing, or that has nothing of interest.
// A local action's manifest always names files that the runner needs.
func readManifest(name string, local bool) (*yaml.Node, error) {
	var document yaml.Node
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, err
	case err != nil || !info.Mode().IsRegular():
		return &document, nil //nolint:nilerr // the runner finds no action there either
	case info.Size() > maxManifest:
		return nil, errors.New("too large")
	}
	data, err := os.ReadFile(name)
	text := strings.ToLower(strings.ReplaceAll(string(data), "\x00", "")) // UTF-16 has NUL bytes
	if local || slices.ContainsFunc([]string{hashFiles, "composite", "plugin"}, func(word string) bool { return strings.Contains(text, word) }) {
		err = yaml.Unmarshal(data, &document)
	}
	return &document, err
}

// eachScalar calls visit for each value, with the keys that lead to it.
func eachScalar(node *yaml.Node, key string, visit func(key, text string)) {
	if node.Kind == yaml.AliasNode && node.Alias.Kind == yaml.ScalarNode {
		node = node.Alias
	}
	if node.Kind == yaml.ScalarNode {
		visit(key, node.Value)
	}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode {
			eachScalar(child, key, visit)
		} else if i%2 == 1 {
			eachScalar(child, key+"."+strings.ToLower(node.Content[i-1].Value), visit)
		}
	}
}
