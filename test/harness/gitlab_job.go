package harness

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/podhook/podhook/test/gitlab"
	"github.com/podhook/podhook/test/gitlab/launch"
	"github.com/podhook/podhook/test/runner/relay"
)

// GitLabOptions are the administrator's side of one job. The zero value is the example's config.toml alone.
type GitLabOptions struct {
	// Settings is the content of podhook's configuration file.
	Settings string
	// Env holds NAME=value pairs for the runner's process.
	Env []string
	// Configure changes the runner's entry in config.toml.
	Configure func(*gitlab.Runner)
	// Relay, if set, leads the way to the API server through a relay with these faults, and selects exec.
	Relay *relay.Faults
	// Log receives the runner's own log, from two goroutines. Nil discards it.
	Log io.Writer
}

// GitLabJob is a job with a runner process of its own.
type GitLabJob struct {
	gitlab.Job

	gitlab *GitLab
	orders *os.File
	done   chan struct{}
	err    error
}

// Start offers the job to a new runner process. ctx bounds the start alone.
func (r *GitLabRunner) Start(ctx context.Context, job gitlab.Job, o GitLabOptions) (*GitLabJob, error) {
	g := r.gitlab
	entry := g.Example.Config.Runners[0]
	custom := *entry.Custom
	if r.Pod == nil {
		for _, program := range []*string{&custom.ConfigExec, &custom.PrepareExec, &custom.RunExec, &custom.CleanupExec} {
			*program = path.Join(r.bin, path.Base(*program))
		}
	}
	entry.URL, entry.Token, entry.Custom = "http://"+g.Address, "runner"+rand.Text(), &custom
	if o.Configure != nil {
		o.Configure(&entry)
	}
	if o.Log == nil {
		o.Log = io.Discard
	}
	job, err := g.Enqueue(ctx, entry.Token, job)
	if err != nil {
		return nil, err
	}
	input, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	j := &GitLabJob{Job: job, gitlab: g, orders: orders, done: make(chan struct{})}
	go func() {
		defer close(j.done)
		defer input.Close()
		j.err = r.exec(context.WithoutCancel(ctx), input, o.Log, path.Join(r.bin, "gitlab"), "launch")
	}()
	request := launch.Request{Binary: path.Join(r.bin, "gitlab-runner"), Runner: entry, Settings: o.Settings, Env: o.Env, Relay: o.Relay}
	if err := json.NewEncoder(orders).Encode(request); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

// Cut drops the connections through the relay. Wait fails if no exec was among them.
func (j *GitLabJob) Cut() error { return j.sendCommand(launch.Cut) }

// Terminate sends the runner SIGTERM.
func (j *GitLabJob) Terminate() error { return j.sendCommand(launch.Terminate) }

// Kill ends the runner with no chance to clean up.
func (j *GitLabJob) Kill() error { return j.sendCommand(launch.Kill) }

func (j *GitLabJob) sendCommand(order launch.Command) error {
	return json.NewEncoder(j.orders).Encode(order)
}

// Status returns what GitLab knows of the job so far.
func (j *GitLabJob) Status(ctx context.Context) (gitlab.Status, error) {
	return j.gitlab.Status(ctx, j.ID)
}

// Done is closed when the runner's process has ended.
func (j *GitLabJob) Done() <-chan struct{} { return j.done }

// Wait waits for the runner's process, and returns what it reported.
func (j *GitLabJob) Wait(ctx context.Context) (gitlab.Status, error) {
	select {
	case <-ctx.Done():
		return gitlab.Status{}, fmt.Errorf("waiting for job %d: %w", j.ID, ctx.Err())
	case <-j.done:
	}
	status, err := j.Status(ctx)
	if err = errors.Join(j.err, err); err == nil && !status.Ended() {
		err = fmt.Errorf("the runner ended with no result for job %d", j.ID)
	}
	return status, err
}

// Close terminates the runner's process if it still runs, and does not wait for it.
func (j *GitLabJob) Close() error { return j.orders.Close() }
