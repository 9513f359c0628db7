package meta

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestEnded(t *testing.T) {
	type states = map[string]corev1.ContainerState
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	exited := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137}}
	const never, onFailure = corev1.RestartPolicyNever, corev1.RestartPolicyOnFailure
	for name, c := range map[string]struct {
		policy corev1.RestartPolicy
		states states
		want   bool
	}{
		"the job runs":                   {never, states{InitContainer: running, JobContainer: running}, false},
		"the job has yet to start":       {never, states{InitContainer: running, JobContainer: {}}, false},
		"only podhook-init runs":         {never, states{InitContainer: running, JobContainer: exited}, true},
		"the job is restarted":           {onFailure, states{InitContainer: running, JobContainer: exited}, false},
		"a service runs":                 {never, states{InitContainer: running, JobContainer: exited, "db": running}, false},
		"the kubelet has yet to say why": {never, states{InitContainer: exited, JobContainer: exited}, false},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: c.policy}, Status: corev1.PodStatus{Phase: corev1.PodRunning}}
		for container, state := range c.states {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: container})
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: container, State: state})
		}
		if got := Ended(pod); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
