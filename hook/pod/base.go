package pod

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/policy"
	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/workspace"
)

// maxTrace bounds the annotation for one entry of spec.Job.Trace.
const maxTrace = 1024

// base returns the pod as podhook needs it, before the templates.
func (b *builder) base() (template.Base, error) {
	pod := template.Base{
		Name:             cmp.Or(b.Job.PodName, meta.JobPodName(b.NamePrefix)),
		Namespace:        b.Namespace,
		Owner:            b.owner(),
		Deadline:         b.deadline(),
		RestartOnFailure: b.out.RestartsOnFailure,
		ServiceAccount:   b.serviceAccount(),
		NodeSelector:     b.Job.NodeSelector,
		Templates:        b.Templates,
		Volumes:          append(slices.Clone(b.layout.Volumes), workspace.EmptyDir(meta.RunVolume)),
		Job:              b.jobContainer(),
		AgentOnly:        b.Job.ServicesOnly,
		Node:             b.layout.Node,
		SharedPVC:        b.layout.SharedGroup != nil,
		WorkGID:          b.layout.SharedGroup,
		FSGroup:          b.fsGroup(),
	}
	pod.Labels, pod.Annotations = b.metadata()
	pod.Labels[meta.StrategyKey], pod.Annotations[meta.StrategyKey] = string(b.Workspace.Kind), string(b.Workspace.Kind)
	pod.FixedMounts = []string{pod.Job.WorkingDir, b.Workspace.Dirs.Root, meta.BinDir, meta.RunDir}
	pod.WorkspacePaths = b.Workspace.MountPaths()

	if b.target.SingleContainer {
		pod.Volumes, pod.Job.VolumeMounts = nil, nil
	} else if err := b.addInitContainer(&pod); err != nil {
		return pod, err
	}
	if err := b.addAction(&pod); err != nil {
		return pod, err
	}
	b.addPullSecrets(&pod)
	b.addServices(&pod)
	b.addHelper(&pod)
	b.addLeasedPVCs(&pod)
	b.lockCheckout(&pod)
	b.hosts.addTo(&pod)
	b.inheritNodeSelector(&pod)
	return pod, nil
}

func (b *builder) jobContainer() corev1.Container {
	dirs := b.Workspace.Dirs
	container := corev1.Container{
		Name:    meta.JobContainer,
		Image:   b.Job.Image,
		Command: agentCommand("serve"),
		Env:     b.target.AgentEnv,
		// Not the workspace: if that is missing, the container runtime creates it as root.
		WorkingDir:   dirs.PodPath(dirs.Root),
		VolumeMounts: slices.Concat(b.layout.Mounts, agentMounts(meta.RunVolume)),
	}
	if entrypoint := b.Job.Entrypoint; entrypoint != nil {
		container.Command, container.Args = nil, container.Command
		for _, word := range entrypoint.Argv {
			container.Command = append(container.Command, meta.Literal(word))
		}
	}
	return container
}

// metadata returns the labels and annotations of every object of the job.
func (b *builder) metadata() (labels, annotations map[string]string) {
	labels, annotations = map[string]string{meta.ManagedByLabel: meta.ManagedBy}, map[string]string{}
	if runner := b.Job.Runner; runner != nil {
		name := types.NamespacedName{Namespace: runner.Pod.Namespace, Name: runner.Pod.Name}
		labels[meta.RunnerLabel] = meta.LabelValue(name.Name)
		annotations[meta.RunnerAnnotation] = meta.RunnerRef{NamespacedName: name, UID: runner.Pod.UID}.String()
	}
	maps.Copy(labels, b.Labels)
	maps.Copy(annotations, b.Annotations)
	if expires := b.Job.Expires; !expires.IsZero() {
		annotations[meta.ExpiresAnnotation] = expires.UTC().Format(time.RFC3339)
	}
	if b.Job.RunnerProcess != "" {
		annotations[meta.RunnerProcessAnnotation] = b.Job.RunnerProcess
	}
	for key, value := range b.Job.Trace {
		if value != "" {
			labels[meta.KeyPrefix+key] = meta.LabelValue(value)
			annotations[meta.KeyPrefix+key] = fmt.Sprintf("%.*s", maxTrace, value)
		}
	}
	return labels, annotations
}

// owner is nil across namespaces, where the garbage collector would not find the
// owner and would delete the object at once.
func (b *builder) owner() *metav1.OwnerReference {
	runner := b.Job.Runner
	if !runner.In(b.Namespace) {
		return nil
	}
	return &metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: runner.Pod.Name, UID: runner.Pod.UID}
}

// deadline is the job's lifetime, within what the administrator has set.
func (b *builder) deadline() time.Duration {
	switch configured, lifetime := b.Config.Pod.Deadline, b.Job.Lifetime; {
	case lifetime == 0:
		return configured
	case configured == config.Default().Pod.Deadline: // which is for jobs of unknown lifetime
		return lifetime
	default:
		return min(configured, lifetime)
	}
}

func (b *builder) serviceAccount() string {
	return cmp.Or(policy.ServiceAccount(b.Job, b.Config), b.Config.Pod.ServiceAccount)
}

// fsGroup is set if the layout needs one. Any group will do, and the runner's is known
// to be allowed in its namespace. On OpenShift no fixed number is.
func (b *builder) fsGroup() *int64 {
	if b.layout.FSGroup == nil {
		return nil
	}
	return cmp.Or(b.runnerFSGroup(), b.layout.FSGroup)
}

func (b *builder) runnerFSGroup() *int64 {
	if runner := b.Job.Runner; runner.In(b.Namespace) && runner.Pod.Spec.SecurityContext != nil {
		return runner.Pod.Spec.SecurityContext.FSGroup
	}
	return nil
}
