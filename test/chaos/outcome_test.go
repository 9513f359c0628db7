package chaos

import (
	"slices"
	"testing"

	"github.com/podhook/podhook/test/chaos/injector"
	"github.com/podhook/podhook/test/gitlab"
)

// jobEvidence is a GitLab job of one step that passed, for a test to doctor.
type jobEvidence struct {
	*job
	step    *call
	made    []*call
	entries journal
}

func validJobEvidence() *jobEvidence {
	j := newJob(overExec)
	j.outcome = &outcome{gitlab.Outcome{State: gitlab.Success}, "abc"}
	step := j.addStep(nil)
	j.start.record, step.record, j.cleanup.record = &injector.Record{}, &injector.Record{}, &injector.Record{}
	stage := func(name, output string) *call {
		return &call{name: name, phase: inStage, record: &injector.Record{Stdout: output}}
	}
	made := []*call{
		j.start, stage(firstStage, "Running on job...\n"), stage(sourcesStage, "Fetching changes...\n"),
		step, stage(artifactStage, "Uploading artifacts...\n"), stage(lastStage, ""), j.cleanup,
	}
	return &jobEvidence{j, step, made, journal{"start s1", "end s1 abc  -"}}
}

func (e *jobEvidence) told(reason string, code int) {
	e.outcome.Outcome = gitlab.Outcome{State: gitlab.Failed, Reason: reason, ExitCode: code}
}

func (e *jobEvidence) failScript() { e.step.code, e.step.record.ExitCode = 3, 3 }
func (e *jobEvidence) losePod()    { e.step.record.ExitCode, e.entries = 2, journal{"start s1"} }

func TestVerifyOutcome(t *testing.T) {
	for name, test := range map[string]struct {
		doctor func(*jobEvidence)
		wrong  bool
	}{
		"a pass":               {func(*jobEvidence) {}, false},
		"a script failure":     {func(e *jobEvidence) { e.failScript(); e.told(gitlab.ScriptFailure, 3) }, false},
		"a system failure":     {func(e *jobEvidence) { e.losePod(); e.told(gitlab.SystemFailure, 0) }, false},
		"a hidden failure":     {func(e *jobEvidence) { e.failScript(); e.step.failureHidden = true }, false},
		"a cleanup that fails": {func(e *jobEvidence) { e.cleanup.record.ExitCode = 2 }, false},
		"a start that is retried": {func(e *jobEvidence) {
			e.made = slices.Insert(e.made, 0, &call{phase: inStart, record: &injector.Record{ExitCode: 2}})
		}, false},

		"a failed script passes":              {(*jobEvidence).failScript, true},
		"the driver passes a failed script":   {func(e *jobEvidence) { e.step.code = 3 }, true},
		"a failed script is a system failure": {func(e *jobEvidence) { e.failScript(); e.told(gitlab.SystemFailure, 0) }, true},
		"another exit code":                   {func(e *jobEvidence) { e.failScript(); e.told(gitlab.ScriptFailure, 1) }, true},
		"a lost pod is a script failure":      {func(e *jobEvidence) { e.losePod(); e.told(gitlab.ScriptFailure, 2) }, true},
		"a failure without a cause":           {func(e *jobEvidence) { e.told(gitlab.SystemFailure, 0) }, true},
		"a failed stage passes":               {func(e *jobEvidence) { e.made[2].record.ExitCode = 2 }, true},
		"a stage is skipped":                  {func(e *jobEvidence) { e.made = slices.Delete(e.made, 2, 3) }, true},
		"a stage does nothing":                {func(e *jobEvidence) { e.made[1].record.Stdout = "" }, true},
		"a stage runs twice":                  {func(e *jobEvidence) { e.made[2].record.Stdout += "Fetching changes...\n" }, true},
		"a script runs twice":                 {func(e *jobEvidence) { e.entries = append(e.entries, "start s1") }, true},
		"a script does not end":               {func(e *jobEvidence) { e.entries, e.outcome.artifact = journal{"start s1"}, "" }, true},
		"a stale artifact":                    {func(e *jobEvidence) { e.outcome.artifact = "def" }, true},
	} {
		t.Run(name, func(t *testing.T) {
			e, report := validJobEvidence(), newReport()
			test.doctor(e)
			report.addOutcome(setups()[3], "job", e.outcome, verifyOutcome(e.job, e.made, e.entries))
			if err := report.Err(0); (err != nil) != test.wrong {
				t.Errorf("the report's error is %v", err)
			}
		})
	}
}
