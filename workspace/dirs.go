package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Dirs says which of the runner's directories a job uses, and how.
type Dirs struct {
	// Root is the work directory. A job pod has one volume for all that is in it.
	Root string `json:"root"`
	// Workspace, in Root, is the one directory whose changes the runner reads.
	Workspace string `json:"workspace"`
	// Inputs are the directories that the runner writes for the job.
	Inputs []Input `json:"inputs,omitempty"`
	// Writable lists further directories in Root that the job must be able to write.
	Writable []string `json:"writable,omitempty"`
	// Home, one of Writable, is the home directory of the job.
	Home string `json:"home,omitempty"`
	// Runtimes holds binaries such as Node.js. Each is copied when a step first needs it.
	Runtimes string `json:"runtimes,omitempty"`
	// Mounts place the directories in the pod. A path's first mount is its main one.
	Mounts []Mount `json:"mounts"`
}

// Input is a directory that the runner writes and the job reads.
type Input struct {
	Path string    `json:"path"`
	Kind InputKind `json:"kind"`
	// Private names entries of the directory that are for the runner alone.
	Private []string `json:"private,omitempty"`
	// LinkTarget is the directory that symlinks in an Actions input may point into.
	LinkTarget string `json:"linkTarget,omitempty"`
}

// InputKind says how an Input changes during a job.
type InputKind string

const (
	// Temp changes at any time, and steps leave their results in it.
	Temp InputKind = "scratch"
	// Actions gains directories, three levels down, that then stay as they are.
	Actions InputKind = "packages"
	// ToolCache is given to the job as it is at the start.
	ToolCache InputKind = "seed"
)

// Mount mounts the runner's directory Source at Target in the pod.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// PodPath is where the pod sees the runner's path, or "" if it does not.
func (d Dirs) PodPath(local string) string {
	for _, mount := range d.Mounts {
		if rel, ok := within(mount.Source, local); ok {
			return path.Join(mount.Target, rel)
		}
	}
	return ""
}

// RunnerPath is the runner's path for an absolute one in the pod, or "".
func (d Dirs) RunnerPath(inPod string) string {
	var local, deepest string
	for _, mount := range d.Mounts {
		if rel, ok := within(mount.Target, inPod); ok && len(mount.Target) > len(deepest) {
			local, deepest = filepath.Join(mount.Source, rel), mount.Target
		}
	}
	return local
}

// within returns name relative to dir, with slashes, if it is dir or below it.
func within(dir, name string) (string, bool) {
	if dir == "" || name == "" {
		return "", false
	}
	rel, err := filepath.Rel(dir, name)
	if err != nil || rel == ".." || strings.HasPrefix(rel, ".."+string(filepath.Separator)) {
		return "", false
	}
	return filepath.ToSlash(rel), true
}

func contains(dir, name string) bool {
	_, ok := within(dir, name)
	return ok
}

// Resolve returns the runner's path for name, which may be the runner's own, the
// pod's, or relative to the workspace. ok is false if it is outside Root.
func (d Dirs) Resolve(name string) (local string, ok bool) {
	local = path.Join(d.Workspace, name)
	if path.IsAbs(name) {
		local = cmp.Or(d.RunnerPath(path.Clean(name)), path.Clean(name))
	}
	return local, contains(d.Root, local)
}

// PathInfo is what the runner has at a path. The zero value is an empty directory, or nothing.
type PathInfo struct {
	IsFile, HasFiles bool
	// Err is why the path cannot be mounted.
	Err error
}

// Stat looks at a path in Root. It refuses a symlink that leads out of Root: the
// kubelet would follow it into other runners' directories on a shared PVC.
func (d Dirs) Stat(local string) PathInfo {
	root, err := os.OpenRoot(d.Root)
	if err != nil {
		return PathInfo{Err: err}
	}
	defer root.Close()
	name, _ := within(d.Root, local)
	info, err := root.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return PathInfo{}
	case err != nil:
		return PathInfo{Err: err}
	case !info.IsDir():
		return PathInfo{IsFile: true}
	}
	entries, _ := fs.ReadDir(root.FS(), name) // only a warning depends on it
	return PathInfo{HasFiles: len(entries) > 0}
}
