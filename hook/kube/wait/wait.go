// Package wait waits for a pod to start, and reports in the job's log what it is waiting for.
package wait

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/kube/observe"
)

// tick is how often the time limits are checked when nothing happens.
const tick = 250 * time.Millisecond

// slowResponse is how long a healthy API server or agent may take to respond.
const slowResponse = 10 * time.Second

// Options are a wait's time limits and context.
type Options struct {
	// Start limits the whole start, replacement pods included. Default: 10 minutes.
	Start time.Duration
	// Storage limits how long storage may block one pod. Default: 5 minutes.
	Storage time.Duration
	// ImagePull is the grace period for a missing image or rejected registry credentials.
	// Zero means none.
	ImagePull time.Duration
	// Grace is the grace period for other errors that a retry is unlikely to fix. Default: 30 seconds.
	Grace time.Duration
	// StorageError is the grace period for a storage driver's error that does not clear by
	// itself. Default: Grace.
	StorageError time.Duration
	// FallbackAfter is how long the runner's PVC may block the pod before Running returns
	// a *BlockedError. Zero means never. It does not apply to the replacement pod. If the
	// cause may also be a slow image pull (diagnose.MaybeBlockedByStorage), the Storage
	// limit applies instead, if that is longer.
	FallbackAfter time.Duration
	// IgnoreRestarts ends the wait when a container fails, as under restartPolicy Never.
	IgnoreRestarts bool
	// Runner is the runner's pod, if there is one.
	Runner *corev1.Pod
}

// Container is a container to wait for.
type Container struct {
	Name string
	// MayExit accepts a container that has already run and ended.
	MayExit bool
	// Probed waits for the container's startup probe as well.
	Probed bool
	// NoPullRetry ends the wait at the first failure to pull the container's image.
	NoPullRetry bool
}

// Waiter follows one start: Create, Running, AgentReady. After a *BlockedError it
// can begin again with Create. It is not safe for concurrent use.
//
// Its methods return an *Error when the start fails, and the context's error
// when that ends.
type Waiter struct {
	// Probe, if set, connects to the containers that Running waits for. Running calls it
	// when they are about to start, and returns if it succeeds, which can be almost a
	// second before the pod's status is updated.
	Probe func(context.Context) error

	client *kube.Client
	log    joblog.Log
	began  time.Time
	state  state
	pod    *corev1.Pod // as Running returned it
	agent  string      // the container that AgentReady expects to stay alive
}

// New returns a Waiter, and starts the clock of Options.Start.
func New(client *kube.Client, log joblog.Log, options Options) *Waiter {
	return &Waiter{client: client, log: log, began: time.Now(), state: newState(options)}
}

func newState(options Options) state {
	options.Start = cmp.Or(options.Start, 10*time.Minute)
	options.Storage = cmp.Or(options.Storage, 5*time.Minute)
	return state{options: options}
}

// SetOptional has Running return an *OptionalError if those PVCs block the pod.
func (w *Waiter) SetOptional(optional Optional) { w.state.optional = optional }

// Timeline returns the start's history so far.
func (w *Waiter) Timeline() Timeline { return slices.Clone(w.state.timeline) }

// Create calls create until the pod is admitted, retrying while a ResourceQuota is
// full. create must return soon after its context ends.
func (w *Waiter) Create(ctx context.Context, create func(context.Context) (*corev1.Pod, error)) (*corev1.Pod, error) {
	w.state.pod = podState{}
	var pod *corev1.Pod
	tries := try(ctx, 500*time.Millisecond, 10*time.Second, func(ctx context.Context) (err error) {
		pod, err = create(ctx)
		return err
	})
	if err := w.await(ctx, diagnose.Admission, tries, diagnose.AdmissionPending(), diagnose.Refused, nil); err != nil {
		return nil, err
	}
	return pod, nil
}

// Running returns the pod once the given containers have started. Of the other
// containers, only init containers can delay it.
func (w *Waiter) Running(ctx context.Context, pod *corev1.Pod, containers ...Container) (*corev1.Pod, error) {
	early := &prober{probe: w.Probe}
	defer early.wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates := follow(ctx, w.client, pod, firstRead)
	related := relatedObjects{observer: observe.New(w.client), arrived: make(chan diagnose.Snapshot)}

	// The pod's age is measured here, since the API server's clock may differ.
	began, created := time.Now(), pod.CreationTimestamp.Time
	seen := podUpdate{pod: pod}
	for {
		waited := time.Since(began)
		var done bool
		var err error
		switch {
		case seen.err != nil:
			err = w.step(cmp.Or(w.state.pod.report.Phase, diagnose.Scheduling), unreadable(seen.err), seen.err)
		case seen.pod == nil:
			err = w.step(diagnose.Ended, diagnose.Lost(nil, "").Finding, nil)
		default:
			next, d := w.state.stepPod(related.snapshot(seen.pod, created.Add(waited)), containers, time.Since(w.began))
			// Related objects are read only once there is something to log.
			if !d.done && d.err == nil && next.headline != "" {
				related.refresh(ctx, seen.pod, waited)
			}
			if len(d.lines) == 0 || !related.imminent(seen.pod, waited) {
				done, err = w.apply(next, d)
			}
		}
		if err != nil {
			return nil, err
		}
		if done {
			return w.started(seen.pod, containers), nil
		}
		early.startIfInitialized(ctx, seen.pod)
		select {
		case <-early.succeeded:
			w.finish()
			return w.started(early.pod, containers), nil
		case seen = <-updates:
		case related.last = <-related.arrived:
			related.busy = false
		case <-time.After(tick):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return nil, w.interrupted(ctx)
		}
	}
}

