// Package pod builds a job's pod and Secrets. Build is pure: it reaches neither the
// cluster nor the disk, changes nothing in its Input, and gives equal Inputs equal bytes.
package pod

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/placement"
	"github.com/podhook/podhook/hook/pod/platform"
	"github.com/podhook/podhook/hook/pod/policy"
	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/hook/spec/docker"
	"github.com/podhook/podhook/workspace"
)

// Input is all that one pod is built from. A replacement pod gets a new Input.
type Input struct {
	Job       spec.Job
	Config    *config.Config
	Templates []*template.Template
	Workspace workspace.Plan
	// Paths has an entry for each of policy.MountedPaths.
	Paths map[string]workspace.PathInfo

	Namespace string
	// NamePrefix begins the name of each object.
	NamePrefix string
	// SecretID numbers the first Secret, and must differ between jobs.
	SecretID uint32
	// Labels and Annotations go on each object.
	Labels, Annotations map[string]string
	// FailedPulls counts, by container name, the pull policies that have been tried.
	FailedPulls map[string]int
	// Users holds, by container name, the IDs of an earlier pod's Output.UnknownUsers.
	Users map[string]docker.User
	// Leases hold volumes from an earlier Output.Pooled.
	Leases []LeasedPVC
	// RunnerOnPVC is set if the runner's work directory is on a PVC, whatever the strategy.
	RunnerOnPVC bool
	// RunnerSecrets adds the runner's pull Secrets; see Output.MayNeedRunnerSecrets.
	RunnerSecrets bool
	// ServiceAccountSecrets are the pull Secrets of the pod's ServiceAccount, if known.
	ServiceAccountSecrets []corev1.LocalObjectReference
	Sizing                Sizing
	// TryPostStart asks for Output.PostStart.
	TryPostStart bool
}

// Output is a pod that is ready to be created, and what a start needs to know about it.
type Output struct {
	*template.Manifest
	// Secrets must be created before the pod.
	Secrets []*corev1.Secret
	// Workspace is Input.Workspace, adapted to this pod.
	Workspace workspace.Plan
	// Services has an entry for each of the job's.
	Services []Service
	// AgentContainer is the container whose agent answers first.
	AgentContainer string
	// Env is the job's environment, which the agent adds to the container's.
	Env []string
	// IdentityContainer, if set, is a container that a webhook must give the cloud identity.
	IdentityContainer string
	// NextPullPolicy holds, by container name, the policy to try if the pull fails.
	NextPullPolicy map[string]corev1.PullPolicy
	// UnknownUsers holds, by container name, the USER[:GROUP] that only its image can resolve.
	// If there are any, the pod serves only to look them up.
	UnknownUsers map[string]string
	// Pooled lists the volumes that belong on pools. Those not in Input.Leases are emptyDirs.
	Pooled PoolRequest
	// RestartsOnFailure is set if podhook, not a template, chose restartPolicy OnFailure.
	RestartsOnFailure bool
	// MayNeedRunnerSecrets names the containers of podhook's whose pull, if it fails, may
	// succeed with Input.RunnerSecrets.
	MayNeedRunnerSecrets []string
	// DisplacesPullSecrets is set if the pod would get its ServiceAccount's pull Secrets
	// but for those that podhook added.
	DisplacesPullSecrets bool
	// Guaranteed is set if the containers that are not podhook's are of that QoS class.
	Guaranteed bool
	// PostStart is set if meta.InitContainer is the first regular container, and copies
	// the agent in its postStart hook.
	PostStart bool
}

// Build returns the pod for in. It starts from podhook's own containers and volumes,
// merges the templates, adds what the job asks for and may have, and last adapts the
// pod to its platform. An error that the job's author can fix is a spec.AuthorError.
func Build(in Input) (Output, error) {
	b, err := newBuilder(in)
	if err != nil {
		return Output{}, err
	}
	base, err := b.base()
	if err != nil {
		return Output{}, err
	}
	if b.out.Manifest, err = template.Merge(base); err != nil {
		return Output{}, err
	}
	if err := b.out.Amend(func(pod *corev1.Pod) error { return b.finish(pod, base) }); err != nil {
		return Output{}, err
	}
	b.out.Warnings = append(b.out.Warnings, b.warnings...)
	if b.out.PostStart {
		err = b.usePostStart()
	}
	return b.out, err
}

// builder holds the intermediate values of one Build.
type builder struct {
	Input
	target platform.Target
	layout workspace.Layout
	// agent is the zero value if the runner puts the agent on the PVC.
	agent    agentImage
	hosts    serviceHosts
	warnings []string
	out      Output
}

