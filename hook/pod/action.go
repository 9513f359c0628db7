package pod

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/hook/spec"
)

// addAction makes the pod a container action's. With an entrypoint, the agent runs the
// action as it would a step. Without one, only the container runtime knows what to run,
// so the job container is left to its image and the agent moves to two others.
func (b *builder) addAction(pod *template.Base) error {
	action := b.Job.Action
	if pod.Action = action != nil; action == nil {
		return nil
	}
	if action.PullSecret != "" {
		pod.PullSecrets = append(pod.PullSecrets, action.PullSecret)
	}
	if action.Entrypoint != "" {
		return nil
	}
	command, err := newSecretCommand(action.Args, b.out.Env)
	if err != nil {
		return spec.AuthorError(err)
	}
	for _, name := range command.dropped {
		b.warnf("the variable %q is left out: Kubernetes takes only names in printable ASCII; give the step an entrypoint to pass it", name)
	}

	agent := func(name, mode string) corev1.Container {
		return corev1.Container{
			Name: name, Image: pod.Job.Image, Command: agentCommand(mode), WorkingDir: pod.Job.WorkingDir,
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}
	}
	files := agent(meta.FilesContainer, "serve")
	files.Resources, files.ImagePullPolicy = b.Config.Agent.Resources, corev1.PullIfNotPresent
	pod.InitContainers = append(pod.InitContainers, agent(meta.HoldContainer, "hold"))
	pod.Containers = append(pod.Containers, template.Container{Container: files})
	pod.RunAsJob = []string{meta.HoldContainer, meta.FilesContainer}

	pod.Job.Command, pod.Job.Args, pod.Job.Env, pod.Job.WorkingDir = nil, command.args, b.addCommandSecret(command), action.Dir
	b.out.AgentContainer = meta.HoldContainer
	return nil
}

// pinArchitecture keeps an image that was built for one architecture off other nodes.
func (b *builder) pinArchitecture(pod *corev1.PodSpec) {
	if action := b.Job.Action; action != nil && action.Architecture != "" {
		pod.NodeSelector = labels.Merge(pod.NodeSelector, labels.Set{corev1.LabelArchStable: action.Architecture})
	}
}
