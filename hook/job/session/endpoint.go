package session

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/agent"
	"github.com/podhook/podhook/hook/agent/direct"
	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/kube"
)

// pathStatus is what the job's calls have found out about the direct path to an agent.
type pathStatus string

const (
	// untested: no connection has been made yet, or has had the time to fail.
	untested pathStatus = "untested"
	// preferred: the last connection was direct.
	preferred pathStatus = "preferred"
	// backup: the path has failed after it worked, and is tried only if exec fails too.
	backup pathStatus = "backup"
	// unreachable: the path has never worked, and is not tried again.
	unreachable pathStatus = "unreachable"
)

// endpoint is what calls share about one agent's listener. It has the runner's private key.
type endpoint struct {
	direct.Endpoint
	// Restarts is the agent's count at the key exchange. A restarted agent has no key or listener.
	Restarts int        `json:"restarts"`
	Status   pathStatus `json:"status"`
}

func (s *Session) endpointFile() string { return s.Path("direct-" + s.container + ".json") }

// loadEndpoint returns an unreachable endpoint if no keys have been exchanged.
func (s *Session) loadEndpoint() (e endpoint) {
	if data, err := os.ReadFile(s.endpointFile()); err != nil || json.Unmarshal(data, &e) != nil {
		return endpoint{Status: unreachable}
	}
	return e
}

// saveEndpoint is atomic, since calls may run concurrently.
func (s *Session) saveEndpoint(e endpoint) error {
	data, _ := json.Marshal(e) // it always encodes
	partial := s.endpointFile() + "." + rand.Text()
	err := errors.Join(os.MkdirAll(s.Path(), 0o700), os.WriteFile(partial, data, 0o600))
	if err == nil {
		err = os.Rename(partial, s.endpointFile())
	}
	if err != nil {
		_ = os.Remove(partial)
		return fmt.Errorf("saving the job's key: %w", err)
	}
	return nil
}

// firstEndpoint exchanges keys with an agent that has run nothing of the job's. The pod's
// status can lag a second behind its containers, and is waited for only if it has to be.
func (s *Session) firstEndpoint(ctx context.Context) (endpoint, error) {
	id, err := direct.NewIdentity()
	if err != nil {
		return endpoint{}, err
	}
	if settings := s.State.Direct; len(settings.IPs) > 0 || !settings.HostNetwork {
		if e, err := s.exchangeKeys(ctx, s.Agent, id, settings.IPs); err != nil || len(e.Addresses) > 0 {
			return e, err
		}
	}
	return s.currentEndpoint(ctx, s.Agent, id)
}

// currentEndpoint exchanges keys for the IPs that the pod has now, which a new sandbox changes.
func (s *Session) currentEndpoint(ctx context.Context, client *agent.Client, id direct.Identity) (endpoint, error) {
	for began, schedule := time.Now(), kube.NewBackOff(statusLag); ; {
		pod, _ := s.LookUpPod(ctx)
		if ips := PodIPs(pod); len(ips) > 0 {
			return s.exchangeKeys(ctx, client, id, ips)
		}
		if !kube.Pause(ctx, schedule, nil) {
			return endpoint{}, fmt.Errorf("the pod's status shows no IP after %.0fs", time.Since(began).Seconds())
		}
	}
}

func (s *Session) exchangeKeys(ctx context.Context, client *agent.Client, id direct.Identity, ips []netip.Addr) (endpoint, error) {
	listener, err := client.Listen(ctx, wire.Listen{Client: id.Fingerprint(), IPs: ips, AvoidPorts: s.State.Direct.AvoidPorts})
	if len(ips) > 0 {
		listener.Addresses = direct.InPod(listener.Addresses, ips)
	} else {
		listener.Addresses = direct.InNetwork(listener.Addresses, direct.InterfaceIPs())
	}
	slog.Debug("key exchange", "container", s.container, "podIPs", ips, "addresses", listener.Addresses, "error", err)
	return endpoint{direct.Endpoint{Identity: id, Listener: listener}, client.Restarts(), untested}, err
}

// PodIPs returns the IPs in the status of a pod, which may be nil.
func PodIPs(pod *corev1.Pod) (ips []netip.Addr) {
	if pod == nil {
		return nil
	}
	for _, podIP := range pod.Status.PodIPs {
		if ip, err := netip.ParseAddr(podIP.IP); err == nil {
			ips = append(ips, ip)
		}
	}
	return ips
}
