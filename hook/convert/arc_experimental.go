package convert

import (
	"cmp"
	"path"

	"github.com/podhook/podhook/hook/convert/yamledit"
	"github.com/podhook/podhook/hook/github"
)

// In its kubernetes mode, the experimental chart gives the runner container no mount but
// the work volume. podhook arrives on that volume and is moved off it before the runner
// starts, because a job on a PVC can write there. It goes to the runner's home directory
// itself: the chart mounts the hook template next to the hook, which would make a new
// directory root's.
const (
	runnerHome = "/home/runner"
	workDir    = runnerHome + "/_work"
	stagingDir = workDir + "/.podhook"

	// ConfigTextVariable holds the configuration, which the runner's command writes to its file.
	ConfigTextVariable = "PODHOOK_CONFIG_TEXT"
	templateVariable   = "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE"

	// startScript runs its arguments, which are the runner's own command.
	startScript = "set -e\n" +
		"cp " + stagingDir + "/* " + runnerHome + "\n" +
		"rm -rf " + stagingDir + " || true\n" + // the init container's user may own it
		"printf %s \"${" + ConfigTextVariable + "-}\" >" + runnerHome + "/" + configFile + "\n" +
		"unset " + ConfigTextVariable + "\n" +
		"exec \"$@\"\n"
)

// convertExperimental converts the values of gha-runner-scale-set-experimental.
func (s *scaleSet) convertExperimental() {
	runner := s.values.Get("runner")
	switch mode, container := runner.Get("mode"), runner.Get("container"); mode.Text() {
	case "kubernetes":
		s.stageHook(runner)
		s.grant(runner.Get("pod"), chartRole{
			serviceAccount: runner.Get("kubernetesMode", "serviceAccountName").Text(),
			rules:          s.values.Get("resource", "kubernetesModeRole", "extraRules"), suffix: "-kube-mode",
		})
	case "":
		if s.checkHandWritten(mode, container, false) {
			s.mountHook(runner.Get("pod"), container)
			s.grant(runner.Get("pod"), chartRole{suffix: "-no-permission"})
		}
	default:
		refuseMode(mode)
	}
	s.warnOfCredentials(s.values.Get("auth", "githubToken"), s.values.Get("auth", "app", "privateKey"))
}

func (s *scaleSet) stageHook(runner *yamledit.Value) {
	pod, env := runner.Get("pod"), runner.Get("env")
	s.addInstaller(pod.Get("spec"), runner.Get("container"), "work", workDir, stagingDir)
	// A work volume may be writable only by the runner's user.
	if user := pod.Get("spec", "securityContext", "runAsUser"); !user.Exists() {
		pod.Get("spec", "initContainers").Named(installer).Get("securityContext", "runAsUser").Default(yamledit.Literal("1001"))
	}

	command := runner.Get("container", "command")
	if len(command.Items()) == 0 {
		command.Set(yamledit.Literal(runnerCommand))
	}
	var words []string
	for _, word := range command.Items() {
		words = append(words, word.Text())
	}
	wrapper := []string{"/bin/sh", "-c", startScript, installer}
	if len(words) > len(wrapper) && words[1] == "-c" && words[3] == installer {
		words = words[len(wrapper):]
	}
	command.Set(yamledit.Node(append(wrapper, words...)))

	hookPath := runner.Get("kubernetesMode", "hookPath")
	templateNextTo := func(hook string) string { return path.Join(path.Dir(hook), "hook-template.yaml") }
	launcher, old := path.Join(runnerHome, github.Launcher), cmp.Or(hookPath.Text(), runnerHome+"/k8s/index.js")
	hookPath.Set(yamledit.Node(launcher))
	if env.Named(github.HooksVariable).Exists() {
		setVariable(env, github.HooksVariable, launcher)
	}
	extended := runner.Get("kubernetesMode", "extensionRef").Text() != "" || runner.Get("kubernetesMode", "extension", "yaml").Exists()
	if extended && env.Named(templateVariable).Get("value").Text() == templateNextTo(old) {
		setVariable(env, templateVariable, templateNextTo(launcher))
	}
	setVariable(env, agentImageVariable, s.Image)
	if s.Config != nil {
		s.embedConfig(pod, env, path.Join(runnerHome, configFile))
		env.Named(ConfigTextVariable).Set(fieldVariable(ConfigTextVariable, configField))
	}
}
