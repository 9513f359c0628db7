package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/podhook/podhook/hook/agent/wire"
)

// switchUser changes the agent process's user, and sets the umask. It is idempotent.
func switchUser(id wire.Identity) error {
	if syscall.Umask(0o022); id.WorldWritable {
		syscall.Umask(0)
	}
	mounts := mountPoints()
	for _, dir := range id.Dirs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		chownTree(dir, id, mounts)
		_ = os.Chtimes(dir, time.Time{}, time.Now()) // the mtime shows when a directory on a PVC was last used
	}
	if os.Geteuid() != 0 || id.KeepUser {
		return nil
	}
	err := syscall.Setgroups(id.Groups)
	if err == nil {
		err = syscall.Setgid(id.GID)
	}
	if err == nil {
		err = syscall.Setuid(id.UID)
	}
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("switching to uid %d: %w", id.UID, err)
	}
	return nil
}

func canChown(dir string, uid int) bool { return dir != "" && probeOwnership(dir, uid).canChown }

// chownTree chowns everything in dir to a user, and gives the owner full access to
// each directory, because git cannot clean a read-only one such as Go's module cache.
// Errors are ignored; a later probe checks whether the user can write.
func chownTree(dir string, id wire.Identity, mounts map[string]bool) {
	mayChown := canChown(dir, id.UID)
	walkTree(dir, mounts, mayChown || id.WorldWritable, func(root *os.Root, name string, info fs.FileInfo) {
		if present, _ := owner(info); mayChown && present != id.UID {
			_ = root.Lchown(name, id.UID, id.GID)
		}
		mode := info.Mode()
		if info.IsDir() {
			mode |= 0o700
		}
		if info.IsDir() && id.ClearSetgid {
			mode &^= fs.ModeSetgid
		}
		if id.WorldWritable && mode&0o204 == 0o204 { // neither read-only nor private
			mode |= 0o022
		}
		if mode != info.Mode() {
			_ = root.Chmod(name, mode)
		}
	})
}

// chownCheckout keeps every mode, since extracted archives have their own.
func chownCheckout(request wire.ChownCheckout) (emptyReply, error) {
	skip := mountPoints()
	for _, dir := range request.Dirs {
		skip[dir] = true
	}
	for _, dir := range append(slices.Clone(request.Dirs), request.Root) {
		walkTree(dir, skip, true, func(root *os.Root, name string, info fs.FileInfo) {
			if present, _ := owner(info); present == request.UID || present != 0 && dir == request.Root {
				return
			}
			_ = root.Lchown(name, request.UID, request.GID) // if the step needs this file, it says so
			if info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 && !info.IsDir() {
				_ = root.Chmod(name, info.Mode())
			}
		})
	}
	return emptyReply{}, nil
}

// walkTree visits dir and each directory in it before reading it, and the other entries
// concurrently if withFiles is set. It does not follow symlinks. The paths to skip include
// the mounts below dir, because a template's volume may be shared by many projects.
func walkTree(dir string, skip map[string]bool, withFiles bool, visit func(root *os.Root, name string, info fs.FileInfo)) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	visitEntry := func(name string) {
		if info, err := root.Lstat(name); err == nil {
			visit(root, name, info)
		}
	}
	var workers errgroup.Group
	workers.SetLimit(chownWorkers)
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, _ error) error {
		switch skipped := name != "." && skip[filepath.Join(dir, name)]; {
		case entry == nil:
		case entry.IsDir() && skipped:
			return fs.SkipDir
		case entry.IsDir():
			visitEntry(name)
		case withFiles && !skipped:
			workers.Go(func() error {
				visitEntry(name)
				return nil
			})
		}
		return nil
	})
	_ = workers.Wait()
}
