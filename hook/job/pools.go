package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/kube/wait"
	"github.com/podhook/podhook/hook/pod"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/placement"
	"github.com/podhook/podhook/hook/pool"
)

const (
	// poolChownTimeout bounds giving pooled volumes to another user.
	poolChownTimeout = 2 * time.Minute
	// poolFinishTimeout is above the agent's own limits for wire.PoolFinish.
	poolFinishTimeout = 30 * time.Second
	// leaseTimeout bounds one change to a lease, so that no job depends on it.
	leaseTimeout = 10 * time.Second
)

// leaseVolumes leases PVCs for the pod that is about to be created, and builds it again with them.
func (s *starter) leaseVolumes(ctx context.Context) error {
	wanted, in := s.plan.Pooled, s.plan.input
	request := pool.Request{
		Scope: in.Job.Scope, Rootless: wanted.Rootless != "", Placement: placement.ConstraintsOf(&s.plan.Pod.Spec, in.Workspace.Layout().Node),
	}
	for _, v := range wanted.Volumes {
		if !s.failedPools[v.Pool] && len(s.plan.UnknownUsers) == 0 {
			// Where nothing can chown, each user has content of its own.
			key := strings.TrimSuffix(v.Name+"@"+wanted.Rootless, "@")
			request.Volumes = append(request.Volumes, pool.Volume{Name: v.Name, Key: key, Pool: v.Pool, Keep: v.Keep, Fresh: v.Keep && isFresh(in.Job.FreshVolumes, v.Name)})
		}
	}
	if len(request.Volumes)+len(in.Leases) == 0 {
		return nil
	}
	deadline := time.Now().Add(checkoutWait)
	request.AwaitHolder = func(ctx context.Context, holder *corev1.Pod) { s.waitForUnlock(ctx, holder, deadline) }
	request.DeleteOrphan = s.deleteOrphan
	leases, failures := pool.Take(ctx, s.Kube, s.Config.Pools, request)
	s.state.Leases, s.state.Placement, in.Leases = leases, request.Placement, nil
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		s.giveUpPool(name, failures[name])
	}
	for _, lease := range leases {
		in.Leases = append(in.Leases, leasedPVC(lease))
	}
	plan, err := s.plan.build(in)
	if err != nil {
		return &leaseError{err}
	}
	s.plan = plan
	return nil
}

// deleteOrphan deletes the first of the pods whose runner pod has ended but is still there,
// or was in another namespace, so that the garbage collector leaves it. It reports whether
// there was one.
func (d Deps) deleteOrphan(ctx context.Context, holders []*corev1.Pod) bool {
	alive := map[meta.RunnerRef]bool{}
	for _, holder := range holders {
		ref, known := meta.RunnerOf(&holder.ObjectMeta)
		if !known || alive[ref] || holder.DeletionTimestamp != nil {
			continue
		}
		runner, err := d.Kube.In(ref.Namespace).Pods().Get(ctx, ref.Name)
		gone := apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) // which is a proxy's 404
		if alive[ref] = !gone && (err != nil || runner.UID != ref.UID || !meta.Ended(runner)); !alive[ref] {
			d.Log.Infof("removing pod %s, whose runner has ended", holder.Name)
			return d.deletePod(ctx, holder.Name, holder.UID, deleteGracefully) == nil
		}
	}
	return false
}

// isFresh reads the value of config.FreshVariable.
func isFresh(value, volume string) bool {
	return slices.ContainsFunc(strings.Fields(strings.ReplaceAll(value, ",", " ")), func(word string) bool {
		return word == "1" || strings.EqualFold(word, "true") || strings.TrimPrefix(word, "$") == strings.TrimPrefix(volume, "$")
	})
}

func leasedPVC(lease pool.Lease) pod.LeasedPVC {
	pvc := pod.LeasedPVC{
		Pool: lease.Pool, Name: lease.PVC, Node: lease.Node, Index: lease.Index, Prepare: lease.Prepare, Dirs: map[string]string{},
		Scope: cmp.Or(lease.Record.Scope, rand.Text()), // a pod's name never passes to another scope
		Agent: wire.PoolPVC{Root: pod.PoolRoot(lease.Pool), Wipe: lease.Wipe, Keep: lease.Dirs(func(pool.Leased) bool { return true })},
	}
	for _, v := range lease.Volumes {
		if pvc.Dirs[v.Name] = v.Dir; v.Hit {
			pvc.Hits = append(pvc.Hits, v.Name)
		} else if lease.Prepare {
			pvc.Agent.Create = append(pvc.Agent.Create, v.Dir)
		}
	}
	return pvc
}

// giveUpPool has the rest of this start do without a pool.
func (s *starter) giveUpPool(name string, cause error) {
	var volumes []string
	for _, v := range s.plan.Pooled.Volumes {
		if v.Pool == name {
			volumes = append(volumes, v.Name)
		}
	}
	s.failedPools[name] = true
	s.Log.Warnf("using an emptyDir in place of pool %s for %s: %v", name, strings.Join(volumes, ", "), cause)
}

