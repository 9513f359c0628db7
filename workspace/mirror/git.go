package mirror

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/podhook/podhook/workspace/mirror/gitignore"
	"github.com/podhook/podhook/workspace/mirror/gitindex"
)

// Files above these sizes are not read, and the fallback copies more rather
// than less: an ignore file ignores nothing, and an index tracks everything.
const (
	maxIgnoreFile = 1 << 20
	maxGitIndex   = 256 << 20
)

// A gitScope is the Git state that applies to a directory.
type gitScope struct {
	repo    *repo
	ignores *ignoreFile
	ignored bool
	// budget is set while an ignored directory is being measured. sparse is set
	// once it is known to be heavy.
	budget *sizeBudget
	sparse bool
}

// narrow returns the scope of an entry of dir.
func (g gitScope) narrow(dir string, e entry) gitScope {
	if !g.ignored && (g.ignores == nil || e.name == ".git") {
		return gitScope{repo: g.repo}
	}
	path := join(dir, e.name)
	g.ignored = g.ignored || g.ignores.match(path, e.kind == kindDir)
	if g.ignored && (g.sparse || g.budget != nil && g.budget.skipTracked) && g.repo.tracks(path) {
		g.ignored = false
	}
	if !g.ignored {
		g.budget, g.sparse = nil, false
	}
	return g
}

// enterGit adds to a scope the repository and ignore file among the entries.
func (s *scanner) enterGit(p scanDir, sc scope, l listing) scope {
	if s.rules.heavyFiles == 0 || sc.ignored || sc.forced || sc.excluded {
		return sc
	}
	if dotGit := l.kindOf(p, ".git"); dotGit != kindNone {
		gitDir, commonDir := findGitDir(filepath.Join(s.root.path, p.path), dotGit)
		s.watch.dependOn(p.path, filepath.Join(commonDir, "info", "exclude"), s.clock)
		sc.gitScope = gitScope{repo: newRepo(p.path, gitDir), budget: sc.budget, sparse: sc.sparse}
		text, _ := readFileAt(filepath.Join(commonDir, "info"), "exclude", maxIgnoreFile)
		sc.ignores = sc.ignores.extend(p.path, text)
	}
	if l.kindOf(p, ".gitignore") != kindNone {
		text, _ := p.readFile(".gitignore", maxIgnoreFile)
		sc.ignores = sc.ignores.extend(p.path, text)
	}
	return sc
}

func readFileAt(dir, name string, limit int64) ([]byte, error) {
	f, err := openDir(dir)
	if err != nil {
		return nil, err
	}
	defer f.close()
	return f.readFile(name, limit)
}

// findGitDir follows the gitdir and commondir files of a submodule or linked
// worktree.
func findGitDir(workTree string, dotGit kind) (gitDir, commonDir string) {
	pointer := func(dir, name, prefix, otherwise string) string {
		text, err := readFileAt(dir, name, maxPath)
		target, ok := strings.CutPrefix(strings.TrimSpace(string(text)), prefix)
		switch {
		case err != nil || !ok:
			return otherwise
		case filepath.IsAbs(target):
			return target
		}
		return filepath.Join(dir, target)
	}
	gitDir = filepath.Join(workTree, ".git")
	if dotGit != kindFile {
		return gitDir, gitDir
	}
	gitDir = pointer(workTree, ".git", "gitdir: ", gitDir)
	return gitDir, pointer(gitDir, "commondir", "", gitDir)
}

// An ignoreFile is the innermost of the ignore files that apply in a directory.
type ignoreFile struct {
	parent   *ignoreFile
	dir      string
	patterns gitignore.List
	catchAll bool // in this file or one above
}

func (f *ignoreFile) extend(dir string, text []byte) *ignoreFile {
	patterns := gitignore.Parse(string(text))
	if patterns.Empty() {
		return f
	}
	return &ignoreFile{f, dir, patterns, patterns.HasCatchAll() || f != nil && f.catchAll}
}

func (f *ignoreFile) match(path string, isDir bool) bool {
	for ; f != nil; f = f.parent {
		if v := f.patterns.Match(strings.TrimPrefix(path[len(f.dir):], "/"), isDir); v != gitignore.Unmatched {
			return v == gitignore.Ignored
		}
	}
	return false
}

// ignoresContents reports whether dir's contents are ignored although dir is
// not, as with "build/*" or the "*" in a Python virtual environment's
// .gitignore.
func (f *ignoreFile) ignoresContents(dir string) bool {
	if f == nil || !f.catchAll {
		return false
	}
	anyName := join(dir, "\x00")
	return f.match(anyName, false) && f.match(anyName, true)
}

// A repo reports which paths are tracked. A nil repo means no repository.
type repo struct {
	dir, indexFile string
	// indexes reads the index, and the rest of a split one, on first use.
	indexes func() ([2]gitindex.Index, error)
}

func newRepo(dir, gitDir string) *repo {
	indexFile := filepath.Join(gitDir, "index")
	return &repo{dir, indexFile, sync.OnceValues(func() (both [2]gitindex.Index, err error) {
		if both[0], err = readGitIndex(indexFile); errors.Is(err, fs.ErrNotExist) {
			return both, nil
		}
		if err == nil && both[0].Shared != "" {
			both[1], err = readGitIndex(filepath.Join(gitDir, both[0].Shared))
		}
		return both, err
	})}
}

func readGitIndex(path string) (gitindex.Index, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a FIFO
	if err != nil {
		return gitindex.Index{}, err
	}
	defer file.Close()
	return gitindex.Parse(file, maxGitIndex)
}

func (r *repo) tracks(path string) bool {
	if r == nil {
		return false
	}
	both, err := r.indexes()
	key := strings.TrimPrefix(path[len(r.dir):], "/")
	return err != nil || both[0].Has(key) || both[1].Has(key)
}

func (r *repo) tracksBelow(dir string) bool { return r.tracks(dir + "/") }
