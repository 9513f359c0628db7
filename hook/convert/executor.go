package convert

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/config/yamldoc"
	"github.com/podhook/podhook/hook/convert/yamledit"
)

// Feature flags of the executor.
const (
	podSpecFlag    = "FF_USE_ADVANCED_POD_SPEC_CONFIGURATION"
	umaskFlag      = "FF_DISABLE_UMASK_FOR_KUBERNETES_EXECUTOR"
	entrypointFlag = "FF_KUBERNETES_HONOR_ENTRYPOINT"
)

// executor converts [runners.kubernetes] to podhook's configuration.
type executor struct {
	*table
	runner   *table
	settings *yamledit.Value
	windows  bool

	pod                   corev1.PodSpec
	job, services, helper corev1.Container
}

// convertExecutor returns podhook's configuration for a [[runners]] entry, from which it
// takes the kubernetes table.
func convertExecutor(runner *table, options GitLabOptions) (text string, hasPools bool, err error) {
	document, err := yamledit.Parse("", fmt.Sprintln("version:", config.Version))
	if err != nil {
		return "", false, err
	}
	e := &executor{table: runner.table("kubernetes"), runner: runner, settings: document.Root()}
	mapStrings("", e.fields, func(key, text string) any {
		if redact(text) != text && key != "bearer_token" {
			e.file.warnf("%s: a credential in %s is replaced with %s", e.path, key, redacted)
		}
		return redact(text)
	})
	e.set("namespace", e.text("namespace"))
	e.set("agent.image", options.Image)
	e.convertImages()
	e.convertLimits()
	if seconds := get[int32](e.table, "poll_timeout"); seconds > 0 {
		e.set("timeouts.start", fmt.Sprint(seconds, "s"))
	}
	e.convertPod()
	e.convertRunner()
	e.warnOfRest(noEquivalent())
	if err := e.file.report.Err(); err != nil {
		return "", false, err
	}

	if options.Config != nil {
		if err := e.addConfig(*options.Config); err != nil {
			return "", false, err
		}
	}

	text = yamledit.Encode(e.settings.Node())
	settings, err := loadConfig("podhook.yaml", text)
	if problems, invalid := errors.AsType[yamldoc.Problems](err); invalid {
		for _, problem := range problems {
			e.runner.failf("kubernetes", "gives an invalid %s: %s", problem.Key, problem.Message)
		}
	}
	return text, err == nil && len(settings.Pools) > 0, e.file.report.Err()
}

// addConfig merges a configuration file into the converted settings.
func (e *executor) addConfig(file File) error {
	text, _, err := file.text()
	if err != nil {
		return err
	}
	if _, err := loadConfig(file.Name, text); err != nil {
		return err
	}
	document, err := yamledit.Parse(file.Name, text)
	if err == nil {
		e.merge(e.settings, document.Root())
	}
	return err
}

// merge joins mappings, and replaces any other value.
func (e *executor) merge(to, from *yamledit.Value) {
	old, added := to.Node(), from.Node()
	switch {
	case added == nil:
	case old != nil && old.Kind == yaml.MappingNode && added.Kind == yaml.MappingNode:
		for _, key := range from.Keys() {
			e.merge(to.Get(key), from.Get(key))
		}
	default:
		if old != nil && (old.Kind != yaml.ScalarNode || old.Value != added.Value) {
			e.file.warnf("--config replaces the converted %s", to.Path)
		}
		to.Set(added)
	}
}

// convertRunner converts those keys outside [runners.kubernetes] that the executor reads.
func (e *executor) convertRunner() {
	if e.runner.fields["shell"] == string(config.PowerShell) {
		e.set("gitlab.shell", config.PowerShell)
	}
	if !e.windows && !e.flagInTable(umaskFlag) {
		e.set("gitlab.writableCheckout", true)
	}
	if e.flagInTable(entrypointFlag) {
		e.runner.warnf("feature_flags", "before gitlab-runner 18.4, a Custom executor does not see this table: add %s=true to environment", entrypointFlag)
	}
}

// flagInTable reports whether [runners.feature_flags] turns a flag on, which no job can then turn off.
func (e *executor) flagInTable(name string) bool {
	flags, _ := e.runner.fields["feature_flags"].(fields)
	return flags[name] == true
}

// set sets a key of podhook's configuration, unless value is empty.
func (e *executor) set(key string, value any) {
	if node := toNode(value); node.Kind == yaml.ScalarNode && node.Value != "" && !yamldoc.IsNull(node) || len(node.Content) > 0 {
		e.settings.Get(strings.Split(key, ".")...).Set(node)
	}
}

// toNode encodes a value by its JSON tags, in block style and without empty resources.
func toNode(value any) *yaml.Node {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // the values are strings and Kubernetes types
	}
	var restyle func(*yaml.Node) *yaml.Node
	restyle = func(node *yaml.Node) *yaml.Node {
		if node.ShortTag() == "!!str" {
			return yamledit.Node(node.Value)
		}
		content, nested := node.Content, false
		node.Content = nil
		for i := 0; i < len(content); i++ {
			if node.Kind == yaml.MappingNode && i%2 == 0 && content[i].Value == "resources" && content[i+1].Kind == yaml.MappingNode && len(content[i+1].Content) == 0 {
				i++
				continue
			}
			node.Content, nested = append(node.Content, restyle(content[i])), nested || content[i].Kind != yaml.ScalarNode
		}
		if nested || node.Kind == yaml.MappingNode && len(content) > 0 {
			node.Style = 0
		}
		return node
	}
	return restyle(yamledit.Literal(string(data)))
}

