package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// shareWorkers hides the latency of network storage.
const shareWorkers = 16

// workRoot is the runner's view of a work directory that it shares with a job
// through the group gid. Names are relative to it.
type workRoot struct {
	*os.Root
	gid int
	// fixedGroup is PVC.FixedGroup.
	fixedGroup bool
}

func (r workRoot) rel(name string) string {
	rel, _ := within(r.Name(), name)
	return rel
}

// open does not wait for a writer if name is a pipe.
func (r workRoot) open(name string) (*os.File, error) {
	return r.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// share gives the group the owner's permissions.
// Failures are ignored: the runner may not own the entry, and some file systems
// have no modes. Whether the job can write is probed from its own side.
func (r workRoot) share(name string) {
	file, err := r.open(name)
	if err != nil {
		return
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return
	}
	if groupOf(info) != r.gid && !r.fixedGroup {
		_ = file.Chown(-1, r.gid)
	}
	if mode := info.Mode() | info.Mode()&0o700>>3; mode != info.Mode() {
		_ = file.Chmod(mode)
	}
}

// makeShared creates a directory, and shares it and its parents. None of them keeps the
// setgid bit that an fsGroup gives the volume, since all that a job makes would inherit it.
func (r workRoot) makeShared(dir string) error {
	if err := r.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for ; dir != "."; dir = path.Dir(dir) {
		r.clearSetgid(dir)
		r.share(dir)
	}
	r.share(".") // without its setgid bit the kubelet would apply the fsGroup again
	return nil
}

// clearSetgid clears the bit of dir, and of the directories that have inherited it.
func (r workRoot) clearSetgid(dir string) {
	var workers errgroup.Group
	workers.SetLimit(shareWorkers)
	var visit func(dir string)
	visit = func(dir string) {
		info, err := r.Lstat(dir)
		if err != nil || !info.IsDir() || info.Mode()&fs.ModeSetgid == 0 || r.Chmod(dir, info.Mode()&^fs.ModeSetgid) != nil {
			return
		}
		entries, _ := fs.ReadDir(r.FS(), dir)
		for _, entry := range entries {
			if name := path.Join(dir, entry.Name()); entry.IsDir() && !workers.TryGo(func() error { visit(name); return nil }) {
				visit(name)
			}
		}
	}
	visit(dir)
	_ = workers.Wait()
}

func anyMode(fs.DirEntry) bool { return true }

// notPrivate is true of an entry that more than its owner can read.
func notPrivate(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Mode()&0o044 != 0
}

// shareTree shares what is wanted in dir, except the directories that skip names.
func (r workRoot) shareTree(ctx context.Context, dir string, skip []string, wanted func(fs.DirEntry) bool) {
	var workers errgroup.Group
	workers.SetLimit(shareWorkers)
	_ = fs.WalkDir(r.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && slices.Contains(skip, name):
			return fs.SkipDir
		case entry.IsDir() || entry.Type().IsRegular():
			workers.Go(func() error {
				if wanted(entry) {
					r.share(name)
				}
				return nil
			})
		}
		return ctx.Err()
	})
	_ = workers.Wait()
}

// stage copies a binary to name, where a pod's user can read it.
func (r workRoot) stage(source, name string) error {
	_ = r.Remove(name) // left by an earlier job
	err := r.makeShared(path.Dir(name))
	if err == nil {
		err = r.copyFile(source, name)
	}
	if err != nil {
		return fmt.Errorf("staging %s: %w", source, err)
	}
	r.share(name)
	return nil
}

// copyFile makes a file that every user can read, and run if source can be run.
func (r workRoot) copyFile(source, name string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if info.Mode()&0o100 != 0 {
		mode = 0o755
	}
	out, err := r.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// inlineLinks replaces each action in dir that is a symlink into cache, which the
// pod cannot see, with a copy. A link to anywhere else may have been created by the job.
func (r workRoot) inlineLinks(dir, cache string) error {
	cache, err := filepath.EvalSymlinks(cache)
	if err != nil {
		return nil //nolint:nilerr // without a cache there are no links to it
	}
	return fs.WalkDir(r.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Type() == fs.ModeSymlink {
			if target, err := filepath.EvalSymlinks(filepath.Join(r.Name(), name)); err == nil && contains(cache, target) {
				return r.inline(name, target)
			}
		}
		if _, err := r.Lstat(name + ".completed"); err == nil && entry.IsDir() {
			return fs.SkipDir // an unpacked action
		}
		return nil
	})
}

func (r workRoot) inline(link, target string) error {
	partial := link + "." + rand.Text()
	defer r.RemoveAll(partial) //nolint:errcheck // gone unless something failed or another call was quicker
	err := filepath.WalkDir(target, func(source string, entry fs.DirEntry, err error) error {
		name := partial + strings.TrimPrefix(source, target)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return r.Mkdir(name, 0o755)
		case entry.Type() == fs.ModeSymlink:
			to, err := os.Readlink(source)
			if err != nil {
				return err
			}
			return r.Symlink(to, name)
		}
		return r.copyFile(source, name)
	})
	if err != nil {
		return err
	}
	_ = r.Remove(link) // an overlapping call may have replaced it
	if err := r.Rename(partial, link); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// removeIrregular removes name, or the link above it that leads out of the root.
func (r workRoot) removeIrregular(name string) error {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := r.Lstat(dir); err == nil && !info.IsDir() {
			name = dir
		}
	}
	if err := r.RemoveAll(name); err != nil {
		return err
	}
	return r.makeShared(path.Dir(name))
}
