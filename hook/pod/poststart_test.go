package pod

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/spec"
)

func TestPostStart(t *testing.T) {
	const initContainer = "an init container"
	plain := spec.Job{Container: spec.Container{Image: "debian"}}
	for name, test := range map[string]struct {
		settings, template string
		want               string // requests and limits of the container that copies the agent
	}{
		"BestEffort":             {"", "", "0-0 0-0"},
		"Burstable":              {"", "containers: [{name: $job, resources: {requests: {cpu: 1}, limits: {memory: 4Gi}}}]", "0-0 0-128Mi"},
		"a job with low limits":  {"", "containers: [{name: $job, resources: {requests: {cpu: 1m}, limits: {cpu: 50m, memory: 64Mi}}}]", "0-50m 0-64Mi"},
		"Guaranteed":             {"", "containers: [{name: $job, resources: {limits: {cpu: 1, memory: 4Gi}}}]", initContainer},
		"another init container": {"", "initContainers: [{name: setup, image: setup}]", initContainer},
		"resources of its own":   {"", "initContainers: [{name: podhook-init, resources: {requests: {cpu: 1}}}]", initContainer},
		"a virtual node":         {"pod: {virtualNode: azure}", "", initContainer},
	} {
		job := plain
		if test.settings != "" {
			job = checkoutJob()
		}
		in := inputFor(t, test.settings, test.template, job)
		in.TryPostStart = true
		out, err := Build(in)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got, first := initContainer, out.Pod.Spec.Containers[0]
		if out.PostStart {
			r := first.Resources
			got = fmt.Sprintf("%s-%s %s-%s", r.Requests.Cpu(), r.Limits.Cpu(), r.Requests.Memory(), r.Limits.Memory())
			if diff := cmp.Diff([]string{"/podhook-agent", "copy", "/__podhook/bin"}, first.Lifecycle.PostStart.Exec.Command); diff != "" {
				t.Errorf("%s: the postStart hook: %s", name, diff)
			}
		}
		if got != test.want || out.PostStart != (len(out.Pod.Spec.InitContainers) == 0) {
			t.Errorf("%s: got %s and %d init containers, want %s", name, got, len(out.Pod.Spec.InitContainers), test.want)
		}
	}
}

func TestKeepsPostStart(t *testing.T) {
	const first = "{name: podhook-init, lifecycle: {}, resources: {requests: {cpu: 0}}}"
	built := fromYAML[corev1.PodSpec](t, "containers: ["+first+", {name: job}]")
	for admitted, want := range map[string]bool{
		"containers: [" + first + ", {name: job, env: [{name: A}]}]":                                              true,
		"containers: [{name: proxy}, " + first + ", {name: job}]":                                                 true,
		"initContainers: [{name: mesh}], containers: [" + first + "]":                                             false,
		"containers: [{name: podhook-init, lifecycle: {}, resources: {requests: {cpu: 0}, limits: {cpu: 2}}}]":    false,
		"containers: [{name: podhook-init, lifecycle: {}, resources: {requests: {cpu: 0}}, env: [{name: OTEL}]}]": false,
		"containers: [{name: podhook-init, resources: {requests: {cpu: 0}}}]":                                     false,
	} {
		if got := KeepsPostStart(&built, new(fromYAML[corev1.PodSpec](t, admitted))); got != want {
			t.Errorf("%s: got %t", admitted, got)
		}
	}
}
