package job

import (
	"log/slog"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/agent/direct"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job/session"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/pod"
	"github.com/podhook/podhook/hook/spec"
)

// InPod reports whether an environment is that of a pod's container.
func InPod(getenv func(string) string) bool { return getenv("KUBERNETES_SERVICE_HOST") != "" }

// WhyExec says why no direct connection to a pod is tried, or returns "".
func WhyExec(setting config.Transport, admitted *corev1.PodSpec, runnerInPod bool) string {
	switch {
	case setting == config.Exec:
		return "agent.transport is exec"
	case setting == config.Direct:
		return ""
	case !runnerInPod: // so the pod's IP may belong to another machine
		return "the runner is not in a pod"
	case admitted.HostNetwork:
		return "the job pod has hostNetwork, so the agent would open a port on its node"
	}
	return ""
}

// planDirect returns the settings for direct connections to a running pod, or nil.
func planDirect(setting config.Transport, running *corev1.Pod, plan Plan) *state.Direct {
	if reason := WhyExec(setting, &running.Spec, InPod(os.Getenv)); reason != "" {
		slog.Debug("using exec", "reason", reason)
		return nil
	}
	avoid := declaredPorts(&running.Spec, plan.input.Job, plan.Services)
	return &state.Direct{IPs: session.PodIPs(running), AvoidPorts: avoid, HostNetwork: running.Spec.HostNetwork}
}

// declaredPorts returns the pod's ports that an agent could otherwise take.
func declaredPorts(admitted *corev1.PodSpec, job spec.Job, services []pod.Service) (ports []int) {
	add := func(first, last int) {
		for port := max(first, direct.FirstPort); port <= min(last, direct.LastPort); port++ {
			ports = append(ports, port)
		}
	}
	for _, container := range slices.Concat(admitted.InitContainers, admitted.Containers) {
		for _, port := range container.Ports {
			add(int(port.ContainerPort), int(port.ContainerPort))
		}
	}
	for _, p := range pod.StepPorts(job) {
		add(p.Target.Number, p.Target.Number)
	}
	for _, service := range services {
		for _, p := range service.Published {
			add(p.Target.Number, p.Target.Number)
			add(p.First, p.Last)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
