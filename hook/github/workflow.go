package github

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/podhook/podhook/workspace/workflow"
)

// readWorkflow returns what the job message in the runner's log says of the job's steps.
func readWorkflow(roots []string) *workflow.Job {
	message, err := latestJobMessage(roots)
	if err != nil {
		return &workflow.Job{Unreadable: err.Error()}
	}
	return parseWorkflow(message)
}

func parseWorkflow(message string) *workflow.Job {
	// The marker and the opening brace come first. Only the closing brace is not indented.
	lines := strings.Split(message, "\n")
	lines = lines[min(2, len(lines)):]
	end := slices.IndexFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "  ") })
	if end <= 0 || lines[end] != "}" && lines[end] != workflow.Masked {
		return &workflow.Job{Unreadable: "the job message in the runner's log is not in a format that podhook recognizes"}
	}
	job := new(workflow.Job)
	for i, line := range lines[:end] {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch key = strings.ToLower(key); {
		case key == `"reference"`:
			if uses := usesOf(firstToken(lines[i:end])); uses != "" && !slices.Contains(job.Uses, uses) {
				job.Uses = append(job.Uses, uses)
			}
		// Other keys hold text that anyone may have written, such as a pull request's title.
		case key == `"expr"`, key == `"condition"`, strings.Contains(key, workflow.Masked):
			job.Calls = append(job.Calls, workflow.FindCalls(unquote(value))...)
		}
	}
	slices.Sort(job.Calls)
	job.Calls = slices.Compact(job.Calls)
	return job
}

// usesOf returns a step's reference to an action's repository in a workflow's syntax, or "".
func usesOf(reference token) string {
	field := func(name string) string {
		if t := reference.field(name); len(t) == 1 {
			_, value, _ := strings.Cut(t[0], ": ")
			return unquote(value)
		}
		return ""
	}
	switch kind := field("repositoryType"); {
	case kind == "":
		return ""
	case strings.EqualFold(kind, "selfRepository"):
		return "$/" + field("path")
	case field("name") == "":
		return "./" + strings.TrimPrefix(field("path"), "./")
	}
	return path.Join(field("name"), field("path")) + "@" + field("ref")
}

// unquote returns the text of a JSON string, even if masking has made it invalid.
func unquote(value string) (text string) {
	if value = strings.TrimSuffix(strings.TrimSuffix(value, ","), workflow.Masked); json.Unmarshal([]byte(value), &text) == nil {
		return text
	}
	return strings.NewReplacer(`\n`, "\n", `\\`, `\`, `\"`, `"`).Replace(strings.Trim(value, `"`))
}
