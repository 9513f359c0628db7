package job

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"

	"github.com/cenkalti/backoff/v4"

	"github.com/podhook/podhook/hook/agent"
	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/kube/wait"
	"github.com/podhook/podhook/workspace"
)

// setUp gives the agent the job's environment, and the pod its files.
func (s *starter) setUp(ctx context.Context) error {
	j := s.job
	if !s.state.NoHelper {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go j.Helper().Agent.Connect(ctx) //nolint:errcheck // the first request gets the same error
	}
	if err := j.WaitForAgent(ctx, s.waiter); err != nil || s.state.ServicesOnly {
		return err
	}

	dirs, pvc := j.Dirs(), s.state.Plan.PVCName(s.state.Pod)
	if err := s.checkRunnerAccess(); err != nil {
		return err
	}
	setup := wire.Setup{
		Env: s.plan.Env, DetachTimeout: 2 * s.Config.Timeouts.Reconnect,
		Probe: dirs.PodPath(append(slices.Clone(dirs.Writable), dirs.Root)[0]),
	}
	if pvc != "" || s.workspaceIsPooled() {
		setup.Volume = dirs.PodPath(dirs.Root)
	}
	info, err := s.setUpAgents(ctx, setup)
	if err != nil {
		return err
	}
	if failure := info.ProbeFailure; failure != nil {
		dir := diagnose.Directory{
			Path: setup.Probe, PVC: pvc, JobOwned: !s.state.Plan.CanFallBack(), UID: info.UID, GID: info.GID, WindowsUser: info.UserName,
			SharedGID: s.state.Plan.Layout().SharedGroup, OwnerUID: failure.UID, OwnerGID: failure.GID, Mode: failure.Mode, Error: failure.Error,
		}
		if failure.Op != "chmod" {
			return fault.Diagnosed(diagnose.Unwritable(dir))
		}
		finding := diagnose.ChmodRefused(dir) // fatal to git, but not to every job
		j.Stats.Findings = append(j.Stats.Findings, finding.Code)
		s.Log.Warnf("%s", finding.Sentence())
	}
	slog.Debug("the agent is set up", "uid", info.UID, "gid", info.GID, "fileOwner", info.FileOwner, "privileged", info.Privileged, "musl", info.Musl)
	s.state.Musl = info.Musl
	s.state.User = workspace.User{UID: info.FileOwner, GID: info.GID, Privileged: info.Privileged && info.FileOwner == info.UID}
	if err := s.chownVolumes(ctx); err != nil {
		return err
	}
	return j.Workspace.Fill(ctx, j.Files(), s.state.User)
}

// checkRunnerAccess detects a pod whose start has taken the work directory from the runner,
// as SELinux relabelling does on the node that they share.
func (s *starter) checkRunnerAccess() error {
	plan := s.state.Plan
	if plan.Checkout != nil || plan.Layout().Node == "" {
		return nil
	}
	probe, err := os.MkdirTemp(plan.Dirs.Root, ".podhook-probe-")
	if errors.Is(err, fs.ErrPermission) {
		return fault.Diagnosed(diagnose.RunnerLockedOut(plan.PVC.Name, err.Error()))
	} else if err == nil {
		_ = os.Remove(probe) // other errors are explained where the directory is used
	}
	return nil
}

// WaitForAgent has waiter retry until the agent answers, sets State.Instance and calls UseDirect.
func (j *Job) WaitForAgent(ctx context.Context, waiter *wait.Waiter) error {
	var instance string
	err := waiter.AgentReady(ctx, func(ctx context.Context) (err error) {
		if instance, err = j.ConnectOnce(ctx); agent.Permanent(err) {
			return backoff.Permanent(err)
		}
		return err
	})
	if err != nil {
		return err
	}
	j.State.Instance = instance
	return j.UseDirect(ctx)
}
