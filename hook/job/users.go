package job

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/hook/spec/docker"
)

// resolveUsers returns the plan for a pod whose containers run as the users that they
// name. Kubernetes takes only IDs, so the running pod is asked what its images call them.
func (s *starter) resolveUsers(ctx context.Context) (*Plan, error) {
	if err := s.job.WaitForAgent(ctx, s.waiter); err != nil { // also compares the versions
		return nil, err
	}
	in := s.plan.input
	in.Users = map[string]docker.User{}
	for _, container := range slices.Sorted(maps.Keys(s.plan.UnknownUsers)) {
		name := s.plan.UnknownUsers[container]
		user, err := askAgent[wire.User](ctx, s.Deps, s.state.Pod, container, s.Config.Timeouts.HeartbeatDeadline, []string{meta.AgentPath, "user", name})
		if err != nil {
			return nil, fmt.Errorf("looking up the user %s in container %s: %w", name, container, err)
		}
		if user.Error != "" {
			return nil, fault.Config(spec.AuthorError(fmt.Errorf("the image of container %s has no --user %s (%.200s): "+
				"use names from its /etc/passwd and /etc/group, or numbers", container, name, user.Error)))
		}
		in.Users[container] = docker.User{UID: user.UID, GID: user.GID}
		s.Log.Infof("--user %s is UID %d in container %s; replacing the pod, which a numeric --user avoids", name, user.UID, container)
	}
	next, err := s.plan.build(in)
	if err != nil {
		return nil, fault.Config(err)
	}
	return &next, nil
}
