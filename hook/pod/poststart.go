package pod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pod/meta"
)

// The kubelet notices an init container's exit only at its next relist, up to a second
// later. But it starts regular containers in order, and waits for each one's postStart
// hook. So the agent is copied sooner by the hook of a first regular container.

// defaultContainerAnnotation tells kubectl which container to use if none is named.
const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// canUsePostStart reports whether the init container can become a regular container
// that changes neither the pod's requests nor its QoS class, and saves time. pod must
// not be sized yet.
func (b *builder) canUsePostStart(pod *corev1.PodSpec) bool {
	return b.target.StartsInOrder && b.agent.Image != "" && len(pod.InitContainers) == 1 &&
		equality.Semantic.DeepEqual(pod.InitContainers[0].Resources, config.Default().Agent.Resources)
}

// usePostStart makes the only init container the first regular one.
func (b *builder) usePostStart() error {
	err := b.out.Amend(func(pod *corev1.Pod) error {
		c := &pod.Spec.InitContainers[0]
		c.Lifecycle = &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: c.Command}}}
		c.Command = []string{c.Command[0], "idle"}
		c.Env = append(c.Env, corev1.EnvVar{
			Name: wire.PodUIDVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"}},
		})
		c.Resources = idleResources(pod.Spec.Containers[0].Resources)
		if pod.Annotations[defaultContainerAnnotation] == "" {
			pod.Annotations[defaultContainerAnnotation] = meta.JobContainer
		}
		return nil
	})
	if err != nil {
		return err
	}
	return b.out.MoveInitContainers()
}

// idleResources requests nothing, explicitly, so that no LimitRange adds a request. It has
// the kinds of limit that the job has, since the pod's cgroup is limited only if every
// container is.
func idleResources(job corev1.ResourceRequirements) corev1.ResourceRequirements {
	idle := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for name, limit := range config.Default().Agent.Resources.Limits {
		idle.Requests[name] = resource.Quantity{}
		if jobs, set := job.Limits[name]; set {
			idle.Limits[name] = slices.MinFunc([]resource.Quantity{limit, jobs}, func(a, b resource.Quantity) int { return a.Cmp(b) })
		}
	}
	return idle
}

// KeepsPostStart reports whether admission has left a pod with Output.PostStart as it
// needs to be. An injected init container takes away the gain, a LimitRange's defaults
// would count against quotas twice, and a webhook that changes only the first container
// means the job's.
func KeepsPostStart(built, admitted *corev1.PodSpec) bool {
	before, after := built.Containers[0], meta.Container(admitted, meta.InitContainer)
	return len(admitted.InitContainers) == 0 && after != nil && after.Lifecycle != nil &&
		len(after.Env) == len(before.Env) && equality.Semantic.DeepEqual(after.Resources, before.Resources)
}
