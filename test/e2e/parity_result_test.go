//go:build parity

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/podhook/podhook/test/worker"
)

// caseResult is what is compared of a case.
type caseResult struct {
	Steps []stepResult
	// Files has a line for each file's mode and links, and one for its content.
	Files []string
	// Conclusion and Outputs are the job's, and so only in the case named after it.
	Conclusion string
	Outputs    map[string]string
}

type stepResult struct {
	Name, Conclusion, Summary string
	stepContext
	Log         []string
	Annotations []worker.Annotation
}

// String has everything in the result, in lines that suit a diff.
func (r *caseResult) String() string {
	var text strings.Builder
	if r.Conclusion != "" || len(r.Outputs) > 0 {
		fmt.Fprintf(&text, "the job: %s; outputs %q\n", r.Conclusion, r.Outputs)
	}
	for _, step := range r.Steps {
		fmt.Fprintf(&text, "%s: %s; outcome %q, outputs %q, summary %q\n", step.Name, step.Conclusion, step.Outcome, step.Outputs, step.Summary)
		for _, line := range step.Log {
			fmt.Fprintf(&text, "  > %s\n", line)
		}
		for _, annotation := range step.Annotations {
			fmt.Fprintf(&text, "  %+v\n", annotation)
		}
	}
	return text.String() + strings.Join(r.Files, "\n")
}

// stepContext is an entry of the steps context.
type stepContext struct {
	Outcome string
	Outputs map[string]string
}

var (
	// engineStep matches the steps that the runner adds only with Docker.
	engineStep  = regexp.MustCompile(`^(Pull|Build) `)
	notFromStep = regexp.MustCompile(`(?m)^(` + strings.Join([]string{
		`##\[group\](Run|Pull down|Building docker|podhook:) (?s:.*?)^##\[endgroup\]`, // the runner's echo of a step, and an image's build
		`##\[command\]([^"\\\n]|\\.|"([^"\\]|\\.)*")*`,                                // and of a Docker command, with line breaks in quotes
		`##\[(error|warning|notice)\].*`,                                              // compared as annotations
		`podhook: .*`,
	}, "|") + `)\n`)
	caseOfFile = regexp.MustCompile(`\./([a-z0-9-]+)`)
)

// results divides a report among the job's cases.
func (j parityJob) results(report worker.Report) (map[string]*caseResult, error) {
	var contexts map[string]stepContext
	if err := json.Unmarshal([]byte(report.Outputs[stepsOutput]), &contexts); err != nil {
		return nil, fmt.Errorf("reading the steps context: %w", err)
	}
	delete(report.Outputs, stepsOutput)
	results := map[string]*caseResult{}
	for _, c := range j.cases {
		results[c] = &caseResult{}
	}
	results[j.name].Outputs = report.Outputs
	if !slices.ContainsFunc(report.Steps, func(s worker.Step) bool { return strings.HasSuffix(s.Name, markFailsOnDocker) }) {
		results[j.name].Conclusion = report.Conclusion
	}

	for _, step := range report.Steps {
		if engineStep.MatchString(step.Name) {
			continue
		}
		var log []string
		for line := range strings.Lines(notFromStep.ReplaceAllString(step.Log, "")) {
			log = append(log, strings.TrimSuffix(line, "\n"))
		}
		if step.Name == filesStep {
			slices.Sort(log)
			for _, line := range log {
				owner := results[j.name]
				if match := caseOfFile.FindStringSubmatch(line); match != nil && results[match[1]] != nil {
					owner = results[match[1]]
				}
				owner.Files = append(owner.Files, line)
			}
		}
		result := stepResult{Name: step.Name, Conclusion: step.Conclusion, Summary: step.Summary}
		if caseOfStep.MatchString(step.Name) {
			result.Log = log
		}
		isScript := false
		if i := slices.IndexFunc(j.steps, func(s parityStep) bool { return s.Name == step.Name }); i >= 0 {
			result.stepContext, isScript = contexts[stepID(j.steps[i], i)], j.steps[i].Run != ""
		}
		// The runner adds these to a failed step under any hook. On Docker, it gives only a script's exit code.
		result.Annotations = slices.DeleteFunc(step.Annotations, func(a worker.Annotation) bool {
			return strings.HasPrefix(a.Message, "Executing the custom container implementation failed") ||
				!isScript && strings.HasPrefix(a.Message, "Process completed with exit code")
		})
		for i, annotation := range result.Annotations {
			if annotation.Path == "" {
				result.Annotations[i].StartLine = 0 // it is a line of the log
			}
		}
		owner := results[j.caseOf(step.Name)]
		owner.Steps = append(owner.Steps, result)
	}
	return results, nil
}

// lineDiff returns "" for equal texts, and otherwise the lines that only one of them has.
func lineDiff(want, got string) string {
	if want == got {
		return ""
	}
	var diff strings.Builder
	onlyIn := func(sign, text, other string) {
		unmatched := map[string]int{}
		for line := range strings.SplitSeq(other, "\n") {
			unmatched[line]++
		}
		for line := range strings.SplitSeq(text, "\n") {
			if unmatched[line]--; unmatched[line] < 0 {
				fmt.Fprintln(&diff, sign, line)
			}
		}
	}
	onlyIn("-", want, got)
	onlyIn("+", got, want)
	return cmp.Or(diff.String(), "the lines are in another order:\n"+got)
}

// unexpected lists the steps that did not end as their names say, or lacked a tool.
func (r *caseResult) unexpected(onDocker bool) (problems []string) {
	for _, step := range r.Steps {
		want := "succeeded"
		switch {
		case strings.HasPrefix(step.Name, "Pre "), strings.HasPrefix(step.Name, "Post "):
		case strings.HasSuffix(step.Name, markFails), onDocker && strings.HasSuffix(step.Name, markFailsOnDocker):
			want = "failed"
		case strings.HasSuffix(step.Name, markSkipped):
			want = "skipped"
		}
		log := strings.Join(step.Log, "\n")
		if step.Conclusion != want || strings.Contains(log, "command not found") {
			problems = append(problems, fmt.Sprintf("the step %q %s, want %s with every command found:\n%s\n%v",
				step.Name, step.Conclusion, want, abridge(log), step.Annotations))
		}
	}
	return problems
}

// failsOnDocker reports whether the case is one in which Docker cannot be the reference.
func (j parityJob) failsOnDocker(c string) bool {
	return slices.ContainsFunc(j.steps, func(s parityStep) bool {
		return j.caseOf(s.Name) == c && strings.HasSuffix(s.Name, markFailsOnDocker)
	})
}
