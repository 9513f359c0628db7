// Package pool manages sets of PVCs that jobs lease and return, with no controller.
//
// A lease is a pod, as it is for a reusable checkout: a PVC is held for exactly as long as
// a pod that mounts it exists, and that pod's name is the lock for the PVC's files. So a
// lease ends when a killed runner's pod is collected, and not before its containers stop.
//
// Each PVC has a Record in an annotation, which changes only by compare-and-swap. It
// reserves the PVC for the moment until the pod exists, and lists the content that a later
// job may use. A job's volumes are off that list while it runs, so a killed job's are lost.
//
// A pool's PVCs have numbered names, so the API server itself enforces maxVolumes.
package pool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/placement"
)

const (
	// Label holds the name of a PVC's pool.
	Label = meta.KeyPrefix + "pool"
	// recordAnnotation holds a Record, and versionAnnotation a value that changes with it. The
	// resourceVersion would also change when the PVC is bound.
	recordAnnotation  = meta.KeyPrefix + "pool-record"
	versionAnnotation = meta.KeyPrefix + "pool-version"
	// selectedNodeAnnotation tells a provisioner where a volume is needed.
	selectedNodeAnnotation = "volume.kubernetes.io/selected-node"

	// reservation is how long a PVC is kept for a pod that does not exist yet.
	reservation = time.Minute
)

// Rules returns the RBAC rules that a runner needs for pools, besides those for pods.
// Events tell a slow volume from a slow image pull.
func Rules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"persistentvolumeclaims"}, Verbs: []string{"get", "list", "create", "patch", "delete"}},
		{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"get", "list"}},
	}
}

// State says what a PVC needs before the next job.
type State string

// The states.
const (
	// Unsafe may hold another scope's files, or be full. All but its Volumes must be removed first.
	Unsafe State = ""
	// Unchecked has a job, or had one that did not return it.
	Unchecked State = "unchecked"
	// Ready is writable, and holds only files of its scope.
	Ready State = "ready"
	// Empty is Ready with no files, and so for any scope.
	Empty State = "empty"
)

// Record is what podhook knows of a PVC.
type Record struct {
	// Scope is the trust.Identity.Scope of the last job, which may be empty.
	Scope string `json:"scope,omitempty"`
	State State  `json:"state,omitempty"`
	// Volumes is the content that a job of Scope may use, by name.
	Volumes map[string]Content `json:"volumes,omitempty"`
	// LastUsed is when a job last took or returned the PVC.
	LastUsed time.Time `json:"lastUsed"`
	// MaxIdle is the pool's setting at that time, so that gc needs no configuration.
	MaxIdle time.Duration `json:"maxIdle,omitempty"`
	// Reserved is set from then until the job's pod exists or, for a new PVC, runs.
	Reserved bool `json:"reserved,omitempty"`
	// Rootless is the last job's Request.Rootless.
	Rootless bool `json:"rootless,omitempty"`
	// Node is where the PVC was last mounted, by pods with Placement.
	Node      string                `json:"node,omitempty"`
	Placement placement.Constraints `json:"placement,omitzero"`
	// Failures counts the latest jobs that could not use the PVC.
	Failures int `json:"failures,omitempty"`
}

// Content is a volume's directory on a PVC.
type Content struct {
	Dir   string `json:"dir"`
	Bytes int64  `json:"bytes"`
	// UID owns the directory.
	UID int `json:"uid"`
}

// PVC is a member of a pool, as List found it.
type PVC struct {
	Object *corev1.PersistentVolumeClaim
	Pool   string
	Record
	// Holder is the pod that mounts it, or nil.
	Holder *corev1.Pod

	index int
}

// Free reports whether no job holds or is about to hold the PVC, and it is not being deleted.
func (p PVC) Free(now time.Time) bool {
	return p.Holder == nil && !p.reserved(now) && p.Object.DeletionTimestamp == nil
}

// Expired reports whether the PVC is free, and has been unused for longer than MaxIdle.
func (p PVC) Expired(now time.Time) bool { return p.Free(now) && now.Sub(p.LastUsed) > p.MaxIdle }

