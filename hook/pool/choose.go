package pool

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pod/meta"
)

// failurePause is how long a PVC that a job could not use is left alone.
const failurePause = 2 * time.Minute

// choice holds the ways to get a PVC from one pool, the best first.
type choice struct {
	// reusable PVCs lose no other scope's content. One with a Holder must be waited for.
	reusable []PVC
	// unused lists the indexes for a new PVC.
	unused []int
	// evictable PVCs have another scope's content.
	evictable []PVC
	// replaceable PVCs are free but of no use to this job, so a new one can take their place.
	replaceable []PVC
	// holders are the pods that have the other PVCs.
	holders []*corev1.Pod
	// paused is set if a PVC has just failed.
	paused bool
}

// choose ranks a pool's PVCs for a request. taken has the job's leases from other pools.
func choose(all []PVC, pool string, settings config.Pool, r Request, taken []Lease, now time.Time) (c choice) {
	members := slices.DeleteFunc(slices.Clone(all), func(p PVC) bool { return p.Pool != pool })
	unprovisioned := false
	for _, p := range members {
		ending := p.Holder != nil && (p.Holder.DeletionTimestamp != nil || meta.Abandoned(p.Holder, now))
		// A PVC that was provisioned too late for its first job is ready for the next.
		failed := p.Failures > 0 && now.Sub(p.LastUsed) < failurePause
		c.paused, unprovisioned = c.paused || failed, unprovisioned || failed && !p.bound()
		switch {
		case p.Holder != nil && !ending:
			c.holders = append(c.holders, p.Holder)
		case p.Object.DeletionTimestamp != nil, p.reserved(now), failed && (!p.bound() || p.Node != "" || p.Failures > 1):
		case !p.matches(settings) || !p.reachable(r, taken):
			if p.Holder == nil {
				c.replaceable = append(c.replaceable, p)
			}
		case r.inScope(p.Record) || len(p.Volumes) == 0:
			c.reusable = append(c.reusable, p)
		default:
			c.evictable = append(c.evictable, p)
		}
	}
	slices.SortFunc(c.reusable, func(a, b PVC) int {
		return cmp.Or(
			cmp.Compare(r.hits(b), r.hits(a)),
			trueFirst(a.bound(), b.bound()),
			trueFirst(a.Holder == nil, b.Holder == nil),
			trueFirst(!r.needsPreparing(a.Record), !r.needsPreparing(b.Record)),
			cmp.Compare(len(a.Volumes), len(b.Volumes)), // other jobs may want those
			b.LastUsed.Compare(a.LastUsed),              // which may still be attached to its node
		)
	})
	oldestFirst := func(a, b PVC) int {
		return cmp.Or(trueFirst(a.Holder == nil, b.Holder == nil), trueFirst(!a.matches(settings), !b.matches(settings)), a.LastUsed.Compare(b.LastUsed))
	}
	slices.SortFunc(c.evictable, oldestFirst)
	slices.SortFunc(c.replaceable, oldestFirst)

	if unprovisioned { // a new PVC would keep this job waiting too
		c.replaceable = nil
	} else if len(members) < settings.MaxVolumes {
		for index := range settings.MaxVolumes {
			if !slices.ContainsFunc(members, func(p PVC) bool { return p.index == index }) {
				c.unused = append(c.unused, index)
			}
		}
	}
	return c
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// matches reports whether the PVC is what the pool's present settings ask for.
func (p PVC) matches(settings config.Pool) bool {
	spec := p.Object.Spec
	return p.index < settings.MaxVolumes && p.Object.Status.Phase != corev1.ClaimLost && spec.Resources.Requests.Storage().Cmp(settings.Size) >= 0 &&
		(settings.StorageClass == "" || spec.StorageClassName != nil && *spec.StorageClassName == settings.StorageClass)
}

// reachable reports whether one node can run the pod and mount both this PVC and those taken.
// The Role may read neither nodes nor PVs, so only a node that has had the PVC counts.
func (p PVC) reachable(r Request, taken []Lease) bool {
	node := p.node()
	if node == "" && !p.bound() {
		return true
	}
	for _, other := range taken {
		if (other.Bound || other.Node != "") && (node == "" || other.Node != node) {
			return false
		}
	}
	return node == "" && r.Placement.Node == "" || node != "" && r.Placement.Allows(node, p.Placement)
}

// inScope reports whether the job may see the files of the PVC's last job.
func (r Request) inScope(record Record) bool { return r.Scope != "" && r.Scope == record.Scope }

// content returns what the job gets of a PVC's files for one volume.
func (r Request) content(record Record, v Volume) (Content, bool) {
	content, found := record.Volumes[v.Key]
	return content, found && r.inScope(record) && v.Keep && !v.Fresh
}

func (r Request) hits(p PVC) (count int) {
	for _, v := range r.Volumes {
		if _, hit := r.content(p.Record, v); hit && v.Pool == p.Pool {
			count++
		}
	}
	return count
}

// needsWiping reports whether the job must not start before the PVC's other files are gone.
// A subPath alone would not hide them: the kubelet follows a job's symlinks within a volume.
func (r Request) needsWiping(record Record) bool {
	return record.State != Empty && (record.State == Unsafe || !r.inScope(record))
}

func (r Request) needsPreparing(record Record) bool {
	return r.needsWiping(record) || record.State != Ready && record.State != Empty || record.Rootless != r.Rootless
}
