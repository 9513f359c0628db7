package convert

import (
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/convert/yamledit"
	"github.com/podhook/podhook/hook/github"
)

const (
	// installer names the init container and its volume.
	installer = "podhook"
	hookDir   = "/podhook-hook"

	// The configuration is an annotation of the runner pod, because ARC's charts create no
	// ConfigMap. One `helm upgrade` or `helm rollback` then changes it with the image.
	configAnnotation = "podhook.dev/config"
	configVolume     = "podhook-config"
	configFile       = "podhook.yaml"
	// maxConfig leaves room below the limit of 128 KiB for an environment variable.
	maxConfig = 120 << 10

	agentImageVariable = "PODHOOK_AGENT_IMAGE"
	runnerCommand      = "[/home/runner/run.sh]"
)

// ARCOptions say what to add to a scale set's values.
type ARCOptions struct {
	// Image is podhook's image.
	Image string
	// Config, if set, is a configuration file for podhook.
	Config *File
	// Rules adds the read-only rules to the chart's Role.
	Rules bool
	// Role puts the same rules in Result.RBAC, bound to the runner's ServiceAccount. The rules
	// for pools then go there too, and not in the chart's Role.
	Role bool
	// Release is the name of the Helm release, from which the chart derives that ServiceAccount's.
	Release string
}

// scaleSet is the values of one of ARC's charts, during their conversion.
type scaleSet struct {
	Result
	ARCOptions
	// config is the text of ARCOptions.Config.
	config string
	values *yamledit.Value
}

// ARC returns the values of ARC's chart gha-runner-scale-set, or of its experimental
// successor, with podhook added. Converting its own output changes nothing.
func ARC(values File, options ARCOptions) (Result, error) {
	text, crlf, err := values.text()
	if err != nil {
		return Result{}, err
	}
	if line := firstTOMLLine(text); line > 0 {
		return Result{}, values.problem(line, "expected Helm values, found TOML: for a config.toml, use `podhook convert gitlab`")
	}
	document, err := yamledit.Parse(values.Name, text)
	if err != nil {
		return Result{}, err
	}
	s := &scaleSet{ARCOptions: options, values: document.Root()}
	if subchart := s.values.Get("gha-runner-scale-set"); subchart.Exists() {
		s.values = subchart
	}
	if err := s.loadConfig(); err != nil {
		return Result{}, err
	}
	switch has := func(key string) bool { return s.values.Get(key).Exists() }; {
	case has("kind") && has("apiVersion"):
		s.values.Get("kind").Failf("expected Helm values, found a Kubernetes manifest: use the output of `helm get values RELEASE -o yaml`")
	case has("containerMode") || has("template") || has("githubConfigUrl"):
		s.convertStable()
	case has("runner") || has("scaleset") || has("auth"):
		s.convertExperimental()
	case isGitLabChart(s.values):
		s.values.Failf("these are values of GitLab's chart: use `podhook convert gitlab`")
	default:
		s.values.Failf("expected values of ARC's chart gha-runner-scale-set, which have containerMode or template at the top level, " +
			"or of its experimental chart, which have runner")
	}
	if s.Output, err = document.Text(); err != nil {
		return Result{}, err
	}
	if crlf {
		s.Output = strings.ReplaceAll(s.Output, "\n", "\r\n")
	}
	return s.Result, nil
}

func (s *scaleSet) loadConfig() (err error) {
	if s.Config == nil {
		return nil
	}
	if s.config, _, err = s.Config.text(); err != nil {
		return err
	}
	if len(s.config) > maxConfig {
		return s.Config.problem(0, "the file is larger than the limit of %d KiB: mount it from a ConfigMap, and set %s", maxConfig>>10, config.PathVariable)
	}
	settings, err := loadConfig(s.Config.Name, s.config)
	if err == nil && settings.Pod.TemplateFile != "" {
		s.warnf("pod.templateFile is not copied: mount it in the runner and give its absolute path, or move it to pod.template")
	}
	return err
}

func loadConfig(name, text string) (*config.Config, error) {
	return config.LoadWith(func(string) ([]byte, error) { return []byte(text), nil }, name, func(string) string { return "" })
}

