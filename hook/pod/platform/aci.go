package platform

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/agent/terminal"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/placement"
	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/workspace"
)

// aci is an Azure virtual node, whose provider (virtual-kubelet/azure-aci) runs pods
// on Azure Container Instances.
type aci struct{}

const (
	aciNode = "an Azure virtual node"
	// aciArch is the only architecture there.
	aciArch               = "amd64"
	azureFilesDriver      = "file.csi.azure.com"
	workloadIdentityLabel = "azure.workload.identity/use"
)

func (aci) describe(features *Features, _ Settings) {
	features.HostAliases, features.GroupOOMKill, features.StartsInOrder = false, false, false
	features.TerminalExec, features.OnlyGitLab, features.SingleContainer = true, true, features.WindowsPaths
	features.Storage.NoPVC = aciNode + " mounts no PVC (pod.virtualNode)"
	// An exec passes no arguments, so the agent finds its directory in a variable.
	features.AgentEnv = []corev1.EnvVar{{Name: terminal.Variable, Value: meta.RunDir}}
	if features.WindowsPaths {
		features.AgentEnv[0].Value = windowsPath(meta.RunDir)
	}
}

func (aci) adapt(job spec.Job, target Target) (spec.Job, error) {
	var errs []error
	if job.Checkout == nil && !job.LocalDir {
		errs = append(errs, errors.New("GitHub's jobs cannot run on "+aciNode+", which mounts no subPath and reports no container's exit code: "+
			"set pod.virtualNode to none for them, and use ordinary nodes or Azure's virtual nodes v2"))
	}
	if target.settings.OwnPVC {
		errs = append(errs, errors.New(aciNode+` mounts no PVC: set workspace.copy.volume.storageClass to ""`))
	}
	if target.settings.CloudIdentity {
		errs = append(errs, errors.New(aciNode+" gives no cloud identity, whose token is a projected volume: set identity.provider to none"))
	}
	if len(errs) > 0 { // the administrator's to fix, whatever the job asks for
		return job, errors.Join(errs...)
	}
	for _, c := range job.Containers() {
		if c.User != nil && c.User.UID != 0 {
			errs = append(errs, spec.AuthorError(fmt.Errorf("%s would run %s as the image's user, not as %d: set the user in the image", aciNode, c.Image, c.User.UID)))
		}
	}
	for _, service := range job.Services {
		var problem string
		if _, args := service.CommandLine(); target.SingleContainer {
			problem = "a Windows pod on " + aciNode + " has one container: start the service from the job's script"
		} else if len(args) > 0 {
			problem = aciNode + " cannot take arguments from a Secret: put the command in the image, or configure the service with variables"
		}
		if problem != "" {
			errs = append(errs, spec.AuthorError(fmt.Errorf("service %s: %s", cmp.Or(service.Name, service.Image), problem)))
		}
	}

	selector := map[string]string{"type": "virtual-kubelet"}
	maps.Copy(selector, job.NodeSelector)
	selector[corev1.LabelArchStable] = aciArch // selects the helper's image; finish removes it
	job.NodeSelector = selector
	// There a request is also the limit, and podhook's small requests are too little for git.
	if job.Helper != nil && job.Helper.BuiltIn {
		job.Helper = new(*job.Helper)
		job.Helper.Defaults = corev1.ResourceRequirements{}
	}
	return job, errors.Join(errs...)
}

// finish removes what the pod can do without. What the provider would refuse, or
// would silently get wrong, is an error.
func (aci) finish(pod Pod, target Target) ([]string, error) {
	a := &aciPod{Pod: pod, single: target.SingleContainer, refuse: refusals{node: aciNode}}
	a.schedule()
	a.checkVolumes()
	a.disableTokens()
	for i := range pod.Spec.InitContainers {
		a.fitInitContainer(&pod.Spec.InitContainers[i])
	}
	for i := range pod.Spec.Containers {
		a.fitContainer(&pod.Spec.Containers[i])
	}
	return a.warnings(), a.refuse.err()
}

type aciPod struct {
	Pod
	// single is Features.SingleContainer.
	single bool
	refuse refusals
}

func (a *aciPod) schedule() {
	if arch := placement.Arch(&a.Spec); arch != "" && arch != aciArch {
		a.refuse.add("a pod for %s: select %s, or no architecture", arch, aciArch)
	}
	for _, label := range placement.LabelKeys(corev1.LabelArchStable) { // which the node lacks
		delete(a.Spec.NodeSelector, label)
	}
	// The second is the taint of older releases.
	for _, taint := range []string{"virtual-kubelet.io/provider", "azure.com/aci"} {
		if toleration := (corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists}); !slices.Contains(a.Spec.Tolerations, toleration) {
			a.Spec.Tolerations = append(a.Spec.Tolerations, toleration)
		}
	}
}