func newBuilder(in Input) (b *builder, err error) {
	b = &builder{Input: in, target: in.Config.Platform()}
	if b.Job, err = b.target.Adapt(in.Job); err != nil {
		return nil, err
	}
	if b.Job.Expand != nil {
		if b.Templates, err = template.Expand(b.Templates, b.Job.Expand); err != nil {
			return nil, err
		}
	}
	if b.agent = b.findAgentImage(); b.agent.Image == "" {
		b.Workspace = in.Workspace.WithStagedAgent()
	}
	b.layout = b.Workspace.Layout()
	if b.out.Services, err = planServices(b.Job, b.Templates); err != nil {
		return nil, spec.AuthorError(err)
	}
	b.planHosts()

	// The templates' variables are in the container's spec already, and override the job's.
	reserved := template.JobEnvNames(b.Templates)
	b.out.Env = slices.DeleteFunc(slices.Clone(b.Job.Env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(reserved, name)
	})
	b.out.AgentContainer = meta.JobContainer
	// On cgroup v2 an OOM kill ends the whole container, and only a restart lets the
	// job's remaining steps run.
	b.out.RestartsOnFailure = b.target.GroupOOMKill && b.Job.Action == nil && !b.Job.ServicesOnly && !template.SetsRestartPolicy(b.Templates)
	return b, nil
}

// finish makes the changes that depend on what the templates have set.
func (b *builder) finish(pod *corev1.Pod, base template.Base) error {
	b.pinArchitecture(&pod.Spec)
	b.inheritTolerations(&pod.Spec)
	b.inheritSELinuxLevel(&pod.Spec)
	b.finishPullSecrets(&pod.Spec)
	b.secureHelper(&pod.Spec)
	raiseHelperLimits(&pod.Spec)
	b.joinPVCUsers(&pod.Spec)
	if err := b.applyPolicy(pod); err != nil {
		return err
	}
	b.finishHelper(&pod.Spec)
	postStart := b.TryPostStart && b.canUsePostStart(&pod.Spec)
	b.sizeOwnContainers(&pod.Spec)
	b.out.PostStart = postStart && !b.out.Guaranteed // which a container without requests would end
	b.lowerOwnLimits(&pod.Spec)
	if err := b.requestIdentity(pod, base); err != nil {
		return err
	}
	if b.layout.Agent != nil && placement.Arch(&pod.Spec) != runtime.GOARCH {
		return ErrNoAgentImage // the runner's agent is for its own architecture
	}
	pod.Spec.Containers[0].VolumeMounts = b.Workspace.WithHomeMount(pod.Spec.Containers[0].VolumeMounts)
	otherMounts := b.otherMountPaths(&pod.Spec)
	b.out.Workspace = b.Workspace.WithoutToolCachesAt(otherMounts).WithoutRuntimesAt(otherMounts).WithMountsOf(&pod.Spec)
	b.usePools(&pod.Spec)

	warnings, err := b.target.Finish(platform.Pod{Pod: pod, Job: b.Job, Templates: b.Templates, Layout: b.layout})
	if err != nil {
		return err
	}
	b.warnings = append(b.warnings, warnings...)
	return checkPropagation(&pod.Spec)
}

func (b *builder) applyPolicy(pod *corev1.Pod) error {
	in := policy.Input{Job: b.Job, Config: b.Config, Workspace: b.Workspace, Paths: b.Paths, FailedPulls: b.FailedPulls, Users: b.Users}
	for _, service := range b.out.Services {
		in.ServiceLabels = append(in.ServiceLabels, service.Label)
	}
	result, err := policy.Apply(pod, in)
	b.warnings, b.out.NextPullPolicy = append(b.warnings, result.Warnings...), result.NextPullPolicy
	b.out.UnknownUsers = result.UnknownUsers
	b.idleUnknownUsers(&pod.Spec)
	return err
}

// otherMountPaths returns where the job's container mounts volumes that are not the workspace's.
func (b *builder) otherMountPaths(pod *corev1.PodSpec) (paths []string) {
	for _, mount := range pod.Containers[0].VolumeMounts {
		if !b.layout.Has(mount.Name) {
			paths = append(paths, mount.MountPath)
		}
	}
	return paths
}

func (b *builder) warnf(format string, args ...any) {
	b.warnings = append(b.warnings, fmt.Sprintf(format, args...))
}
