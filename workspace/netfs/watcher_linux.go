package netfs

import (
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/podhook/podhook/workspace/inotify"
)

// Watcher uses inotify to record what this client changes in one directory tree.
//
// It records only changes in directories that existed at the previous call of
// Changes, since another client has cached nothing about the inside of a newer
// one. So the cost is that of the changes, not that of the tree.
type Watcher struct {
	root, dir string
	skip      func(dir string) bool
	inotify   *inotify.Instance // nil if inotify is not available

	mu   sync.Mutex
	dirs map[int]string // the path of each watch descriptor
	// changed holds names by watch descriptor. The value is true for a directory.
	changed map[int]map[string]bool
	count   int
	// seen holds up to MaxChanges paths that this client may have cached. It is nil except
	// on SMB, where listing a directory does not reveal that an entry was deleted.
	seen map[string]bool
	// overflowed means that events were lost since the last call of Changes, and
	// outOfWatches that they always will be.
	overflowed, outOfWatches bool
}

// NewWatcher watches the tree at dir, below root, except for the directories for
// which skip returns true. If inotify is not available, its changes are never complete.
func NewWatcher(ctx context.Context, root, dir string, skip func(dir string) bool) *Watcher {
	w := &Watcher{root: root, dir: dir, skip: skip, dirs: map[int]string{}, changed: map[int]map[string]bool{}}
	if isSMB(root) {
		w.seen = map[string]bool{}
	}
	var err error
	if w.inotify, err = inotify.Open(inotify.Entries|inotify.OnlyDirs, w.record); err != nil {
		w.outOfWatches = true
		return w
	}
	w.watch(ctx, []string{dir}, false)
	return w
}

// Close releases the watches. It must not overlap another call.
func (w *Watcher) Close() error {
	if w.inotify == nil {
		return nil
	}
	return w.inotify.Close()
}

// Add watches those of paths that are directories in the tree and are not watched
// yet. It is for directories that another client has created.
func (w *Watcher) Add(ctx context.Context, paths []string) {
	w.watch(ctx, slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		rel, err := filepath.Rel(w.dir, name)
		return err != nil || !filepath.IsLocal(rel)
	}), false)
}

// RevalidateDeleted revalidates the paths that this client has seen and that are not in
// listing, which holds all of the tree's present entries.
func (w *Watcher) RevalidateDeleted(ctx context.Context, listing []string) {
	w.mu.Lock()
	deleted := maps.Clone(w.seen)
	clear(w.seen)
	w.mu.Unlock()
	for _, name := range listing {
		delete(deleted, name)
	}
	w.remember(listing)
	Revalidate(ctx, w.root, slices.Collect(maps.Keys(deleted)))
}

func (w *Watcher) remember(paths []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.seen == nil {
		return
	}
	for _, name := range paths[:min(len(paths), MaxChanges-len(w.seen))] {
		w.seen[name] = true
	}
}

// Changes returns, sorted, the paths that were created, written, renamed or deleted
// since the last call. If complete is false, any path may have changed.
func (w *Watcher) Changes(ctx context.Context) (paths []string, complete bool) {
	if w.inotify != nil {
		w.inotify.Drain()
	}
	w.mu.Lock()
	changed, overflowed, outOfWatches := w.changed, w.overflowed, w.outOfWatches
	w.changed, w.count, w.overflowed = map[int]map[string]bool{}, 0, false
	w.mu.Unlock()

	// Watching comes first, since it also updates the paths below a renamed directory.
	replaced := w.watch(ctx, []string{w.dir}, overflowed)
	w.watch(ctx, w.resolve(changed, true), false)
	if overflowed || outOfWatches {
		return nil, false
	}
	if paths = w.resolve(changed, false); replaced {
		paths = append(paths, w.dir)
	}
	slices.Sort(paths)
	w.remember(paths)
	return paths, true
}

// resolve returns the present paths of changed names, or of the directories among them.
func (w *Watcher) resolve(changed map[int]map[string]bool, onlyDirs bool) (paths []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for wd, names := range changed {
		dir, exists := w.dirs[wd]
		for name, isDir := range names {
			if exists && (isDir || !onlyDirs) {
				paths = append(paths, path.Join(dir, name))
			}
		}
	}
	return paths
}

// watch adds watches for the trees at dirs, and reports whether any was new or
// renamed. Unless rescan is set, it does not descend into the other directories.
func (w *Watcher) watch(ctx context.Context, dirs []string, rescan bool) (added bool) {
	trees := make([]Tree, len(dirs))
	for i, dir := range dirs {
		trees[i] = Tree{Path: dir, Depth: AnyDepth}
	}
	entries := List(ctx, w.root, trees, func(dir string) bool {
		if w.inotify == nil || w.skip(dir) {
			return false
		}
		wd, err := w.inotify.Add(filepath.Join(w.root, dir))
		w.mu.Lock()
		defer w.mu.Unlock()
		if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.ENOMEM) {
			w.outOfWatches = true
		}
		if err != nil || w.outOfWatches {
			return false
		}
		isNew := w.dirs[wd] != dir
		w.dirs[wd], added = dir, added || isNew
		return isNew || rescan
	})
	w.remember(entries)
	if ctx.Err() != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.overflowed = true // some directories were not reached
	}
	return added
}

func (w *Watcher) record(e inotify.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wd, name := e.Watch, e.Name
	switch {
	case e.Removed: // the directory was deleted, which its parent records
		w.count -= len(w.changed[wd])
		delete(w.changed, wd)
		delete(w.dirs, wd)
	case e.Overflow, w.count >= MaxChanges:
		w.overflowed = true
	case name != "":
		if w.changed[wd] == nil {
			w.changed[wd] = map[string]bool{}
		}
		if _, seen := w.changed[wd][name]; !seen {
			w.count++
		}
		w.changed[wd][name] = e.IsDir
	}
}
