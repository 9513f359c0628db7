package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/exec"

	"github.com/podhook/podhook/hook/agent"
	"github.com/podhook/podhook/hook/agent/terminal"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/platform"
	"github.com/podhook/podhook/hook/spec"
)

const (
	// FirstNotice is how long an outage lasts before it is logged.
	FirstNotice = 5 * time.Second
	// NoticePeriod is how often it is logged after that.
	NoticePeriod = 15 * time.Second
	// relayTimeout is how long the relay may fail to reach the agent in its own container.
	relayTimeout = 10 * time.Second
)

// transport reaches the agent directly or through exec, and retries until the pod is known
// to be lost. It implements agent.Transport, whose client makes one call at a time.
type transport struct {
	session *Session
	// instance is the agent's, unless the job is still starting.
	instance       string
	direct         directPath
	noRetry        atomic.Bool
	sent, received atomic.Int64
	// used is the transport of the latest connection.
	used atomic.Pointer[config.Transport]
	// finalErr is set once the pod is given up, so that no later request waits for it again.
	finalErr error
}

type handshakeFunc = func(io.ReadWriteCloser) error

func (t *transport) Connect(ctx context.Context, handshake handshakeFunc) error {
	switch {
	case t.finalErr != nil && !t.noRetry.Load():
		return t.finalErr
	case t.session.Transport == config.Exec || t.endpoint().Key == nil:
		return t.connectExec(ctx, handshake)
	case t.session.Transport == config.Direct:
		return t.persist(ctx, func() error { return t.connectDirect(ctx, handshake) })
	}
	return t.connectEither(ctx, handshake)
}

func (t *transport) connectExec(ctx context.Context, handshake handshakeFunc) error {
	return t.persist(ctx, func() error {
		stream := t.exec()
		disarm := context.AfterFunc(ctx, func() { stream.Close() })
		err := t.attempt(config.Exec, stream, handshake)
		if !disarm() {
			return cmp.Or(err, context.Cause(ctx))
		}
		return err
	})
}

func (t *transport) attempt(over config.Transport, stream io.ReadWriteCloser, handshake handshakeFunc) error {
	began := time.Now()
	err := handshake(&countedStream{stream, t})
	slog.Debug("connection to the agent", "container", t.session.container, "transport", over, "took", time.Since(began), "error", err)
	if err == nil {
		t.used.Store(&over)
	}
	return err
}

// persist repeats attempt, unless the caller does its own retries.
func (t *transport) persist(ctx context.Context, attempt func() error) error {
	if t.noRetry.Load() {
		return attempt()
	}
	err := t.retry(ctx, attempt)
	if ctx.Err() == nil {
		t.finalErr = err
	}
	return err
}

// exec opens a stream to the agent.
func (t *transport) exec() io.ReadWriteCloser {
	s, relay := t.session, []string{meta.AgentPath, "relay", meta.RunDir}
	if s.State.WindowsPaths {
		relay = platform.WindowsCommand(relay)
	}
	if s.State.TerminalExec { // the agent finds its arguments in the container's environment
		return terminal.Dial(s.Kube.Exec(s.State.Pod, s.container, relay[0]))
	}
	return s.Kube.Exec(s.State.Pod, s.container, relay...)
}

// retry also tries again after a refusal: an API server that has just restarted refuses
// what it will soon allow, and the step is still running in the pod.
func (t *transport) retry(ctx context.Context, attempt func() error) error {
	s, began := t.session, time.Now()
	schedule, notice, relayFailingSince := kube.NewBackOff(s.Timeouts.Reconnect), FirstNotice, began
	for {
		err := attempt()
		if err == nil || ctx.Err() != nil {
			return err
		}
		loss, known := t.loss(ctx, err)
		// The relay exits 1 if the exec works but the agent's socket does not.
		if exit, exited := errors.AsType[exec.CodeExitError](err); !exited || exit.Code != 1 || loss.Restarting {
			relayFailingSince = time.Now()
		}
		switch {
		case loss.Provisional && time.Since(began) < min(stopLag, s.Timeouts.Reconnect):
		case loss.Final:
			return fault.Diagnosed(loss.Finding)
		case agent.Permanent(err) && loss.Restarting:
			return fmt.Errorf("%w; %w", err, fault.Diagnosed(loss.Finding))
		case agent.Permanent(err), kube.IsCredentialPluginError(err), kube.IsLoadError(err):
			return err
		case time.Since(relayFailingSince) > relayTimeout:
			return spec.AuthorError(fmt.Errorf("container %s is running, but its agent cannot be reached: %w: steps must not change %s", s.container, err, meta.RunDir))
		case loss.Restarting:
			err = fmt.Errorf("the kubelet is restarting container %s", s.container)
		}

		if outage := time.Since(began); outage >= notice {
			notice = outage + NoticePeriod
			s.Log.Infof("no connection to pod %s for %.0fs, still trying: %v", s.State.Pod, outage.Seconds(), err)
		}
		if kube.Pause(ctx, schedule, err) {
			continue
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if known {
			err = fmt.Errorf("%w; %w", err, fault.Diagnosed(loss.Finding))
		}
		return fmt.Errorf("gave up on pod %s after %s without a connection (timeouts.reconnect): %w", s.State.Pod, s.Timeouts.Reconnect, err)
	}
}

// loss diagnoses the pod after an attempt has failed with err.
func (t *transport) loss(ctx context.Context, err error) (loss diagnose.Loss, known bool) {
	if apierrors.IsTooManyRequests(err) { // an overloaded API server gets no further request
		return loss, false
	}
	pod, known := t.session.LookUpPod(ctx)
	if !known {
		return loss, false
	}
	return diagnose.LostSince(pod, t.session.container, t.session.restarts()), true
}

type countedStream struct {
	io.ReadWriteCloser
	totals *transport
}

func (s *countedStream) Read(p []byte) (int, error) {
	n, err := s.ReadWriteCloser.Read(p)
	s.totals.received.Add(int64(n))
	return n, err
}

func (s *countedStream) Write(p []byte) (int, error) {
	n, err := s.ReadWriteCloser.Write(p)
	s.totals.sent.Add(int64(n))
	return n, err
}
