package pod

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pod/meta"
)

// Sizing chooses the resources of podhook's own containers. ARC's Role cannot read a
// namespace's LimitRanges and quotas, so a start tries another Sizing after a refusal.
//
// The init container gets the job container's resources. A pod counts as the larger of
// the two, so that changes neither its size nor its QoS class, and passes any LimitRange
// that the job does. Only under KeepQoS do configured resources replace them.
//
// Those that run beside the job are sized as below, unless their resources are configured.
type Sizing int

// The sizings.
const (
	// KeepQoS is BuiltIn, adapted to the QoS class of the other containers.
	KeepQoS Sizing = iota
	// BuiltIn is the defaults of agent.resources and gitlab.helper.resources.
	BuiltIn
	// Unset leaves them to the LimitRange's defaults.
	Unset
	// AsJob is the job container's resources.
	AsJob
)

// guaranteedMilliCPU is the most that a container of podhook's reserves in a Guaranteed
// pod. Its default limit would keep such a pod off a small node.
const guaranteedMilliCPU = 250

// sizeOwnContainers applies Input.Sizing.
func (b *builder) sizeOwnContainers(pod *corev1.PodSpec) {
	defaults := config.Default()
	builtIn := map[string]corev1.ResourceRequirements{
		meta.FilesContainer: defaults.Agent.Resources, meta.PoolContainer: defaults.Agent.Resources, meta.HelperContainer: defaults.GitLab.Helper.Resources,
	}
	ownInit := func(name string) bool { return name == meta.InitContainer || name == meta.PoolInitContainer }
	job := pod.Containers[0].Resources
	if b.Job.ServicesOnly && len(pod.Containers) > 1 { // the job container holds only the agent
		builtIn[meta.JobContainer], job = defaults.Agent.Resources, pod.Containers[1].Resources
	}
	job = corev1.ResourceRequirements{Requests: standardResources(job.Requests), Limits: standardResources(job.Limits)}

	// Pod-level resources decide the QoS class by themselves.
	allOthers := func(inClass func(corev1.ResourceRequirements) bool) bool {
		return pod.Resources == nil && !slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool {
			_, own := builtIn[c.Name]
			return !own && !ownInit(c.Name) && !inClass(c.Resources)
		})
	}
	b.out.Guaranteed = allOthers(guaranteed)
	for i := range pod.Containers {
		c := &pod.Containers[i]
		if size, own := builtIn[c.Name]; !own || !equality.Semantic.DeepEqual(c.Resources, size) {
			continue
		}
		switch {
		case b.Sizing == AsJob:
			c.Resources = *job.DeepCopy()
		case b.Sizing == KeepQoS && b.out.Guaranteed:
			c.Resources.Limits[corev1.ResourceCPU] = *resource.NewMilliQuantity(min(guaranteedMilliCPU, job.Limits.Cpu().MilliValue()), resource.DecimalSI)
			c.Resources.Requests = maps.Clone(c.Resources.Limits)
		// Not the helper, since a LimitRange's default may be too little memory for git.
		case b.Sizing == KeepQoS && allOthers(unsized) && c.Name != meta.HelperContainer, b.Sizing == Unset:
			c.Resources = corev1.ResourceRequirements{}
		}
	}
	for i := range pod.InitContainers {
		if c := &pod.InitContainers[i]; ownInit(c.Name) && (b.Sizing != KeepQoS || equality.Semantic.DeepEqual(c.Resources, defaults.Agent.Resources)) {
			c.Resources = job
		}
	}
}

// standardResources leaves out devices and huge pages.
func standardResources(list corev1.ResourceList) corev1.ResourceList {
	list = maps.Clone(list)
	maps.DeleteFunc(list, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage
	})
	return list
}

// guaranteed reports whether a container meets that QoS class. A request defaults to its limit.
func guaranteed(r corev1.ResourceRequirements) bool {
	return !slices.ContainsFunc([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}, func(name corev1.ResourceName) bool {
		limit := r.Limits[name]
		request, set := r.Requests[name]
		return limit.IsZero() || set && !request.Equal(limit)
	})
}

// unsized reports whether a container has no requests or limits, and so is BestEffort.
func unsized(r corev1.ResourceRequirements) bool { return len(r.Requests)+len(r.Limits) == 0 }
