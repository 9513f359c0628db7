package action

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/job/session"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/spec"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/kube/wait"
)

const (
	// endPoll is how often an action's status is read after its log has ended, until
	// the status shows the exit.
	endPoll = 100 * time.Millisecond
	// signalRetry is the pause between two attempts to reach an action's container.
	signalRetry = 300 * time.Millisecond
	// followGrace is how long a cancelled action's log is followed. By then all its
	// processes have been killed, except a PID 1 that ignores signals.
	followGrace = 6500 * time.Millisecond
)

// runImageEntrypoint runs an action that the container runtime starts, not the agent. Its
// output is its container's log, and its result that container's status.
func (a *Action) runImageEntrypoint(ctx, graceCtx context.Context, out io.Writer) (int, error) {
	signalCtx, stopSignalling := context.WithCancel(graceCtx)
	defer stopSignalling()
	defer context.AfterFunc(ctx, func() { a.signal(signalCtx, errors.Is(context.Cause(ctx), session.ErrInterrupted)) })()
	followCtx, cancel := job.WithGrace(ctx, followGrace)
	defer cancel()

	pod, err := a.release(followCtx)
	if err != nil {
		a.GiveUp(err)
		return 0, err
	}
	if pod, err = a.follow(followCtx, pod, out); err != nil {
		return 0, fmt.Errorf("the action's result is unknown: %w", err)
	}
	code, err := a.result(pod)
	if err != nil {
		return code, err
	}
	return code, a.CheckVolume(graceCtx)
}

// release ends the init container that holds the action back, and connects to the agent
// that runs next to the action.
func (a *Action) release(ctx context.Context) (*corev1.Pod, error) {
	// The agent may exit before its reply arrives. The pod's status then shows whether it succeeded.
	if err := a.Agent.Release(ctx); err != nil {
		if _, exited := fault.Finding(err); !exited {
			return nil, err
		}
	}
	pod, err := a.pod(ctx)
	if err != nil {
		return nil, err
	}
	// A new waiter, so that the time for copying files does not count against the start.
	waiter := wait.New(a.Kube, a.Log, job.WaitLimits(a.Timeouts))
	pod, err = waiter.Running(ctx, pod, wait.Container{Name: meta.JobContainer, MayExit: true}, wait.Container{Name: meta.FilesContainer})
	if err != nil {
		return nil, err
	}
	a.SwitchTo(meta.FilesContainer)
	if err := a.WaitForAgent(ctx, waiter); err != nil {
		return nil, err
	}
	return pod, a.Dir.Save(*a.State)
}

// pod reads the action's pod, and fails if the action's result or its files are lost. An
// action that exits 0 while its pod is being evicted has not passed.
func (a *Action) pod(ctx context.Context) (*corev1.Pod, error) {
	pod, err := a.GetPod(ctx)
	if err != nil {
		return nil, fault.WithAdvice(err)
	}
	if loss := diagnose.Lost(pod, meta.FilesContainer); loss.Final && (a.State.Container == meta.FilesContainer || pod == nil) {
		return nil, fault.Diagnosed(loss.Finding)
	}
	return pod, nil
}

// follow copies the action's log to out until the action has ended, and returns
// the pod with that status. A log can end early without an error, so it counts as
// complete only when a read after the action's end finds nothing new.
func (a *Action) follow(ctx context.Context, pod *corev1.Pod, out io.Writer) (*corev1.Pod, error) {
	state := meta.Status(pod, meta.JobContainer).State
	log := a.Kube.ContainerLog(pod.Name, meta.JobContainer, out, func() {
		a.Log.Warnf("lines of the action's output may be missing here: its node rotated the container's log before they were read")
	})
	if state.Running != nil {
		log.Started = state.Running.StartedAt.Time
	} else if state.Terminated != nil {
		log.Started = state.Terminated.StartedAt.Time
	}

	timeout := a.Timeouts.Reconnect
	schedule, lastProgress, notice := kube.NewBackOff(0), time.Now(), session.FirstNotice
	for {
		end := meta.Status(pod, meta.JobContainer).State.Terminated
		if end != nil && end.Reason == reasonStartError {
			return pod, nil
		}
		reading, err := log.Read(ctx, end == nil)
		if err == nil && end != nil && !reading.Progressed {
			return pod, nil
		}
		if err == nil || reading.Progressed || reading.Open > session.FirstNotice {
			schedule.Reset()
			lastProgress, notice = time.Now(), session.FirstNotice
		}
		if err == nil && end == nil {
			kube.Sleep(ctx, endPoll)
		}
		fresh, getErr := a.pod(ctx)
		if getErr == nil {
			pod = fresh
		}

		_, lost := fault.Finding(getErr)
		switch outage, cause := time.Since(lastProgress), errors.Join(getErr, err); {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case cause == nil:
			continue
		case lost:
			return nil, getErr
		case apierrors.IsForbidden(cause) && outage > session.FirstNotice, errors.Is(err, kube.ErrOutput):
			return nil, fmt.Errorf("reading the action's log: %w", fault.WithAdvice(cause))
		case outage > timeout:
			return nil, fmt.Errorf("gave up on pod %s after %s without its log (timeouts.reconnect): %w", pod.Name, timeout, cause)
		case outage >= notice:
			notice = outage + session.NoticePeriod
			a.Log.Infof("no log from pod %s for %.0fs, still trying: %v", pod.Name, outage.Seconds(), cause)
		}
		kube.Pause(ctx, schedule, err)
	}
}

// Reasons that a container's status gives for its termination.
const (
	reasonStartError = "StartError"
	reasonOOMKilled  = "OOMKilled"
	reasonUnknown    = "ContainerStatusUnknown"
)

// result reads the action's exit code from its container's status.
func (a *Action) result(pod *corev1.Pod) (int, error) {
	end := meta.Status(pod, meta.JobContainer).State.Terminated
	code := int(end.ExitCode)
	switch {
	case end.Reason == reasonStartError:
		return startErrorCode(end.Message), spec.AuthorError(fmt.Errorf("the action did not start: %.1000s", end.Message))
	case end.Reason == reasonUnknown || code < 0 || code > 255:
		return 0, fmt.Errorf("the action's result is unknown: its container ended with reason %s and code %d", end.Reason, code)
	case end.Reason == reasonOOMKilled && code != 0:
		return code, fault.Diagnosed(diagnose.Lost(pod, meta.JobContainer).Finding)
	case end.Reason == reasonOOMKilled:
		a.Log.Warnf("%s", diagnose.StepOutOfMemory(meta.Container(&pod.Spec, meta.JobContainer).Resources.Limits.Memory().Value()).Sentence())
	}
	return code, nil
}

// startErrorCode is the exit code that `docker run` gives for the runtime's message.
func startErrorCode(message string) int {
	switch {
	case strings.Contains(message, "not found"), strings.Contains(message, "no such file"):
		return 127
	case strings.Contains(message, "permission denied"), strings.Contains(message, "is a directory"):
		return 126
	}
	return 125
}

// signal has the agent stop the action from inside its container, which may not
// be running yet. It returns when ctx ends.
func (a *Action) signal(ctx context.Context, interrupt bool) {
	mode := "terminate"
	if interrupt {
		mode = "interrupt"
	}
	for ctx.Err() == nil {
		stream := a.Kube.Exec(a.State.Pod, meta.JobContainer, meta.AgentPath, mode)
		stop := context.AfterFunc(ctx, func() { stream.Close() })
		_, _ = io.Copy(io.Discard, stream) // the container's status shows the result
		stop()
		stream.Close()
		kube.Sleep(ctx, signalRetry)
	}
}
