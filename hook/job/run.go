package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/job/service"
	"github.com/podhook/podhook/hook/job/session"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/workspace"
)

// cancelGrace is how long a call goes on after it was cancelled, to stop the step and
// fetch its results. GitHub's runner kills the hook after 10 s.
const cancelGrace = 9 * time.Second

// Step is a command to run in the job's container.
type Step struct {
	Command        wire.Command
	Files          workspace.Step
	Stdout, Stderr io.Writer
	// Ended, if set, is called after the last output.
	Ended func() error
	// ListedFiles, if set, is called once Files.Results can be read. It returns further
	// files that those list, and that the runner will read.
	ListedFiles func() []string
	// Internal marks a command of podhook's own, whose exit code the caller explains.
	Internal bool
}

// Run runs a step and returns its exit code. The step has passed only if that is 0 and
// the error is nil. An error says why it failed, or why its result cannot be trusted; a
// command that exits non-zero gives none, and is logged.
//
// When ctx ends the step is stopped, and Run returns within cancelGrace plus its StopGrace.
func (j *Job) Run(ctx context.Context, step Step) (int, error) {
	return j.RunWith(ctx, step, cancelGrace+step.Command.StopGrace, func(graceCtx context.Context) (int, error) {
		return j.Exec(ctx, graceCtx, step.Command, step.Stdout, step.Stderr)
	})
}

// RunWith is Run with execute in place of step.Command. execute must stop the step when
// ctx ends, and return when graceCtx does, which is grace later.
func (j *Job) RunWith(ctx context.Context, step Step, grace time.Duration, execute func(graceCtx context.Context) (int, error)) (code int, err error) {
	j.Stats.Steps++
	defer func() {
		if err != nil || code != 0 {
			j.Stats.Fail(ctx, err)
		}
		if err == nil && code != 0 && ctx.Err() == nil && !step.Internal {
			j.logExit(ctx, code)
		}
	}()

	// The connection takes longer to open than anything else here, so it goes first.
	go j.Agent.Connect(ctx) //nolint:errcheck // the first request gets the same error
	j.Deps.removeOrphanedActions(ctx, j)
	if err := j.StopOrphans(ctx); err != nil {
		return 0, err
	}
	if err := j.Workspace.BeforeStep(ctx, j.Files(), step.Files); err != nil || ctx.Err() != nil {
		return orCancelled(ctx, 0, j.TransferError(err))
	}

	graceCtx, cancel := WithGrace(ctx, grace)
	defer cancel()
	stopWatching := service.Watch(ctx, j.Session)
	code, err = execute(graceCtx)
	stopWatching()
	if step.Ended != nil {
		err = cmp.Or(err, step.Ended())
	}
	fetchErr := j.TransferError(j.fetchResults(ctx, graceCtx, step))
	j.WarnOfRestart(graceCtx, err == nil)
	return orCancelled(ctx, code, cmp.Or(err, fetchErr))
}

// fetchResults gives the runner what a step has written, whether or not it passed.
func (j *Job) fetchResults(ctx, graceCtx context.Context, step Step) error {
	var (
		collecting sync.WaitGroup
		collectErr error
	)
	collecting.Go(func() { collectErr = j.Workspace.Collect(graceCtx, j.Files(), step.Files.Results) })
	if ctx.Err() != nil {
		collecting.Wait() // time is short, and the command files matter most
	}
	err := j.Workspace.AfterStep(graceCtx, j.Files(), step.Files)
	collecting.Wait()
	if step.ListedFiles != nil { // last, since AfterStep may empty a directory that has grown too large to copy
		err = cmp.Or(err, j.Workspace.Collect(graceCtx, j.Files(), step.ListedFiles()))
	}
	return cmp.Or(collectErr, err)
}

// orCancelled keeps a cancelled step from passing, and drops errors that only say so.
func orCancelled(ctx context.Context, code int, err error) (int, error) {
	if ctx.Err() == nil {
		return code, err
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)) {
		err = nil
	}
	return cmp.Or(code, session.CodeCancelled), err
}

// WithGrace returns a context that ends a grace period after ctx does.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	graceCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return graceCtx, func() {
		stop()
		cancel()
	}
}

// WithScript returns command with the path of a script as its last argument. The script
// is sent to the agent, and stored in a file with the given name that only the step's
// user can read and that is deleted when the step ends.
func WithScript(command wire.Command, name string, script []byte) wire.Command {
	command.Script = &wire.Script{Path: path.Join(meta.RunDir, "scripts", rand.Text(), name), Data: script, Digest: sha256.Sum256(script)}
	command.Argv = append(slices.Clone(command.Argv), command.Script.Path)
	return command
}
