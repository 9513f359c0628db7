package platform

import "github.com/podhook/podhook/hook/spec"

// linux is an ordinary node, which runs the pod as it is built.
type linux struct{}

func (linux) describe(features *Features, _ Settings) {
	*features = Features{UnixUsers: true, HostAliases: true, PodResources: true, GroupOOMKill: true, StartsInOrder: true}
}

func (linux) adapt(job spec.Job, _ Target) (spec.Job, error) { return job, nil }

func (linux) finish(Pod, Target) ([]string, error) { return nil, nil }
