package chaos

import (
	"slices"
	"strings"

	"github.com/podhook/podhook/test/gitlab"
)

// GitLab's own stages in a job of the run.
const (
	firstStage    = "prepare_script"
	sourcesStage  = "get_sources"
	artifactStage = "upload_artifacts_on_success"
	// lastStage's failure does not fail the job.
	lastStage = "cleanup_file_variables"
)

// An outcome is what GitLab was told of a job.
type outcome struct {
	gitlab.Outcome
	// artifact is the digest of the last step's file, as GitLab received it.
	artifact string
}

// scriptFailed reports whether a call's failure is its script's own.
func (c *call) scriptFailed(entries journal) bool {
	end, _ := entries.ending(c.name)
	return end >= 0 && c.code != 0 && c.record.ExitCode == c.code
}

// verifyOutcome is pure. It compares GitLab's verdict with what the job's calls did.
func verifyOutcome(j *job, made []*call, entries journal) (v verdict) {
	want := gitlab.Outcome{State: gitlab.Success}
	for i, c := range made {
		retried := c.phase == inStart && slices.ContainsFunc(made[i+1:], func(later *call) bool { return later.phase == inStart })
		if c.record.ExitCode == 0 || retried || c.failureHidden || c.phase == inCleanup || c.name == lastStage {
			continue
		}
		want = gitlab.Outcome{State: gitlab.Failed, Reason: gitlab.SystemFailure}
		if c.scriptFailed(entries) {
			want.Reason, want.ExitCode = gitlab.ScriptFailure, c.code
		}
		break
	}
	got := j.outcome.Outcome
	if got.Reason == gitlab.SystemFailure {
		got.ExitCode = 0 // it is the driver's
	}
	if got != want {
		v.add(wrongVerdict, "GitLab was told %+v, and not %+v", j.outcome.Outcome, want)
	}
	if got.State == gitlab.Success {
		v.checkPassedJob(j, made, entries)
	}
	return v
}

// checkPassedJob wants every stage to have run once, and each to have passed.
func (v *verdict) checkPassedJob(j *job, made []*call, entries journal) {
	for _, stage := range [][2]string{{firstStage, "Running on "}, {sourcesStage, "Fetching changes"}, {artifactStage, "Uploading artifacts..."}} {
		runs := 0
		for _, c := range made {
			if c.name == stage[0] {
				runs += strings.Count(c.record.Stdout, stage[1])
			}
		}
		if runs != 1 {
			v.add(wrongVerdict, "the job passed, but %s ran %d times", stage[0], runs)
		}
	}
	digest := ""
	for _, c := range j.steps {
		var end int
		end, digest = entries.ending(c.name)
		if runs := entries.starts(c.name); !c.failureHidden && (runs != 1 || end < 0 || c.code != 0) {
			v.add(wrongVerdict, "the job passed, but %s started %d times, and exits %d if it ends (%t)", c.name, runs, c.code, end >= 0)
		}
	}
	if j.outcome.artifact != digest {
		v.add(wrongVerdict, "the job passed, but its artifact's digest is %q and not %q", j.outcome.artifact, digest)
	}
}
