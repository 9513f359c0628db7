package session

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/podhook/podhook/hook/agent"
	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/spec"
)

const (
	// CodeCancelled is what a shell reports for an interrupted command.
	CodeCancelled = 130
	// statusLag is how long a pod's status may take to show why it is stopping.
	statusLag = 4 * time.Second
	// stopLag is how long the kubelet may take to stop a whole pod and report why, with
	// the default terminationGracePeriodSeconds.
	stopLag = 40 * time.Second
)

// ErrInterrupted is the cause of a context's end for which a step gets SIGINT
// first. Any other cause begins with SIGTERM.
var ErrInterrupted = errors.New("interrupted")

func (s *Session) steps() state.Leases { return state.Leases(s.Path("steps", s.container)) }

// StopOrphans stops the steps whose calls were killed or lost their connection.
func (s *Session) StopOrphans(ctx context.Context) error {
	return s.steps().Reap(func(id string) error {
		slog.Debug("stopping an earlier step", "reason", "its call was killed or lost its connection")
		s.Stats.StepKilled = true
		return s.Agent.Stop(ctx, wire.Stop{ID: id})
	})
}

// Exec has the agent run a command once, and returns its exit code. When ctx ends the
// command is stopped, and Exec waits for that until graceCtx ends.
func (s *Session) Exec(ctx, graceCtx context.Context, command wire.Command, stdout, stderr io.Writer) (_ int, err error) {
	// Under ctx, so that a step cancelled before its exec is open never starts.
	if _, err := s.Agent.Connect(ctx); err != nil {
		s.Stats.PodFailed = ctx.Err() == nil
		return 0, fmt.Errorf("the step did not start: %w", err)
	}
	s.WarnOfRestart(ctx, true)
	id, restarts := rand.Text(), s.restarts()
	lease, err := s.steps().Take(id)
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() {
		// If this fails then so does Run, and a later call finds the lease and tries again.
		_ = s.Agent.Stop(graceCtx, wire.Stop{ID: id, Interrupt: errors.Is(context.Cause(ctx), ErrInterrupted)})
	})()
	slog.Debug("starting the command", "pod", s.State.Pod, "container", s.container, "arguments", len(command.Argv), "variables", len(command.Env))
	began := time.Now()
	exit, err := s.Console.Run(graceCtx, s.Agent, id, command, stdout, stderr)
	slog.Debug("the command ended", "code", exit.Code, "took", time.Since(began), "reconnects", s.Agent.Reconnects(), "error", err)
	if errors.Is(err, agent.ErrRestarted) {
		exit.Aborted, err = err.Error(), nil
	}
	lease.Release(err == nil)
	defer func() { s.countStep(exit, err) }()

	switch {
	case err != nil:
		s.Stats.PodFailed = ctx.Err() == nil
		return 0, fmt.Errorf("the step's result is unknown: %w", err)
	case exit.Aborted != "" && ctx.Err() != nil:
		return CodeCancelled, nil
	case exit.Aborted != "":
		s.Stats.PodFailed = true
		return 0, s.explainAbort(graceCtx, exit.Aborted, restarts)
	}
	return s.result(exit)
}

// codeKilled is the exit code of a command that got SIGKILL.
const codeKilled = 137

// result interprets the exit record of a command that ran to its end.
func (s *Session) result(exit wire.Exit) (int, error) {
	s.Stats.StepKilled = s.Stats.StepKilled || exit.OutOfMemory || exit.Code == codeKilled
	switch {
	case (exit.Code < 0 || exit.Code > 255) && !s.State.WindowsPaths:
		return 0, fmt.Errorf("the step ended with code %d", exit.Code) // the caller's own exit would cut it to 8 bits
	case exit.StorageError != "":
		return exit.Code, s.storageFailed(exit.StorageError)
	case exit.NotStarted != "":
		return exit.Code, spec.AuthorError(fmt.Errorf("the step did not start: %.1000s", exit.NotStarted))
	case exit.OutOfMemory && exit.Code != 0:
		return exit.Code, fault.Diagnosed(diagnose.StepOutOfMemory(exit.Usage.MemoryLimit))
	case exit.OutOfMemory:
		s.Log.Warnf("%s", diagnose.StepOutOfMemory(exit.Usage.MemoryLimit).Sentence())
	}
	return exit.Code, nil
}

// CheckVolume fails if the workspace is on a PVC that can no longer be written. Exec does so by itself.
func (s *Session) CheckVolume(ctx context.Context) error {
	if s.State.Plan.PVCName(s.State.Pod) == "" {
		return nil
	}
	dirs := s.State.Plan.Dirs
	cause, err := s.Agent.WriteTest(ctx, dirs.PodPath(dirs.Root))
	if cause == "" {
		return err
	}
	return s.storageFailed(cause)
}

func (s *Session) storageFailed(cause string) error {
	return fault.Diagnosed(diagnose.StorageFailed(s.State.Plan.PVCName(s.State.Pod), fmt.Sprintf("%.200s", cause)))
}

// explainAbort prefers the cause in the pod's status to reason, since the agent sees
// only a signal. The container had restarted the given number of times before the step.
func (s *Session) explainAbort(ctx context.Context, reason string, restarts int) error {
	for began, schedule := time.Now(), kube.NewBackOff(0); ; {
		pod, known := s.LookUpPod(ctx)
		loss := diagnose.LostSince(pod, s.container, restarts)
		if pod != nil && !loss.Final {
			if finding, past := diagnose.PastDeadline(pod, time.Now()); past {
				return fault.Diagnosed(finding)
			}
		}
		if known && loss.Provisional && time.Since(began) < stopLag && kube.Pause(ctx, schedule, nil) {
			continue
		}
		if known && (loss.Final || loss.Restarting) {
			return fault.Diagnosed(loss.Finding)
		}
		if time.Since(began) >= statusLag || !kube.Pause(ctx, schedule, nil) {
			return fmt.Errorf("the step was cut short: %.1000s", reason)
		}
	}
}
