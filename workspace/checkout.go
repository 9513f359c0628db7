package workspace

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/workspace/archives"
)

// cacheVolume holds the cache of a Checkout that has no PVC.
const cacheVolume = "podhook-cache"

// sharedCacheDir is where the cache of a Checkout's SharedScope is mounted from a PVC.
const sharedCacheDir = "/__podhook/shared-cache"

// Checkout describes a job that checks out its own files, as GitLab's do, so that
// the runner has no work directory. The strategy then decides what later jobs can
// reuse: on a PVC the checkout and the cache, and under Copy only the cache.
type Checkout struct {
	// Builds and Cache are directories in the pod.
	Builds string `json:"builds"`
	Cache  string `json:"cache"`
	// Scope is a relative path, which no job may be able to choose. Jobs share files
	// only if they have the same Scope, and no Scope may lie below another.
	Scope string `json:"owner"`
	// SharedKeys are the cache keys whose archives are kept in SharedScope, for its jobs too.
	SharedKeys  []string `json:"sharedKeys,omitempty"`
	SharedScope string   `json:"sharedScope,omitempty"`
	// Archive is the name of each file in Cache that is kept. The path of the
	// directory that holds it ends in the cache key.
	Archive string `json:"archive"`
	// Store keeps those files under Copy.
	Store Store `json:"store"`
	// PooledCache is set by Plan.WithPooledCache.
	PooledCache bool `json:"pooledCache,omitempty"`
	// MaxPVCBytes limits the cache of each Scope on a PVC, unless it is zero.
	MaxPVCBytes int64 `json:"maxPVCBytes,omitempty"`
	// Index numbers the checkouts of one Scope on a PVC. Each job has one to itself.
	Index int `json:"slot"`
}

// scopeOf returns the scope that keeps an archive.
func (c *Checkout) scopeOf(archive archives.File) string {
	if archive.HasKey(c.SharedKeys) {
		return c.SharedScope
	}
	return c.Scope
}

// CacheUse is what a step does with the cache of a Checkout.
type CacheUse struct {
	// Reads lists the keys that the step looks for.
	Reads []string
	// Writes is whether the step may create archives.
	Writes bool
}

// CheckoutLock gives one job at a time a reusable checkout on a PVC. The lock is the
// name of the job's pod: the API server grants a name once, until that pod is gone.
type CheckoutLock struct {
	// Pod is that name, and Group the prefix of all such names in one Scope.
	Pod, Group string
	// Path is the checkout's directory on the PVC.
	PVC, Path string
	// OneNode is set if all the pods that mount the PVC must be on the same node.
	OneNode bool
}

func (p Plan) checkoutLock(sameNode bool) *CheckoutLock {
	c := p.Checkout
	return &CheckoutLock{
		PVC: p.PVC.Name, Path: path.Join(c.Scope, "builds", strconv.Itoa(c.Index)),
		Pod: CheckoutPodName(p.PVC.Name, c.Scope, c.Index), Group: CheckoutGroup(p.PVC.Name, c.Scope),
		OneNode: sameNode && p.PVC.Node == "",
	}
}

// CheckoutPodName is the name of the pod that locks a checkout, or a scope's files on a pooled PVC.
func CheckoutPodName(pvc, scope string, index int) string {
	return CheckoutGroup(pvc, scope) + "-" + strconv.Itoa(index)
}

// CheckoutGroup is the prefix of the CheckoutPodNames of one scope.
func CheckoutGroup(pvc, scope string) string {
	return fmt.Sprintf("podhook-slot-%.10x", sha256.Sum256([]byte(pvc+"/"+scope)))
}

// WithCheckoutIndex returns the plan for another checkout of the same Scope.
func (p Plan) WithCheckoutIndex(index int) Plan {
	p.Checkout = new(*p.Checkout)
	p.Checkout.Index = index
	return p
}

func (c *Checkout) addMounts(layout Layout) Layout {
	builds := corev1.VolumeMount{Name: workVolume, MountPath: c.Builds}
	cache := corev1.VolumeMount{Name: cacheVolume, MountPath: c.Cache}
	if lock := layout.Checkout; lock != nil {
		builds.SubPath, cache.Name, cache.SubPath = lock.Path, workVolume, path.Join(c.Scope, "cache")
	} else {
		layout.Volumes = append(layout.Volumes, EmptyDir(cacheVolume))
	}
	layout.Mounts, layout.Caches = []corev1.VolumeMount{builds}, []corev1.VolumeMount{cache}
	// The whole cache, since the kubelet would follow a symlink that a job has put at a key's path.
	if layout.Checkout != nil && len(c.SharedKeys) > 0 {
		layout.Caches = append(layout.Caches, corev1.VolumeMount{Name: workVolume, MountPath: sharedCacheDir, SubPath: path.Join(c.SharedScope, "cache")})
	}
	return layout
}

// noTransfers is the Workspace of a Checkout whose files never reach the runner.
type noTransfers struct{}

func (noTransfers) Stage(string) error                           { return nil }
func (noTransfers) Fill(context.Context, Pod, User) error        { return nil }
func (noTransfers) BeforeStep(context.Context, Pod, Step) error  { return nil }
func (noTransfers) Collect(context.Context, Pod, []string) error { return nil }
func (noTransfers) AfterStep(context.Context, Pod, Step) error   { return nil }
func (noTransfers) Release(context.Context, Pod) error           { return nil }
func (noTransfers) Unstage() error                               { return nil }

func (noTransfers) FetchFile(_ context.Context, _ Pod, file string) (string, error) {
	return "", fmt.Errorf("the runner has no directory for %s", file)
}
