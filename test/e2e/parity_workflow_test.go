//go:build parity

package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const parityDir = "testdata/parity"

// A step's name is CASE or "CASE: detail". It ends in one of these unless the step succeeds on Docker.
const (
	markFails   = " (fails)"
	markSkipped = " (skipped)"
	// markFailsOnDocker is for a step that must succeed under podhook.
	markFailsOnDocker = " (fails on Docker)"
)

var caseOfStep = regexp.MustCompile(`^(?:Pre |Post )?([a-z0-9-]+)(?:$|: | \()`)

// parityJob is a job of a workflow file. Its cases share its containers, but do not depend on each
// other. The case named after the job always runs, and has whatever belongs to no other: the
// runner's own steps, the job's outputs, and the files outside the cases' directories.
type parityJob struct {
	name  string
	cases []string
	// keys are the job's, without its steps.
	keys  map[string]yaml.Node
	steps []parityStep
}

type parityStep struct {
	Name             string `yaml:"name"`
	ID               string `yaml:"id,omitempty"`
	If               string `yaml:"if,omitempty"`
	Run              string `yaml:"run,omitempty"`
	WorkingDirectory string `yaml:"working-directory,omitempty"`

	Other map[string]yaml.Node `yaml:",inline"`
}

// caseOf returns the case to which a step belongs.
func (j parityJob) caseOf(step string) string {
	if match := caseOfStep.FindStringSubmatch(step); match != nil {
		return match[1]
	}
	return j.name
}

func readParityJobs(t *testing.T) (jobs []parityJob) {
	t.Helper()
	files, err := filepath.Glob(parityDir + "/*.yml")
	check(t, err)
	jobOf := map[string]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		check(t, err)
		var workflow struct {
			Jobs map[string]struct {
				Steps []parityStep
				Keys  map[string]yaml.Node `yaml:",inline"`
			}
		}
		if err := yaml.Unmarshal(text, &workflow); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		for _, name := range slices.Sorted(maps.Keys(workflow.Jobs)) {
			j := parityJob{name: name, cases: []string{name}, keys: workflow.Jobs[name].Keys, steps: workflow.Jobs[name].Steps}
			delete(j.keys, "runs-on")
			for i, step := range j.steps {
				if !caseOfStep.MatchString(step.Name) || slices.ContainsFunc(j.steps[:i], func(s parityStep) bool { return s.Name == step.Name }) {
					t.Fatalf("%s: the step name %q is repeated, or does not start with a case's", file, step.Name)
				}
				if c := j.caseOf(step.Name); !slices.Contains(j.cases, c) {
					j.cases = append(j.cases, c)
				}
			}
			for _, c := range j.cases {
				if other, taken := jobOf[c]; taken {
					t.Fatalf("the case %s is in the jobs %s and %s", c, other, name)
				}
				jobOf[c] = name
			}
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// The steps that are added to each job.
const (
	directoriesStep = "Create the directories"
	filesStep       = "List the files"
	// listFiles suits GNU's tools and BusyBox's. A directory's link count depends on the file system.
	listFiles = `each() { find . -mindepth 1 \( -name .git -o -name '*.unlisted' \) -prune -o "$@"; }
each -type d -exec stat -c '%n %A' {} +
each ! -type d -exec stat -c '%N %A links=%h' {} +
each -type f -exec sha256sum {} +`
)

// message returns the job with the steps of some of its cases, as package worker takes it.
// A step without a condition runs even after a failure. A script runs in a directory named
// after its case, unless it or the job has a working-directory.
func (j parityJob) message(cases []string) (string, error) {
	var defaults struct{ Run parityStep }
	if node, ok := j.keys["defaults"]; ok {
		if err := node.Decode(&defaults); err != nil {
			return "", err
		}
	}
	var steps []parityStep
	dirs := []string{"."}
	for i, step := range j.steps {
		c := j.caseOf(step.Name)
		if c != j.name && !slices.Contains(cases, c) {
			continue
		}
		if step.If == "" {
			step.If = "always()"
		}
		step.ID = stepID(step, i)
		if c != j.name && step.Run != "" && step.WorkingDirectory == "" && defaults.Run.WorkingDirectory == "" {
			step.WorkingDirectory, dirs = c, append(dirs, c)
		}
		steps = append(steps, step)
	}
	own := func(name, script string) []parityStep {
		return []parityStep{{Name: name, If: "always()", Run: script, WorkingDirectory: "."}}
	}
	outputs := map[string]string{}
	if node, ok := j.keys["outputs"]; ok {
		if err := node.Decode(&outputs); err != nil {
			return "", err
		}
	}
	outputs[stepsOutput] = "${{ toJSON(steps) }}"

	job := map[string]any{}
	for key, node := range j.keys {
		job[key] = &node
	}
	job["outputs"] = outputs
	job["steps"] = slices.Concat(own(directoriesStep, "mkdir -p "+strings.Join(slices.Compact(dirs), " ")), steps, own(filesStep, listFiles))
	text, err := yaml.Marshal(job)
	return string(text), err
}

// stepsOutput is an output that is added to each job: its steps context, which has only the steps with an ID.
const stepsOutput = "steps"

func stepID(step parityStep, index int) string {
	if step.ID != "" {
		return step.ID
	}
	return fmt.Sprintf("step%d", index)
}

// readParityActions returns each directory in actions as the repository acme/NAME.
func readParityActions(t *testing.T) map[string]map[string]string {
	t.Helper()
	actions, dir := map[string]map[string]string{}, os.DirFS(parityDir+"/actions")
	check(t, fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, file, _ := strings.Cut(path, "/")
		if actions["acme/"+name] == nil {
			actions["acme/"+name] = map[string]string{}
		}
		text, err := fs.ReadFile(dir, path)
		actions["acme/"+name][file] = string(text)
		return err
	}))
	return actions
}