func (p PVC) reserved(now time.Time) bool { return p.Reserved && now.Sub(p.LastUsed) < reservation }

func (p PVC) bound() bool { return p.Object.Status.Phase == corev1.ClaimBound }

// node is a node that can mount the PVC, or "" if none is known.
func (p PVC) node() string { return cmp.Or(p.Node, p.Object.Annotations[selectedNodeAnnotation]) }

func pvcName(pool string, index int) string { return fmt.Sprintf("podhook-pool-%s-%d", pool, index) }

// List returns the PVCs of all pools in the client's namespace.
func List(ctx context.Context, client *kube.Client) ([]PVC, error) {
	objects, err := client.PVCs().List(ctx, kube.Selector{Labels: Label})
	if err != nil || len(objects) == 0 {
		return nil, explain("list", err)
	}
	// After the PVCs, so that a reservation which has ended shows as a pod.
	pods, err := client.Pods().List(ctx, kube.Selector{Labels: meta.CheckoutGroupLabel})
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	var pvcs []PVC
	for i := range objects {
		if pvc, ok := parse(&objects[i], pods); ok {
			pvcs = append(pvcs, pvc)
		}
	}
	return pvcs, nil
}

// parse returns false for a PVC that podhook did not create, such as a copy of a member.
func parse(object *corev1.PersistentVolumeClaim, pods []corev1.Pod) (PVC, bool) {
	pvc := PVC{Object: object, Pool: object.Labels[Label]}
	pvc.index, _ = strconv.Atoi(object.Name[strings.LastIndexByte(object.Name, '-')+1:])
	if json.Unmarshal([]byte(object.Annotations[recordAnnotation]), &pvc.Record) != nil {
		pvc.Record = Record{LastUsed: object.CreationTimestamp.Time}
	}
	for i := range pods {
		pod := &pods[i]
		mounts := pod.Namespace == object.Namespace && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == object.Name
		})
		if mounts && (pvc.Holder == nil || pod.DeletionTimestamp == nil) {
			pvc.Holder = pod
		}
	}
	return pvc, object.Name == pvcName(pvc.Pool, pvc.index) && object.Annotations[versionAnnotation] != ""
}

// Delete deletes a PVC that was free when it was listed, unless a job has taken it since.
// It reports whether the PVC is gone or terminating.
func Delete(ctx context.Context, client *kube.Client, pvc PVC) (deleted bool, err error) {
	if !pvc.Free(time.Now()) {
		return false, nil
	}
	return deleteUnchanged(ctx, client.In(pvc.Object.Namespace), pvc.Object)
}

func deleteUnchanged(ctx context.Context, client *kube.Client, pvc *corev1.PersistentVolumeClaim) (deleted bool, err error) {
	unchanged := &metav1.Preconditions{UID: &pvc.UID, ResourceVersion: &pvc.ResourceVersion}
	if err := client.PVCs().Delete(ctx, pvc.Name, metav1.DeleteOptions{Preconditions: unchanged}); err != nil {
		return false, explain("delete", err)
	}
	present, err := client.PVCs().Get(ctx, pvc.Name)
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return err == nil && (present.UID != pvc.UID || present.DeletionTimestamp != nil), explain("get", err)
}

// errTaken reports a PVC whose Record has changed since it was read.
var errTaken = errors.New("the PVC was deleted, or another job has taken it or asked for fresh volumes")

// DeniedError is a request for PVCs that RBAC has denied.
type DeniedError struct{ Verb string }

func (e DeniedError) Error() string {
	return fmt.Sprintf("podhook's ServiceAccount lacks the RBAC permission %s on persistentvolumeclaims: pools need %s, as in examples/pools/rbac.yaml",
		e.Verb, strings.Join(Rules()[0].Verbs, ", "))
}

// explain names the permission behind a request for PVCs that RBAC has denied.
func explain(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot "+verb+" resource"):
		return DeniedError{verb}
	}
	return fmt.Errorf("the request to %s PVCs failed: %w", verb, err)
}
