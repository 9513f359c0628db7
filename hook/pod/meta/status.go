package meta

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Ended reports whether a pod is in a terminal phase, or would be but for an idle InitContainer.
func Ended(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		return true
	}
	return CopiesAgentInPostStart(&pod.Spec) && pod.Spec.RestartPolicy == corev1.RestartPolicyNever &&
		Status(pod, InitContainer).State.Running != nil &&
		!slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			return c.Name != InitContainer && Status(pod, c.Name).State.Terminated == nil
		})
}

// Condition returns one of a pod's conditions, or the zero value.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// Status returns the status of a pod's container or init container, or the zero value.
func Status(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}
