package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/job/background"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/job/session"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/policy"
	"github.com/podhook/podhook/hook/spec"
)

// Prepare makes every decision and check that it can before anything is created, and
// removes what the previous job left. After an error there is nothing to Stop, and the
// caller should call RecordRefusal.
func Prepare(ctx context.Context, d Deps, job spec.Job) (Plan, error) {
	plan, err := prepare(ctx, d, job)
	if err != nil {
		return Plan{}, fault.Config(err)
	}
	return plan, nil
}

func prepare(ctx context.Context, d Deps, job spec.Job) (Plan, error) {
	if err := policy.CheckImages(job, d.Config.Allow); err != nil {
		return Plan{}, err
	}
	if rel, err := filepath.Rel(job.Dirs.Root, d.StateRoot); err == nil && filepath.IsLocal(rel) {
		return Plan{}, fmt.Errorf("podhook's state directory %s is inside %s, which the job can write: set PODHOOK_STATE_DIR to a directory outside it", d.StateRoot, job.Dirs.Root)
	}
	defer d.logWhileWaiting("the API server to answer, or the previous job's pod to terminate")()

	var readErr error
	view := ClusterView{Namespace: d.Kube.Namespace(), OnRunner: true}
	view.AccessModes = func(name string) []corev1.PersistentVolumeAccessMode {
		var pvc *corev1.PersistentVolumeClaim
		if pvc, readErr = d.Kube.PVCs().Get(ctx, name); readErr != nil {
			return nil // ARC's Role cannot read PVCs
		}
		return pvc.Spec.AccessModes
	}
	plan, err := d.plan(job, view, Plan{began: time.Now(), willCreate: true})
	if kube.Transient(readErr) { // an outage must not decide the strategy
		return Plan{}, fmt.Errorf("reading the work directory's PVC: %w", readErr)
	}
	if err != nil {
		return Plan{}, err
	}

	checks, ctx := errgroup.WithContext(ctx)
	checks.Go(func() error { return d.checkPermissions(ctx) })
	checks.Go(func() error { return d.deleteObjects(ctx, deleteAndWait) })
	if err := checks.Wait(); err != nil {
		return Plan{}, err
	}
	background.Stop(d.Dir())
	return plan, d.Dir().Reset()
}

// checkPermissions checks the two RBAC permissions whose lack would show only once a
// pod exists. If the check itself fails, the job goes ahead.
func (d Deps) checkPermissions(ctx context.Context) error {
	denied := func(verb, resource string) bool {
		allowed, err := d.Kube.Review(ctx, nil, kube.Permission{Verb: verb, Resource: resource})
		return err == nil && !allowed
	}
	var missing []string
	if denied("delete", "pods") {
		missing = append(missing, "delete on pods")
	}
	// WebSocket needs get and SPDY create; newer API servers want both for WebSocket.
	if denied("create", "pods/exec") && denied("get", "pods/exec") {
		missing = append(missing, "get and create on pods/exec")
	}
	if len(missing) > 0 {
		return fmt.Errorf("podhook's ServiceAccount lacks RBAC permissions in namespace %s: add %s to its Role", d.Kube.Namespace(), strings.Join(missing, ", and "))
	}
	return nil
}

// RecordRefusal writes the record of a job that err ended before Start. Stop writes
// the record of every other job.
func RecordRefusal(ctx context.Context, d Deps, trace map[string]string, err error) {
	var stats state.Stats
	stats.Fail(ctx, err)
	d.appendRecord(state.NewRecord(d.Kube.Namespace(), &state.Job{Began: time.Now(), Trace: trace}, stats))
}

// proxyNotice is how soon the log names a proxy that is not passing requests on.
const proxyNotice = 3 * time.Second

// logWhileWaiting logs what the call is waiting for, periodically, until stop is called.
// It is for the requests that come while there is no pod to wait for.
func (d Deps) logWhileWaiting(goal string) (stop func()) {
	first, route := session.NoticePeriod, d.Kube.Route()
	if route != nil {
		first = proxyNotice
	}
	return joblog.Periodically(first, session.NoticePeriod, func(waited time.Duration) {
		waited = waited.Round(time.Second)
		switch outage := d.Kube.LastOutage(); {
		case route != nil && (outage != nil || !d.Kube.Reached()):
			d.Log.Infof("waiting for the API server to answer through proxy %s (%s): %v. %s",
				route.Proxy, waited, cmp.Or(outage, errors.New("no response")), route.Advice())
		case outage != nil:
			d.Log.Infof("waiting for the API server to answer (%s): %v", waited, outage)
		default:
			d.Log.Infof("waiting for %s (%s)", goal, waited)
		}
	})
}
