package doctor

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/job/build"
	"github.com/podhook/podhook/hook/job/build/registry"
	"github.com/podhook/podhook/hook/pod/meta"
)

func buildsActions(e *checker) (bool, string) {
	return e.settings != nil && !e.forGitLab() && e.settings.Actions.Build.Registry != "", ""
}

// checkBuild checks actions.build as far as it can without a build.
func (e *checker) checkBuild(ctx context.Context) []Result {
	settings := e.settings.Actions.Build
	results := []Result{e.checkRegistry(ctx), e.checkBuildPod(ctx)}
	for _, secret := range []struct{ key, name string }{{"pullSecret", settings.PullSecret}, {"tlsSecret", settings.TLSSecret}} {
		if secret.name == "" || secret.key == "tlsSecret" && settings.Address == "" {
			continue
		}
		if _, err := e.actor.client.Secrets().Get(ctx, secret.name); apierrors.IsNotFound(err) {
			results = append(results, failure("the Secret %s in actions.build.%s does not exist", secret.name, secret.key).
				withAdvice("Create it in namespace %s.", e.client.Namespace()))
		} else if err != nil {
			results = append(results, unchecked("the Secret %s in actions.build.%s cannot be read", secret.name, secret.key).withError(err))
		}
	}
	switch {
	case settings.PushSecret == "":
		results = append(results, warning("if %s needs no credentials, any job that reaches it can replace an action's image", settings.Registry).
			withAdvice("Have the registry require credentials, and name them in actions.build.pushSecret."))
	case settings.PullSecret == settings.PushSecret:
		results = append(results, warning("nodes get the push credentials, where a privileged job can read them").
			withAdvice("Give actions.build.pullSecret credentials that can only pull."))
	case settings.PullSecret == "":
		results = append(results, note("actions.build has no pullSecret, so nodes or the pod template need credentials for %s", settings.Registry))
	}
	if settings.Address != "" && settings.TLSSecret == "" {
		results = append(results, warning("any job that reaches %s can use that BuildKit daemon", settings.Address).
			withAdvice("Have it require client certificates, and set actions.build.tlsSecret."))
	}
	return results
}

func (e *checker) checkRegistry(ctx context.Context) Result {
	settings := e.settings.Actions.Build
	var ca []byte
	if settings.CAFile != "" {
		var err error
		if ca, err = e.readFile(ctx, settings.CAFile); err != nil && !e.inside {
			return unchecked("actions.build.caFile cannot be read from here").withError(err).withAdvice(insideAdvice)
		} else if err != nil {
			return failure("actions.build.caFile cannot be read").withError(err).withAdvice("Mount it in the runner's container.")
		}
	}
	repository, err := build.OpenRepository(ctx, settings, e.actor.client, ca)
	if err == nil {
		err = repository.CheckPush(ctx)
	}
	switch failed, sent := errors.AsType[*registry.Error](err); {
	case err == nil:
		return ok("%s accepts a push", settings.Registry)
	case !e.inside && sent && failed.Status == 0, !e.actor.isActor && apierrors.IsForbidden(err):
		return unchecked("a push to %s cannot be tried from here", settings.Registry).withError(err).withAdvice(insideAdvice)
	}
	return failure("no built image can be pushed to %s", settings.Registry).withError(build.WithAdvice(err)).withAdvice("Correct what this names.")
}

func (e *checker) checkBuildPod(ctx context.Context) Result {
	settings := *e.settings
	if e.sample.noAgentImage {
		settings.Agent.Image = placeholderAgentImage
	}
	deps, sample, err := e.sampleJob(ctx, &settings, e.client.Namespace())
	if err == nil {
		deps, sample, err = build.Pod(deps, e.templates, sample, meta.BuildPodName(deps.Name, 0))
	}
	var plan job.Plan
	if err == nil {
		plan, err = job.Preview(deps, sample, job.ClusterView{Namespace: e.client.Namespace()})
	}
	if err != nil {
		return failure("no build pod can be built").withError(err).withAdvice("Correct what this names, in actions.build or its template.")
	}
	if _, err := e.admit(ctx, &plan); err != nil {
		finding := diagnose.Refused(err)
		finding.Advice = build.RefusalAdvice(finding, settings.Actions.Build)
		return e.refused("the build pod", finding)
	}
	return ok("the API server accepts the build pod in a dry run")
}
