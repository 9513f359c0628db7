package job

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/podhook/podhook/hook/job/background"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/job/usage"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/workspace"
)

// A container action is prepared and started as a job of its own, with its job's labels
// plus meta.ActionLabel, and a state directory inside its job's. Package action runs it. This file
// has what connects it to its job.

// actionScope marks the Deps of an action.
type actionScope struct {
	id string
	// parent is nil if the job's other steps run on the runner.
	parent *Job
}

// ForAction returns the Deps of the action with this ID. parent is the job whose pod
// runs the other steps, or nil.
func (d Deps) ForAction(id string, parent *Job) Deps {
	d.StateRoot, d.action = d.Dir().Path(actionDirPrefix+id), &actionScope{id, parent}
	d.Labels = maps.Clone(d.Labels)
	d.Labels[meta.ActionLabel] = id
	return d
}

// actionDirPrefix and an action's ID name its directory in the job's state.
const actionDirPrefix = "action-"

// ActionUIDs returns the users of the job's actions that have started and not yet stopped.
func (d Deps) ActionUIDs() (uids []int) {
	entries, _ := os.ReadDir(d.Dir().Path())
	for _, entry := range entries {
		if id, ok := strings.CutPrefix(entry.Name(), actionDirPrefix); ok {
			if st, err := d.ForAction(id, nil).Dir().Load(); err == nil && st.Instance != "" {
				uids = append(uids, st.User.UID)
			}
		}
	}
	return uids
}

// ActionLeases marks the job's actions that may have a pod.
func (d Deps) ActionLeases() state.Leases { return state.Leases(d.Dir().Path("actions")) }

// StopAction is Stop for Deps from ForAction. It adds the action's Stats to those of its
// job or, if job is nil, writes a record for the action alone.
func StopAction(ctx, graceCtx context.Context, d Deps, job *Job) error {
	stats := d.Dir().Stats()
	stats.Steps = 1 // also if it never ran
	st, err := d.Dir().Load()
	if err == nil && st.Instance == "" && stats.PodFailed && ctx.Err() == nil {
		d.logFailedStart(st)
		d.keepFailedPod(ctx, st)
	}
	if job != nil {
		stats.StepKilled = false     // it had none of the job's volumes
		stats.PodFailed = false      // in a job's record that is about the job's own pod
		stats.Usage = usage.Totals{} // and so is this
		job.Dir.AddStats(stats)
	} else if err == nil {
		record := state.NewRecord(d.Kube.Namespace(), st, stats)
		record.Action = true
		d.appendRecord(record)
	}
	return d.removeAction(graceCtx)
}

func (d Deps) removeAction(ctx context.Context) error {
	st, _ := d.Dir().Load() // nil after an error
	if err := d.deleteAtEnd(ctx, st); err != nil {
		return err
	}
	if st != nil {
		d.unstage(st.Plan)
	}
	return os.RemoveAll(d.StateRoot)
}

// removeOrphanedActions removes the actions whose calls were killed. They belong to
// earlier steps, so this step does not fail over them. job may be nil.
func (d Deps) removeOrphanedActions(ctx context.Context, job *Job) {
	err := d.ActionLeases().Reap(func(id string) error {
		orphan := d.ForAction(id, nil)
		if st, err := orphan.Dir().Load(); err == nil {
			orphan.useEndingPod(ctx, st, (*Job).releaseFiles)
		}
		if job != nil {
			job.RecoverFromAction(ctx, id)
		}
		return orphan.removeAction(ctx)
	})
	if err != nil && ctx.Err() == nil {
		d.Log.Warnf("the pod of an earlier action is left behind: %v", err)
	}
}

// AsJobPod returns the job's pod as an action's Workspace uses it.
func (j *Job) AsJobPod() *workspace.JobPod {
	return &workspace.JobPod{Plan: j.State.Plan, StateDir: j.WorkspaceStateDir(), Pod: j.Files()}
}

// recoverTimeout keeps an unreachable job pod from delaying an action's result.
const recoverTimeout = 5 * time.Second

// RecoverFromAction calls workspace.JobPod.RecoverFromAction. If the job's pod cannot be
// reached, its next step reports that.
func (j *Job) RecoverFromAction(ctx context.Context, id string) {
	if j.State.ServicesOnly {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, recoverTimeout)
	defer cancel()
	if err := j.AsJobPod().RecoverFromAction(ctx, id, j.Log); err != nil {
		slog.Debug("restoring the job's file modes after an action", "error", err)
	}
}

// BeforeAction removes what must not run next to an action: orphaned actions and steps
// and, if job is nil, the pod of an earlier job that was never stopped.
func BeforeAction(ctx context.Context, d Deps, job *Job) error {
	d.removeOrphanedActions(ctx, job)
	if job != nil {
		return job.StopOrphans(ctx)
	}
	st, err := d.Dir().Load()
	if err != nil {
		return nil //nolint:nilerr // there is no job, or none that this release can read
	}
	background.Stop(d.Dir())
	// Other actions of the present job may be running, so their objects stay.
	err = d.deleteSecrets(ctx, kube.Selector{Labels: labels.Set(d.Labels).String() + ",!" + meta.ActionLabel})
	if mode := deleteAndWait; st.UID != "" {
		if len(st.Leases) > 0 {
			mode = deleteWithoutForce
		}
		err = errors.Join(err, d.deletePod(ctx, st.Pod, st.UID, mode))
	}
	if err != nil {
		return err
	}
	return d.Dir().Forget()
}
