package job

import (
	"crypto/rand"
	"errors"
	"maps"
	mathrand "math/rand/v2"
	"runtime"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod"
	"github.com/podhook/podhook/hook/pod/placement"
	"github.com/podhook/podhook/hook/pod/policy"
	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/workspace"
)

// Plan is a pod that has been built but not created. It never changes: a replacement
// pod has a new Plan.
type Plan struct {
	pod.Output
	// MayFallBack is set if the pod may be replaced by one that copies its workspace.
	MayFallBack bool

	input        pod.Input
	request      workspace.Request
	began        time.Time
	willCreate   bool
	fellBackFrom workspace.Kind
}

// ClusterView is what planning needs to know of the cluster and the runner.
type ClusterView struct {
	Namespace string
	// AccessModes looks up those of a PVC. Without it, none are known.
	AccessModes func(pvc string) []corev1.PersistentVolumeAccessMode
	// OnRunner is set if this process can inspect the runner's work directory.
	// Otherwise the runner is assumed to be able to write it.
	OnRunner bool
	// Templates apply after those of the configuration.
	Templates []*template.Template
}

// Preview plans a job as Prepare does, with view in place of the cluster.
func Preview(d Deps, job spec.Job, view ClusterView) (Plan, error) {
	return d.plan(job, view, Plan{})
}

// plan completes a Plan that has no pod yet.
func (d Deps) plan(job spec.Job, view ClusterView, plan Plan) (Plan, error) {
	templates, err := d.Config.Pod.Templates()
	if err != nil {
		return Plan{}, err
	}
	in := pod.Input{
		Config: d.Config, Templates: append(templates, view.Templates...),
		Namespace: view.Namespace, NamePrefix: d.Name, Labels: d.Labels, SecretID: mathrand.Uint32(),
		TryPostStart: plan.willCreate && d.Config.Agent.PostStart,
	}
	in.Job, in.Paths = statMountedPaths(job)
	plan.request = workspaceRequest(in.Job, d.Config, view)
	in.RunnerOnPVC = plan.request.RunnerOnPVC()
	if in.Workspace, plan.MayFallBack, err = d.chooseWorkspace(plan.request, job.Runner, view); err != nil {
		return Plan{}, err
	}

	plan, err = plan.build(in)
	if node := in.Workspace.Layout().Node; node != "" && plan.MayFallBack {
		if errors.Is(err, template.ErrOtherNode) || err == nil && placement.RulesOut(&plan.Pod.Spec, runnerNode(job.Runner)) {
			return plan.fallBack("the pod's selectors rule out the runner's node "+node, false)
		}
	}
	return plan, err
}

// build returns the plan for another pod of the same job.
func (p Plan) build(in pod.Input) (_ Plan, err error) {
	// By this ID a retried request recognises the pod that an earlier attempt created.
	if p.input = in; p.willCreate {
		p.input.Annotations = map[string]string{kube.CreationAnnotation: rand.Text()}
	}
	if p.Output, err = pod.Build(p.input); err != nil {
		return p, err
	}
	return p, p.checkImageNames()
}

// Render returns the pod as YAML, and logs its warnings and the templates' likely mistakes.
func (p Plan) Render(log joblog.Log) ([]byte, error) {
	for _, warning := range slices.Concat(p.Warnings, template.Lint(p.input.Templates, &p.Pod.Spec)) {
		log.Warnf("%s", warning)
	}
	return p.YAML()
}

// fallBack returns the plan for a pod that copies its workspace; see workspace.Plan.Fallback.
func (p Plan) fallBack(reason string, storageIsObstacle bool) (Plan, error) {
	in := p.input
	p.MayFallBack, p.fellBackFrom = false, in.Workspace.Kind
	in.Workspace = in.Workspace.Fallback(p.request, reason, storageIsObstacle)
	return p.build(in)
}

// withNextPullPolicy returns the plan for a pod in which a container has its NextPullPolicy.
func (p Plan) withNextPullPolicy(container string) (Plan, error) {
	in := p.input
	in.FailedPulls = map[string]int{}
	maps.Copy(in.FailedPulls, p.input.FailedPulls)
	in.FailedPulls[container]++
	return p.build(in)
}

// WithRunnerSecrets returns the plan for a pod that has the runner's pull Secrets.
func (p Plan) WithRunnerSecrets() (Plan, error) {
	in := p.input
	in.RunnerSecrets = true
	return p.build(in)
}

