package pool

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/placement"
)

const (
	// takeTimeout bounds all that a start waits for to get its PVCs.
	takeTimeout = 20 * time.Second
	// deletionWait is how long a job waits for the name of a PVC that it has deleted.
	deletionWait = 5 * time.Second
)

// Request is what one pod wants from pools. It gets one PVC from each.
type Request struct {
	// Scope is the job's trust.Identity.Scope. Without one, the job neither gets nor leaves content.
	Scope     string
	Volumes   []Volume
	Placement placement.Constraints
	// Rootless is set if no container may run as root, so that access depends on fsGroup.
	Rootless bool
	// AwaitHolder waits a short time for a pod whose job is over.
	AwaitHolder func(context.Context, *corev1.Pod)
	// DeleteOrphan, if set, gets the holders of a full pool, and reports whether it has deleted one.
	DeleteOrphan func(context.Context, []*corev1.Pod) bool
}

// Volume is one of a pod's volumes.
type Volume struct {
	// Name is for people, and Key identifies the content within a scope.
	Name string `json:"name"`
	Key  string `json:"key"`
	Pool string `json:"pool"`
	// Keep is set if the content is for later jobs too, and Fresh if this job wants none from earlier ones.
	Keep  bool `json:"keep,omitempty"`
	Fresh bool `json:"fresh,omitempty"`
}

// Take reserves a PVC from each pool that the request names. The caller creates a pod that
// mounts them and has meta.CheckoutGroupLabel, and then calls Lease.Confirm. The map says
// why a pool gave no PVC.
func Take(ctx context.Context, client *kube.Client, pools config.Pools, r Request) ([]Lease, map[string]error) {
	ctx, cancel := context.WithTimeout(ctx, takeTimeout)
	defer cancel()
	var names []string
	for _, v := range r.Volumes {
		names = append(names, v.Pool)
	}
	slices.Sort(names)
	t, failures := &taker{client: client, Request: r, tried: map[string]bool{}}, map[string]error{}
	for _, name := range slices.Compact(names) {
		lease, err := t.take(ctx, name, pools[name])
		if err != nil {
			failures[name] = err
		} else {
			t.leases = append(t.leases, lease)
		}
		t.discardCopies(ctx, name, lease.PVC)
	}
	return t.leases, failures
}

type taker struct {
	Request
	client *kube.Client
	leases []Lease
	// pvcs is the latest list, and is nil once it is known to be out of date.
	pvcs []PVC
	// tried has the names of PVCs that could not be created, and the UIDs of pods that were waited for.
	tried map[string]bool
}

// take starts again whenever another job is quicker, which means that that job has progressed.
func (t *taker) take(ctx context.Context, pool string, settings config.Pool) (_ Lease, err error) {
	var obstacle error // to creating a PVC
	for replaced, deletedOrphan := false, false; ; t.pvcs = nil {
		if t.pvcs == nil {
			if t.pvcs, err = List(ctx, t.client); err != nil {
				return Lease{}, err
			}
		}
		c := choose(t.pvcs, pool, settings, t.Request, t.leases, time.Now())
		stuck := func(p PVC) bool { return p.Holder != nil && t.tried[string(p.Holder.UID)] }
		existing := slices.DeleteFunc(c.reusable, stuck)
		unused := slices.DeleteFunc(c.unused, func(index int) bool { return obstacle != nil || t.tried[pvcName(pool, index)] })
		if len(existing)+len(unused) == 0 {
			existing = slices.DeleteFunc(c.evictable, stuck)
		}
		switch {
		case len(existing) > 0 && existing[0].Holder != nil:
			t.tried[string(existing[0].Holder.UID)] = true
			t.AwaitHolder(ctx, existing[0].Holder)
		case len(existing) > 0:
			lease := t.newLease(existing[0], time.Now())
			lease.Record.MaxIdle = settings.MaxIdle
			if err := lease.write(ctx, t.client, lease.Record); !errors.Is(err, errTaken) {
				return lease, err
			}
		case len(unused) > 0:
			index := unused[mathrand.IntN(len(unused))] // so that jobs which start together want different ones
			lease, err := t.create(ctx, pool, index, settings)
			if err == nil {
				return lease, nil
			}
			if t.tried[lease.PVC] = true; !apierrors.IsAlreadyExists(err) {
				obstacle = explain("create", err)
			}
		case len(c.replaceable) > 0 && !replaced && obstacle == nil:
			replaced, obstacle = t.makeRoom(ctx, c.replaceable[0])
		case !deletedOrphan && t.DeleteOrphan != nil && t.DeleteOrphan(ctx, c.holders):
			deletedOrphan = true
		case obstacle != nil:
			return Lease{}, obstacle
		case c.paused:
			return Lease{}, fmt.Errorf("a job could not use one of its PVCs within the last %s, and no other is free", failurePause)
		default:
			return Lease{}, fmt.Errorf("it is full: all %d PVCs are in use (pools.%s.maxVolumes)", settings.MaxVolumes, pool)
		}
	}
}

