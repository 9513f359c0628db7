package pod

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/policy"
	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/workspace"
)

// A pod is first built with emptyDirs, and lists those that belong on a pool. It is built
// again with the PVCs that the job could lease, where each becomes a subPath. Only podhook's
// own containers mount a whole PVC.

// The names of the pooled volumes that a job does not name. No volume of a job's has one.
const (
	workspaceName = "$workspace"
	toolCacheName = "$toolCache"
	checkoutName  = "$checkout"
	cacheName     = "$cache"
)

// PoolRequest is what a pod wants from pools.
type PoolRequest struct {
	Volumes []PooledVolume
	// Rootless is set if no container may run as root, and so none can chown. It identifies
	// the job's user.
	Rootless string
}

// PooledVolume is a volume that the configuration puts on a pool.
type PooledVolume struct {
	Name, Pool string
	// Keep is set if later jobs get its content.
	Keep bool
	// Chown is set if it is to belong to the job's user, and Shared if other containers mount it too.
	Chown, Shared bool

	// emptyDir is the pod's volume that it replaces. The tool cache has none.
	emptyDir string
}

// LeasedPVC is a PVC that the job has leased from a pool.
type LeasedPVC struct {
	Pool, Name string
	// Node, if set, is where it was last mounted.
	Node string
	// Scope and Index name the pod; see workspace.CheckoutPodName.
	Scope string
	Index int
	// Dirs has the directory of each PooledVolume, by name. Those in Hits have an earlier job's files.
	Dirs map[string]string
	Hits []string
	// Prepare is set if the PVC needs wire.PoolPrepare.
	Prepare bool
	Agent   wire.PoolPVC
}

// PoolRoot is where meta.PoolContainer mounts the PVC from a pool.
func PoolRoot(pool string) string { return path.Join(meta.PodhookDir, "pools", pool) }

// PoolCommand returns the agent's command line for one of the verbs of wire.PoolCommand.
func PoolCommand(verb string, pvcs []wire.PoolPVC) []string {
	request, _ := json.Marshal(pvcs) // plain values
	return []string{meta.AgentPath, wire.PoolCommand, verb, string(request)}
}

func poolVolume(pool string) string { return "podhook-pool-" + pool }

// addLeasedPVCs adds the PVCs, and the containers that maintain them.
func (b *builder) addLeasedPVCs(pod *template.Base) {
	if len(b.Leases) == 0 {
		return
	}
	image := b.poolImage()
	var pvcs []wire.PoolPVC
	mounts := []corev1.VolumeMount{binMount()}
	for _, lease := range b.Leases {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: lease.Name}}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: poolVolume(lease.Pool), VolumeSource: source})
		pvcs, mounts = append(pvcs, lease.Agent), append(mounts, corev1.VolumeMount{Name: poolVolume(lease.Pool), MountPath: lease.Agent.Root})
	}
	container := func(name, verb string) corev1.Container {
		c := corev1.Container{
			Name: name, Image: image.Image, ImagePullPolicy: image.PullPolicy, Resources: b.Config.Agent.Resources, VolumeMounts: mounts,
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}
		for _, word := range PoolCommand(verb, pvcs) {
			c.Command = append(c.Command, meta.Literal(word))
		}
		return c
	}
	if slices.ContainsFunc(b.Leases, func(lease LeasedPVC) bool { return lease.Prepare }) {
		pod.InitContainers = append(pod.InitContainers, container(meta.PoolInitContainer, wire.PoolPrepare))
	}
	pod.Containers = append(pod.Containers, template.Container{Container: container(meta.PoolContainer, wire.PoolClean)})
}

// poolImage is the one that the agent is copied with. The job's must not see a whole PVC.
func (b *builder) poolImage() agentImage {
	if b.agent.Image == "" {
		return runnerImage(b.Job.Runner)
	}
	return b.agent
}

