package policy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/hook/spec/docker"
)

// errUndeclared ends the only refusal of a volume that the administrator has to fix.
var errUndeclared = errors.New("which no pod template declares: add it to spec.volumes")

// grantMounts fails the job over one of its Volumes that is refused, and warns of an option.
func (c *containerReview) grantMounts() {
	for _, m := range c.asked.Volumes {
		if err := c.mount(m); err != nil {
			if !errors.Is(err, errUndeclared) {
				err = spec.AuthorError(err)
			}
			c.errs = append(c.errs, fmt.Errorf("%s cannot have its volume at %.300q: %w", c.subject, m.Target, err))
		}
	}
	optional := c.asked.Options.Mounts
	if size := c.asked.Options.ShmSize; size > 0 {
		optional = append(slices.Clone(optional), docker.Mount{Kind: docker.Tmpfs, Target: "/dev/shm", Size: size})
	}
	for _, m := range optional {
		if err := c.mount(m); err != nil {
			c.warnf("%s: the option for a mount at %.300q is ignored: %v", c.subject, m.Target, err)
		}
	}
	// The node's IPC namespace is never shared. A tmpfs without a size is as large as its /dev/shm.
	hasShm := slices.ContainsFunc(c.container.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == "/dev/shm" })
	if c.asked.Options.HostIPC && !hasShm {
		_ = c.mount(docker.Mount{Kind: docker.Tmpfs, Target: "/dev/shm"}) // a tmpfs there is never refused
	}
}

func (c *containerReview) mount(m docker.Mount) error {
	if _, own := below(meta.PodhookDir, m.Target); own {
		return fmt.Errorf("podhook needs %s: choose another target", meta.PodhookDir)
	}
	var replaced *corev1.VolumeMount
	for i := range c.container.VolumeMounts {
		other := &c.container.VolumeMounts[i]
		switch rel, ok := below(path.Clean(other.MountPath), m.Target); {
		case !ok:
		case c.Workspace.IsRuntimes(*other) && rel == "":
			replaced = other
		case c.Workspace.IsRuntimes(*other): // a job's own Node.js, such as one for an old glibc
			other.ReadOnly = false // so that the container runtime can create the mount point
		case rel == "" || other.ReadOnly: // an administrator may well have met the request in the template
			other.ReadOnly = other.ReadOnly || m.ReadOnly
			c.warnf("%s: the mount at %.300q is ignored: the volume %s is already at %s", c.subject, m.Target, other.Name, other.MountPath)
			return nil
		}
	}
	mount, err := c.source(m)
	if err != nil {
		return err
	}
	mount.MountPath, mount.ReadOnly = m.Target, mount.ReadOnly || m.ReadOnly
	if replaced != nil {
		*replaced = mount
		return nil
	}
	c.container.VolumeMounts = append(c.container.VolumeMounts, mount)

	// The runtime would make the directories above a target in the work directory for root
	// alone. The kubelet makes those of a subPath first, and as open as the volume.
	local, ok := c.Workspace.Dirs.Resolve(path.Dir(m.Target))
	if runtimes := c.Workspace.Dirs.Runtimes; runtimes != "" && strings.HasPrefix(local, runtimes+"/") {
		ok = true // the agent writes there
	}
	if ok && c.container == &c.pod.Spec.Containers[0] && c.Paths[local].Err == nil {
		parent := c.Workspace.MountOf(local)
		parent.MountPath = path.Join(meta.PodhookDir, "parents", volumeName("target", m.Target))
		c.container.VolumeMounts = append(c.container.VolumeMounts, parent)
	}
	return nil
}

