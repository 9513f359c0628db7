package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pool"
)

// stuckAfter is how long a PVC may take to be bound, and it or its pod to be deleted.
const stuckAfter = 10 * time.Minute

func hasPools(e *checker) (bool, string) { return e.settings != nil && len(e.settings.Pools) > 0, "" }

// checkPools checks each pool without provisioning a volume.
func (e *checker) checkPools(ctx context.Context) []Result {
	results := e.checkPoolRBAC(ctx)
	all, listErr := pool.List(ctx, e.client)
	for _, name := range slices.Sorted(maps.Keys(e.settings.Pools)) {
		settings := e.settings.Pools[name]
		members := slices.DeleteFunc(slices.Clone(all), func(pvc pool.PVC) bool { return pvc.Pool != name })
		growth, admitted := e.checkPoolGrowth(ctx, name, settings, settings.MaxVolumes-len(members))
		class := e.checkPoolClass(ctx, settings.StorageClass, admitted, members)
		usage := poolUsage(members, settings, time.Now())
		if errors.As(listErr, new(pool.DeniedError)) { // the caller's permission, not the runner's
			usage = unchecked("its PVCs cannot be counted without permission to list them")
		} else if listErr != nil {
			usage = unchecked("its PVCs could not be listed").withError(listErr)
		}
		for _, r := range slices.Concat(class, growth, []Result{usage}) {
			r.Summary = "pool " + name + ": " + r.Summary
			results = append(results, r)
		}
	}
	return results
}

func (e *checker) checkPoolRBAC(ctx context.Context) (results []Result) {
	for _, needed := range pool.Rules() {
		r := rule{kube.Permission{Resource: needed.Resources[0]}, needed.Verbs, Failure, "pools do not work, and jobs use emptyDirs"}
		if r.Resource == "events" {
			r.ifDenied, r.effect = Warning, "a job cannot tell a slow pooled volume from a slow image pull"
		}
		denied, err := e.actor.denied(ctx, r)
		if err != nil {
			return append(results, unchecked("the RBAC permissions of %s could not be looked up", e.actor.name).withError(err).withAdvice(insideAdvice))
		} else if denied != nil {
			results = append(results, result(r.ifDenied, "%s may not %s %s in namespace %s, so %s", e.actor.name, strings.Join(denied, ", "), r.Resource, e.client.Namespace(), r.effect).
				withAdvice("Give it the Role in examples/pools/rbac.yaml."))
		}
	}
	if results == nil {
		results = append(results, ok("%s has the RBAC permissions that pools need", e.actor.name))
	}
	return results
}

// checkPoolGrowth tries a pool's next PVC in a dry run, and returns it as admitted, or nil. A
// second dry run, of one PVC as large as all the missing ones, tests a quota on storage.
func (e *checker) checkPoolGrowth(ctx context.Context, name string, settings config.Pool, missing int) ([]Result, *corev1.PersistentVolumeClaim) {
	if missing <= 0 { // a quota that just fits the pool would refuse one more
		return nil, nil
	}
	admitted, err := pool.DryRun(ctx, e.actor.client, name, settings)
	switch {
	case errors.As(err, new(pool.DeniedError)):
		return []Result{unchecked("a dry run needs permission to create PVCs")}, nil
	case diagnose.RefusingQuota(err) != "":
		return []Result{warning("ResourceQuota %s refuses its next PVC, so a job that finds none free uses emptyDirs", diagnose.RefusingQuota(err)).withError(err).
			withAdvice("Raise the quota, or lower pools.%s.size or maxVolumes.", name)}, nil
	case err != nil && kube.Transient(err):
		return []Result{unchecked("the dry run got no response").withError(err)}, nil
	case err != nil:
		return []Result{failure("its next PVC would be refused").withError(err).withAdvice("Correct what this names, or change pools.%s.", name)}, nil
	}
	total := settings
	total.Size = settings.Size.DeepCopy()
	total.Size.Mul(int64(missing))
	if _, err := pool.DryRun(ctx, e.actor.client, name, total); diagnose.RefusingQuota(err) != "" {
		return []Result{warning("ResourceQuota %s has room for its next PVC, but not for all %d", diagnose.RefusingQuota(err), settings.MaxVolumes).withError(err).
			withAdvice("Raise the quota, or lower pools.%s.size or maxVolumes.", name)}, admitted
	}
	return []Result{ok("the API server accepts its next PVC in a dry run")}, admitted
}

