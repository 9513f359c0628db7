// Package meta holds the names, labels, annotations and paths that podhook gives a
// job's objects. Templates and operators rely on them, so they do not change.
package meta

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// The names of podhook's containers.
const (
	// JobContainer runs the steps. It is the pod's first container, or follows InitContainer.
	JobContainer = "job"
	// InitContainer copies the agent into the pod: as an init container, or in its postStart
	// hook as the first regular container.
	InitContainer = "podhook-init"
	// HelperContainer is the second container for steps, where a job has one.
	HelperContainer = "podhook-helper"

	// PoolContainer maintains a job's pooled PVCs, and no step waits for it. PoolInitContainer
	// prepares one that is new, was not returned, or has another scope's files.
	PoolContainer     = "podhook-pool"
	PoolInitContainer = "podhook-pool-init"

	// An action that runs its image's entrypoint has the agent in two more containers.
	// Both use the action's image and user, so podhook needs no privilege for its files.

	// HoldContainer is an init container, which exits once the files are in the pod.
	// Unlike a postStart hook it keeps the action from starting if it fails, and
	// unlike a native sidecar it works on every cluster.
	HoldContainer = "podhook-hold"
	// FilesContainer runs next to the action, and stays to copy the files out.
	FilesContainer = "podhook-files"
)

// Container returns the pod's container of that name, or nil.
func Container(pod *corev1.PodSpec, name string) *corev1.Container {
	for _, containers := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return &containers[i]
		}
	}
	return nil
}

// CopiesAgentInPostStart reports whether the pod has InitContainer as a regular container.
func CopiesAgentInPostStart(pod *corev1.PodSpec) bool {
	return slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == InitContainer })
}

// SELinuxOptions returns those that apply to a container of pod, or nil.
func SELinuxOptions(pod *corev1.PodSpec, container *corev1.Container) *corev1.SELinuxOptions {
	if own := container.SecurityContext; own != nil && own.SELinuxOptions != nil {
		return own.SELinuxOptions
	}
	if pod.SecurityContext != nil {
		return pod.SecurityContext.SELinuxOptions
	}
	return nil
}