// usePools sets Output.Pooled, and moves those volumes that have a leased PVC.
func (b *builder) usePools(pod *corev1.PodSpec) {
	request := PoolRequest{Volumes: b.pooledVolumes(pod)}
	if len(request.Volumes) == 0 {
		return
	}
	first := &pod.Containers[0]
	if b.Job.ServicesOnly && len(b.Job.Services) > 0 {
		first = &pod.Containers[1]
	}
	job := policy.EffectiveSecurity(pod, first)
	if rulesOutRoot(pod) {
		if request.Rootless = first.Image; job.RunAsUser != nil {
			request.Rootless = fmt.Sprint(*job.RunAsUser)
		}
	}
	group, obstacle := b.poolGroup(pod, request.Rootless != "")
	if obstacle != "" {
		b.warnf("no volume comes from a pool, since %s; the job uses emptyDirs", obstacle)
		return
	}
	if b.out.Pooled = request; len(b.Leases) == 0 {
		return
	}
	b.securePoolContainers(pod, job, group)
	preferNode(pod, b.Leases[0].Node)
	for _, lease := range b.Leases {
		for _, volume := range request.Volumes {
			if dir, leased := lease.Dirs[volume.Name]; leased {
				b.moveToPVC(pod, volume, corev1.VolumeMount{Name: poolVolume(lease.Pool), SubPath: dir}, slices.Contains(lease.Hits, volume.Name))
			}
		}
	}
}

// preferNode asks for the node to which a disk may still be attached. Any other has to wait
// until it is detached.
func preferNode(pod *corev1.PodSpec, node string) {
	if node == "" {
		return
	}
	pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
	pod.Affinity.NodeAffinity = cmp.Or(pod.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	preferred := &pod.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	*preferred = append(*preferred, corev1.PreferredSchedulingTerm{Weight: 100, Preference: corev1.NodeSelectorTerm{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}})
}

// rulesOutRoot reports whether the pod's other containers all have runAsNonRoot, as they
// must where a policy refuses root.
func rulesOutRoot(pod *corev1.PodSpec) bool {
	return !slices.ContainsFunc(allContainers(pod), func(c *corev1.Container) bool {
		own := c.Name == meta.InitContainer || c.Name == meta.HelperContainer || c.Name == meta.PoolContainer || c.Name == meta.PoolInitContainer
		return !own && !ptr.Deref(policy.EffectiveSecurity(pod, c).RunAsNonRoot, false)
	})
}

// pooledVolumes lists the pod's volumes that the configuration puts on a pool. As under
// Docker, a container action has none of its job's volumes.
func (b *builder) pooledVolumes(pod *corev1.PodSpec) (volumes []PooledVolume) {
	if b.Job.Action != nil {
		return nil
	}
	add := func(volume PooledVolume) {
		if volume.Pool != "" {
			volumes = append(volumes, volume)
		}
	}
	if plan, gitlab := b.Workspace, b.Config.GitLab; plan.Kind == workspace.Copy {
		work := PooledVolume{Name: workspaceName, Pool: b.Config.Workspace.Copy.Volume.Pool, emptyDir: plan.MountOf(plan.Dirs.Root).Name}
		if plan.Checkout != nil {
			add(PooledVolume{Name: cacheName, Pool: gitlab.Cache.Pool, Keep: true, emptyDir: b.layout.Caches[0].Name})
			if gitlab.Checkout.Pool != "" {
				work.Name, work.Pool, work.Keep = checkoutName, gitlab.Checkout.Pool, true
			}
		}
		add(work)
	}
	if paths := b.Workspace.ToolCachePaths(); len(paths) > 0 && !slices.ContainsFunc(b.otherMountPaths(pod), func(p string) bool { return slices.Contains(paths, p) }) {
		add(PooledVolume{Name: toolCacheName, Pool: b.Config.Workspace.ToolCache.Pool, Keep: true, Chown: true})
	}
	for _, name := range slices.Sorted(maps.Keys(b.Config.Volumes)) {
		mapping := b.Config.Volumes[name]
		volume := PooledVolume{Name: name, Pool: mapping.Pool, Keep: true, emptyDir: mapping.PodVolume(name)}
		for _, c := range allContainers(pod) {
			if mounts(c, volume.emptyDir) {
				volume.Chown, volume.Shared = volume.Chown || c.Name == meta.JobContainer, volume.Shared || c.Name != meta.JobContainer
			}
		}
		switch {
		case volume.Pool == "", !volume.Chown && !volume.Shared, slices.ContainsFunc(volumes, func(v PooledVolume) bool { return v.emptyDir == volume.emptyDir }):
		case b.layout.Has(volume.emptyDir), slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == volume.emptyDir && v.EmptyDir == nil }):
			b.warnf("volumes.%s.pool is ignored: a pool replaces only an emptyDir of the pod template, which %s is not", name, volume.emptyDir)
		default:
			add(volume)
		}
	}
	return volumes
}

