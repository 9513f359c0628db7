package pod

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/placement"
	"github.com/podhook/podhook/hook/pod/policy"
	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/workspace"
)

func (b *builder) addHelper(pod *template.Base) {
	helper := b.Job.Helper
	if helper == nil {
		return
	}
	mounts := slices.Concat(b.layout.Mounts, agentMounts(meta.HelperVolume), b.layout.Caches)
	pod.Volumes = append(pod.Volumes, workspace.EmptyDir(meta.HelperVolume))
	pod.Containers = append(pod.Containers, template.Container{PatchName: "helper", Container: corev1.Container{
		Name:            meta.HelperContainer,
		Image:           helper.Image,
		ImagePullPolicy: helper.PullPolicy,
		Command:         agentCommand("serve"),
		Env:             b.target.AgentEnv,
		Resources:       helper.Defaults,
		VolumeMounts:    mounts,
	}})
}

// secureHelper gives the helper the job container's user, if the pod's spec names one.
// It then needs no privilege, so it also meets the restricted Pod Security level. Its
// root file system is read-only if the job's is. What a template sets for it stays.
func (b *builder) secureHelper(pod *corev1.PodSpec) {
	helper, job := meta.Container(pod, meta.HelperContainer), policy.EffectiveSecurity(pod, &pod.Containers[0])
	readOnly, unprivileged := ptr.Deref(job.ReadOnlyRootFilesystem, false), job.RunAsUser != nil || ptr.Deref(job.RunAsNonRoot, false)
	if helper == nil || !b.target.UnixUsers || !readOnly && !unprivileged {
		return
	}
	own := cmp.Or(helper.SecurityContext, &corev1.SecurityContext{})
	helper.SecurityContext = own
	if readOnly {
		own.ReadOnlyRootFilesystem = cmp.Or(own.ReadOnlyRootFilesystem, job.ReadOnlyRootFilesystem)
	}
	if !unprivileged {
		return
	}
	own.RunAsUser, own.RunAsGroup = cmp.Or(own.RunAsUser, job.RunAsUser), cmp.Or(own.RunAsGroup, job.RunAsGroup)
	// Without a uid the helper is unprivileged only if the whole pod must not be root.
	podNonRoot := pod.SecurityContext != nil && ptr.Deref(pod.SecurityContext.RunAsNonRoot, false)
	if ptr.Deref(own.RunAsUser, -1) == 0 || ptr.Deref(own.Privileged, false) || own.RunAsUser == nil && !podNonRoot {
		return
	}
	restricted := template.Restricted()
	own.RunAsNonRoot = cmp.Or(own.RunAsNonRoot, restricted.RunAsNonRoot)
	own.SeccompProfile = cmp.Or(own.SeccompProfile, job.SeccompProfile, restricted.SeccompProfile)
	if own.Capabilities == nil {
		own.Capabilities = restricted.Capabilities
		own.AllowPrivilegeEscalation = cmp.Or(own.AllowPrivilegeEscalation, restricted.AllowPrivilegeEscalation)
	}
}

// finishHelper adapts the helper to the user and the nodes that the job has asked for.
func (b *builder) finishHelper(pod *corev1.PodSpec) {
	if b.Job.Helper == nil {
		return
	}
	// Only where root is ruled out. Elsewhere the helper starts as root, so that it can
	// chown what another user left in a reusable checkout.
	if ptr.Deref(policy.EffectiveSecurity(pod, &pod.Containers[0]).RunAsNonRoot, false) {
		b.secureHelper(pod)
	}
	if variants := b.Job.Helper.Variants; variants != nil {
		if image, ok := variants.Images[placement.Selected(pod, variants.Label)]; ok {
			meta.Container(pod, meta.HelperContainer).Image = image
		} else if variants.Warning != "" {
			b.warnf("%s", variants.Warning)
		}
	}
}

// raiseHelperLimits raises the helper's default limits to a template's larger requests.
func raiseHelperLimits(pod *corev1.PodSpec) {
	helper := meta.Container(pod, meta.HelperContainer)
	if helper == nil {
		return
	}
	own := helper.Resources
	for name, limit := range config.Default().GitLab.Helper.Resources.Limits {
		if request := own.Requests[name]; limit.Equal(own.Limits[name]) && request.Cmp(limit) > 0 {
			own.Limits[name] = request
		}
	}
}

// lowerOwnLimits lowers the limits of podhook's own containers to those of the whole
// pod. They could not use more, and the API server refuses a higher limit.
func (b *builder) lowerOwnLimits(pod *corev1.PodSpec) {
	if pod.Resources == nil || !b.target.PodResources {
		return
	}
	for _, c := range pod.Containers {
		own := c.Name == meta.HelperContainer || c.Name == meta.FilesContainer || c.Name == meta.PoolContainer || c.Name == meta.JobContainer && b.Job.ServicesOnly
		for name, most := range pod.Resources.Limits {
			if limit, ok := c.Resources.Limits[name]; own && ok && limit.Cmp(most) > 0 {
				c.Resources.Limits[name] = most
			}
		}
	}
}
