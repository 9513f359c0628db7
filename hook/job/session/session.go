// Package session is one call's connection to the agent in a running job pod. It hides
// lost connections, and explains a lost pod or container from the pod's status.
package session

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podhook/podhook/hook/agent"
	"github.com/podhook/podhook/hook/agent/console"
	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/workspace"
)

// lookupTimeout bounds a request for the pod's status that is only for a diagnosis.
const lookupTimeout = 5 * time.Second

// Deps is what a Session needs from its caller.
type Deps struct {
	Kube      *kube.Client
	Log       joblog.Log
	Timeouts  config.Timeouts
	Transport config.Transport
	Dir       state.Dir
}

// Session reaches one container's agent. It connects when it is first used.
type Session struct {
	Deps
	State *state.Job
	Agent *agent.Client
	// Stats are added to the job's by Close.
	Stats state.Stats
	// Console is attached to the commands that Exec runs.
	Console console.Console

	container  string
	transport  *transport
	copying    copyTimer
	peekFailed atomic.Bool
}

// Open returns a session with the agent that runs the job's steps.
func Open(deps Deps, job *state.Job) *Session {
	return open(deps, job, job.AgentContainer(), job.Instance)
}

// OpenHelper returns a session with the agent in the job's helper container.
func OpenHelper(deps Deps, job *state.Job) *Session {
	return open(deps, job, meta.HelperContainer, job.HelperInstance)
}

func open(deps Deps, job *state.Job, container, instance string) *Session {
	s := &Session{Deps: deps, State: job}
	s.use(container, instance)
	return s
}

func (s *Session) use(container, instance string) {
	s.container, s.transport = container, &transport{session: s, instance: instance}
	s.Agent = agent.NewClient(s.transport, s.Heartbeat(), instance)
}

// Heartbeat is the configured heartbeat of a connection to an agent.
func (d Deps) Heartbeat() wire.Heartbeat {
	return wire.Heartbeat{Period: d.Timeouts.Heartbeat, Deadline: d.Timeouts.HeartbeatDeadline}
}

// SwitchTo ends the connection, and uses the agent in another container from now on.
func (s *Session) SwitchTo(container string) {
	s.disconnect()
	s.State.Container, s.State.Instance = container, ""
	s.use(container, "")
}

// Close ends the connection. The job's processes keep running.
func (s *Session) Close() {
	s.disconnect()
	s.Stats.Usage.Copying = s.copying.add(0)
	s.Dir.AddStats(s.Stats)
}

func (s *Session) disconnect() {
	_ = s.Agent.Close() // no request is under way
	s.transport.endBackground()
	if used := s.transport.used.Load(); used != nil {
		s.Stats.Transport = string(*used)
	}
	s.Stats.Fallbacks += s.transport.direct.fallbacks
	s.Stats.Reconnects += s.Agent.Reconnects()
	s.Stats.BytesSent += s.transport.sent.Load()
	s.Stats.BytesReceived += s.transport.received.Load()
}

// ConnectOnce is Agent.Connect without retries, for a caller that does its own.
func (s *Session) ConnectOnce(ctx context.Context) (instance string, err error) {
	s.transport.noRetry.Store(true)
	defer s.transport.noRetry.Store(false)
	return s.Agent.Connect(ctx)
}

// IsDirect reports whether the latest connection was direct.
func (s *Session) IsDirect() bool {
	used := s.transport.used.Load()
	return used != nil && *used == config.Direct
}

// GiveUp makes every later attempt to connect fail at once with cause.
func (s *Session) GiveUp(cause error) { s.transport.finalErr = cause }

// Path returns the path of a state file that belongs to this pod, and not to an
// earlier one of the same name.
func (s *Session) Path(elements ...string) string {
	return s.Dir.Path(append([]string{string(s.State.UID)}, elements...)...)
}

// GetPod reads the job's pod. It returns nil if that is gone.
func (s *Session) GetPod(ctx context.Context) (*corev1.Pod, error) {
	pod, err := s.Kube.Pods().Get(ctx, s.State.Pod)
	if apierrors.IsNotFound(err) || err == nil && pod.UID != s.State.UID {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return pod, nil
}

// LookUpPod is GetPod for a diagnosis, which is not worth a long wait. If the API server
// does not answer, known is false.
func (s *Session) LookUpPod(ctx context.Context) (pod *corev1.Pod, known bool) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	pod, err := s.GetPod(ctx)
	return pod, err == nil
}

// PeekPod returns the job's pod, or nil if one request does not get it. It is for a
// step that has its result, and that an outage of the API server must not hold up.
func (s *Session) PeekPod(ctx context.Context) *corev1.Pod {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	pod, err := s.Kube.Pods().GetOnce(ctx, s.State.Pod)
	s.peekFailed.Store(err != nil)
	if err != nil || pod.UID != s.State.UID {
		return nil
	}
	return pod
}

// PeekFailed reports whether the latest PeekPod got an error, so that other requests that
// only explain a step's result are not worth their retries.
func (s *Session) PeekFailed() bool { return s.peekFailed.Load() }

// Files returns the pod as a workspace.Workspace uses it.
func (s *Session) Files() workspace.Pod { return files{s.Agent, &s.copying, s.IsDirect} }

type files struct {
	*agent.Client
	copying  *copyTimer
	isDirect func() bool
}

func (f files) StopSteps(ctx context.Context) error { return f.Stop(ctx, wire.Stop{}) }

func account(user workspace.User) wire.Account { return wire.Account{UID: user.UID, GID: user.GID} }

func (f files) Own(ctx context.Context, r workspace.OwnRequest) error {
	request := wire.Own{Dirs: r.Dirs, Mounted: r.Mounted, Workspace: r.Workspace, Home: r.Home}
	if r.For != nil {
		request.For = new(account(*r.For))
	}
	if r.Runner != nil {
		request.Runner = new(account(*r.Runner))
	}
	return f.Client.Own(ctx, request)
}

func (f files) Grant(ctx context.Context, root string, paths []string, user workspace.User) error {
	return f.Client.Grant(ctx, root, paths, account(user))
}

func (f files) Share(ctx context.Context, r workspace.ShareRequest) error {
	return f.Client.Share(ctx, wire.Share{Action: r.Action, Dirs: r.Dirs, Skip: r.Skip, User: account(r.User), Done: r.Done})
}

func (f files) Chown(ctx context.Context, root string, user workspace.User, skipUIDs []int) error {
	return f.Client.Chown(ctx, wire.Chown{Root: root, Account: account(user), SkipUIDs: skipUIDs})
}