// poolGroup returns the fsGroup by which a rootless pod can write a PVC, or why the pod can use no pool.
func (b *builder) poolGroup(pod *corev1.PodSpec, rootless bool) (group *int64, obstacle string) {
	switch {
	case !b.target.UnixUsers || b.Config.Pod.VirtualNode != config.NoVirtualNode:
		return nil, "pools need ordinary Linux nodes"
	case !rootless:
		return nil, ""
	case pod.SecurityContext != nil && pod.SecurityContext.FSGroup != nil:
		return pod.SecurityContext.FSGroup, ""
	case b.Workspace.PVC == nil:
		return cmp.Or(b.runnerFSGroup(), new(int64(workspace.OwnPVCGroup))), ""
	case b.layout.SharedGroup != nil && ptr.Equal(b.runnerFSGroup(), b.layout.SharedGroup):
		return b.layout.SharedGroup, "" // which leaves the runner's PVC as it is
	}
	return nil, "a pod with runAsNonRoot needs an fsGroup to write one, which would also apply to PVC " + b.Workspace.PVC.Name + ": set it in the pod template"
}

// securePoolContainers runs podhook's containers for pools as root with only the
// capabilities for files, or as the job's user if there is an fsGroup for that.
func (b *builder) securePoolContainers(pod *corev1.PodSpec, job corev1.SecurityContext, group *int64) {
	security := template.Restricted()
	if group == nil {
		security.RunAsNonRoot, security.RunAsUser = new(false), new(int64(0))
		security.Capabilities.Add = []corev1.Capability{"CHOWN", "DAC_OVERRIDE", "FOWNER"}
	} else {
		security.RunAsUser, security.RunAsGroup = cmp.Or(job.RunAsUser, b.poolImage().RunAsUser), job.RunAsGroup
		pod.SecurityContext = cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
		pod.SecurityContext.FSGroup = group
	}
	for _, name := range []string{meta.PoolInitContainer, meta.PoolContainer} {
		if c := meta.Container(pod, name); c != nil {
			c.SecurityContext = security
		}
	}
	// By default the kubelet visits every file at each start. That is needed only to let this
	// user remove another's files.
	removesOthers := group != nil && slices.ContainsFunc(b.Leases, func(lease LeasedPVC) bool { return lease.Agent.Wipe })
	if shared := pod.SecurityContext; shared != nil && shared.FSGroup != nil && (!removesOthers || b.Workspace.PVC != nil) {
		shared.FSGroupChangePolicy = cmp.Or(shared.FSGroupChangePolicy, new(corev1.FSGroupChangeOnRootMismatch))
	}
}

// moveToPVC points every mount of a volume at its directory on a PVC.
func (b *builder) moveToPVC(pod *corev1.PodSpec, volume PooledVolume, dir corev1.VolumeMount, hit bool) {
	switch volume.Name {
	case cacheName:
		b.out.Workspace = b.out.Workspace.WithPooledCache()
	case toolCacheName:
		b.mountToolCache(pod, dir, hit)
		return
	}
	for _, c := range allContainers(pod) {
		for i := range c.VolumeMounts {
			switch m := &c.VolumeMounts[i]; {
			case m.Name != volume.emptyDir:
			case m.SubPathExpr != "":
				m.Name, m.SubPathExpr = dir.Name, dir.SubPath+"/"+m.SubPathExpr
			case m.SubPath != "": // not cleaned, so that the API server still refuses ".."
				m.Name, m.SubPath = dir.Name, dir.SubPath+"/"+m.SubPath
			default:
				m.Name, m.SubPath = dir.Name, dir.SubPath
			}
		}
	}
}

// mountToolCache mounts dir wherever a container sees the tool cache. The runner's own
// tools are copied only into a new one.
func (b *builder) mountToolCache(pod *corev1.PodSpec, dir corev1.VolumeMount, hit bool) {
	paths := b.Workspace.ToolCachePaths()
	if hit {
		b.out.Workspace = b.out.Workspace.WithoutToolCachesAt(paths)
	}
	for _, c := range allContainers(pod) {
		if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return slices.Contains(paths, m.MountPath) }) {
			continue
		}
		for _, dir.MountPath = range paths {
			if i := slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == dir.MountPath }); i >= 0 {
				c.VolumeMounts[i].Name, c.VolumeMounts[i].SubPath = dir.Name, dir.SubPath
			} else {
				c.VolumeMounts = append(c.VolumeMounts, dir)
			}
		}
	}
}

func allContainers(pod *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func mounts(c *corev1.Container, volume string) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })
}
