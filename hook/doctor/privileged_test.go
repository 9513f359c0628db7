package doctor

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pod/template"
)

func TestNodeAccessOfServices(t *testing.T) {
	const privileged = "{name: $docker, securityContext: {privileged: true}}"
	// Each line is the patch of one template.
	for patches, want := range map[string]string{
		privileged: "container $docker is privileged",
		privileged + "\n{name: $docker, securityContext: {runAsUser: 0}}":        "container $docker is privileged",
		privileged + "\n{name: $docker, securityContext: {privileged: false}}":   "",
		"{name: $services, securityContext: {capabilities: {add: [SYS_ADMIN]}}}": "container $services has SYS_ADMIN or SYS_MODULE",
		"{name: $services, securityContext: {capabilities: {add: [NET_ADMIN]}}}": "",
	} {
		var templates []*template.Template
		for patch := range strings.SplitSeq(patches, "\n") {
			parsed, err := template.Parse("test", []byte("spec: {containers: ["+patch+"]}"))
			if err != nil {
				t.Fatal(err)
			}
			templates = append(templates, parsed)
		}
		if got := strings.Join(nodeAccess(&corev1.PodSpec{}, templates, config.Allow{}), ", "); got != want {
			t.Errorf("%s: got %q, want %q", patches, got, want)
		}
	}
}

func TestHasSocket(t *testing.T) {
	for hostPath, want := range map[string]bool{
		"/var/run/docker.sock": true, "/": true, "/var": true, "/var/run/": true, "/run/containerd": true, "/var/cache/ci": false, "/mnt/run": false,
	} {
		if got := hasSocket(hostPath); got != want {
			t.Errorf("%s: got %t", hostPath, got)
		}
	}
}
