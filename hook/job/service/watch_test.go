package service

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/pod/meta"
)

// A container that is taken for a sidecar makes every failed or long step read the pod.
func TestSidecarsAreNeitherPodhooksNorServices(t *testing.T) {
	pod := &corev1.PodSpec{InitContainers: []corev1.Container{
		{Name: "setup"}, {Name: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
	}}
	for _, name := range []string{meta.InitContainer, meta.JobContainer, meta.HelperContainer, meta.FilesContainer, meta.PoolContainer, "db", "logs"} {
		pod.Containers = append(pod.Containers, corev1.Container{Name: name})
	}
	if got, want := Sidecars(pod, []state.Service{{Container: "db"}}), []string{"proxy", "logs"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
