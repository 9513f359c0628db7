package gc

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/hook/spec"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/agentpod"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/workspace"
)

// gcLabel marks gc's own pods.
const gcLabel = "podhook.dev/gc"

// podBuilder builds the pods with which gc mounts a PVC.
type podBuilder struct {
	pvc    *corev1.PersistentVolumeClaim
	config *config.Config
	// pods are all those of the PVC's namespace.
	pods []corev1.Pod
	log  joblog.Log
}

// listingPod returns a pod that holds no lock, and mounts the PVC read-only.
func (b podBuilder) listingPod() (*corev1.Pod, error) {
	pod, err := b.lockingPod("gc", 0)
	if err != nil {
		return nil, err
	}
	pod.Name = "podhook-gc-" + strings.ToLower(rand.Text()[:10])
	isLockKey := func(key, _ string) bool { return strings.HasPrefix(key, meta.CheckoutAnnotation) }
	maps.DeleteFunc(pod.Labels, isLockKey)
	maps.DeleteFunc(pod.Annotations, isLockKey)
	mounts := pod.Spec.Containers[0].VolumeMounts
	mounts[len(mounts)-1].ReadOnly = true
	return pod, nil
}

// lockingPod returns the pod of a job that uses the checkout, with only the agent as
// its container. Like a job pod, it holds the checkout's lock, is scheduled to a node
// that can mount the PVC, and expires if gc is killed.
func (b podBuilder) lockingPod(scope string, index int) (*corev1.Pod, error) {
	deadline := b.config.Timeouts.Start + stepTimeout
	preview, err := b.preview(scope, index, deadline)
	if err != nil {
		return nil, err
	}
	lock, jobPod := preview.Workspace.Layout().Checkout, preview.Pod
	if lock == nil {
		return nil, fmt.Errorf("jobs cannot have reusable checkouts there: %s", preview.Workspace.Reason)
	}
	pod := agentpod.FromJobPod(jobPod, lock.Pod, deadline)
	pod.Spec.Affinity = jobPod.Spec.Affinity
	if node := b.runnerNode(); lock.OneNode && node != "" {
		agentpod.RequireNode(pod, corev1.NodeSelectorOpIn, node)
	}

	// Mount the whole PVC, since a directory cannot be removed while it is the mount point.
	agentpod.MountPVC(pod, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: b.pvc.Name}})
	if b.config.Platform().UnixUsers { // on Windows the agent image's user is an administrator
		pod.Spec.Containers[0].SecurityContext = removalSecurityContext(&jobPod.Spec)
	}
	return pod, nil
}

// preview returns the plan of a job with that checkout.
func (b podBuilder) preview(scope string, index int, deadline time.Duration) (job.Plan, error) {
	plan, err := b.previewUnder(b.config.Workspace.Strategy, scope, index, deadline)
	if err == nil && plan.Workspace.Layout().Checkout == nil { // the checkouts are from before that setting
		return b.previewUnder(workspace.Auto, scope, index, deadline)
	}
	return plan, err
}

func (b podBuilder) previewUnder(strategy workspace.Kind, scope string, index int, deadline time.Duration) (job.Plan, error) {
	settings := *b.config
	settings.Workspace.Claim, settings.Workspace.Strategy = b.pvc.Name, strategy
	deps := job.Deps{Name: "podhook-gc", Labels: map[string]string{gcLabel: "slots"}, Config: &settings, Log: b.log}
	return job.Preview(deps, spec.Job{
		Container:    spec.Container{Image: settings.Agent.Image},
		NodeSelector: map[string]string{corev1.LabelOSStable: string(settings.Pod.OS)},
		Checkout:     &workspace.Checkout{Builds: "/builds", Cache: "/cache", Scope: scope, Index: index},
		Expires:      time.Now().Add(deadline),
	}, job.ClusterView{
		Namespace:   b.pvc.Namespace,
		AccessModes: func(string) []corev1.PersistentVolumeAccessMode { return b.pvc.Spec.AccessModes },
		OnRunner:    true, // there is no work directory to guess about
	})
}

// runnerNode is the node of a pod, other than podhook's, that has the PVC mounted.
func (b podBuilder) runnerNode() string {
	for _, pod := range b.pods {
		mounts := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == b.pvc.Name
		})
		if mounts && pod.Status.Phase == corev1.PodRunning && pod.Labels[meta.ManagedByLabel] != meta.ManagedBy {
			return pod.Spec.NodeName
		}
	}
	return ""
}

// removalSecurityContext runs as the user that the templates set for all jobs. Without
// one, a checkout's files may belong to any user, so it runs as root with DAC_OVERRIDE
// and FOWNER.
func removalSecurityContext(pod *corev1.PodSpec) *corev1.SecurityContext {
	shared := cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	own := cmp.Or(pod.Containers[0].SecurityContext, &corev1.SecurityContext{})
	context := template.Restricted()
	context.RunAsUser = cmp.Or(own.RunAsUser, shared.RunAsUser)
	context.RunAsGroup = cmp.Or(own.RunAsGroup, shared.RunAsGroup)
	if context.RunAsUser == nil && shared.RunAsNonRoot != nil && *shared.RunAsNonRoot {
		return context // the platform assigns one, as OpenShift does
	}
	if context.RunAsUser = cmp.Or(context.RunAsUser, new(int64(0))); *context.RunAsUser == 0 {
		context.RunAsNonRoot, context.Capabilities.Add = new(false), []corev1.Capability{"DAC_OVERRIDE", "FOWNER"}
	}
	return context
}
