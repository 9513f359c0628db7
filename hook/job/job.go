// Package job starts a job's pod, runs steps in it and removes it. It knows no CI
// system: a front end describes the job as a spec.Job, and calls in this order
//
//	Prepare  chooses the workspace and builds the pod, and creates nothing (prepare.go)
//	Start    creates the pod, and waits until it can run steps (start.go)
//	Open     finds the job again, since each call is a new process
//	Job.Run  runs one step (run.go)
//	Stop     removes all that the job has created (stop.go)
package job

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job/session"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/job/usage"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/hook/trust"
	"github.com/podhook/podhook/workspace"
)

// Deps is what every call needs. There is at most one job for each Name at a time.
type Deps struct {
	// Name is unique in the namespace, and begins the name of each object of the job.
	Name string
	// Labels go on those objects. Stop deletes every pod and Secret that has them all.
	Labels map[string]string
	// StateRoot is the directory that holds each job's state.Dir.
	StateRoot string
	// RecordFile, if set, gets one line of JSON for each job.
	RecordFile string

	Config *config.Config
	Kube   *kube.Client
	Log    joblog.Log
	// LogIsUnmasked is set if Log is not the job's, and so hides none of its secrets.
	// Stop then quotes nothing that a service has printed.
	LogIsUnmasked bool
	// LimitOptions are named in a warning that a limit is too low.
	LimitOptions usage.Options

	// action is set by ForAction.
	action *actionScope
}

// Dir is the directory of the job's state.
func (d Deps) Dir() state.Dir { return state.Dir(filepath.Join(d.StateRoot, meta.LabelValue(d.Name))) }

func (d Deps) forSession() session.Deps {
	return session.Deps{Kube: d.Kube, Log: d.Log, Timeouts: d.Config.Timeouts, Transport: d.Config.Agent.Transport, Dir: d.Dir()}
}

// WithProfile returns the Deps for a job whose author named a profile, or none, if the
// job is allowed to use it.
func (d Deps) WithProfile(name string, id trust.Identity) (Deps, error) {
	settings, err := d.Config.WithProfile(name)
	if err != nil {
		return d, spec.AuthorError(fmt.Errorf("%s: %w", config.ProfileVariable, err))
	}
	if err := settings.CheckAllowedFor(id); err != nil {
		return d, spec.AuthorError(err)
	}
	d.Config = settings
	return d, nil
}

// withProfileOf returns the Deps that a job was started with. If its profile has been
// removed from the configuration since, the job goes on with the top-level settings.
func (d Deps) withProfileOf(job *state.Job) Deps {
	if settings, err := d.Config.WithProfile(job.Profile); err == nil {
		d.Config = settings
	}
	return d
}

// Job is a started job, as one call sees it. The call must Close it.
type Job struct {
	*session.Session
	// Deps has the job's profile.
	Deps      Deps
	Workspace workspace.Workspace
	helper    *Job // once Helper has been called
}

// Open returns the running job. It does not reach the cluster yet.
func Open(d Deps) (*Job, error) {
	st, err := d.Dir().Load()
	if err != nil {
		return nil, err
	}
	if st.Instance == "" {
		return nil, state.ErrNoJob
	}
	d = d.withProfileOf(st)
	return newJob(d, session.Open(d.forSession(), st)), nil
}

func newJob(d Deps, s *session.Session) *Job {
	j := &Job{Session: s, Deps: d}
	j.Workspace = s.State.Plan.Open(j.WorkspaceStateDir(), d.Log)
	return j
}

// WorkspaceStateDir is where the job's Workspace keeps its own files.
func (j *Job) WorkspaceStateDir() string { return j.Path("workspace") }

// Dirs returns the runner's directories that the job uses.
func (j *Job) Dirs() workspace.Dirs { return j.State.Plan.Dirs }

// FetchFile lets the runner read a file while a step runs; see workspace.Workspace.
func (j *Job) FetchFile(ctx context.Context, file string) (string, error) {
	return j.Workspace.FetchFile(ctx, j.Files(), file)
}

// Helper returns the job with its steps running in the helper container, or j if there
// is none. Closing j closes it too.
func (j *Job) Helper() *Job {
	if j.State.NoHelper {
		return j
	}
	if j.helper == nil {
		j.helper = newJob(j.Deps, session.OpenHelper(j.Session.Deps, j.State))
	}
	return j.helper
}

// Close ends this call's connections. The job keeps running.
func (j *Job) Close() {
	if j.helper != nil {
		j.helper.Close()
	}
	j.Session.Close()
}
