package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/job/service"
	"github.com/podhook/podhook/hook/job/session"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/joblog/debuglog"
	"github.com/podhook/podhook/hook/kube/wait"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pool"
)

// Start creates the planned pod, and returns when it can run steps. After an error the
// caller logs it and then calls Stop, so that the cause is in the log before the pod is gone.
func Start(ctx context.Context, d Deps, plan Plan) (*Job, error) {
	s := newStarter(d, plan)
	err := s.start(ctx)

	timeline := s.waiter.Timeline()
	s.state.Phases, s.state.Timeline = timeline.Seconds(), timeline.Lines()
	stats := state.Stats{Findings: timeline.Codes()}
	if err == nil {
		s.reportVolumes()
		err = d.Dir().Save(*s.state)
	}
	if err != nil {
		stats.Fail(ctx, err)
		if stats.PodFailed = s.state.UID != "" && ctx.Err() == nil; stats.PodFailed {
			s.discardSharedVolumes()
		}
		s.state.Instance = ""
		_ = d.Dir().Save(*s.state) // Stop needs it only for the leases, the timeline and the record
		d.Dir().AddStats(stats)
		s.closeJob()
		return nil, err
	}
	d.Dir().AddStats(stats)
	slog.Debug("timeline of the start", "spans", debuglog.Lines(s.state.Timeline))
	d.Log.Infof("%s", summary(s.state, s.admitted, time.Since(plan.began)))
	return s.job, nil
}

// starter holds the progress of one Start.
type starter struct {
	Deps
	plan   Plan // of the latest pod
	waiter *wait.Waiter
	state  *state.Job
	job    *Job // once that pod has been created
	// admitted is that pod as the API server has stored it.
	admitted *corev1.PodSpec
	// failedPools has the pools that this start does without.
	failedPools map[string]bool
}

func newStarter(d Deps, plan Plan) *starter {
	job, platform := plan.input.Job, d.Config.Platform()
	return &starter{Deps: d, plan: plan, failedPools: map[string]bool{}, waiter: wait.New(d.Kube, d.Log, waitOptions(d.Config, plan)), state: &state.Job{
		Began: plan.began, Trace: job.Trace, Profile: d.Config.ProfileName,
		Pod: plan.Pod.Name, Plan: plan.Workspace, FellBackFrom: plan.fellBackFrom, Container: plan.AgentContainer,
		Services: service.Describe(plan.Services), ServicesOnly: job.ServicesOnly, NoHelper: job.Helper == nil,
		WindowsPaths: platform.WindowsPaths, TerminalExec: platform.TerminalExec,
	}}
}

func (s *starter) start(ctx context.Context) error {
	if err := s.createSecrets(ctx); err != nil {
		return err
	}
	return s.startOrReplace(ctx)
}

// startPod returns when a pod for s.plan can run steps.
func (s *starter) startPod(ctx context.Context) error {
	if err := s.runPod(ctx); err != nil {
		return err
	}
	containersStarted := time.Now()
	if err := s.eachLease(ctx, (*pool.Lease).EndReservation); err != nil {
		return err
	}
	if err := s.setUp(ctx); err != nil {
		return err
	}
	return service.Start(ctx, s.job.Session, s.plan.Services, containersStarted)
}

// runPod creates the pod and waits until its containers run. A pod that the runner's PVC
// blocks is replaced, at most once. So is one whose own PVC fails, and one for each pull
// policy that fails, and one that names users.
func (s *starter) runPod(ctx context.Context) error {
	for {
		pod, err := s.createPod(ctx)
		if err != nil {
			return err
		}
		next, err := s.waitForPod(ctx, pod)
		if err == nil && next == nil && len(s.plan.UnknownUsers) > 0 {
			next, err = s.resolveUsers(ctx)
		}
		if err != nil || next == nil {
			return err
		}
		if err := s.replacePod(ctx, *next); err != nil {
			return err
		}
	}
}

func (s *starter) createPod(ctx context.Context) (*corev1.Pod, error) {
	if len(s.plan.UnknownUsers) == 0 { // otherwise the next pod has them too
		for _, warning := range s.plan.Warnings {
			s.Log.Warnf("%s", warning)
		}
	}
	if err := s.leaseVolumes(ctx); err != nil {
		return nil, err
	}
	s.plan.logDebug(ctx)
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s.state.Plan, s.state.FellBackFrom = s.plan.Workspace, s.plan.fellBackFrom
	if err := s.plan.Workspace.Open("", s.Log).Stage(filepath.Join(filepath.Dir(binary), meta.AgentBinary)); err != nil {
		return nil, fmt.Errorf("preparing the work directory: %w", err)
	}
	var created Plan
	var lost error // which is no reason for the waiter to retry
	pod, err := s.waiter.Create(ctx, func(ctx context.Context) (pod *corev1.Pod, err error) {
		if lost = s.eachLease(ctx, (*pool.Lease).Renew); lost != nil {
			return nil, nil //nolint:nilerr // see lost
		}
		err = s.plan.Submit(ctx, s.Kube, func(plan Plan) (err error) {
			pod, created, err = s.postPod(ctx, plan)
			return err
		})
		if len(s.state.Leases) > 0 && (apierrors.IsAlreadyExists(err) || s.plan.fitsQuotaOnlyWithoutPools(ctx, s.Kube, err)) {
			lost, err = &leaseError{err}, nil
		}
		return pod, err
	})
	if err = cmp.Or(err, lost); err != nil {
		return nil, err
	}
	if notice := created.Resized(); notice != s.plan.Resized() {
		s.Log.Infof("%s", notice)
	}
	s.plan, s.state.Pod, s.state.UID, s.state.Plan = created, pod.Name, pod.UID, created.Workspace
	s.admitted, s.state.Sidecars = &pod.Spec, service.Sidecars(&pod.Spec, s.state.Services)
	lost = s.eachLease(ctx, (*pool.Lease).Confirm)
	if err := cmp.Or(s.Dir().Save(*s.state), lost); err != nil {
		return nil, err
	}
	s.job = newJob(s.Deps, session.Open(s.forSession(), s.state))

	// Without the identity a cloud's tools would use the node's, so the job might even pass.
	if provider, _ := s.Config.Identity.Cloud(); s.plan.IdentityContainer != "" {
		if finding, missing := diagnose.Identity(provider, pod, s.plan.IdentityContainer, nil); missing {
			return nil, fault.Diagnosed(finding)
		}
	}
	return pod, nil
}

