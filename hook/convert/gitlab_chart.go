package convert

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"go.yaml.in/yaml/v3"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/config/yamldoc"
	"github.com/podhook/podhook/hook/convert/yamledit"
)

const (
	// defaultRunnerConfig is the effect of the chart's own runners.config.
	defaultRunnerConfig = "[[runners]]\n[runners.kubernetes]\nnamespace = \"{{ .Values.runners.jobNamespace | default .Release.Namespace }}\"\nimage = \"alpine\"\n"

	overlayStart = `# Give Helm this file after your own values: -f values.yaml -f THIS_FILE
runners: {executor: custom}
`
	// gitlabRules are the rules of examples/gitlab/rbac.yaml.
	gitlabRules = `
- {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, delete]}
- {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [""], resources: [secrets], verbs: [create, list, delete]}
- {apiGroups: [""], resources: [events], verbs: [list]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}`
)

func isGitLabChart(values *yamledit.Value) bool {
	return slices.ContainsFunc([]string{"runners", "gitlabUrl", "runnerToken", "runnerRegistrationToken"}, func(key string) bool { return values.Get(key).Exists() })
}

// convertChart returns values that override those of GitLab's chart. They are a second
// file so that they need not repeat the first one's tokens.
func convertChart(name, text string, options GitLabOptions) (Result, error) {
	document, err := yamledit.Parse(name, text)
	if err != nil {
		// A token that starts with * or ! reads as an alias or a tag, which the message quotes.
		return Result{}, errors.New(regexp.MustCompile(`anchor '.*' |"!.*" `).ReplaceAllString(err.Error(), "a value "))
	}
	values := document.Root()
	source, offset := runnerConfig(values)
	if err := document.Err(); err != nil {
		return Result{}, err
	}
	report := &yamldoc.Report{File: name}
	helm := &helmTemplate{values: values}
	runner := selectRunner(parseTOML(report, helm.hide(report, source, offset), offset), options.Runner, "kubernetes")
	if runner == nil {
		return Result{}, report.Err()
	}
	helm.evaluate(runner)
	if err := report.Err(); err != nil {
		return Result{}, err
	}
	settings, hasPools, err := convertExecutor(runner, options)
	if err != nil {
		return Result{}, err
	}
	entry, err := customRunner(runner, helm)
	if err != nil {
		return Result{}, err
	}

	overlay, err := yamledit.Parse("", overlayStart)
	if err != nil {
		return Result{}, err
	}
	out, result := overlay.Root(), &runner.file.Result
	out.Get("runners", "config").Set(yamledit.Node(entry))
	setRunnerImage(out.Get("image"), options.RunnerImage, result)
	out.Get("extraEnv", config.PathVariable).Set(yamledit.Node("/configmaps/" + configFile))
	out.Get("configMaps", configFile).Set(yamledit.Node(settings))
	extendRole(out.Get("rbac", "rules"), values.Get("rbac"), result)
	if rules := out.Get("rbac", "rules"); hasPools && rules.Exists() {
		appendRules(rules, poolRules...)
	} else if hasPools && !values.Get("rbac", "create").IsTrue() {
		result.warnf(poolRoleWarning)
	}
	warnOfChartValues(values, result)
	if options.Image == "" && strings.Contains(settings, "\nnamespace: ") {
		result.warnf("add --image if jobs have a namespace of their own: podhook may be unable to read the runner's pod, and find its image there")
	}
	if result.Output, err = overlay.Text(); err != nil {
		return Result{}, err
	}
	return *result, document.Err()
}

// runnerConfig returns the TOML in the chart's values, and the number of lines before it.
func runnerConfig(values *yamledit.Value) (text string, offset int) {
	runners := values.Get("runners")
	switch source := runners.Get("config"); {
	case values.Get("githubConfigUrl").Exists() || values.Get("containerMode").Exists():
		values.Failf("these are values of ARC's chart: use `podhook convert arc`")
	case values.Get("gitlab-runner").Exists():
		values.Get("gitlab-runner").Failf("these are values of a parent chart: convert a file with only this key's content, and put the result under the same key")
	case !isGitLabChart(values):
		values.Failf("expected a config.toml, or values of GitLab's chart gitlab-runner, which have runners or gitlabUrl at the top level")
	case cmp.Or(runners.Get("executor").Text(), "kubernetes") != "kubernetes":
		runners.Get("executor").Failf("the runner does not use the Kubernetes executor, so there is nothing to convert")
	case source.Text() != "" && source.Node().Style&yaml.LiteralStyle != 0:
		return source.Text(), source.Line()
	case source.Text() != "":
		return source.Text(), source.Line() - 1
	case runners.Get("configPath").Text() != "":
		runners.Get("configPath").Failf("the runner's configuration is in another file: convert that one, or move it to runners.config")
	}
	return defaultRunnerConfig, 0
}