func (a *aciPod) checkVolumes() {
	for _, v := range a.Spec.Volumes {
		switch {
		case v.Secret != nil, v.ConfigMap != nil, v.Projected != nil:
			a.refuse.add("the volume %q, since Secret, ConfigMap and projected volumes are never mounted there (on Windows, Azure answers "+
				"SecretVolumesNotSupportedOnWindows): remove it from the pod template, and put its data in variables or in the image", v.Name)
		case a.single:
			a.refuse.add("the volume %q, since a Windows pod has only its container's disk: remove it from the pod template", v.Name)
		case v.EmptyDir == nil && v.AzureFile == nil && (v.CSI == nil || v.CSI.Driver != azureFilesDriver):
			a.refuse.add("the volume %q: make it an emptyDir or an inline Azure Files share, or remove it", v.Name)
		}
	}
}

// disableTokens keeps admission from adding a projected volume later.
func (a *aciPod) disableTokens() {
	if mount := a.Spec.AutomountServiceAccountToken; mount != nil && *mount {
		a.refuse.add("a pod with a token volume: remove automountServiceAccountToken from the pod template")
	}
	a.Spec.AutomountServiceAccountToken = new(false)
	if a.Labels[workloadIdentityLabel] == "true" {
		a.refuse.add("a pod with Workload Identity (the label %s), whose token is a projected volume: give this job no identity, or an ordinary node", workloadIdentityLabel)
	}
}

func (a *aciPod) fitInitContainer(c *corev1.Container) {
	c.Resources = corev1.ResourceRequirements{}
	if c.RestartPolicy != nil || c.LivenessProbe != nil || c.ReadinessProbe != nil {
		a.refuse.add("init container %s with a restartPolicy, livenessProbe or readinessProbe: make it an ordinary container", c.Name)
	}
	a.fitContainer(c)
}

func (a *aciPod) fitContainer(c *corev1.Container) {
	if a.single && c.Name != meta.JobContainer {
		a.refuse.add("container %s, since a Windows pod has only the job's: remove it from the pod template", c.Name)
		return
	}
	if c.WorkingDir != "" && c.Name != meta.JobContainer { // each step names its own
		a.refuse.add("container %s with a workingDir, which it would ignore: set that in the image", c.Name)
	}
	// Outside a virtual network, a port would be opened on a public address.
	c.Ports, c.WorkingDir = nil, ""
	if c.Lifecycle != nil {
		a.refuse.add("container %s with a lifecycle: remove it from the pod template", c.Name)
	}
	if c.StartupProbe != nil {
		a.refuse.add("container %s with a startupProbe: remove it from the pod template", c.Name)
	}
	for _, mount := range c.VolumeMounts {
		if mount.SubPath != "" || mount.SubPathExpr != "" {
			a.refuse.add("container %s with a subPath at %s, where it would mount the whole volume: use a volume of its own", c.Name, mount.MountPath)
		}
	}
	if len(c.Command) == 0 && len(c.Args) > 0 {
		a.refuse.add("container %s with its image's entrypoint and other arguments: name the entrypoint too", c.Name)
	}
	a.unescape(c, "command", c.Command)
	a.unescape(c, "args", c.Args)
}

// unescape turns "$$" into "$" as a kubelet would, since the provider passes a command on as it is.
func (a *aciPod) unescape(c *corev1.Container, field string, words []string) {
	for i, word := range words {
		words[i] = workspace.Expand(word, func(name string) string {
			if slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name }) {
				a.refuse.add("container %s with $(%s) in its %s, which it would not expand: let a shell read the variable", c.Name, name, field)
			}
			return "$(" + name + ")"
		})
	}
}

// warnings names what the provider ignores. Security contexts stay in the pod, for admission.
func (a *aciPod) warnings() (warnings []string) {
	if len(a.Job.Services) > 0 {
		warnings = append(warnings, "on "+aciNode+" the services' host names do not resolve: reach them at localhost")
	}
	if !isEmpty(a.Spec.SecurityContext) || slices.ContainsFunc(a.Spec.Containers, func(c corev1.Container) bool {
		return c.Name != meta.HelperContainer && !isEmpty(c.SecurityContext)
	}) {
		warnings = append(warnings, aciNode+" ignores securityContext: each container runs as its image's user, with Azure's own restrictions")
	}
	if len(a.Spec.HostAliases) > 0 {
		warnings = append(warnings, aciNode+" ignores hostAliases: use addresses, or names in DNS")
	}
	return warnings
}

// isEmpty reports whether an optional struct is nil or sets no field.
func isEmpty[T any](value *T) bool { return value == nil || reflect.ValueOf(*value).IsZero() }
