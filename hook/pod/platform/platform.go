// Package platform adapts a job pod to the nodes that it runs on: to their operating
// system, and to the limits of a virtual node. It does no I/O.
package platform

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/workspace"
)

// operatingSystems and virtualNodes register every platform, under its value of the
// configuration key pod.os or pod.virtualNode.
var (
	operatingSystems = map[string]platform{
		"linux":   linux{},
		"windows": windows{},
	}
	virtualNodes = map[string]platform{
		"azure":   aci{},
		"fargate": fargate{},
	}
)

// OperatingSystems returns the valid values of Settings.OS.
func OperatingSystems() []string { return slices.Sorted(maps.Keys(operatingSystems)) }

// VirtualNodes returns the values of Settings.VirtualNode that name a platform.
func VirtualNodes() []string { return slices.Sorted(maps.Keys(virtualNodes)) }

// platform is an operating system or a kind of virtual node. A pod has one of the
// first and at most one of the second, and their methods are called in that order.
type platform interface {
	// describe sets the features that the platform has, and clears those that it lacks.
	describe(features *Features, settings Settings)
	// adapt returns the job as it can run there, or says why it cannot.
	adapt(job spec.Job, target Target) (spec.Job, error)
	// finish makes the last changes to the pod, and refuses one that cannot run.
	finish(pod Pod, target Target) (warnings []string, err error)
}

// Settings are the parts of the configuration that platforms depend on.
type Settings struct {
	OS, VirtualNode   string
	WindowsAgentImage string
	// OwnPVC is set if a job that copies its workspace gets a PVC for it.
	OwnPVC        bool
	CloudIdentity bool
}

// Features are what the rest of podhook needs to know about a platform.
type Features struct {
	// UnixUsers is set if processes and files have uids and gids.
	UnixUsers bool
	// WindowsPaths is set if paths in the pod are on drive C; see WindowsCommand.
	WindowsPaths bool
	HostAliases  bool
	PodResources bool
	// GroupOOMKill is set if running out of memory may kill a whole container.
	GroupOOMKill bool
	// StartsInOrder is set if a container starts only after the previous one's postStart hook.
	StartsInOrder bool
	// SingleContainer is set if a pod has one container and no volume. The job's
	// image must then contain the agent.
	SingleContainer bool
	// TerminalExec is set if an exec is only a terminal, and passes no arguments.
	TerminalExec bool
	// OnlyGitLab is set if GitHub's jobs cannot run.
	OnlyGitLab bool
	// AgentImage, if set, replaces the Linux agent image.
	AgentImage string
	// AgentEnv holds variables for each container that runs steps.
	AgentEnv []corev1.EnvVar
	Storage  workspace.Limits
}

// Target is the combination of platforms that a pod is built for.
type Target struct {
	Features
	settings  Settings
	platforms []platform
}

// For returns the target that settings select. Unknown names select nothing.
func For(settings Settings) Target {
	t := Target{settings: settings}
	for _, p := range []platform{operatingSystems[settings.OS], virtualNodes[settings.VirtualNode]} {
		if p != nil {
			p.describe(&t.Features, settings)
			t.platforms = append(t.platforms, p)
		}
	}
	return t
}

// StorageLimits is Features.Storage, with what the runner's own node rules out.
func (t Target) StorageLimits(runner *spec.Runner) workspace.Limits {
	if runner != nil && onFargate(runner.Pod) {
		fargate{}.describe(&t.Features, t.settings)
	}
	return t.Storage
}

// Adapt returns the job as it can run on the target, or says why it cannot.
func (t Target) Adapt(job spec.Job) (_ spec.Job, err error) {
	for _, p := range t.platforms {
		if job, err = p.adapt(job, t); err != nil {
			break
		}
	}
	return job, err
}

// Pod is a finished pod, with what it was built from.
type Pod struct {
	*corev1.Pod
	Job       spec.Job
	Templates []*template.Template
	Layout    workspace.Layout
}

// Finish makes the last changes to the pod, and refuses one that cannot run on the
// target. Since it comes last, no other code needs to know which fields a platform refuses.
func (t Target) Finish(pod Pod) (warnings []string, err error) {
	for _, p := range t.platforms {
		more, err := p.finish(pod, t)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, more...)
	}
	return warnings, nil
}

// refusals collects what a kind of node cannot run.
type refusals struct {
	node string
	errs []error
}

func (r *refusals) add(format string, args ...any) {
	r.errs = append(r.errs, fmt.Errorf("%s cannot run %s", r.node, fmt.Sprintf(format, args...)))
}

func (r *refusals) err() error { return errors.Join(r.errs...) }