// source finds or adds the volume for m.
func (c *containerReview) source(m docker.Mount) (corev1.VolumeMount, error) {
	if m.Kind == docker.Tmpfs {
		memory := corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}
		if m.Size > 0 {
			memory.SizeLimit = resource.NewQuantity(m.Size, resource.BinarySI)
		}
		return c.emptyDir(volumeName("tmpfs", c.container.Name+m.Target), memory, ""), nil
	}
	if local, ok := c.Workspace.Dirs.Resolve(m.Source); ok && m.Kind == docker.Bind {
		return c.Workspace.MountOf(local), c.checkSource(local)
	}
	mapping, mapped := c.Config.Volumes.Find(m.Source)
	switch {
	case mapped && mapping.Pool != "": // an emptyDir until the job has leased a PVC
		mount := c.emptyDir(mapping.Volume, corev1.EmptyDirVolumeSource{}, subPath(mapping.SubPath, m.SubPath))
		mount.ReadOnly = mapping.ReadOnly
		return mount, nil
	case mapped && !c.declares(mapping.Volume):
		return corev1.VolumeMount{}, fmt.Errorf("podhook's configuration maps %.300q to the volume %s, %w", m.Source, mapping.Volume, errUndeclared)
	case mapped:
		return corev1.VolumeMount{Name: mapping.Volume, SubPath: subPath(mapping.SubPath, m.SubPath), ReadOnly: mapping.ReadOnly}, nil
	case m.Kind == docker.Bind && c.Workspace.Dirs.Root == "":
		return corev1.VolumeMount{}, fmt.Errorf("%.300q is on the runner, whose directories reach only a job that has a container: "+
			"give the job one, use a named volume, or have the path mapped under volumes in podhook's configuration", m.Source)
	case m.Kind == docker.Bind && !path.IsAbs(m.Source):
		return corev1.VolumeMount{}, fmt.Errorf("%.300q leads out of the work directory: use a path inside it, or a named volume", m.Source)
	case m.Kind == docker.Bind:
		return corev1.VolumeMount{}, fmt.Errorf("%.300q is outside the work directory %s, and a job cannot mount a node's paths: "+
			"use a named volume, or have the path mapped under volumes in podhook's configuration", m.Source, c.Workspace.Dirs.Root)
	case m.Source != "":
		return c.emptyDir(volumeName("volume", m.Source), corev1.EmptyDirVolumeSource{}, m.SubPath), nil
	}
	// Two databases must not get one data directory, so it takes the job's container
	// to share an anonymous volume.
	owner := c.container.Name
	if slices.ContainsFunc(mountsOf(c.Job.Container), func(job docker.Mount) bool { return job.Kind == m.Kind && job.Source == "" && job.Target == m.Target }) {
		owner = c.pod.Spec.Containers[0].Name
	}
	return c.emptyDir(volumeName("anonymous", owner+m.Target), corev1.EmptyDirVolumeSource{}, m.SubPath), nil
}

// emptyDir returns a mount of an emptyDir, which any uid can write.
func (c *containerReview) emptyDir(name string, source corev1.EmptyDirVolumeSource, sub string) corev1.VolumeMount {
	if !c.declares(name) {
		c.pod.Spec.Volumes = append(c.pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &source}})
	}
	return corev1.VolumeMount{Name: name, SubPath: subPath(sub)}
}

func (c *containerReview) declares(volume string) bool {
	return slices.ContainsFunc(c.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume })
}

// checkSource judges a path in the work directory by what the runner has there.
func (c *containerReview) checkSource(local string) error {
	switch found := c.Paths[local]; {
	case found.Err != nil:
		return fmt.Errorf("%w: name a directory that is inside the work directory", found.Err)
	case !c.Workspace.FillsLate():
	case found.IsFile:
		return fmt.Errorf("%.300q is a file, which workspace %s delivers after containers start: mount its directory", local, c.Workspace.Kind)
	case found.HasFiles && c.container != &c.pod.Spec.Containers[0]:
		c.warnf("%s: under workspace %s the files in %.300q arrive just after the service starts, and before the first step", c.subject, c.Workspace.Kind, local)
	}
	return nil
}

func mountsOf(c spec.Container) []docker.Mount { return slices.Concat(c.Volumes, c.Options.Mounts) }

// MountedPaths returns the paths in the runner's work directory that the job's mounts
// involve: the sources of bind mounts, and the parents of targets in that directory.
func MountedPaths(job spec.Job) (paths []string) {
	add := func(name string) {
		if local, ok := job.Dirs.Resolve(name); ok {
			paths = append(paths, local)
		}
	}
	for _, c := range job.Containers() {
		for _, m := range mountsOf(c) {
			if m.Kind == docker.Bind {
				add(m.Source)
			}
		}
	}
	for _, m := range mountsOf(job.Container) {
		add(path.Dir(m.Target))
	}
	return paths
}

// below returns a clean path relative to dir, if it is dir or lies in it.
func below(dir, name string) (string, bool) {
	rel, ok := strings.CutPrefix(name+"/", dir+"/")
	return strings.TrimSuffix(rel, "/"), ok
}

func subPath(parts ...string) string {
	return strings.TrimPrefix(path.Join("/", path.Join(parts...)), "/")
}

// volumeName is valid whatever key holds, and differs where keys do.
func volumeName(kind, key string) string {
	return fmt.Sprintf("podhook-%s-%.8x", kind, sha256.Sum256([]byte(key)))
}
