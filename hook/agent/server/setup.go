package server

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/podhook/podhook/hook/agent/process"
	"github.com/podhook/podhook/hook/agent/wire"
)

// savedState lets the agent in a restarted container continue the job. The hook
// cannot repeat the Setup, since it stores none of the job's variables.
type savedState struct {
	Instance string       `json:"instance"`
	Restarts int          `json:"restarts"`
	Setup    wire.Setup   `json:"setup"`
	Network  wire.Network `json:"network"`
	Own      wire.Own     `json:"own"`
}

func (s *Server) statePath() string { return filepath.Join(s.dir, "state.json") }

func (s *Server) setup(request wire.Setup) (wire.ContainerInfo, error) {
	s.applySetup(request)
	s.save() // while the agent still has the user that the container starts with
	if request.RunAs != nil {
		defer s.launcher.Discard()
		if err := switchUser(*request.RunAs); err != nil {
			return wire.ContainerInfo{}, err
		}
	}
	if request.Home != nil {
		s.mu.Lock()
		s.env = mergeEnv(s.env, []string{"HOME=" + chooseHome(process.Getenv(s.env, "HOME"), *request.Home)})
		s.mu.Unlock()
	}
	info := inspectContainer(request.Probe)
	if user := request.RunAs; user != nil && user.KeepUser {
		info.CanChown = canChown(request.Probe, user.UID)
		if !info.CanChown && info.UID == 0 && request.Probe != "" {
			prepareWithoutChown(request.Probe, *user)
		}
	}
	return info, nil
}

func (s *Server) applySetup(request wire.Setup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saved.Setup = request
	s.saved.Instance, s.saved.Restarts = s.identity.Instance, s.identity.Restarts
	s.env = mergeEnv(os.Environ(), request.Env)
	if request.DetachTimeout > 0 {
		s.detachTimeout = request.DetachTimeout
	}
}

func (s *Server) setUpNetwork(request wire.Network) (wire.NetworkResult, error) {
	s.mu.Lock()
	s.saved.Network = request
	s.mu.Unlock()
	s.save()
	return s.network.setUp(request)
}

// save writes the state, if there has been a Setup. Errors are ignored: without
// the file, the hook reports a restart as the end of the job.
func (s *Server) save() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.saved.Instance == "" || s.OnRelease != nil { // an init container's state is of no use to the next container
		return
	}
	data, _ := json.Marshal(s.saved)
	partial := s.statePath() + "." + rand.Text()
	if errors.Join(os.WriteFile(partial, data, 0o600), os.Rename(partial, s.statePath())) != nil {
		_ = os.Remove(partial)
	}
}

// Restore continues the job that an earlier agent in this container served, if
// there was one. It must be called before Serve.
func (s *Server) Restore() error {
	// A step may run as another user than the container starts with, and must not
	// be able to choose the user of later steps.
	if info, err := os.Lstat(s.statePath()); err != nil || !info.Mode().IsRegular() || !ownedBySelf(info) {
		return nil //nolint:nilerr // there is no job to continue
	}
	var saved savedState
	if data, err := os.ReadFile(s.statePath()); err != nil || json.Unmarshal(data, &saved) != nil {
		return nil //nolint:nilerr // the hook refuses this agent, whose instance is new
	}
	s.identity.Instance, s.identity.Restarts = saved.Instance, saved.Restarts+1
	s.saved.Network, s.saved.Own, saved.Setup.Probe = saved.Network, saved.Own, ""
	if user := saved.Setup.RunAs; user != nil {
		user.Dirs = nil // they belong to that user already
	}
	if _, err := s.setup(saved.Setup); err != nil {
		return err
	}
	s.grants.start(saved.Own)
	_, _ = s.network.setUp(saved.Network) // a port that is taken now is no reason to stop
	return nil
}
