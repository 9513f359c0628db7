package job

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pod"
	"github.com/podhook/podhook/hook/spec"
)

func TestWhenDirectIsTried(t *testing.T) {
	for _, c := range []struct {
		setting                  config.Transport
		inPod, hostNetwork, want bool
	}{
		{config.AutoTransport, true, false, true},
		{config.AutoTransport, false, false, false},
		{config.AutoTransport, true, true, false},
		{config.Exec, true, false, false},
		{config.Direct, false, true, true},
	} {
		reason := WhyExec(c.setting, &corev1.PodSpec{HostNetwork: c.hostNetwork}, c.inPod)
		if (reason == "") != c.want {
			t.Errorf("%+v: the reason for exec is %q", c, reason)
		}
	}
}

func TestDeclaredPorts(t *testing.T) {
	container := func(port int32) []corev1.Container {
		return []corev1.Container{{Ports: []corev1.ContainerPort{{ContainerPort: port}, {ContainerPort: 80}}}}
	}
	services := []pod.Service{{Published: []pod.Published{{Target: wire.Port{Number: 61800}}, {First: 61998, Last: 65000}}}}
	job := spec.Job{Ports: []string{"no port", "80:61750", "61760-61761/tcp", "61770:80"}}
	got := declaredPorts(&corev1.PodSpec{InitContainers: container(61700), Containers: container(61800)}, job, services)
	if want := []int{61700, 61750, 61760, 61761, 61800, 61998, 61999}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
