package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/podhook/podhook/test/gitlab"
	"github.com/podhook/podhook/test/harness"
)

const gitlabSamples = 5

// gitlab times a job from the runner's taking it to its final report: clone,
// script, after_script and upload. Only a real gitlab-runner has the Kubernetes executor.
func (b *bench) gitlab() {
	var g *harness.GitLab
	if g, b.err = b.StartGitLab(b.ctx); b.err != nil {
		return
	}
	defer func() { b.err = errors.Join(b.err, g.Close()) }()
	var site *harness.GitLabNamespace
	if site, b.err = g.NewNamespace(b.ctx, harness.KubernetesExecutorRules()...); b.err != nil {
		return
	}
	defer func() { b.err = errors.Join(b.err, site.Close()) }()
	runner, runnerErr := site.StartRunner(b.ctx)
	job, jobErr := b.gitlabJob(g)
	if b.err = errors.Join(runnerErr, jobErr); b.err != nil {
		return
	}

	sample := func(configure func(*gitlab.Runner)) func() time.Duration {
		return func() time.Duration { return b.timeGitLabJob(runner, job, configure) }
	}
	if !g.Real {
		b.report(row{name: "GitLab job, under the mock runner", value: medians(gitlabSamples, sample(nil))[0], unit: seconds})
		return
	}
	times := medians(gitlabSamples, sample(nil), sample(site.KubernetesExecutor(0)), sample(site.KubernetesExecutor(1)))
	b.report(row{name: "GitLab job", value: times[0], unit: seconds, against: "Kubernetes executor", baseline: times[1], goal: 0.25})
	b.report(row{name: "GitLab job", value: times[0], unit: seconds, against: "the same with `poll_interval = 1`", baseline: times[2]})
}

// gitlabJob has a repository of 300 files and 3 MB.
func (b *bench) gitlabJob(g *harness.GitLab) (gitlab.Job, error) {
	files := map[string]string{}
	for i := range 300 {
		files[fmt.Sprintf("src/%d/file%03d", i/30, i)] = strings.Repeat(fmt.Sprintf("line %04d\n", i), 1000)
	}
	job, err := g.NewJob(b.ctx, 1, gitlab.Commit{Project: "acme/app", Files: files})
	job.Image.Name = b.jobImage
	job.Steps = []gitlab.Step{
		{Name: "script", Script: []string{"cat src/*/* | wc -c > report"}},
		{Name: "after_script", Script: []string{"echo done >> report"}},
	}
	job.Artifacts = gitlab.Archive("", "report")
	return job, err
}

// timeGitLabJob counts a job only if its artifact shows that every part ran.
func (b *bench) timeGitLabJob(runner *harness.GitLabRunner, job gitlab.Job, configure func(*gitlab.Runner)) time.Duration {
	if b.err != nil {
		return 0
	}
	var started *harness.GitLabJob
	if started, b.err = runner.Start(b.ctx, job, harness.GitLabOptions{Configure: configure}); b.err != nil {
		return 0
	}
	defer settle()
	defer started.Close()
	status, waitErr := started.Wait(b.ctx)
	artifacts, err := status.Artifacts()
	if b.err = errors.Join(waitErr, err); status.State != gitlab.Success || artifacts["report"] != "3000000\ndone\n" {
		b.err = errors.Join(b.err, fmt.Errorf("a job did not do its work: %.3000s", status.Log()))
	}
	return status.Took
}
