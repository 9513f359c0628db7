package workspace

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	// workVolume has its name from GitHub's hook, and pod templates refer to it.
	workVolume = "work"
	// runtimesVolume is not named "externals", as in that hook: templates written for it
	// fill that volume as the runner's user, so the job's user could not write to it.
	runtimesVolume = "podhook-externals"
)

const (
	// stageDir, in the work directory of a PVC, holds binaries on their way to a pod.
	// None is executed there: a step could delete it, and noexec or SELinux forbid it.
	stageDir = "_podhook"
	// runtimesWriteDir is where the agent writes runtimes, which steps see read-only.
	runtimesWriteDir = "/__podhook/externals"
	// OwnPVCGroup is the fsGroup for a job's own PVC. A new file system belongs to root,
	// and only an fsGroup makes it writable for any uid.
	OwnPVCGroup = 1001
)

// Layout is what a plan requires of the job pod.
type Layout struct {
	Volumes []corev1.Volume
	// Mounts are for the container that runs the steps.
	Mounts []corev1.VolumeMount
	// Agent, if set, is a directory from which to copy the agent. Its MountPath is not set.
	Agent *corev1.VolumeMount
	// Node, if set, is the only node that the pod can use.
	Node string
	// SharedGroup is set if the pod mounts the PVC that the runner is using. The pod must
	// be in that group, and must not have an fsGroup that makes the kubelet chown the PVC.
	SharedGroup *int64
	// FSGroup is the pod's fsGroup, unless the administrator names one.
	FSGroup *int64
	// Caches are set for a job that checks out its own files, and Checkout if those are on a PVC.
	Caches   []corev1.VolumeMount
	Checkout *CheckoutLock
}

// Has reports whether the named volume is one of the layout's.
func (l Layout) Has(volume string) bool {
	return slices.ContainsFunc(l.Volumes, func(v corev1.Volume) bool { return v.Name == volume })
}

// Layout returns the plan's volumes and constraints.
func (p Plan) Layout() Layout {
	layout := p.strategy().layout(p)
	if p.Checkout != nil {
		return p.Checkout.addMounts(layout)
	}
	for i := range p.ExternalInputs {
		layout.Volumes = append(layout.Volumes, EmptyDir(inputVolume(i)))
	}
	if p.Dirs.Runtimes != "" {
		layout.Volumes = append(layout.Volumes, EmptyDir(runtimesVolume))
		layout.Mounts = append(layout.Mounts, corev1.VolumeMount{Name: runtimesVolume, MountPath: runtimesWriteDir})
	}

	var placed []corev1.VolumeMount
	for _, mount := range p.mounts() {
		volume, sub, ok := p.locate(mount.Source)
		next := corev1.VolumeMount{Name: volume, SubPath: sub, MountPath: mount.Target, ReadOnly: mount.ReadOnly}
		if ok && !slices.ContainsFunc(placed, func(m corev1.VolumeMount) bool { return implies(m, next) }) {
			placed = append(placed, next)
		}
	}
	layout.Mounts = append(placed, layout.Mounts...)
	return layout
}

// implies reports whether inner is redundant inside outer. Such a mount is omitted: a
// file cannot be renamed across a mount point, and a mount point cannot be replaced.
func implies(outer, inner corev1.VolumeMount) bool {
	rel, ok := within(outer.MountPath, inner.MountPath)
	return ok && outer.Name == inner.Name && outer.ReadOnly == inner.ReadOnly && subPath(outer.SubPath, rel) == inner.SubPath
}

// locate returns where the pod's volumes hold one of the runner's directories.
func (p Plan) locate(dir string) (volume, sub string, ok bool) {
	for i, input := range p.ExternalInputs {
		if rel, ok := within(input, dir); ok {
			return inputVolume(i), subPath(rel), true
		}
	}
	var base string
	if p.PVC != nil {
		base = p.PVC.SubPath
	}
	if rel, ok := within(p.Dirs.Root, p.throughHomeLink(dir)); ok {
		return workVolume, subPath(base, rel), true
	}
	rel, ok := within(p.Dirs.Runtimes, dir)
	return runtimesVolume, subPath(rel), ok
}

// stageDir is different for each of the pods that may run at the same time.
func (p Plan) stageDir() string {
	if p.Action != nil {
		return path.Join(stageDir, p.Action.ID)
	}
	return stageDir
}

func inputVolume(i int) string { return fmt.Sprintf("podhook-input-%d", i) }

// EmptyDir returns an emptyDir volume with no size limit.
func EmptyDir(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}