// withCheckoutIndex returns the plan for a pod that locks another reusable checkout.
func (p Plan) withCheckoutIndex(index int) (Plan, error) {
	in := p.input
	if in.Workspace.Checkout.Index == index {
		return p, nil
	}
	in.Workspace = in.Workspace.WithCheckoutIndex(index)
	return p.rebuild(in)
}

// rebuild is build for the same creation attempt, and so keeps its ID.
func (p Plan) rebuild(in pod.Input) (_ Plan, err error) {
	p.input = in
	p.Output, err = pod.Build(in)
	return p, err
}

// statMountedPaths looks at the paths in the work directory that the job's mounts
// involve. The job gets the directories among them as Writable, or the kubelet would
// create them as root.
func statMountedPaths(job spec.Job) (spec.Job, map[string]workspace.PathInfo) {
	paths := map[string]workspace.PathInfo{}
	for _, path := range policy.MountedPaths(job) {
		info := job.Dirs.Stat(path)
		if paths[path] = info; info.Err == nil && !info.IsFile && path != job.Dirs.Root {
			job.Dirs.Writable = append(slices.Clip(job.Dirs.Writable), path)
		}
	}
	return job, paths
}

func workspaceRequest(job spec.Job, settings *config.Config, view ClusterView) workspace.Request {
	copying := settings.Workspace.Copy
	r := workspace.Request{
		Want: settings.Workspace.Strategy, Dirs: job.Dirs, Checkout: job.Checkout, NoSteps: job.ServicesOnly,
		PVCName: settings.Workspace.Claim, AccessModes: view.AccessModes, Limits: settings.Platform().StorageLimits(job.Runner),
		Copy: workspace.CopySettings{
			Exclude:    slices.Concat(copying.Exclude, job.Exclude),
			HeavyFiles: int64(copying.HeavyFiles), HeavyBytes: copying.HeavySize.Value(),
			MaxFiles: int64(copying.MaxFiles), MaxBytes: copying.MaxSize.Value(),
			LocalDir: job.LocalDir, Workflow: job.Workflow,
		},
	}
	if r.AccessModes == nil {
		r.AccessModes = func(string) []corev1.PersistentVolumeAccessMode { return nil }
	}
	if volume := copying.Volume; !volume.Size.IsZero() {
		r.Copy.Volume.Size = &volume.Size
		if volume.StorageClass != "" {
			r.Copy.Volume.PVC, r.Copy.Volume.StorageClass = true, &volume.StorageClass
		}
	}
	if copying.Volume.Pool != "" || job.Checkout != nil && settings.GitLab.Checkout.Pool != "" {
		r.Copy.Volume = workspace.CopyVolume{Pooled: true, Size: r.Copy.Volume.Size}
	}
	if runner := job.Runner; runner.In(view.Namespace) {
		r.Runner, r.Container, r.Getenv = runner.Pod, runner.Container, runner.Getenv
	}
	return r
}

func (d Deps) chooseWorkspace(r workspace.Request, runner *spec.Runner, view ClusterView) (plan workspace.Plan, mayFallBack bool, err error) {
	if d.action != nil && d.action.parent != nil { // an action uses its job's files, wherever they are
		parent := d.action.parent.State
		return parent.Plan.ForAction(workspace.ActionPod{ID: d.action.id, JobUser: &parent.User}, r.Dirs), false, nil
	}
	if plan, err = workspace.Choose(r); err != nil {
		return plan, false, err
	}
	if view.OnRunner {
		plan, err = plan.Inspect()
	} else if runner != nil {
		plan = plan.Assume(likelyUser(runner))
	}
	if d.action != nil {
		plan = plan.ForAction(workspace.ActionPod{ID: d.action.id}, r.Dirs)
	}
	return plan, r.Want == workspace.Auto && plan.CanFallBack(), err
}

// likelyUser is the runner's user, with the group that its PVC probably has.
func likelyUser(runner *spec.Runner) workspace.User {
	user := workspace.User{UID: int(runner.UID), GID: int(runner.UID)}
	if security := runner.Pod.Spec.SecurityContext; security != nil && security.FSGroup != nil {
		user.GID = int(*security.FSGroup)
	}
	return user
}

// runnerNode is what the runner's own spec says of its node.
func runnerNode(runner *spec.Runner) placement.Node {
	labels := map[string]string{corev1.LabelOSStable: runtime.GOOS, corev1.LabelArchStable: runtime.GOARCH}
	maps.Copy(labels, runner.Pod.Spec.NodeSelector)
	return placement.Node{Name: runner.Pod.Spec.NodeName, Labels: labels}
}
