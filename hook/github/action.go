package github

import (
	"context"
	"errors"

	"github.com/podhook/podhook/hook/job/action"
	"github.com/podhook/podhook/hook/spec"

	"github.com/podhook/podhook/hook/job"
)

func (c *call) runContainerStep(ctx context.Context) (code int, err error) {
	var ctr container
	if err := c.request.decodeArgs(&ctr); err != nil {
		return 0, err
	}
	hold := c.startDebugging(ctr.Environment)
	// Both branches apply the job's profile.
	var parent *job.Job
	if c.request.State == nil {
		if err := c.useProfile(ctr.profile()); err != nil {
			return 0, err
		}
	} else {
		if parent, err = c.openJob(); err != nil {
			return 0, err
		}
		defer parent.Close()
		c.deps = parent.Deps
		c.warnOfMisplaced(parent, ctr.Environment)
	}
	actionSpec, err := c.actionSpec(ctx, ctr)
	if err != nil {
		return 0, err
	}
	a, err := action.New(ctx, c.deps, parent, actionSpec)
	if err == nil {
		c.cleanUp = func(error) { a.Close(ctx) }
		err = a.Start(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return 0, errors.New("cancelled before the action started")
	}
	if err != nil {
		return 0, err
	}

	period := a.HoldPeriod(hold)
	c.hold = func() { a.Hold(ctx, period) }

	// The runner translates paths using only the job container's mounts.
	files := c.matchedFiles(ctx, a.Job)
	if parent == nil || parent.State.ServicesOnly {
		files.add(fileAndLine) // steps on the runner add matchers without podhook
	}
	step := c.step(ctx, a.Job, ctr.Environment, files, actionSpec.Dirs.RunnerPath)
	stdout, stderr, ended := &annotationWriter{out: step.Stdout}, &annotationWriter{out: step.Stderr}, step.Ended
	step.Stdout, step.Stderr = stdout, stderr
	step.Ended = func() error { return errors.Join(stdout.Flush(), stderr.Flush(), ended()) }
	code, err = a.Run(ctx, step)
	return code, errors.Join(err, localizeArtifacts(actionSpec.Dirs, ctr.Environment))
}

func (c *call) actionSpec(ctx context.Context, ctr container) (result spec.Job, err error) {
	result = baseSpec(c.Getenv)
	if result.Dirs, err = actionDirs(ctr); err != nil {
		return result, err
	}
	var dockerfile *spec.Dockerfile
	if ctr.Image, dockerfile, err = c.actionImage(ctr, result.Dirs); err != nil {
		return result, err
	}
	result.Container = ctr.jobContainer()
	result.Approved = ctr.Dockerfile != "" // the image is from actions.images or actions.build
	result.Action = &spec.Action{Entrypoint: ctr.EntryPoint, Args: ctr.actionArgs(), Dir: ctr.WorkingDirectory, Dockerfile: dockerfile}
	result.Runner, err = c.findRunner(ctx)
	return result, err
}
