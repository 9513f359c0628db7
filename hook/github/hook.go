// Package github implements the container hook protocol of the GitHub Actions runner.
package github

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/pod/meta"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/job/usage"
	"github.com/podhook/podhook/hook/kube"
)

// Environment variables that name the runner pod and the hook's launcher script.
const (
	PodNameVariable = "ACTIONS_RUNNER_POD_NAME"
	HooksVariable   = "ACTIONS_RUNNER_CONTAINER_HOOKS"
)

// containerLog is the stdout of the container's PID 1, which log collectors read. The
// hook's own stdout goes to the job log.
const containerLog = "/proc/1/fd/1"

// Hook is one invocation by the runner.
type Hook struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
	// ConfigFile overrides PODHOOK_CONFIG.
	ConfigFile string
}

// call is a Hook whose request and configuration have been read.
type call struct {
	Hook
	request request
	log     *Log
	deps    job.Deps
	// debugLogged is set once debug logging is on.
	debugLogged bool
	// hold, if set, is called after a failure has been logged.
	hold func()
	// cleanUp, if set, is called at the end of the call, after its error has been logged.
	cleanUp func(err error)
}

// Run handles the request on standard input and returns the exit code: the step's own,
// or 1 with an error annotation if podhook failed.
func (h Hook) Run(ctx context.Context) int {
	c := &call{Hook: h, log: NewLog(h.Stdout)}
	code, err := c.dispatch(ctx)
	switch {
	case err == nil:
	case c.request.Command == "cleanup_job": // the steps decide the job's result
		c.log.Warnf("the job's pod may be left behind: %v; it is removed with the runner's pod, or by `podhook gc`", err)
	default:
		c.log.Error(err)
		code = cmp.Or(code, 1)
	}
	if code != 0 && c.hold != nil {
		c.hold()
	}
	if c.cleanUp != nil {
		c.cleanUp(err)
	}
	return code
}

func (c *call) dispatch(ctx context.Context) (code int, err error) {
	if c.request, err = awaitRequest(ctx, c.Stdin); err != nil {
		return 0, err
	}
	c.enableDebugLog(c.Getenv)
	var handle func(context.Context) (int, error)
	switch c.request.Command {
	case "prepare_job":
		handle = c.prepareJob
	case "run_script_step":
		handle = c.asStep(c.runScriptStep)
	case "run_container_step":
		handle = c.asStep(c.runContainerStep)
	case "cleanup_job":
		handle = func(ctx context.Context) (int, error) {
			c.startDebugging(nil)
			return 0, c.stop(ctx)
		}
	default:
		return 0, fmt.Errorf("unknown command %.100q: podhook supports prepare_job, run_script_step, run_container_step and cleanup_job; a newer runner may need a newer podhook", c.request.Command)
	}
	if c.deps, err = c.connect(); err != nil {
		return 0, err
	}
	return handle(ctx)
}

// asStep makes a step's handler say why the step did not pass.
func (c *call) asStep(run func(context.Context) (int, error)) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		// The runner sends the same signals for both.
		defer job.LogCancellation(ctx, c.log, "the runner stopped the step after %s: it reached timeout-minutes, or the job was cancelled")()
		code, err := run(ctx)
		return code, fault.Attribute(ctx, code, err)
	}
}

func (c *call) connect() (job.Deps, error) {
	name := c.Getenv(PodNameVariable)
	if name == "" {
		return job.Deps{}, fmt.Errorf("%s is not set: set it to the runner pod's name, from the field metadata.name", PodNameVariable)
	}
	settings, err := c.loadSettings(name)
	if err != nil {
		return job.Deps{}, err
	}
	deps := newDeps(name, settings)
	deps.Log = c.log
	deps.LimitOptions = usage.Options{Memory: "--memory in container.options", CPU: "--cpus in container.options", BelowTemplate: true}
	if cluster := kube.DefaultConfig(settings.Namespace); c.request.Command == "run_script_step" {
		deps.Kube = kube.Lazy(cluster)
	} else {
		deps.Kube, err = kube.FromClientConfig(cluster)
	}
	return deps, err
}

func newDeps(runner string, settings *config.Config) job.Deps {
	return job.Deps{
		Name:       runner,
		Labels:     map[string]string{meta.RunnerLabel: meta.LabelValue(runner)},
		StateRoot:  cmp.Or(settings.StateDir, state.DefaultRoot()),
		RecordFile: cmp.Or(settings.RecordFile, containerLog),
		Config:     settings,
	}
}
