package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/podhook/podhook/hook/agent/direct"
	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/job/session"
	"github.com/podhook/podhook/hook/kube"
)

// DialCommand is the argument on which the runner's binary must call Dial.
const DialCommand = "dial"

const (
	// dialAttempts gives a NetworkPolicy time to admit the new pod.
	dialAttempts = 3
	// maxDialMessage bounds Dial's input and output.
	maxDialMessage = 16 << 10
)

// dialResult is what Dial writes.
type dialResult struct {
	// Failure is empty if a connection was made.
	Failure string `json:"failure"`
}

// Dial tests a direct connection for a doctor outside this pod. It reads a direct.Endpoint.
func Dial(ctx context.Context, in io.Reader, out io.Writer) error {
	var endpoint direct.Endpoint
	if err := json.NewDecoder(io.LimitReader(in, maxDialMessage)).Decode(&endpoint); err != nil {
		return fmt.Errorf("podhook doctor starts this command itself: %w", err)
	}
	return json.NewEncoder(out).Encode(dial(ctx, endpoint))
}

func dial(ctx context.Context, endpoint direct.Endpoint) dialResult {
	for attempts, schedule := 1, kube.NewBackOff(0); ; attempts++ {
		conn, err := endpoint.Dial(ctx)
		if err == nil {
			conn.Close()
			return dialResult{}
		}
		if attempts == dialAttempts || !kube.Pause(ctx, schedule, nil) {
			return dialResult{err.Error()}
		}
	}
}

func (e *checker) checkTransport(ctx context.Context) []Result {
	defer e.agentPod.Disconnect()
	setting, outside := e.settings.Agent.Transport, e.runner != nil && !e.inside
	if reason := job.WhyExec(setting, &e.sample.copyPod.Pod.Spec, outside || job.InPod(e.Getenv)); reason != "" {
		return []Result{ok("jobs use exec: %s", reason)}
	}
	unknown := unchecked("agent.transport is %s, but whether the runner can connect directly to job pods is unknown", setting)
	switch {
	case !e.agentWorks:
		return []Result{unknown.withDetails("the test needs a probe pod")}
	case e.fromTemplate:
		return []Result{unknown.withAdvice("Name a running runner pod.")}
	}
	endpoint, err := probeEndpoint(ctx, e.agentPod)
	var tried dialResult
	if err == nil && outside {
		tried, err = e.dialFromRunner(ctx, endpoint)
	} else if err == nil {
		tried = dial(ctx, endpoint)
	}
	switch {
	case err != nil:
		return []Result{unknown.withError(err).withAdvice(insideAdvice)}
	case tried.Failure == "":
		return []Result{ok("jobs use a direct connection: the runner reached a probe pod at %s", endpoint.Addresses[0])}
	}
	r := note("jobs use exec: the runner cannot connect to a probe pod")
	if setting == config.Direct {
		r = failure("agent.transport is direct, but the runner cannot connect to a probe pod")
	}
	return []Result{r.withDetails(tried.Failure).withAdvice("To keep steps and files out of the API server, %s.", session.DirectAdvice())}
}

func probeEndpoint(ctx context.Context, pod probe) (endpoint direct.Endpoint, err error) {
	if endpoint.Identity, err = direct.NewIdentity(); err != nil {
		return endpoint, err
	}
	ips := session.PodIPs(pod.Pod)
	endpoint.Listener, err = pod.Agent.Listen(ctx, wire.Listen{Client: endpoint.Fingerprint(), IPs: ips})
	if endpoint.Addresses = direct.InPod(endpoint.Addresses, ips); err == nil && len(endpoint.Addresses) == 0 {
		err = errors.New("the agent listens on none of the probe pod's IPs")
	}
	return endpoint, err
}

// dialFromRunner runs Dial in the runner's container.
func (e *checker) dialFromRunner(ctx context.Context, endpoint direct.Endpoint) (tried dialResult, err error) {
	pod := e.runner.Pod
	stream := e.client.In(pod.Namespace).Exec(pod.Name, e.runner.Container.Name, e.runner.Binary, DialCommand)
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { stream.Close() })()
	_ = json.NewEncoder(stream).Encode(endpoint) // if this fails, so does the read
	if err := json.NewDecoder(io.LimitReader(stream, maxDialMessage)).Decode(&tried); err != nil {
		return tried, fmt.Errorf("running podhook in pod %s: %w", pod.Name, err)
	}
	return tried, nil
}