func newPVC(pool string, index int, settings config.Pool) corev1.PersistentVolumeClaim {
	object := corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name:        pvcName(pool, index),
			Labels:      map[string]string{meta.ManagedByLabel: meta.ManagedBy, Label: pool},
			Annotations: map[string]string{versionAnnotation: rand.Text(), kube.CreationAnnotation: rand.Text()},
		},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: settings.Size}},
		},
	}
	if settings.StorageClass != "" {
		object.Spec.StorageClassName = &settings.StorageClass
	}
	return object
}

// DryRun returns a new PVC of a pool as the API server would admit it.
func DryRun(ctx context.Context, client *kube.Client, pool string, settings config.Pool) (*corev1.PersistentVolumeClaim, error) {
	object := newPVC(pool, 0, settings)
	object.Name, object.GenerateName = "", object.Name // any index may be in use
	manifest, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	admitted, _, err := client.PVCs().DryRun(ctx, manifest)
	return admitted, explain("create", err)
}

// create adds a PVC to the pool, with the job's lease on it.
func (t *taker) create(ctx context.Context, pool string, index int, settings config.Pool) (Lease, error) {
	object := newPVC(pool, index, settings)
	// A StorageClass that binds at once would choose any zone.
	node := t.Placement.Node
	for _, other := range t.leases {
		node = cmp.Or(node, other.Node)
	}
	if node != "" {
		object.Annotations[selectedNodeAnnotation] = node
	}
	lease := t.newLease(PVC{Object: &object, Pool: pool, index: index}, time.Now())
	lease.Record.MaxIdle = settings.MaxIdle
	record, _ := json.Marshal(lease.Record) // plain values
	object.Annotations[recordAnnotation] = string(record)
	manifest, err := json.Marshal(object)
	if err == nil {
		_, _, err = t.client.PVCs().Create(ctx, manifest)
	}
	return lease, err
}

// makeRoom deletes a PVC, and waits until its name is free.
func (t *taker) makeRoom(ctx context.Context, pvc PVC) (deleted bool, err error) {
	if deleted, err = Delete(ctx, t.client, pvc); !deleted {
		return false, err
	}
	delete(t.tried, pvc.Object.Name)
	for schedule := kube.NewBackOff(deletionWait); kube.Pause(ctx, schedule, nil); {
		if present, _ := t.client.PVCs().Get(ctx, pvc.Object.Name); present == nil || present.UID != pvc.Object.UID {
			break
		}
	}
	return true, nil
}

// newLease returns the lease that the job would have on a PVC.
func (r Request) newLease(pvc PVC, now time.Time) Lease {
	l := Lease{
		Pool: pvc.Pool, PVC: pvc.Object.Name, Index: pvc.index, Version: pvc.Object.Annotations[versionAnnotation],
		Bytes: cmp.Or(pvc.Object.Status.Capacity.Storage().Value(), pvc.Object.Spec.Resources.Requests.Storage().Value()),
		Bound: pvc.bound(), Node: pvc.node(),
		Prepare: r.needsPreparing(pvc.Record), Wipe: r.needsWiping(pvc.Record),
		Record: Record{
			Scope: r.Scope, State: Unchecked, LastUsed: now, Reserved: true, Rootless: r.Rootless,
			Node: pvc.Node, Placement: pvc.Placement, Failures: pvc.Failures, Volumes: map[string]Content{},
		},
	}
	if l.Node == "" || pvc.LastUsed.IsZero() { // this pod decides where it is
		l.Record.Placement = r.Placement
	}
	if l.Wipe {
		l.Record.State = Unsafe
	}
	if r.inScope(pvc.Record) {
		maps.Copy(l.Record.Volumes, pvc.Volumes)
	}
	for _, v := range r.Volumes {
		if v.Pool != pvc.Pool {
			continue
		}
		leased := Leased{Volume: v}
		if leased.Content, leased.Hit = r.content(pvc.Record, v); !leased.Hit {
			leased.Content = Content{Dir: rand.Text()} // which no earlier job can have prepared
			// Without root, a user owns only what that user creates.
			l.Prepare = l.Prepare || r.Rootless && v.Keep
		}
		leased.Keep = v.Keep && r.Scope != ""
		delete(l.Record.Volumes, v.Key)
		l.Volumes = append(l.Volumes, leased)
	}
	return l
}

// discardCopies removes the request's Fresh volumes from the pool's PVCs other than own, so
// that no later job gets them. A job that holds one can then not return its content.
func (t *taker) discardCopies(ctx context.Context, pool, own string) {
	for _, pvc := range t.pvcs {
		if pvc.Pool != pool || pvc.Object.Name == own || !t.inScope(pvc.Record) {
			continue
		}
		changed := false
		for _, v := range t.Volumes {
			if _, listed := pvc.Volumes[v.Key]; v.Fresh && v.Pool == pool && (listed || pvc.Holder != nil) {
				delete(pvc.Volumes, v.Key)
				changed = true
			}
		}
		if other := (Lease{PVC: pvc.Object.Name, Version: pvc.Object.Annotations[versionAnnotation]}); changed {
			_ = other.write(ctx, t.client, pvc.Record) // this job's own volume is fresh in any case
		}
	}
}