// eachLease changes the job's leases, and stops at the first error.
func (s *starter) eachLease(ctx context.Context, change func(*pool.Lease, context.Context, *kube.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	for i := range s.state.Leases {
		if err := change(&s.state.Leases[i], ctx, s.Kube); err != nil {
			return &leaseError{fmt.Errorf("PVC %s: %w", s.state.Leases[i].PVC, err)}
		}
	}
	return nil
}

// leaseError reports a leased PVC that the job cannot use, although it may be healthy.
type leaseError struct{ error }

// cancelLeases gives back the PVCs of a pod that has run no step. blamed may be nil.
func (d Deps) cancelLeases(ctx context.Context, st *state.Job, blamed func(pool.Lease) bool) {
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	for _, lease := range st.Leases {
		_ = lease.Cancel(ctx, d.Kube, blamed != nil && blamed(lease)) // it ends with the pod in any case
	}
	st.Leases = nil
}

// dropPools reports whether pooled PVCs may have caused a failed start. If so it gives
// them up, and the caller tries another pod.
func (s *starter) dropPools(ctx context.Context, err error) bool {
	if err == nil || len(s.state.Leases) == 0 || ctx.Err() != nil {
		return false
	}
	cause, _ := fault.Finding(err)
	blocked, isBlocked := errors.AsType[*wait.OptionalError](err)
	_, lost := errors.AsType[*leaseError](err)
	failed, _ := errors.AsType[*wait.Error](err)
	broken := cause.Container == meta.PoolInitContainer || cause.Code == diagnose.VolumeUnwritable && s.workspaceIsPooled() ||
		cause.Code == diagnose.ContainerNotCreated && strings.Contains(cause.Sentence(), "subPath")
	refused := failed != nil && failed.Phase == diagnose.Admission && (cause.Code == diagnose.AdmissionRefused || cause.Code == diagnose.PodInvalid || cause.Code == diagnose.QuotaTooSmall)
	if !isBlocked && !lost && !broken && !refused {
		return false
	}
	if isBlocked {
		cause = blocked.Cause
	}
	concerned := func(lease pool.Lease) bool { return !isBlocked || cause.MayConcern(lease.PVC) }
	for _, lease := range s.state.Leases {
		if concerned(lease) {
			s.giveUpPool(lease.Pool, err)
		}
	}
	if isBlocked {
		s.Log.Section("why the pod was replaced", cause.Details())
	}
	s.cancelLeases(ctx, s.state, func(lease pool.Lease) bool { return (isBlocked || broken) && concerned(lease) })
	return true
}

// discardSharedVolumes is for a failed start. If a volume's files keep a service or sidecar
// from starting, they would otherwise fail every later job too.
func (s *starter) discardSharedVolumes() {
	for _, lease := range s.state.Leases {
		for i, v := range lease.Volumes {
			if v.Hit && s.pooledVolume(v.Name).Shared {
				lease.Volumes[i].Hit = false
				s.Log.Infof("volume %s starts empty next time, in case its files have made this start fail", v.Name)
			}
		}
	}
}

// pooledVolume returns what the pod wants of a leased volume.
func (s *starter) pooledVolume(name string) pod.PooledVolume {
	for _, v := range s.plan.Pooled.Volumes {
		if v.Name == name {
			return v
		}
	}
	return pod.PooledVolume{}
}

func (s *starter) workspaceIsPooled() bool {
	return s.state.Plan.Copy.Volume.Pooled && s.state.Plan.PVC == nil && len(s.state.Leases) > 0
}

// optionalPVCs are those that the wait for the pod may give up.
func (s *starter) optionalPVCs() wait.Optional {
	optional := wait.Optional{Limit: s.Config.Workspace.FallbackAfter}
	for _, lease := range s.state.Leases {
		optional.PVCs = append(optional.PVCs, lease.PVC)
	}
	return optional
}

// chownVolumes gives the job's user the pooled volumes that another user has had. That is
// known without asking the pod, so the usual start makes no request.
func (s *starter) chownVolumes(ctx context.Context) error {
	var pvcs []wire.PoolPVC
	user := s.state.User
	for _, lease := range s.state.Leases {
		pvc := wire.PoolPVC{Root: pod.PoolRoot(lease.Pool)}
		for i, v := range lease.Volumes {
			wanted := s.pooledVolume(v.Name)
			if wanted.Chown && v.UID != user.UID && !lease.Record.Rootless {
				owner := wire.PoolOwner{Dir: v.Dir, UID: user.UID, GID: user.GID}
				if wanted.Shared {
					owner.From = &v.UID
				}
				pvc.Chown, lease.Volumes[i].UID = append(pvc.Chown, owner), user.UID
			}
		}
		if len(pvc.Chown) > 0 {
			pvcs = append(pvcs, pvc)
		}
	}
	if len(pvcs) == 0 {
		return nil
	}
	defer s.logWhileWaiting("the pooled volumes to be chowned")()
	ctx, cancel := context.WithTimeout(ctx, poolChownTimeout)
	defer cancel()
	if _, err := askAgent[struct{}](ctx, s.Deps, s.state.Pod, meta.PoolContainer, poolChownTimeout, pod.PoolCommand(wire.PoolChown, pvcs)); err != nil {
		for _, lease := range s.state.Leases { // some files may have each owner
			for i := range lease.Volumes {
				lease.Volumes[i].Hit = false
			}
		}
		return &leaseError{fmt.Errorf("chowning its files to uid %d: %w", user.UID, err)}
	}
	return nil
}

// reportVolumes logs what the job has got from pools, and notes it for the record.
func (s *starter) reportVolumes() {
	for _, wanted := range s.plan.Pooled.Volumes {
		report := state.Volume{Name: wanted.Name, Pool: wanted.Pool, Result: state.OnEmptyDir}
		for _, lease := range s.state.Leases {
			i := slices.IndexFunc(lease.Volumes, func(v pool.Leased) bool { return v.Name == wanted.Name })
			if i < 0 {
				continue
			}
			v, note := lease.Volumes[i], ""
			switch report.PVC, report.Result, report.Bytes = lease.PVC, state.Miss, v.Bytes; {
			case v.Hit:
				report.Result = state.Hit
			case !wanted.Keep:
				report.Result = state.Empty
			case v.Fresh:
				note = ", as " + config.FreshVariable + " asks"
			case !v.Keep:
				note = "; it is not kept, since this job's repository, ref or event is unknown or has input from outside"
			}
			s.Log.Infof("volume %s: %s, %s of %s on PVC %s from pool %s%s",
				v.Name, report.Result, units.BytesSize(float64(v.Bytes)), units.BytesSize(float64(lease.Bytes)), lease.PVC, lease.Pool, note)
		}
		s.state.Volumes = append(s.state.Volumes, report)
	}
}

// returnLeases records what the job leaves on its PVCs. It inspects them until ctx ends,
// and returns them until graceCtx does.
func (d Deps) returnLeases(ctx, graceCtx context.Context, st *state.Job) {
	if st.Instance == "" || len(st.Leases) == 0 {
		d.cancelLeases(graceCtx, st, nil)
		return
	}
	stats := d.Dir().Stats()
	killed := stats.Cancelled || stats.PodFailed || stats.StepKilled
	var pvcs []wire.PoolPVC
	for _, lease := range st.Leases {
		kept := func(v pool.Leased) bool { return v.Keep && !killed }
		keep := lease.Dirs(kept)
		pvcs = append(pvcs, wire.PoolPVC{Root: pod.PoolRoot(lease.Pool), Keep: keep, Measure: keep[len(lease.Record.Volumes):]})
	}
	// The name of a lost pod may be another job's by now. A failed pod keeps its files for pod.keepFailed.
	var usage []wire.PoolUsage
	ctx, cancel := context.WithTimeout(ctx, poolFinishTimeout)
	defer cancel()
	if present, err := d.Kube.Pods().Get(ctx, st.Pod); err == nil && present.UID == st.UID && present.DeletionTimestamp == nil && !stats.PodFailed {
		usage, _ = askAgent[[]wire.PoolUsage](ctx, d, st.Pod, meta.PoolContainer, poolFinishTimeout, pod.PoolCommand(wire.PoolFinish, pvcs))
	}

	graceCtx, cancel = context.WithTimeout(graceCtx, leaseTimeout)
	defer cancel()
	for i, lease := range st.Leases {
		outcome := pool.Outcome{Node: st.Node, Placement: st.Placement, Killed: killed}
		if i < len(usage) {
			outcome.Usage = &usage[i]
		}
		discarded := lease.Return(graceCtx, d.Kube, outcome)
		if discarded != nil && slices.ContainsFunc(lease.Volumes, func(v pool.Leased) bool { return v.Keep }) {
			d.Log.Warnf("this job's volumes on PVC %s are not kept for later jobs: %v", lease.PVC, discarded)
		}
		for _, v := range lease.Volumes {
			if j := slices.IndexFunc(st.Volumes, func(report state.Volume) bool { return report.Name == v.Name }); j >= 0 && outcome.Usage != nil {
				st.Volumes[j].BytesAtEnd, st.Volumes[j].Kept = outcome.Usage.Sizes[v.Dir].Bytes, v.Keep && discarded == nil
			}
		}
	}
	st.Leases = nil
	_ = d.Dir().Save(*st) // so that a second Stop does not inspect PVCs that are no longer the job's
}

// stopOrphansOnPools notices a last step whose call was killed, and which may still be writing.
func (j *Job) stopOrphansOnPools(ctx context.Context) {
	if len(j.State.Leases) > 0 {
		_ = j.StopOrphans(ctx) // it counts as killed even if it cannot be stopped
	}
}
