package job

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job/background"
	"github.com/podhook/podhook/hook/job/service"
	"github.com/podhook/podhook/hook/job/session"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/workspace"
)

const (
	// releaseTimeout bounds the wait for a connection to a pod that is about to be deleted.
	releaseTimeout = 20 * time.Second
	// leftoverTimeout bounds the search for objects when no job is known, so that an
	// outage that has just failed a start is not waited for a second time.
	leftoverTimeout = 10 * time.Second
	// concludedMark appears in the state directory before Stop deletes anything.
	concludedMark = "concluded"
)

// Stop ends the job, if there is one, and removes all that it has created. When ctx ends
// it skips what it can, and returns within cancelGrace.
func Stop(ctx context.Context, d Deps) error {
	graceCtx, cancel := WithGrace(ctx, cancelGrace)
	defer cancel()
	background.Stop(d.Dir())
	if _, err := os.Stat(d.Dir().Path()); errors.Is(err, fs.ErrNotExist) {
		return d.deleteLeftovers(graceCtx)
	}
	st, err := d.Dir().Load()
	if err != nil {
		return d.deleteAtEnd(graceCtx, nil)
	}
	d = d.withProfileOf(st)

	d.useEndingPod(ctx, st, (*Job).releaseFiles, (*Job).ReportUsage, (*Job).stopOrphansOnPools)
	d.returnLeases(ctx, graceCtx, st)
	d.report(ctx, st)
	if err := d.deleteAtEnd(graceCtx, st); err != nil {
		return err
	}
	d.unstage(st.Plan)
	return os.RemoveAll(d.Dir().Path())
}

// useEndingPod runs the last tasks in a job's pod, over one connection, if that pod was ever ready.
func (d Deps) useEndingPod(ctx context.Context, st *state.Job, tasks ...func(*Job, context.Context)) {
	if st.Instance == "" {
		return
	}
	deps := d.forSession()
	deps.Timeouts.Reconnect = min(deps.Timeouts.Reconnect, releaseTimeout)
	j := newJob(d, session.Open(deps, st))
	defer j.Close()
	for _, task := range tasks {
		task(j, ctx)
	}
}

// releaseFiles gives the runner access to the job's files. A failure is a warning, unless
// its cause has been logged already: a lost pod, or storage that sets modes by itself.
func (j *Job) releaseFiles(ctx context.Context) {
	stats := j.Dir.Stats()
	logged := stats.PodFailed || slices.Contains(stats.Findings, diagnose.VolumeChmodRefused)
	if err := j.Workspace.Release(ctx, j.Files()); err != nil && ctx.Err() == nil && !logged {
		j.Log.Warnf("the runner may be unable to read or delete the job's files: %v", err)
	}
}

// report logs the services' output and writes the job record. It does so once, although
// a Stop that fails is followed by another.
func (d Deps) report(ctx context.Context, st *state.Job) {
	if err := os.Mkdir(d.Dir().Path(concludedMark), 0o700); errors.Is(err, fs.ErrExist) {
		return
	}
	d.logFailedStart(st)
	if !d.LogIsUnmasked {
		s := session.Open(d.forSession(), st)
		service.ShowLogs(ctx, s)
		if st.Instance != "" { // otherwise the start's error has named them
			service.ReportExits(ctx, s)
		}
	}
	stats := d.Dir().Stats()
	d.appendRecord(state.NewRecord(d.Kube.Namespace(), st, stats))
	if stats.PodFailed {
		d.keepFailedPod(ctx, st)
	}
}

func (d Deps) logFailedStart(st *state.Job) {
	if st.Instance == "" && st.UID != "" {
		d.Log.Section("timeline of the start", st.Timeline)
	}
}

func (d Deps) appendRecord(record state.Record) {
	if d.RecordFile == "" {
		return
	}
	if err := record.AppendTo(d.RecordFile); err != nil {
		d.Log.Infof("the job's record was not written (recordFile): %v", err)
	}
}

// keepFailedPod delays the job's end for pod.keepFailed, so that the pod can be inspected.
// It cannot just be left: ARC deletes it with the runner as soon as the job ends.
func (d Deps) keepFailedPod(ctx context.Context, st *state.Job) {
	period := d.Config.Pod.KeepFailed
	if period == 0 {
		return
	}
	if _, err := d.Kube.Pods().Get(ctx, st.Pod); err != nil {
		return
	}
	d.Log.Infof("keeping pod %s for %s (pod.keepFailed), or until the job is cancelled; try: kubectl -n %s describe pod %[1]s",
		st.Pod, period, d.Kube.Namespace())
	kube.Sleep(ctx, period)
}

// unstage ignores errors, since a staged file that is left harms no later job.
func (d Deps) unstage(plan workspace.Plan) { _ = plan.Open("", d.Log).Unstage() }

// deleteLeftovers is for a runner without a job's state, which has most likely created
// nothing. During an outage it leaves any objects to the next start, or to their owner's deletion.
func (d Deps) deleteLeftovers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leftoverTimeout)
	defer cancel()
	err := d.deleteObjects(ctx, deleteNow)
	if kube.Transient(err) {
		d.Log.Warnf("no job is known to be running, but that could not be confirmed: %v", err)
		return nil
	}
	return err
}
