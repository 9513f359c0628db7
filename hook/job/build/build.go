// Package build provides the image of an action that has a Dockerfile: from the registry
// if it has been built before, and otherwise from BuildKit.
//
// A RUN instruction can take over a rootless BuildKit, so the build pod is as untrusted as a
// job's. It gets no registry credentials and chooses no tag. It leaves the image in a
// directory, from which the runner pushes it.
package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/kube/wait"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/placement"
	"github.com/podhook/podhook/hook/spec"
)

// Request is an action whose image is needed.
type Request struct {
	// Action has a Dockerfile and no image.
	Action spec.Job
	// Deps are the action's, for a pod that has no files of the job's. So the build pod has
	// the action's labels and state, and whatever removes the action's pod removes it too.
	Deps job.Deps
	// PodName is the build pod's.
	PodName string
	// Steps is the job whose pod runs the other steps, or nil.
	Steps *job.Job
}

// Image returns the action with its image, which is pinned by digest.
func Image(ctx context.Context, r Request) (spec.Job, error) {
	settings, log, name := r.Deps.Config.Actions.Build, r.Deps.Log, r.Action.Action.Dockerfile.Action
	action := r.Action
	action.Action = new(*action.Action)
	arch, err := r.architecture()
	if err != nil {
		return action, fault.Config(err)
	}
	action.Action.Architecture, action.Action.PullSecret = arch, settings.PullSecret

	var ca []byte
	if settings.CAFile != "" {
		if ca, err = os.ReadFile(settings.CAFile); err != nil {
			return action, fmt.Errorf("actions.build.caFile: %w: mount it in the runner's container", err)
		}
	}
	repository, err := OpenRepository(ctx, settings, r.Deps.Kube, ca)
	if err != nil {
		return action, err
	}
	archive, err := r.snapshot(ctx)
	if err != nil {
		return action, fmt.Errorf("reading the build context of the action %s: %w", name, err)
	}
	defer archive.Close()
	in := inputs{Context: archive.digest, Platform: "linux/" + arch, Policy: sourcePolicy(r.Deps.Config.Allow.Images)}
	tag := in.tag(time.Now(), settings.RebuildEvery)

	digest, err := repository.Resolve(ctx, tag)
	if err != nil {
		return action, fmt.Errorf("looking up the image of the action %s: %w", name, WithAdvice(err))
	}
	origin := "which was built earlier from the same files"
	if digest == "" {
		log.Infof("building the action %s for %s, since %s has no image of these files", name, in.Platform, settings.Registry)
		began := time.Now()
		if digest, err = r.build(ctx, action, in, archive, target{repository, tag}); err != nil {
			return action, fmt.Errorf("building the action %s: %w", name, err)
		}
		origin = fmt.Sprintf("built and pushed in %.0fs", time.Since(began).Seconds())
	}
	action.Image = fmt.Sprintf("%s:%s@%s", settings.Registry, tag, digest)
	log.Infof("the action %s runs the image %s, %s", name, action.Image, origin)
	return action, nil
}

// architecture is the one that the action's pod selects, or else the runner's.
func (r Request) architecture() (string, error) {
	action := r.Action
	action.Image = string(r.Deps.Config.Actions.Build.Registry)
	plan, err := job.Preview(r.Deps, action, job.ClusterView{Namespace: r.Deps.Kube.Namespace()})
	if err != nil {
		return "", err
	}
	return cmp.Or(placement.Arch(&plan.Pod.Spec), runtime.GOARCH), nil
}

// build returns the digest of the image that has the target's tag afterwards.
func (r Request) build(ctx context.Context, action spec.Job, in inputs, archive *archive, to target) (digest string, err error) {
	settings := r.Deps.Config.Actions.Build
	templates, err := r.Deps.Config.Pod.Templates()
	if err != nil {
		return "", fault.Config(err)
	}
	deps, podSpec, err := Pod(r.Deps, templates, action, r.PodName)
	if err != nil {
		return "", fault.Config(err)
	}
	plan, err := job.Prepare(ctx, deps, podSpec)
	if err != nil {
		return "", err
	}
	started, err := job.Start(ctx, deps, plan)
	if err != nil {
		finding, _ := fault.Finding(err)
		return "", forAdministrator(err, RefusalAdvice(finding, settings))
	}
	defer started.Close()
	pod := buildPod{started, settings, &plan.Pod.Spec}
	if err = pod.build(ctx, archive, in); err == nil {
		digest, err = pod.push(ctx, to)
	}
	if err != nil {
		started.Stats.Fail(ctx, err)
	}
	return digest, err
}

// ExplainPull corrects the finding in err if the node could not pull the built image.
func ExplainPull(err error) error {
	finding, _ := fault.Finding(err)
	if !finding.FailedPull() || finding.Container != meta.JobContainer && finding.Container != meta.HoldContainer {
		return err
	}
	return forAdministrator(err, "Nodes must be able to pull from actions.build.registry: name its credentials in actions.build.pullSecret.")
}

// forAdministrator corrects a failed wait for something that actions.build decides. Its
// finding takes a pod's image and resources to be the job's choice.
func forAdministrator(err error, advice string) error {
	if waited, ok := errors.AsType[*wait.Error](err); ok {
		waited.Findings[0].Fault, waited.Findings[0].Advice = diagnose.Infrastructure, advice
	}
	return err
}