// waitForPod returns when the pod's containers run, or with the plan for a replacement.
func (s *starter) waitForPod(ctx context.Context, pod *corev1.Pod) (replacement *Plan, err error) {
	s.waiter.Probe = s.agentProbe()
	s.waiter.SetOptional(s.optionalPVCs())
	for {
		running, err := s.waiter.Running(ctx, pod, awaitedContainers(s.plan.Output)...)
		if err == nil {
			s.state.Node, s.state.IP = running.Spec.NodeName, running.Status.PodIP
			s.state.Direct = planDirect(s.Config.Agent.Transport, running, s.plan)
			return nil, nil
		}
		blocked, isBlocked := errors.AsType[*wait.BlockedError](err)
		if !isBlocked {
			if next := s.replaceOwnPVC(err); next != nil {
				return next, nil
			}
			if s.postStartFailed(err) {
				return s.retryWithInitContainer(err)
			}
			return s.retryPull(err)
		}
		from, cause := s.plan.Workspace.Kind, blocked.Findings[0]
		next, err := s.plan.fallBack(fmt.Sprintf("fallback from %s: %s", from, cause), blocked.Storage)
		if err != nil { // the pod may still start, and the waiter reports no second block
			s.Log.Warnf("after %.0fs under workspace %s, %s; still waiting, since no replacement pod can be built: %v", blocked.Elapsed.Seconds(), from, cause, err)
			continue
		}
		s.Log.Warnf("after %.0fs under workspace %s, %s; replacing the pod with one that uses %s", blocked.Elapsed.Seconds(), from, cause, next.Workspace.Kind)
		s.Log.Section("why the pod was replaced", blocked.Details())
		return &next, nil
	}
}

// postStartFailed reports whether waitErr is a pod whose postStart hook has not copied the agent.
func (s *starter) postStartFailed(waitErr error) bool {
	failure, failed := errors.AsType[*wait.Error](waitErr)
	return s.plan.PostStart && failed && failure.Limit == "" && slices.ContainsFunc(failure.Findings, func(f diagnose.Finding) bool {
		return f.Container == meta.InitContainer || strings.Contains(strings.Join(f.Evidence, " "), meta.AgentPath)
	})
}

// retryWithInitContainer returns the plan with an init container. The kubelet retries
// that by itself, whereas after a failed postStart container it goes on to the job's.
func (s *starter) retryWithInitContainer(waitErr error) (*Plan, error) {
	s.plan.input.TryPostStart = false
	if next, _ := s.retryPull(waitErr); next != nil {
		return next, nil
	}
	cause, _ := fault.Finding(waitErr)
	s.Log.Infof("%s; replacing the pod with one that copies the agent in an init container", cause)
	next, err := s.plan.build(s.plan.input)
	return &next, err
}

// retryPull returns the plan with the runner's pull Secrets or the next pull policy, if
// waitErr is a failed pull that one of them may fix, and otherwise waitErr.
func (s *starter) retryPull(waitErr error) (*Plan, error) {
	cause, _ := fault.Finding(waitErr)
	if cause.FailedPull() && slices.Contains(s.plan.MayNeedRunnerSecrets, cause.Container) {
		s.Log.Infof("%s; replacing the pod with one that has the runner's imagePullSecrets (pod.inherit.imagePullSecrets adds them from the start)", cause)
		next, err := s.plan.WithRunnerSecrets()
		return &next, err
	}
	policy := s.plan.NextPullPolicy[cause.Container]
	if !cause.FailedPull() || policy == "" {
		return nil, waitErr
	}
	s.Log.Warnf("%s; replacing the pod with one that has the pull policy %s", cause, policy)
	s.Log.Section("why the pod was replaced", cause.Evidence)
	next, err := s.plan.withNextPullPolicy(cause.Container)
	return &next, err
}

func (s *starter) closeJob() {
	if s.job != nil {
		s.job.Close()
		s.job = nil
	}
}
