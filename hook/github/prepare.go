package github

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"time"

	"github.com/podhook/podhook/hook/spec"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/trust"
)

func (c *call) prepareJob(ctx context.Context) (_ int, err error) {
	defer func(began time.Time) {
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("the runner stopped the set-up after %s: the job reached timeout-minutes, or was cancelled", time.Since(began).Round(time.Second))
		}
	}(time.Now())
	plan, err := c.planJob(ctx)
	if err != nil {
		job.RecordRefusal(ctx, c.deps, baseSpec(c.Getenv).Trace, err)
		return 0, err
	}
	c.cleanUp = func(err error) {
		// Now, because the runner skips cleanup_job when it shuts down. A failure here
		// usually has the same cause as err, and cleanup_job reports it.
		if err != nil {
			_ = c.stop(ctx)
		}
	}
	if err := c.saveSettings(); err != nil {
		return 0, err
	}
	j, err := job.Start(ctx, c.deps, plan)
	if err != nil {
		return 0, err
	}
	defer j.Close()
	c.prefetchRuntimes(j)
	return 0, c.request.respond(response{
		State:    responseState{JobPod: j.State.Pod},
		IsAlpine: j.State.Musl,
		Context:  jobContext(j),
	})
}

func (c *call) planJob(ctx context.Context) (job.Plan, error) {
	var args prepareArgs
	if err := c.request.decodeArgs(&args); err != nil {
		return job.Plan{}, err
	}
	if c.request.ResponseFile == "" {
		return job.Plan{}, malformed(errors.New("prepare_job has no responseFile"))
	}
	if len(args.Services) == 0 && args.Container == nil {
		return job.Plan{}, malformed(errors.New("prepare_job has neither a container nor services"))
	}
	for _, warning := range c.deps.Config.Warnings {
		c.log.Warnf("%s", warning)
	}
	var containerEnv environment
	if args.Container != nil {
		containerEnv = args.Container.Environment
		c.enableDebugLog(func(name string) string { return containerEnv[name] })
		for _, warning := range job.MisplacedVariables(args.Container.Environment) {
			c.log.Warnf("%s", warning)
		}
	}
	jobSpec, err := c.jobSpec(args)
	if err != nil {
		return job.Plan{}, err
	}
	if err := errors.Join(spec.AuthorError(addOptionsAndVolumes(&jobSpec, args)), c.selectProfile(args)); err != nil {
		return job.Plan{}, err
	}
	if args.Container != nil {
		jobSpec.Workflow = readWorkflow(runnerRoots(args.Container, c.Getenv))
	}
	if jobSpec.Runner, err = c.findRunner(ctx); err != nil {
		return job.Plan{}, err
	}
	plan, err := job.Prepare(ctx, c.deps, jobSpec)
	if err != nil {
		return plan, err
	}
	return plan, c.saveDebugging(containerEnv)
}

func (c *call) findRunner(ctx context.Context) (*spec.Runner, error) {
	runner, err := job.FindRunner(ctx, c.deps, c.deps.Name, HooksVariable)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w: %s must name the pod that the runner is in", err, PodNameVariable)
	}
	return runner, err
}

// jobSpec converts a prepare_job request to a spec.Job.
func (c *call) jobSpec(args prepareArgs) (jobSpec spec.Job, err error) {
	if args.Container == nil {
		jobSpec = baseSpec(c.Getenv)
		jobSpec.ServicesOnly = true
	} else if jobSpec, err = newJobSpec(*args.Container, c.Getenv); err != nil {
		return jobSpec, err
	}
	jobSpec.Services, jobSpec.Scope = c.services(args), trust.GitHub(c.Getenv).Scope()
	for _, ctr := range args.Services {
		jobSpec.FreshVolumes += " " + ctr.environment()[config.FreshVariable]
	}
	return jobSpec, nil
}

// newJobSpec converts the job container to a spec.Job. getenv reads the runner's environment.
func newJobSpec(ctr container, getenv func(string) string) (jobSpec spec.Job, err error) {
	jobSpec = baseSpec(getenv)
	jobSpec.Container, jobSpec.Exclude = ctr.jobContainer(), lines(ctr.Environment[excludeVariable])
	jobSpec.Ports = ctr.PortMappings
	jobSpec.FreshVolumes = ctr.environment()[config.FreshVariable]
	jobSpec.Dirs, err = jobDirs(ctr, getenv)
	return jobSpec, err
}

// baseSpec returns the settings common to all pods created for this runner.
func baseSpec(getenv func(string) string) spec.Job {
	return spec.Job{
		// The runner's Node.js binaries run in the pod, so the platform must match.
		NodeSelector: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH},
		Trace: map[string]string{
			"repository":  getenv("GITHUB_REPOSITORY"),
			"workflow":    getenv("GITHUB_WORKFLOW"),
			"job":         getenv("GITHUB_JOB"),
			"run-id":      getenv("GITHUB_RUN_ID"),
			"run-attempt": getenv("GITHUB_RUN_ATTEMPT"),
		},
	}
}

// jobContainer converts the fields common to job, service and action containers.
func (c container) jobContainer() spec.Container {
	return spec.Container{Image: c.Image, Env: c.environment().pairs(), Credentials: c.registryCredentials()}
}

// environment returns the container's variables, including those that the runner adds
// when it calls Docker.
func (c container) environment() environment {
	env := c.optionEnv()
	env["CI"] = "true"
	maps.Copy(env, c.Environment)
	env["GITHUB_ACTIONS"] = "true"
	return env
}

func (c container) registryCredentials() []spec.RegistryCredentials {
	if c.Registry == nil {
		return nil
	}
	return []spec.RegistryCredentials{{Server: c.Registry.Server, Username: c.Registry.Username, Password: c.Registry.Password}}
}
