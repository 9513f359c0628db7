package job

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/kube/wait"
	"github.com/podhook/podhook/hook/pod"
	"github.com/podhook/podhook/hook/pod/meta"
)

// WaitLimits returns the options that give a wait the configured time limits.
func WaitLimits(timeouts config.Timeouts) wait.Options {
	return wait.Options{Start: timeouts.Start, Storage: timeouts.Storage, StorageError: timeouts.StorageError, ImagePull: timeouts.ImagePull}
}

// The functions below take the pod as podhook built it, not as it was admitted. So a
// template's sidecar counts, and one that a webhook injects does not. A native sidecar
// is not listed: the kubelet starts no later container until it is up.

func waitOptions(settings *config.Config, plan Plan) wait.Options {
	options := WaitLimits(settings.Timeouts)
	options.IgnoreRestarts = plan.RestartsOnFailure
	if plan.MayFallBack {
		options.FallbackAfter = settings.Workspace.FallbackAfter
	}
	// Given the runner's pod, a wait blames only the PVCs that the runner mounts, and the
	// PVC of a reusable checkout need not be one of them.
	if runner, layout := plan.input.Job.Runner, plan.Workspace.Layout(); runner != nil && (layout.Checkout == nil || layout.Node != "") {
		options.Runner = runner.Pod
	}
	return options
}

// awaitedContainers lists those that must run before the first step, the agent's first.
func awaitedContainers(built pod.Output) (containers []wait.Container) {
	var agentImage []wait.Container
	if slices.Contains(built.MayNeedRunnerSecrets, meta.InitContainer) {
		agentImage = []wait.Container{{Name: meta.InitContainer, MayExit: true, NoPullRetry: true}}
	}
	if built.AgentContainer == meta.HoldContainer {
		return append([]wait.Container{{Name: meta.HoldContainer}}, agentImage...) // no other starts before it exits
	}
	for _, c := range jobContainers(&built.Pod.Spec) {
		awaited := wait.Container{Name: c.Name, Probed: c.StartupProbe != nil}
		awaited.NoPullRetry = built.NextPullPolicy[c.Name] != "" || slices.Contains(built.MayNeedRunnerSecrets, c.Name)
		// Package service deals with a service that has exited. A sidecar may exit too,
		// unless its startup probe shows that it is a server.
		isService := slices.ContainsFunc(built.Services, func(s pod.Service) bool { return s.ContainerName == c.Name })
		awaited.MayExit = isService || !hasAgent(c) && !awaited.Probed
		containers = append(containers, awaited)
	}
	return append(containers, agentImage...)
}

// jobContainers returns the regular containers, except those that only copy the agent or maintain pooled PVCs.
func jobContainers(built *corev1.PodSpec) []corev1.Container {
	return slices.DeleteFunc(slices.Clone(built.Containers), func(c corev1.Container) bool {
		return c.Name == meta.InitContainer || c.Name == meta.PoolContainer
	})
}

func hasAgent(c corev1.Container) bool {
	return c.Name == meta.JobContainer || c.Name == meta.HelperContainer
}

// readyWhenAgentsAnswer is false if the pod has another container, a postStart hook or a
// startup probe, for which only its status can be waited for.
func readyWhenAgentsAnswer(built *corev1.PodSpec) bool {
	return !slices.ContainsFunc(jobContainers(built), func(c corev1.Container) bool {
		return !hasAgent(c) || c.StartupProbe != nil || c.Lifecycle != nil && c.Lifecycle.PostStart != nil
	})
}

// agentProbe returns a wait.Waiter's Probe, or nil if the pod's status must be waited for.
func (s *starter) agentProbe() func(context.Context) error {
	if !readyWhenAgentsAnswer(&s.plan.Pod.Spec) {
		return nil
	}
	job, helper := s.job, s.job.Helper()
	if s.plan.PostStart {
		// Probing starts before the pod has a sandbox. Until then the kubelet passes an exec
		// to any deleted pod of the same name that is still stopping.
		job.Agent.RequirePod(string(s.state.UID))
		helper.Agent.RequirePod(string(s.state.UID))
	}
	return func(ctx context.Context) error {
		_, err := job.ConnectOnce(ctx)
		if err == nil {
			_, err = helper.ConnectOnce(ctx)
		}
		return err
	}
}
