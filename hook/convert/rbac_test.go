package convert

import (
	"strings"
	"testing"

	"github.com/podhook/podhook/hook/convert/yamledit"
)

const poolConfig = "version: 1\npools: {fast: {size: 1Gi}}\n"

// hasPoolRules reports whether the list at a path has all the rules of the example Role.
func hasPoolRules(t *testing.T, output string, path ...string) bool {
	t.Helper()
	root := func(text string) *yamledit.Value {
		document, err := yamledit.Parse("", text)
		if err != nil {
			t.Fatal(err)
		}
		return document.Root()
	}
	role, _, _ := strings.Cut(string(read(t, "../../examples/pools/rbac.yaml").Data), "---\n")
	for _, rule := range root(role).Get("rules").Items() {
		if !root(output).Get(path...).Contains(rule.Node()) {
			return false
		}
	}
	return true
}

func warns(result Result, words string) bool {
	return strings.Contains(strings.Join(result.Warnings, "\n"), words)
}

func TestARCRulesForPools(t *testing.T) {
	pools := ARCOptions{Image: image, Config: new(text(poolConfig))}
	toFile := ARCOptions{Image: image, Config: pools.Config, Role: true, Release: "release"}
	for values, path := range map[string][]string{
		"containerMode: {type: kubernetes}": {"containerMode", "kubernetesModeAdditionalRoleRules"},
		"runner: {mode: kubernetes}":        {"resource", "kubernetesModeRole", "extraRules"},
	} {
		output := arc(t, text(values), pools).Output
		equal(t, "rules in "+values, hasPoolRules(t, output, path...), true)
		equal(t, "a second run", arc(t, text(output), pools).Output, output)
		equal(t, "rules without pools", hasPoolRules(t, arc(t, text(values), ARCOptions{Image: image, Rules: true}).Output, path...), false)

		separate := arc(t, text(values), toFile)
		equal(t, "rules in the values too", hasPoolRules(t, separate.Output, path...), false)
		equal(t, "rules in the file", hasPoolRules(t, strings.Split(separate.RBAC, "---\n")[2], "rules"), true)
		equal(t, "rules for an embedded configuration", hasPoolRules(t, arc(t, text(separate.Output), ARCOptions{Image: image}).Output, path...), true)
	}
	equal(t, "no Role", warns(arc(t, text("{containerMode: {type: kubernetes}, template: {spec: {serviceAccountName: own}}}"), pools), "add --rbac-file"), true)
	pools.Config = new(text(poolConfig + "namespace: jobs\n"))
	equal(t, "another namespace", warns(arc(t, text("containerMode: {type: kubernetes}"), pools), "namespace jobs"), true)
}

func TestGitLabRulesForPools(t *testing.T) {
	const withRules = "gitlabUrl: x\nrbac: {create: true, rules: [{resources: [pods]}]}"
	pools := GitLabOptions{Config: new(text(poolConfig))}
	equal(t, "rules", hasPoolRules(t, gitlab(t, text(withRules), pools).Output, "rbac", "rules"), true)
	equal(t, "rules without pools", hasPoolRules(t, gitlab(t, text(withRules), GitLabOptions{}).Output, "rbac", "rules"), false)
	equal(t, "rules in place of the chart's wildcard", strings.Contains(gitlab(t, text("gitlabUrl: x\nrbac: {create: true}"), pools).Output, "rbac:"), false)
	for _, input := range []string{"gitlabUrl: x", "[[runners]]\n[runners.kubernetes]\n"} {
		equal(t, "a warning for "+input, warns(gitlab(t, text(input), pools), "examples/pools/rbac.yaml"), true)
	}
}

func TestGitLabAddsConfiguration(t *testing.T) {
	runner := text("[[runners]]\n[runners.kubernetes]\nimage = \"alpine\"\nnamespace = \"old\"\n")
	for form, saved := range savedForms(t, text(poolConfig+"namespace: new\ngitlab: {checkout: &fast {pool: fast}, cache: *fast}\n")) {
		result := gitlab(t, runner, GitLabOptions{Config: &saved})
		settings, err := loadConfig("output", result.Output)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, form, []string{settings.Namespace, settings.GitLab.Image, settings.GitLab.Cache.Pool}, []string{"new", "alpine", "fast"})
		equal(t, "warnings", []bool{warns(result, "replaces the converted namespace"), warns(result, "converted version")}, []bool{true, false})
	}
	_, err := GitLab(runner, GitLabOptions{Config: &File{"config", []byte("version: 1\npols: {}")}})
	wantError(t, err, "config:2: pols")
}
