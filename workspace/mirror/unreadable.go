package mirror

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// FindUnreadable returns, sorted, the files in the local directory root that includes match
// and that this process may not read, and such directories on the way to a match. It looks
// at the slash-separated paths in from, and below them. The empty path is root itself.
func FindUnreadable(ctx context.Context, root string, includes []Include, from []string) []string {
	const parallelism = 16 // hides the latency of network storage
	w := unreadableWalk{root: root, followed: map[string]bool{}}
	w.workers.SetLimit(parallelism)
	globs, starts := compileIncludes(includes), map[string]bool{}
	for _, path := range from {
		starts[path] = true
	}
	for path := range starts {
		covered := false
		for dir := path; dir != "" && !covered; covered = starts[dir] {
			dir, _ = split(dir)
		}
		if state := globs.at(path); !covered && state.open() {
			w.workers.Go(func() error {
				if info, err := os.Lstat(filepath.Join(root, path)); err == nil {
					w.visit(ctx, path, info.Mode().Type(), state)
				}
				return nil
			})
		}
	}
	_ = w.workers.Wait()
	slices.Sort(w.found)
	return w.found
}

type unreadableWalk struct {
	root    string
	workers errgroup.Group

	mu    sync.Mutex
	found []string
	// followed holds the directories that a symlink has led to.
	followed map[string]bool
}

func (w *unreadableWalk) visit(ctx context.Context, path string, mode fs.FileMode, state globState) {
	dir, _ := split(path)
	k, local := kindFile, filepath.Join(w.root, path)
	switch mode {
	case fs.ModeDir:
		k = kindDir
	case fs.ModeSymlink:
		k = kindLink
	}
	if !state.needs(dir, k) || ctx.Err() != nil {
		return
	}
	if k == kindLink && w.leadsToNewDir(local) {
		k = kindDir
	}
	if !mayRead(local, k == kindDir) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.found = append(w.found, path)
		return
	}
	if k != kindDir {
		return
	}
	entries, _ := os.ReadDir(local) // whoever reads it next reports an error
	for _, e := range entries {
		visit := func() error {
			w.visit(ctx, join(path, e.Name()), e.Type(), state.step(e.Name()))
			return nil
		}
		if !e.IsDir() || !w.workers.TryGo(visit) {
			_ = visit()
		}
	}
}

// leadsToNewDir reports whether a symlink is the first to lead to some directory in the tree.
func (w *unreadableWalk) leadsToNewDir(link string) bool {
	target, err := filepath.EvalSymlinks(link)
	if _, inside := relative(w.root, target); err != nil || !inside {
		return false
	}
	info, err := os.Stat(target)
	w.mu.Lock()
	defer w.mu.Unlock()
	isNew := !w.followed[target]
	w.followed[target] = true
	return isNew && err == nil && info.IsDir()
}
