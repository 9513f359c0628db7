package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/kube/wait"
	"github.com/podhook/podhook/hook/pod/meta"
)

func (e *checker) checkAgent(ctx context.Context) []Result {
	if e.sample.noAgentImage {
		return []Result{e.noAgentImage()}
	}
	if err := e.prepareProbes(ctx); err != nil {
		return []Result{unchecked("no probe pod can be run").withError(err).withAdvice("Grant that permission, or use credentials that have it.")}
	}
	// This adds the ServiceAccount's pull Secrets. The admission check reports any refusal.
	_, _ = e.admit(ctx, e.sample.copyPod)
	pod := e.probePod("agent")
	image := pod.Spec.Containers[0].Image
	started, err := e.probes.Start(ctx, pod, nil)
	var version string
	if err == nil {
		version, err = started.Run(ctx, "version")
	}
	if err != nil {
		started.Disconnect()
	}
	if cause, _ := fault.Finding(err); cause.FailedPull() && slices.Contains(e.sample.copyPod.MayNeedRunnerSecrets, meta.InitContainer) {
		return e.checkAgentWithRunnerSecrets(ctx)
	}
	if err != nil {
		return []Result{agentFailed(image, err)}
	}
	e.agentWorks, e.agentPod = true, started
	return []Result{ok("%s ran on %s and uses protocol %d (%s)", image, started.Pod.Spec.NodeName, wire.Protocol, version)}
}

// checkAgentWithRunnerSecrets repeats checkAgent as a job does after a failed pull.
func (e *checker) checkAgentWithRunnerSecrets(ctx context.Context) []Result {
	plan, err := e.sample.copyPod.WithRunnerSecrets()
	if err != nil {
		return []Result{failure("no job pod can be built").withError(err).withAdvice(templateAdvice)}
	}
	e.sample.copyPod = &plan
	results := e.checkAgent(ctx)
	if e.agentWorks {
		results = append(results, warning("the agent image needs the runner's imagePullSecrets, so a job's pod is created twice on a node that lacks it, and the job can then pull with them").
			withAdvice("Give the job pods' ServiceAccount a pull Secret for only that image, or set pod.inherit.imagePullSecrets: true."))
	}
	return results
}

func agentFailed(image string, err error) Result {
	const advice = "Set PODHOOK_AGENT_IMAGE to podhook's image, of the release that the runner has."
	r := failure("the agent in %s does not run", image).withStartError(err)
	if start, isStart := errors.AsType[*wait.Error](err); isStart && start.Findings[0].Code == diagnose.QuotaFull {
		return unchecked("there is no room for a probe pod").withStartError(err)
	}
	// The default advice for these codes is about a job's own image.
	if r.Code == diagnose.ContainerExited || r.Code == diagnose.AgentExited || errors.As(err, new(*wire.VersionError)) {
		return r.withAdvice(advice)
	}
	return r
}

func (e *checker) noAgentImage() Result {
	const advice = "Set PODHOOK_AGENT_IMAGE to podhook's image, or install podhook from that image in an init container of the runner pod."
	switch {
	case e.runner == nil && !e.inside:
		return unchecked("no agent image is known").withAdvice("Name a runner pod, or give --agent-image.")
	case e.missing[configuration]:
		return unchecked("no agent image is known").withAdvice(advice)
	case e.sample.Workspace.CanFallBack():
		return warning("no agent image is known, so a job fails if it cannot get the agent from the runner's PVC").withAdvice(advice)
	default:
		return failure("no agent image is known").withAdvice(advice)
	}
}

// prepareProbes picks the credentials for probe pods: the runner's if they are
// sufficient, and otherwise the caller's. They must also allow deleting the pods.
func (e *checker) prepareProbes(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, client := range []*kube.Client{e.actor.client, e.client} {
		if err = mayProbe(ctx, client); err == nil {
			e.probes.Client, e.probes.Log, e.probes.StartTimeout = client, e.Log, e.Timeout
			e.probes.Resources = e.settings.Agent.Resources
			e.probes.sweep(ctx)
			return nil
		}
	}
	return err
}

func mayProbe(ctx context.Context, client *kube.Client) error {
	for _, permission := range []kube.Permission{
		{Verb: "create", Resource: "pods"}, {Verb: "get", Resource: "pods"}, {Verb: "delete", Resource: "pods"}, {Verb: "create", Resource: "pods/exec"},
	} {
		if allowed, err := client.Review(ctx, nil, permission); err != nil {
			return err
		} else if !allowed {
			return fmt.Errorf("these credentials may not %s %s in namespace %s", permission.Verb, permission.Resource, client.Namespace())
		}
	}
	return nil
}

func (e *checker) probePod(purpose string) *corev1.Pod {
	pod := probePod(e.sample.copyPod.Pod, purpose, e.Timeout)
	if e.runner == nil || e.fromTemplate {
		pod.OwnerReferences = nil // the sample runner does not exist, so the pod would be garbage-collected
	}
	return pod
}
