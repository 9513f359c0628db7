package workspace

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// homeParent is the directory that the pod mounts above its home directory. A job that is
// not root can own a directory only by creating it, which is impossible at a mount point.
// The runner's path of the home directory becomes a symlink into homeParent, and is next to it.
const homeParent = "_github"

// homeTarget is where the pod has the home directory.
func (p Plan) homeTarget() string {
	for _, mount := range p.Dirs.Mounts {
		if mount.Source == p.LinkedHome {
			return mount.Target
		}
	}
	return ""
}

// throughHomeLink returns a runner's path with the symlink at LinkedHome resolved.
func (p Plan) throughHomeLink(local string) string {
	rel, ok := within(p.LinkedHome, local)
	if !ok {
		return local
	}
	return filepath.Join(filepath.Dir(p.LinkedHome), homeParent, path.Base(p.homeTarget()), rel)
}

// mounts is Dirs.Mounts as the pod has them.
func (p Plan) mounts() []Mount {
	mounts := slices.Clone(p.Dirs.Mounts)
	for i, mount := range mounts {
		if mount.Source == p.LinkedHome && p.Action == nil {
			mounts[i].Source, mounts[i].Target = filepath.Dir(p.throughHomeLink(mount.Source)), path.Dir(mount.Target)
		}
	}
	return mounts
}

// MountPaths returns the paths in the pod at which the job's directories may be mounted.
func (p Plan) MountPaths() (paths []string) {
	for _, mount := range slices.Concat(p.Dirs.Mounts, p.mounts()) {
		paths = append(paths, mount.Target)
	}
	return paths
}

// WithHomeMount returns a container's mounts with one for the home directory itself, if another
// volume is mounted in it or right above it. The container runtime would create it for root alone.
func (p Plan) WithHomeMount(mounts []corev1.VolumeMount) []corev1.VolumeMount {
	home, needed := p.homeTarget(), false
	for _, mount := range mounts {
		at := path.Clean(mount.MountPath)
		if at == home {
			return mounts
		}
		needed = needed || contains(home, at) || at == path.Dir(home) && mount.Name != workVolume
	}
	if home == "" || !needed {
		return mounts
	}
	mount := p.MountOf(p.LinkedHome)
	mount.MountPath = home
	return append(mounts, mount)
}

// hasSymlinks reports whether dir's file system has them. SMB needs the mount option mfsymlinks.
func hasSymlinks(dir string) bool {
	probe := filepath.Join(dir, ".podhook-probe-"+rand.Text())
	return os.Symlink(".", probe) == nil && os.Remove(probe) == nil
}

// linkHome moves the runner's home directory for the job to its place in homeParent.
func (p Plan) linkHome(root workRoot) error {
	if p.LinkedHome == "" || p.Action != nil {
		return nil
	}
	link, home := root.rel(p.LinkedHome), root.rel(p.throughHomeLink(p.LinkedHome))
	parent, target := path.Dir(home), path.Join(homeParent, path.Base(home))
	if present, err := root.Readlink(link); present != target { // otherwise an earlier pod of this job has it
		if err == nil { // an earlier job's symlink
			_ = root.Remove(link)
		}
		if root.RemoveAll(parent) != nil { // left by a job whose pod was lost
			_ = root.Rename(parent, parent+"."+rand.Text())
		}
		err := errors.Join(root.MkdirAll(link, 0o755), root.Mkdir(parent, 0o755))
		if err = errors.Join(err, root.Rename(link, home)); err != nil {
			return err
		}
		if err := root.Symlink(target, link); err != nil {
			return err
		}
	}
	// Under root_squash the container runtime could not create the mount points.
	for _, mount := range p.Dirs.Mounts {
		if path.Dir(mount.Target) == path.Dir(p.homeTarget()) {
			if err := root.Mkdir(path.Join(parent, path.Base(mount.Target)), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	return nil
}