// customRunner returns the rest of a [[runners]] entry as TOML, with the Custom executor.
// A credential becomes a required Helm value, so that an upgrade without it fails.
func customRunner(runner *table, helm *helmTemplate) (string, error) {
	runner.take("token") // registration ignores a template's
	runner.take("custom")
	runner.fields["executor"] = "custom"
	if own, _ := runner.fields["custom_build_dir"].(fields); len(own) == 0 {
		runner.take("custom_build_dir")
	}
	count := 0
	mapStrings("", runner.fields, func(key, text string) any {
		if !hasSecret(key, helm.withoutActions(text)) {
			return text
		}
		if variable, _, found := strings.Cut(text, "="); found && key == "environment" {
			key = fmt.Sprintf("the whole NAME=value entry for %s in environment", strings.Join(strings.FieldsFunc(redact(variable), isNotName), "_"))
		}
		count++
		value := fmt.Sprint("podhookSecret", count)
		runner.file.warnf("runners.config: %s may hold a credential, and is not printed: give it to Helm as the value %s", key, value)
		return helm.placeholder(fmt.Sprintf(`{{ required %q .Values.%s | toString | toJson }}`, "set "+value+" to "+key, value), true)
	})
	var text strings.Builder
	if err := toml.NewEncoder(&text).Encode(fields{"runners": []fields{runner.fields}}); err != nil {
		return "", fmt.Errorf("encode runners.config: %w", err)
	}
	for line := range strings.Lines(customSection(runner)) {
		text.WriteString("  " + line)
	}
	return helm.restore(text.String()), nil
}

// setRunnerImage splits an image into the values that the chart joins as REGISTRY/IMAGE:TAG.
func setRunnerImage(values *yamledit.Value, image string, result *Result) {
	if image == "" {
		result.warnf("the runner's image must have %s: build examples/gitlab/Dockerfile, and add --runner-image", gitlabBinary)
		return
	}
	registry, tag := "", "latest"
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		image, tag = image[:colon], image[colon+1:]
	}
	if first, rest, found := strings.Cut(image, "/"); found {
		registry, image = first, rest
	}
	values.Get("registry").Set(yamledit.Node(registry))
	values.Get("image").Set(yamledit.Node(image))
	values.Get("tag").Set(yamledit.Node(tag))
}

// extendRole adds podhook's rules to those of the chart's Role, which allows everything if
// it has none. Helm replaces lists, so the existing rules are repeated.
func extendRole(rules, rbac *yamledit.Value, result *Result) {
	existing := rbac.Get("rules").Items()
	if !rbac.Get("create").IsTrue() {
		result.warnf("the chart creates no Role: the runner's ServiceAccount needs the rules in examples/gitlab/rbac.yaml")
		return
	}
	for _, rule := range existing {
		rules.Append(rule.Node())
	}
	for _, rule := range yamledit.Literal(gitlabRules).Content {
		if len(existing) > 0 && !rules.Contains(rule) {
			rules.Append(rule)
		}
	}
}

// warnOfChartValues lists the values outside runners.config that configure the executor.
func warnOfChartValues(values *yamledit.Value, result *Result) {
	variables := slices.Concat(values.Get("extraEnv").Keys(), values.Get("extraEnvFrom").Keys())
	for _, variable := range values.Get("envVars").Items() {
		variables = append(variables, variable.Get("name").Text())
	}
	for _, name := range variables {
		if strings.HasPrefix(name, "KUBERNETES_") && !strings.HasPrefix(name, "KUBERNETES_SERVICE_HOST") && !strings.HasPrefix(name, "KUBERNETES_SERVICE_PORT") {
			result.warnf("the variable %s is not converted: set its key in runners.config, and convert again", name)
		}
	}
	for key := range strings.FieldsSeq("image privileged namespace builds services helpers nodeSelector nodeTolerations podLabels podAnnotations " +
		"imagePullSecrets imagePullPolicy serviceAccountName pollTimeout pod_security_context") {
		if values.Get("runners", key).Exists() {
			result.warnf("runners.%s, a value of older charts, is not converted: set its key in runners.config, and convert again", key)
		}
	}
	if values.Get("securityContext", "readOnlyRootFilesystem").IsTrue() {
		result.warnf("securityContext.readOnlyRootFilesystem: the Custom executor needs a volume at /tmp, and podhook one at PODHOOK_CACHE_DIR")
	}
	if values.Get("sessionServer", "enabled").IsTrue() {
		result.warnf("sessionServer: no equivalent: a Custom executor has no web terminal")
	}
}