// checkPoolClass checks the named StorageClass, or else the one that admission gave to a PVC.
func (e *checker) checkPoolClass(ctx context.Context, name string, admitted *corev1.PersistentVolumeClaim, members []pool.PVC) []Result {
	if admitted == nil && len(members) > 0 {
		admitted = members[0].Object
	}
	switch {
	case name != "":
	case admitted == nil:
		return []Result{unchecked("the default StorageClass is unknown")}
	case admitted.Spec.StorageClassName == nil || *admitted.Spec.StorageClassName == "":
		return []Result{failure("it has no storageClass, and the cluster no default").withAdvice("Set one. `kubectl get storageclass` lists those that exist.")}
	default:
		name = *admitted.Spec.StorageClassName
	}
	class, err := e.client.StorageClasses().Get(ctx, name)
	if apierrors.IsNotFound(err) {
		return []Result{failure("there is no StorageClass %q", name).withAdvice("`kubectl get storageclass` lists those that exist.")}
	} else if err != nil {
		return []Result{unchecked("StorageClass %s cannot be read", name).withError(err).withAdvice("Run podhook doctor with credentials that may get storageclasses.")}
	}
	return judgePoolClass(class)
}

func judgePoolClass(class *storagev1.StorageClass) (results []Result) {
	if mode := class.VolumeBindingMode; mode == nil || *mode != storagev1.VolumeBindingWaitForFirstConsumer {
		results = append(results, warning("StorageClass %s has volumeBindingMode Immediate, so a volume may be in a zone where its job cannot run", class.Name).
			withAdvice("Use a StorageClass with WaitForFirstConsumer."))
	}
	if retains(class) {
		results = append(results, warning("StorageClass %s has reclaimPolicy Retain, so each PVC that is deleted leaves a disk with jobs' files", class.Name).
			withAdvice("Use a StorageClass with reclaimPolicy Delete."))
	}
	if results == nil {
		results = append(results, ok("StorageClass %s has WaitForFirstConsumer and reclaimPolicy Delete", class.Name))
	}
	return results
}

// poolUsage counts each of a pool's PVCs once.
func poolUsage(members []pool.PVC, settings config.Pool, now time.Time) Result {
	var free, held, expired int
	var stuck []string
	for _, pvc := range members {
		pvc.MaxIdle = settings.MaxIdle
		switch reason := whyStuck(pvc, now); {
		case reason != "":
			stuck = append(stuck, pvc.Object.Name+": "+reason)
		case !pvc.Free(now):
			held++
		case pvc.Expired(now):
			expired++
		default:
			free++
		}
	}
	r := ok("%d of %s: %d free, %d held, %d stuck, %d past maxIdle", len(members), plural(settings.MaxVolumes, "PVC"), free, held, len(stuck), expired).withDetails(stuck...)
	switch {
	case len(stuck) > 0:
		r.Status, r.Advice = Warning, "Look at the events of those PVCs and pods. Run podhook gc, and delete a PVC that stays broken: a job creates another."
	case held >= settings.MaxVolumes:
		r.Status, r.Advice = Warning, "The pool is full, so further jobs use emptyDirs. If that is usual, raise maxVolumes."
	case expired > 0:
		r.Status, r.Advice = Note, "podhook gc deletes those past maxIdle; examples/gc/cronjob.yaml runs it hourly."
	}
	return r
}

// whyStuck returns why a PVC is of no use to any job, or "".
func whyStuck(pvc pool.PVC, now time.Time) string {
	object, holder := pvc.Object, pvc.Holder
	overdue := func(since time.Time) bool { return now.Sub(since) > stuckAfter }
	switch {
	case object.Status.Phase == corev1.ClaimLost:
		return "its PersistentVolume is lost"
	case holder != nil && holder.DeletionTimestamp != nil && overdue(holder.DeletionTimestamp.Time):
		return fmt.Sprintf("pod %s does not terminate; its node may be lost", holder.Name)
	case holder != nil && holder.DeletionTimestamp == nil && meta.Abandoned(holder, now):
		return fmt.Sprintf("pod %s holds it, but its job is over", holder.Name)
	case object.DeletionTimestamp != nil && overdue(object.DeletionTimestamp.Time):
		return "its deletion does not finish"
	case holder != nil && object.Status.Phase == corev1.ClaimPending && overdue(holder.CreationTimestamp.Time):
		return "it is still not bound"
	case pvc.Free(now) && pvc.Failures > 0:
		return "its last job could not use it"
	}
	return ""
}
