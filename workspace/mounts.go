package workspace

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// MountOf returns a mount, without a MountPath, of a path in the work directory.
func (p Plan) MountOf(local string) corev1.VolumeMount {
	volume, sub, _ := p.locate(local)
	return corev1.VolumeMount{Name: volume, SubPath: sub}
}

// FillsLate reports whether the runner's files reach the pod only after its
// containers have started.
func (p Plan) FillsLate() bool { return p.PVC == nil }

// IsRuntimes reports whether mount is the plan's own mount of the runner's runtimes.
func (p Plan) IsRuntimes(mount corev1.VolumeMount) bool {
	return mount.Name == runtimesVolume && mount.MountPath == p.Dirs.PodPath(p.Dirs.Runtimes)
}

// WithoutRuntimesAt returns the plan for a pod that has other volumes at the given paths.
func (p Plan) WithoutRuntimesAt(podPaths []string) Plan {
	p.ReplacedRuntimes = nil
	for _, inPod := range podPaths {
		if local := p.Dirs.RunnerPath(inPod); contains(p.Dirs.Runtimes, local) {
			p.ReplacedRuntimes = append(p.ReplacedRuntimes, local)
		}
	}
	return p
}

// ReplacesRuntime reports whether the pod has its own file in place of one of the runner's runtimes.
func (p Plan) ReplacesRuntime(local string) bool {
	return slices.ContainsFunc(p.ReplacedRuntimes, func(dir string) bool { return contains(dir, local) })
}
