package mirror

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// mountsKernelFiles reports whether the directory e, at path in the tree, is a
// procfs or sysfs mount, as in a chroot. Their files are not real data, and
// some never reach EOF.
func (r *root) mountsKernelFiles(path string, e entry) bool {
	const rootInode = 1 // the root inode of both; other directories skip the statfs
	var mount unix.Statfs_t
	return e.inode == rootInode && unix.Statfs(filepath.Join(r.path, path), &mount) == nil &&
		(mount.Type == unix.PROC_SUPER_MAGIC || mount.Type == unix.SYSFS_MAGIC)
}

// mountsBelow returns the mount points inside dir, relative to it.
func mountsBelow(dir string) (points []string, err error) {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	for _, mount := range mounts {
		if point, inside := strings.CutPrefix(mount.Mountpoint, dir+"/"); inside {
			points = append(points, point)
		}
	}
	return points, err
}

// otherProcesses returns the directories in /proc of the other processes that this one can see.
func otherProcesses() (dirs []string, err error) {
	entries, err := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil && pid != os.Getpid() {
			dirs = append(dirs, "/proc/"+e.Name())
		}
	}
	return dirs, err
}

// openFiles returns the paths that the processes have open, or have mapped for shared
// writing, and whether it could see them all. A write through mmap causes no inotify
// event until the file is both unmapped and closed.
func openFiles(processes func() ([]string, error)) (paths []string, complete bool) {
	dirs, err := processes()
	for _, dir := range dirs {
		maps, err := os.ReadFile(dir + "/maps")
		for line := range strings.Lines(string(maps)) {
			_, permissions, _ := strings.Cut(line, " ")
			if at := strings.IndexByte(line, '/'); at >= 0 && len(permissions) > 3 && permissions[1] == 'w' && permissions[3] == 's' {
				paths = append(paths, strings.ReplaceAll(strings.TrimSuffix(line[at:], "\n"), `\012`, "\n"))
			}
		}
		var descriptors []os.DirEntry
		if len(maps) > 0 { // not a zombie
			if descriptors, err = os.ReadDir(dir + "/fd"); err != nil {
				if maps, again := os.ReadFile(dir + "/maps"); again == nil && len(maps) == 0 { // it has become one
					continue
				}
			}
		}
		if errors.Is(err, fs.ErrPermission) {
			return nil, false
		}
		for _, descriptor := range descriptors {
			if path, err := os.Readlink(dir + "/fd/" + descriptor.Name()); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths, err == nil
}