// started stores the result of Running for AgentReady.
func (w *Waiter) started(pod *corev1.Pod, containers []Container) *corev1.Pod {
	w.pod, w.agent = pod, ""
	if i := slices.IndexFunc(containers, func(c Container) bool { return !c.MayExit }); i >= 0 {
		w.agent = containers[i].Name
	}
	return pod
}

// unreadable explains a failure to read the pod. A denied request gets a grace period,
// since a restarted API server may briefly deny valid requests.
func unreadable(err error) diagnose.Finding {
	finding := diagnose.Refused(err)
	if !kube.IsCredentialPluginError(err) {
		finding.Verdict = min(finding.Verdict, diagnose.FailAfterGrace)
	}
	return finding
}

// AgentReady calls connect until it succeeds, the pod is lost, the cluster refuses
// exec, or connect returns a backoff.Permanent error. The agent is taken to
// be in the first container given to Running that may not exit.
//
// connect must return soon after its context ends. After a success, that
// context stays alive for as long as ctx.
func (w *Waiter) AgentReady(ctx context.Context, connect func(context.Context) error) error {
	tries := try(ctx, 100*time.Millisecond, 3*time.Second, connect)
	following, cancel := context.WithCancel(ctx)
	defer cancel()
	var updates <-chan podUpdate
	if w.pod != nil {
		updates = follow(following, w.client, w.pod, time.Second) // a healthy agent answers sooner
	}

	return w.await(ctx, diagnose.Connecting, tries, diagnose.AgentUnreachable(nil), connectFailure, updates)
}

// await advances the wait until one of tries succeeds. It reports finding until the first
// has failed, and then what explain says of the latest error. updates may be nil.
func (w *Waiter) await(ctx context.Context, phase diagnose.Phase, tries attempts,
	finding diagnose.Finding, explain func(error) diagnose.Finding, updates <-chan podUpdate,
) error {
	defer tries.stop()
	began, last := time.Now(), error(nil)
	for {
		finding.Routine = finding.Routine && time.Since(began) < slowResponse
		if err := w.step(phase, finding, last); err != nil {
			return err
		}
		select {
		case last = <-tries.results:
			if last == nil {
				w.finish()
				return nil
			}
			finding = explain(last)
		case seen := <-updates:
			if loss := diagnose.LostAtStart(seen.pod, w.agent); seen.err == nil && loss.Final {
				finding = loss.Finding
			}
		case <-time.After(tick):
			// The client retries an outage for a minute before a creation returns, so report it now.
			if outage := w.client.LastOutage(); phase == diagnose.Admission && kube.Transient(outage) {
				finding = diagnose.Refused(outage)
				finding.Routine = true
			}
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return w.interrupted(ctx)
		}
	}
}

// connectFailure explains an error from connect. A backoff.Permanent error fails the wait at once.
func connectFailure(err error) diagnose.Finding {
	finding := diagnose.AgentUnreachable(err)
	if _, permanent := errors.AsType[*backoff.PermanentError](err); permanent {
		finding.Verdict, finding.Routine = diagnose.FailNow, false
	}
	return finding
}

// step advances the wait with one finding. cause is the error behind it, if any.
func (w *Waiter) step(phase diagnose.Phase, finding diagnose.Finding, cause error) error {
	_, err := w.apply(w.state.step(diagnose.Report{Phase: phase, Findings: []diagnose.Finding{finding}}, time.Since(w.began)))
	if failure, ok := errors.AsType[*Error](err); ok {
		failure.Err = cause
	}
	return err
}

func (w *Waiter) apply(next state, d decision) (done bool, err error) {
	w.state = next
	for _, line := range d.lines {
		w.log.Infof("%s", line)
	}
	return d.done, d.err
}

// finish closes the timeline's last span.
func (w *Waiter) finish() { w.state.timeline = w.state.timeline.extend(time.Since(w.began)) }

func (w *Waiter) interrupted(ctx context.Context) error {
	w.finish()
	return ctx.Err()
}