// convertStable converts the values of gha-runner-scale-set.
func (s *scaleSet) convertStable() {
	pod, mode := s.values.Get("template"), s.values.Get("containerMode", "type")
	containers, serviceAccount := pod.Get("spec", "containers"), pod.Get("spec", "serviceAccountName")
	if len(containers.Items()) == 0 { // Helm replaces lists, so the chart's default must be repeated
		containers.Append(yamledit.Literal("name: runner\nimage: ghcr.io/actions/actions-runner:latest\ncommand: " + runnerCommand))
	}
	runner := containers.Named("runner")
	if !runner.Exists() {
		containers.Failf("no container is named runner, as ARC requires")
		return
	}
	role := chartRole{serviceAccount: serviceAccount.Text(), rules: s.values.Get("containerMode", "kubernetesModeAdditionalRoleRules"), suffix: "-gha-rs-kube-mode"}
	switch mode.Text() {
	case "kubernetes", "kubernetes-novolume":
	case "":
		if !s.checkHandWritten(mode, runner, serviceAccount.Exists()) {
			return
		}
		role.rules, role.suffix = nil, "-gha-rs-no-permission"
	default:
		refuseMode(mode)
		return
	}
	s.mountHook(pod, runner)
	s.grant(pod, role)
	if secret := s.values.Get("githubConfigSecret").Node(); secret != nil && secret.Kind == yaml.MappingNode {
		s.warnOfCredentials(s.values.Get("githubConfigSecret", "github_token"), s.values.Get("githubConfigSecret", "github_app_private_key"))
	}
}

func refuseMode(mode *yamledit.Value) {
	if mode.Text() == "dind" {
		mode.Failf("dind runs jobs in Docker and calls no container hook: change it to kubernetes first. Steps then have no Docker daemon; see examples/image-builds.yaml")
	} else {
		mode.Failf("podhook replaces the container hook of ARC's Kubernetes mode: set this to kubernetes first, or convert the file that does")
	}
}

// checkHandWritten reports whether a runner with no mode is set up for a container hook.
func (s *scaleSet) checkHandWritten(mode, runner *yamledit.Value, hasAccount bool) bool {
	switch env := runner.Get("env"); {
	case env.Named(github.HooksVariable).Exists():
	case env.Named("DOCKER_HOST").Exists():
		env.Named("DOCKER_HOST").Failf("this runner runs jobs in Docker: remove its Docker daemon and set %s to kubernetes first", mode.Path)
		return false
	case !env.Named(github.PodNameVariable).Exists():
		refuseMode(mode)
		return false
	}
	runner.Get("env").Named(github.PodNameVariable).Default(fieldVariable(github.PodNameVariable, "metadata.name"))
	if !hasAccount {
		s.warnf("with no %s, the chart's ServiceAccount has no RBAC permissions: bind it to a Role that can create pods, if you have not", mode.Path)
	}
	return true
}

func (s *scaleSet) warnOfCredentials(values ...*yamledit.Value) {
	for _, value := range values {
		if value.Text() != "" {
			s.warnf("%s is copied to the output: protect it like the input", value.Path)
		}
	}
}

// mountHook installs podhook on an emptyDir that the runner mounts.
func (s *scaleSet) mountHook(pod, runner *yamledit.Value) {
	env, volumes := runner.Get("env"), pod.Get("spec", "volumes")
	previous := s.addInstaller(pod.Get("spec"), runner, installer, hookDir, hookDir)
	if volume := volumes.Named(installer); volume.Exists() && !volume.Get("emptyDir").Exists() && len(volume.Keys()) > 1 {
		volume.Failf("podhook is installed on an emptyDir of this name: rename this volume")
	}
	volumes.Named(installer).Default(yamledit.Literal("{name: " + installer + ", emptyDir: {}}"))
	setVariable(env, github.HooksVariable, path.Join(hookDir, github.Launcher))
	mountReadOnly(runner, installer, hookDir)
	if agent := env.Named(agentImageVariable); agent.Exists() {
		if image := agent.Get("value").Text(); previous != "" && image == previous {
			setVariable(env, agentImageVariable, s.Image)
		} else if image != s.Image {
			s.warnf("%s is kept: it must be the same release as %s", agentImageVariable, s.Image)
		}
	}
	if s.Config != nil {
		s.embedConfig(pod, env, path.Join("/", configVolume, configFile))
		volumes.Named(configVolume).Set(yamledit.Literal("name: " + configVolume + "\ndownwardAPI:\n  items:\n" +
			"  - {path: " + configFile + `, fieldRef: {fieldPath: "` + configField + `"}}`))
		mountReadOnly(runner, configVolume, "/"+configVolume)
	}
}

