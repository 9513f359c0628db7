package pod

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/workspace"
)

// lockCheckout gives the pod the name that locks its reusable checkout, or else the files
// on its first pooled PVC.
func (b *builder) lockCheckout(pod *template.Base) {
	if lock := b.layout.Checkout; lock != nil {
		pod.Name, pod.SharedPVC = lock.Pod, true
		pod.Labels[meta.CheckoutGroupLabel], pod.Labels[meta.PVCLabel] = lock.Group, meta.LabelValue(lock.PVC)
		pod.Annotations[meta.CheckoutAnnotation] = lock.Path
	} else if len(b.Leases) > 0 {
		lease := b.Leases[0]
		pod.Name = workspace.CheckoutPodName(lease.Pool, lease.Scope, lease.Index)
		pod.Labels[meta.CheckoutGroupLabel] = workspace.CheckoutGroup(lease.Pool, lease.Scope)
	}
}

// joinPVCUsers puts the pod on the node of the others that mount its ReadWriteOnce PVC.
// While there are none the scheduler allows any node, since the pod matches its own term.
func (b *builder) joinPVCUsers(pod *corev1.PodSpec) {
	lock := b.layout.Checkout
	if lock == nil || !lock.OneNode {
		return
	}
	pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
	pod.Affinity.PodAffinity = cmp.Or(pod.Affinity.PodAffinity, &corev1.PodAffinity{})
	required := &pod.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*required = append(*required, corev1.PodAffinityTerm{
		TopologyKey:   corev1.LabelHostname,
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{meta.PVCLabel: meta.LabelValue(lock.PVC)}},
	})
}
