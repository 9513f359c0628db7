package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job/background"
	"github.com/podhook/podhook/hook/job/session"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/pod"
	"github.com/podhook/podhook/hook/spec"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podhook/podhook/hook/agent"
	"github.com/podhook/podhook/hook/agent/forward"
	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/kube"
)

// The steps of a job that has only services run on the runner, while no podhook call
// is running. So a background process, the forwarder, forwards their
// connections from the runner's loopback interface to the pod's agent.

// ForwardCommand is the argument on which the running binary must call Forward.
const ForwardCommand = "forward"

// forwarderPoll is how often a forwarder checks its connection.
const forwarderPoll = time.Second

// forwardRequest is what a forwarder reads from its standard input.
type forwardRequest struct {
	Namespace, Pod, Instance string
	UID                      types.UID
	Direct                   *state.Direct
	Transport                config.Transport
	Heartbeat                wire.Heartbeat
	// DialTimeout is how long a new connection waits for the pod to be reached.
	DialTimeout time.Duration
	Dir         state.Dir
	Services    []forwardedService
}

type forwardedService struct {
	Label string
	Ports []pod.Published
}

// forwardReply is all that a forwarder writes to its standard output.
type forwardReply struct {
	// Services are those of the request, with each host port chosen.
	Services []forwardedService
	Error    string
}

// startForwarder chooses the services' host ports, which are listening when it returns.
func (s *starter) startForwarder(ctx context.Context) error {
	request := forwardRequest{
		Namespace: s.Kube.Namespace(), Pod: s.State.Pod, UID: s.State.UID, Instance: s.State.Instance, Direct: s.State.Direct,
		Transport: s.Transport, Heartbeat: s.Heartbeat(), DialTimeout: s.Timeouts.Reconnect, Dir: s.Dir,
	}
	ports := 0
	for _, service := range s.services {
		request.Services = append(request.Services, forwardedService{service.Label, service.Published})
		ports += len(service.Published)
	}
	if ports == 0 {
		return nil
	}
	reply, err := spawnForwarder(ctx, request)
	if err != nil {
		return fmt.Errorf("starting the process that forwards the services' ports: %w", err)
	}
	if reply.Error != "" {
		return spec.AuthorError(errors.New(reply.Error))
	}
	for i, service := range reply.Services {
		s.services[i].Published = service.Ports
	}
	return nil
}

func spawnForwarder(ctx context.Context, request forwardRequest) (reply forwardReply, err error) {
	cmd, output, err := background.Start(request.Dir, ForwardCommand, request)
	if err != nil {
		return reply, err
	}
	defer output.Close()
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	if err = json.NewDecoder(output).Decode(&reply); err != nil || reply.Error != "" {
		_, _ = cmd.Process.Kill(), cmd.Wait() // the reply, or its lack, is the result
	}
	return reply, err
}

// Forward is the forwarder's main function. It returns when the pod is gone or
// ctx ends; a lost connection to the agent only breaks the connections that are open.
func Forward(ctx context.Context, in io.Reader, out io.Writer) error {
	var request forwardRequest
	if err := background.ReadRequest(in, &request); err != nil {
		return err
	}
	var client *agent.Client
	registration, err := background.Register(request.Dir)
	if err == nil {
		defer registration.Close()
		client, err = request.start(ctx)
	}
	reply := forwardReply{Services: request.Services}
	if err != nil {
		reply.Error = err.Error()
	}
	if err := errors.Join(err, json.NewEncoder(out).Encode(reply)); err != nil {
		return err
	}
	for ; ctx.Err() == nil; kube.Sleep(ctx, forwarderPoll) {
		if _, err := client.Connect(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r forwardRequest) start(ctx context.Context) (*agent.Client, error) {
	// Without Timeouts.Reconnect, the session retries for as long as the pod exists.
	timeouts := config.Timeouts{Heartbeat: r.Heartbeat.Period, HeartbeatDeadline: r.Heartbeat.Deadline}
	deps := session.Deps{Kube: kube.Lazy(kube.DefaultConfig(r.Namespace)), Log: joblog.NewPlain(io.Discard), Timeouts: timeouts, Transport: r.Transport, Dir: r.Dir}
	client := session.Open(deps, &state.Job{Pod: r.Pod, UID: r.UID, Instance: r.Instance, Direct: r.Direct}).Agent
	return client, listenAll(r.Services, func(target wire.Port) (io.ReadWriteCloser, error) {
		ctx, cancel := context.WithTimeout(ctx, r.DialTimeout)
		defer cancel()
		return client.Dial(ctx, target)
	})
}

// listenAll listens on every host port, for the life of the process. Fixed ports go
// first, so that a range does not take one.
func listenAll(services []forwardedService, dial func(wire.Port) (io.ReadWriteCloser, error)) error {
	for _, fixed := range []bool{true, false} {
		for _, service := range services {
			for i, p := range service.Ports {
				if p.Fixed() != fixed {
					continue
				}
				if err := listen(&service.Ports[i], func() (io.ReadWriteCloser, error) { return dial(p.Target) }); err != nil {
					return fmt.Errorf("service %s: mapping its port %s on the runner: %w: %s", service.Label, p.Target, err, portAdvice)
				}
			}
		}
	}
	return nil
}

// listen takes the first free port of the range. If any will do, it tries the
// container's own number and then leaves the choice to the system.
func listen(p *pod.Published, dial forward.Dialer) (err error) {
	var numbers []int
	for n := p.First; n <= p.Last; n++ {
		numbers = append(numbers, n)
	}
	if p.First == 0 {
		numbers = []int{p.Target.Number, 0}
	}
	for _, n := range numbers {
		var listener *forward.Listener
		if listener, err = forward.Listen(wire.Port{Protocol: p.Target.Protocol, Number: n}, dial); err == nil {
			p.First, p.Last = listener.Port, listener.Port
			break
		}
	}
	return err
}
