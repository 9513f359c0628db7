package job

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/pod/meta"
)

// setUpAgents sets up each agent, and returns the job container's info. The helper, if any,
// creates the directories for the job's user, and probes them.
func (s *starter) setUpAgents(ctx context.Context, setup wire.Setup) (wire.ContainerInfo, error) {
	platform, checkout := s.Config.Platform(), s.state.Plan.Checkout
	if platform.SingleContainer { // which has no volume to provide these directories
		setup.RunAs = &wire.Identity{Dirs: []string{checkout.Builds, checkout.Cache}}
	}
	if s.state.NoHelper {
		return s.job.Agent.Setup(ctx, setup)
	}
	jobSetup := wire.Setup{Env: setup.Env, Volume: setup.Volume, DetachTimeout: setup.DetachTimeout}
	if setup.Env = nil; platform.UnixUsers { // otherwise each container keeps its own user and home
		jobSetup.Home, setup.Home = &wire.Home{Dir: meta.SpareHome, KeepReadable: true}, &wire.Home{Dir: meta.SpareHome}
		setup.Env = []string{"TMPDIR=" + meta.HelperTemp}
	}
	info, err := s.job.Agent.Setup(ctx, jobSetup)
	if err != nil {
		return info, err
	}
	helper := s.job.Helper().Agent
	if s.state.HelperInstance, err = helper.Connect(ctx); err != nil {
		return info, err
	}
	if err := s.job.Helper().UseDirect(ctx); err != nil {
		return info, err
	}
	setup.RunAs = &wire.Identity{
		UID: info.UID, GID: info.GID, Groups: info.Groups, KeepUser: true, ClearSetgid: setup.Volume != "",
		Dirs: []string{meta.SpareHome, meta.HelperTemp, setup.Probe}, WorldWritable: s.plan.input.Job.Helper.WorldWritable,
	}
	for _, cache := range s.state.Plan.Layout().Caches {
		setup.RunAs.Caches = append(setup.RunAs.Caches, cache.MountPath)
	}
	helperInfo, err := helper.Setup(ctx, setup)
	if err == nil && helperInfo.UID != info.UID && !ownsAsRoot(helperInfo) {
		helperInfo, err = s.switchHelperUser(ctx, jobSetup, setup, helperInfo)
	}
	s.state.RootHelper, info.ProbeFailure = ownsAsRoot(helperInfo), helperInfo.ProbeFailure
	return info, err
}

// ownsAsRoot reports whether an agent can read and chown anything in the probed directory.
func ownsAsRoot(info wire.ContainerInfo) bool { return info.Privileged && info.CanChown }

// switchHelperUser is for a helper that cannot chown its files, as under root_squash. It
// switches to the job's user, unless the storage gives the files of both the same owner.
func (s *starter) switchHelperUser(ctx context.Context, jobSetup, setup wire.Setup, helperInfo wire.ContainerInfo) (wire.ContainerInfo, error) {
	jobSetup.Probe = setup.Probe
	info, err := s.job.Agent.Setup(ctx, jobSetup)
	if err != nil || info.ProbeFailure == nil && helperInfo.ProbeFailure == nil && info.FileOwner == helperInfo.FileOwner {
		return helperInfo, err
	}
	user := *setup.RunAs
	user.KeepUser, user.Dirs, setup.RunAs = false, user.Caches, &user
	helperInfo, err = s.job.Helper().Agent.Setup(ctx, setup)
	if err == nil && helperInfo.UID != info.UID {
		err = fault.Config(fmt.Errorf("the job runs as uid %d and its helper as uid %d, which it may not change: "+
			"give the whole pod a runAsUser in the template, or use a helper image that starts as root, with the capabilities CHOWN, SETUID and SETGID", info.UID, helperInfo.UID))
	}
	return helperInfo, err
}

// PrepareCheckout keeps the checkout in dir from inheriting the setgid bit of a PVC, for a
// helper that may not clear it there. It must be called before dir is created.
func (j *Job) PrepareCheckout(ctx context.Context, dir string) error {
	root := j.Dirs().Root
	rel, inside := strings.CutPrefix(dir, root+"/")
	if !inside || j.State.RootHelper || j.State.Plan.PVCName(j.State.Pod) == "" {
		return nil
	}
	top, _, _ := strings.Cut(rel, "/")
	dirs := []string{path.Join(root, top)}
	return j.Agent.Own(ctx, wire.Own{Dirs: dirs, Mounted: dirs})
}

// OwnCheckout chowns what the helper has created to the job's user; see wire.ChownCheckout for dirs.
// It does so once, and must be called before the first step in the job's container.
func (j *Job) OwnCheckout(ctx context.Context, dirs ...string) error {
	user, done := j.State.User, j.Path("owned")
	if _, err := os.Stat(done); err == nil || !j.State.RootHelper || user.UID == 0 {
		return nil
	}
	go j.Agent.Connect(ctx) //nolint:errcheck // the step gets the same error
	if err := j.Helper().Agent.ChownCheckout(ctx, wire.ChownCheckout{UID: user.UID, GID: user.GID, Root: j.Dirs().Root, Dirs: dirs}); err != nil {
		return fmt.Errorf("chowning the checkout to the job's user: %w", err)
	}
	return os.MkdirAll(done, 0o700)
}