func (e *executor) convertImages() {
	e.set("gitlab.image", e.text("image"))
	e.set("gitlab.helper.image", e.text("helper_image"))

	if one, isText := e.fields["pull_policy"].(string); isText {
		e.fields["pull_policy"] = []string{one}
	}
	defaults, allowed := e.pullPolicies("pull_policy"), e.pullPolicies("allowed_pull_policies")
	if len(defaults) > 0 {
		e.job.ImagePullPolicy, e.services.ImagePullPolicy = defaults[0], defaults[0]
		e.set("gitlab.helper.imagePullPolicy", defaults[0])
	}
	if len(defaults) > 1 {
		e.warnf("pull_policy", "only the first applies to a job that sets none")
	}
	if allowed == nil {
		allowed = defaults
	}
	e.set("gitlab.pullPolicies", allowed)

	images, services := e.list("allowed_images"), e.list("allowed_services")
	if patterns := slices.Compact(slices.Sorted(slices.Values(append(images, services...)))); len(patterns) > 0 {
		e.set("allow.images", patterns)
		e.file.warnf("%s: allowed_images and allowed_services are one list, allow.images, which limits both jobs and services. "+
			"Check it: a pattern with no registry means Docker Hub", e.path)
		if len(images) == 0 {
			e.warnf("allowed_images", "not set, so a job could use any image, but now only those of allowed_services: add the jobs' to allow.images")
		} else if len(services) == 0 {
			e.warnf("allowed_services", "not set, so a service could use any image, but now only those of allowed_images: add the services' to allow.images")
		}
	}
}

func (e *executor) pullPolicies(key string) (policies []corev1.PullPolicy) {
	for _, name := range e.list(key) {
		if policy, err := config.ParsePullPolicy(name); err == nil {
			policies = append(policies, policy)
		} else if name != "" {
			e.failf(key, "%v", err)
		}
	}
	return policies
}

// convertLimits converts what a job may ask for.
func (e *executor) convertLimits() {
	for _, limit := range []struct{ resource, setting string }{
		{"cpu", "allow.cpu"}, {"memory", "allow.memory"}, {"ephemeral_storage", "gitlab.overwrites.ephemeralStorage"},
	} {
		var most resource.Quantity
		for _, prefix := range []string{"", "service_", "helper_", "pod_"} {
			for _, kind := range []string{"_request", "_limit"} {
				if amount := quantity(e.table, prefix+limit.resource+kind+"_overwrite_max_allowed"); amount != nil && amount.Cmp(most) > 0 {
					most = *amount
				}
			}
		}
		if !most.IsZero() {
			e.set(limit.setting, most)
			e.warnf("*"+limit.resource+"_*_overwrite_max_allowed", "the largest is now %s, for the request and the limit of every container", limit.setting)
		}
	}
	for _, kind := range []string{"users", "groups"} {
		ids := e.list("allowed_" + kind)
		if len(ids) == 0 { // the executor then allows any but root
			ids = []string{fmt.Sprint("1-", math.MaxInt32)}
		}
		e.set("allow."+kind, ids)
	}
	for _, overwrite := range []struct{ key, setting string }{
		{"node_selector", "nodeSelector"}, {"node_tolerations", "tolerations"}, {"service_account", "serviceAccount"},
		{"pod_labels", "podLabels"}, {"pod_annotations", "podAnnotations"},
	} {
		key := overwrite.key + "_overwrite_allowed"
		expression := e.text(key)
		if _, err := regexp.Compile(expression); err != nil {
			e.failf(key, "%v", err)
		} else if expression != "" && expression != ".*" { // the executor matches any part of a value
			expression = ".*(?:" + expression + ").*"
		}
		e.set("gitlab.overwrites."+overwrite.setting, expression)
	}
}

// quantity takes a Kubernetes quantity, or returns nil if it is not set.
func quantity(t *table, key string) *resource.Quantity {
	text := t.text(key)
	if text == "" {
		return nil
	}
	amount, ok := new(yamldoc.Report).Quantity(yamledit.Node(text), key)
	if !ok {
		t.failf(key, `expected a quantity such as "500m" or "2Gi"`)
	}
	return &amount
}

// noEquivalent says, for each key of gitlab-runner 19.4 that is not converted, what to do instead.
func noEquivalent() map[string]string {
	advice := map[string]string{}
	for keys, text := range map[string]string{
		"host context cert_file key_file ca_file bearer_token": "podhook uses the runner pod's ServiceAccount, or KUBECONFIG",

		"bearer_token_overwrite_allowed namespace_overwrite_allowed namespace_per_job": "all jobs use one namespace and the runner's credentials",

		"poll_interval retry_limit retry_limits retry_backoff_max resource_availability_check_max_attempts": "podhook watches pods and retries by itself",

		"cleanup_grace_period_seconds cleanup_resources_timeout": "podhook deletes a job's pod as soon as the job ends",
		"suspend_pvc_size suspend_pvc_storage_class autoscaler":  "a Custom executor cannot use it",
		"logs_base_dir scripts_base_dir":                         "podhook keeps scripts and output on its own volume",
		"helper_image_flavor":                                    "set gitlab.helper.image",
		"helper_image_autoset_arch_and_os":                       "podhook always picks the helper image for the pod's architecture",
		"init_permissions_container_security_context":            "podhook's init container is always restricted",
		"print_pod_warning_events":                               "podhook always explains why a pod is Pending",
		"pod_disruption_budget":                                  "create a PodDisruptionBudget that selects podhook's pods",
		"services":                                               "add sidecar containers to pod.template, and their names to its hostAliases",
	} {
		for key := range strings.FieldsSeq(keys) {
			advice[key] = text
		}
	}
	return advice
}
