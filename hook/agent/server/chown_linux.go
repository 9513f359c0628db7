package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/moby/sys/mountinfo"

	"github.com/podhook/podhook/hook/agent/wire"
)

// chownWorkers is the concurrency that hides the latency of network storage.
const chownWorkers = 16

func chownAll(request wire.Chown) error {
	storage := probeOwnership(request.Root, request.UID)
	if storage.creator == request.UID && !storage.canChown {
		return nil // that user already owns everything the agent could change
	}
	w := &chownWalker{
		uid: request.UID, gid: request.GID, skipUIDs: request.SkipUIDs,
		ownership: storage, mounts: mountPoints(), semaphore: make(chan struct{}, chownWorkers),
	}
	// A job that had no cleanup still owns the workspace itself.
	if info, err := os.Lstat(request.Root); err == nil && info.IsDir() && !w.mounts[request.Root] {
		w.recordError(w.grantEntry(request.Root, info))
	}
	w.grantTree(request.Root)
	w.workers.Wait()
	if w.failed > 0 {
		return fmt.Errorf("%d files remain inaccessible to uid %d, for example: %w", w.failed, w.uid, w.firstErr)
	}
	return nil
}

// mountPoints returns the set of mount points. It is empty in a sandbox without
// /proc/self/mountinfo.
func mountPoints() map[string]bool {
	mounts, _ := mountinfo.GetMounts(nil)
	points := map[string]bool{}
	for _, mount := range mounts {
		points[mount.Mountpoint] = true
	}
	return points
}

// chownWalker gives the user uid, who is in the group gid, access to files.
type chownWalker struct {
	uid, gid int
	skipUIDs []int
	ownership
	mounts    map[string]bool
	semaphore chan struct{}
	workers   sync.WaitGroup

	mu       sync.Mutex
	failed   int
	firstErr error
}

// grantTree makes everything in dir readable and removable. It does not follow
// symlinks or enter other volumes, which the runner does not mount and other jobs may
// share.
func (w *chownWalker) grantTree(dir string) {
	entries, err := os.ReadDir(dir)
	if !errors.Is(err, fs.ErrPermission) { // not owned by the job, such as lost+found
		w.recordError(err)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Type()&fs.ModeSymlink != 0 || w.mounts[path] {
			continue
		}
		info, err := entry.Info()
		if err == nil {
			err = w.grantEntry(path, info)
		}
		w.recordError(err)
		if !entry.IsDir() {
			continue
		}
		select {
		case w.semaphore <- struct{}{}:
			w.workers.Go(func() {
				defer func() { <-w.semaphore }()
				w.grantTree(path)
			})
		default:
			w.grantTree(path)
		}
	}
}

// grantEntry chowns an entry if the agent is permitted to, which preserves its mode.
// Otherwise it grants access to the group.
func (w *chownWalker) grantEntry(path string, info fs.FileInfo) error {
	uid, _ := owner(info)
	switch {
	case slices.Contains(w.skipUIDs, uid):
		return nil
	case uid != w.uid && w.canChown && os.Lchown(path, w.uid, w.gid) == nil, uid == w.uid:
		if info.IsDir() && info.Mode()&0o700 != 0o700 {
			return os.Chmod(path, info.Mode()|0o700)
		}
		return nil
	case info.IsDir():
		return w.grantGroup(path, info, 0o770)
	default:
		return w.grantGroup(path, info, 0o060)
	}
}

// grantGroup adds the grant bits to the mode of an entry that the agent's user may change.
func (w *chownWalker) grantGroup(path string, info fs.FileInfo, grant fs.FileMode) error {
	uid, gid := owner(info)
	if uid == w.uid || (uid != w.creator && !w.canChown) {
		return nil
	}
	if gid != w.gid {
		if err := os.Chown(path, -1, w.gid); err != nil {
			return err
		}
	}
	// In a sticky directory only an entry's owner may remove it.
	if mode := (info.Mode() | grant) &^ fs.ModeSticky; mode != info.Mode() {
		return os.Chmod(path, mode)
	}
	return nil
}

func (w *chownWalker) recordError(err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failed++; w.firstErr == nil {
		w.firstErr = err
	}
}