// configField selects configAnnotation in the downward API.
const configField = "metadata.annotations['" + configAnnotation + "']"

func (s *scaleSet) embedConfig(pod, env *yamledit.Value, file string) {
	if old := env.Named(config.PathVariable); old.Exists() && old.Get("value").Text() != file {
		s.warnf("%s now names the file from --config, so the one that it named is no longer read", config.PathVariable)
	}
	pod.Get("metadata", "annotations", configAnnotation).Set(yamledit.Node(s.config))
	setVariable(env, config.PathVariable, file)
}

// addInstaller adds or updates the init container that installs podhook into dir, and
// returns the image that it had. An existing one keeps its securityContext and resources.
func (s *scaleSet) addInstaller(spec, runner *yamledit.Value, volume, mountPath, dir string) (previous string) {
	container := spec.Get("initContainers").Named(installer)
	container.Default(yamledit.Literal("name: " + installer))
	previous = container.Get("image").Text()
	container.Get("image").Set(yamledit.Node(s.Image))
	container.Get("command").Set(yamledit.Literal("[/podhook, install, " + dir + "]"))
	container.Delete("args")
	container.Get("volumeMounts").Named(volume).Set(yamledit.Literal("{name: " + volume + ", mountPath: " + mountPath + "}"))

	security := container.Get("securityContext")
	if !security.Exists() {
		security.Set(yamledit.Literal(restrictedContext))
		// Otherwise it names no user, since OpenShift assigns its own.
		if spec.Get("securityContext", "runAsUser").Text() == "0" {
			security.Get("runAsUser").Set(yamledit.Literal("65532"))
		}
	}
	if resources := container.Get("resources"); !resources.Exists() {
		copyResources(resources, runner.Get("resources"))
		resources.Default(yamledit.Literal("requests: {cpu: 250m, memory: 128Mi}\nlimits: {cpu: 250m, memory: 128Mi}"))
	}
	return previous
}

// restrictedContext meets the restricted Pod Security Standard.
const restrictedContext = `
runAsNonRoot: true
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}`

// copyResources gives the init container the runner's resources. They add nothing to the
// pod's, keep its QoS class, and pass any LimitRange or ResourceQuota that the runner does.
func copyResources(to, from *yamledit.Value) {
	for _, kind := range []string{"requests", "limits"} {
		for _, name := range []string{"cpu", "memory", "ephemeral-storage"} {
			if amount := from.Get(kind, name); amount.Text() != "" {
				to.Get(kind, name).Set(amount.Node())
			}
		}
	}
}

func mountReadOnly(container *yamledit.Value, volume, dir string) {
	mounts := container.Get("volumeMounts")
	for _, mount := range mounts.Items() {
		if mount.Get("name").Text() != volume && path.Clean(mount.Get("mountPath").Text()) == dir {
			mount.Failf("podhook needs %s: mount this volume elsewhere", dir)
		}
	}
	mounts.Named(volume).Set(yamledit.Literal("{name: " + volume + ", mountPath: " + dir + ", readOnly: true}"))
}

func setVariable(env *yamledit.Value, name, value string) {
	variable := yamledit.Node(map[string]string{"name": name, "value": value})
	variable.Style = yaml.FlowStyle
	env.Named(name).Set(variable)
}

func fieldVariable(name, field string) *yaml.Node {
	return yamledit.Literal("{name: " + name + `, valueFrom: {fieldRef: {fieldPath: "` + field + `"}}}`)
}
