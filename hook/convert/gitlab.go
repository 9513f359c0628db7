package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/podhook/podhook/hook/config/yamldoc"
)

// gitlabBinary is where examples/gitlab/Dockerfile installs podhook.
const gitlabBinary = "/usr/local/bin/podhook"

const poolRoleWarning = "for pools, the runner's ServiceAccount also needs the Role in examples/pools/rbac.yaml"

// GitLabOptions say how to convert a GitLab runner.
type GitLabOptions struct {
	// Image is podhook's image, from which job pods get the agent.
	Image string
	// RunnerImage is GitLab Runner's image with podhook in it, for the chart.
	RunnerImage string
	// Runner selects a [[runners]] entry by its name or its position, from 1.
	Runner string
	// Config, if set, is a configuration file for podhook. Its settings are added to the converted ones.
	Config *File
}

// GitLab converts a runner that uses the Kubernetes executor. Given a config.toml, it returns
// podhook's configuration, with the Custom executor's section in a comment. Given the chart's
// values, it returns a second values file that has both. No result or error has a token.
func GitLab(file File, options GitLabOptions) (Result, error) {
	text, _, err := file.text()
	if err != nil {
		return Result{}, err
	}
	if firstTOMLLine(text) == 0 && !strings.HasSuffix(file.Name, ".toml") {
		return convertChart(file.Name, text, options)
	}
	report := &yamldoc.Report{File: file.Name}
	runner := selectRunner(parseTOML(report, text, 0), options.Runner, "")
	if runner == nil {
		return Result{}, report.Err()
	}
	result, config := &runner.file.Result, "/etc/gitlab-runner/podhook.yaml"
	if options.Runner != "" { // each entry has its own file
		config = fmt.Sprintf("/etc/gitlab-runner/podhook-%s.yaml", strings.Join(strings.FieldsFunc(options.Runner, isNotName), "-"))
	}
	settings, hasPools, err := convertExecutor(runner, options)
	if err != nil {
		return Result{}, err
	}
	if hasPools {
		result.warnf(poolRoleWarning)
	}
	if options.Image == "" {
		result.warnf("outside a cluster, podhook needs its image for the agent: add --image, or set %s", agentImageVariable)
	}
	if options.RunnerImage != "" {
		result.warnf("--runner-image is ignored: it applies to the chart's values")
	}
	section := "executor = \"custom\"\n" + customSection(runner, "--config", config)
	result.Output = "# Save this file as " + config + ". In the runner's [[runners]] entry,\n" +
		"# replace executor and the [runners.kubernetes] tables with:\n#\n"
	for line := range strings.Lines(section) {
		result.Output += "#   " + line
	}
	result.Output += "\n" + settings
	return *result, nil
}

func isNotName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
}

// selectRunner returns the entry to convert, or records a problem and returns nil.
// executor, if set, overrides the entries' own.
func selectRunner(root *table, choice, executor string) *table {
	if root == nil {
		return nil
	}
	var candidates []*table
	var names []string
	all := root.tables("runners")
	for i, runner := range all {
		name, _ := runner.fields["name"].(string)
		own, _ := runner.fields["executor"].(string)
		if cmp.Or(executor, own, "kubernetes") == "kubernetes" && slices.Contains([]string{"", name, strconv.Itoa(i + 1)}, choice) {
			candidates, names = append(candidates, runner), append(names, fmt.Sprintf("%d (%.60q)", i+1, redact(name)))
		}
	}
	switch {
	case root.file.report.Err() != nil:
	case len(all) == 0:
		root.failf("runners", "expected GitLab Runner's configuration, which has a [[runners]] entry")
	case len(candidates) == 0 && choice != "":
		root.failf("runners", "--runner: no entry with executor = \"kubernetes\" has that name or position")
	case len(candidates) == 0:
		all[0].failf("executor", "no entry uses the Kubernetes executor, so there is nothing to convert")
	case len(candidates) > 1:
		root.failf("runners", "each entry needs a configuration of its own: run this once for each, with --runner %s", strings.Join(names, " or "))
	default:
		return candidates[0]
	}
	return nil
}

// customSection returns the tables that make a runner call podhook with flags.
func customSection(runner *table, flags ...string) string {
	section := "[runners.custom]\n"
	for _, call := range []string{"config", "prepare", "run", "cleanup"} {
		args := `"` + strings.Join(append([]string{"gitlab", call}, flags...), `", "`) + `"`
		section += fmt.Sprintf("  %s_exec = %q\n  %[1]s_args = [%[3]s]\n", call, gitlabBinary, args)
	}
	// The Kubernetes executor allows GIT_CLONE_PATH by default, and the Custom executor does not.
	if own, exists := runner.fields["custom_build_dir"].(fields); !exists {
		section += "[runners.custom_build_dir]\n  enabled = true\n"
	} else if len(own) == 0 {
		runner.warnf("custom_build_dir", "set enabled = true in this table, or jobs that set GIT_CLONE_PATH fail")
	}
	return section
}
