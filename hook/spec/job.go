// Package spec describes what a job asks for, as plain values. A front end builds a
// Job from its CI system's request. Nothing here has been checked against the
// administrator's settings: package policy does that.
package spec

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/spec/docker"
	"github.com/podhook/podhook/workspace"
	"github.com/podhook/podhook/workspace/workflow"
)

// Job describes a job, or one container action.
type Job struct {
	// Runner is the pod that podhook runs in, or nil.
	Runner *Runner
	// RunnerProcess, if set, lets a later job tell whether the runner of this one has ended.
	RunnerProcess string
	// Container runs the steps.
	Container
	// Entrypoint, if set, starts that container and runs the agent as its arguments.
	Entrypoint *Entrypoint
	Helper     *Helper
	Services   []Service
	// Ports are those that steps may listen on, in the syntax of `docker run -p`. They are
	// not published, but the agent leaves them free.
	Ports []string
	// ServicesOnly marks a job whose steps run on the runner, where its services'
	// ports are then forwarded. It has no Container and no Dirs.
	ServicesOnly bool
	// Action is set if the pod runs a container action.
	Action *Action

	Dirs workspace.Dirs
	// Checkout replaces Dirs for a job that checks out its own files.
	Checkout *workspace.Checkout
	// Exclude holds the author's patterns for what is not copied back.
	Exclude []string
	// Workflow says what the runner itself does in the workspace; see workspace.CopySettings.
	Workflow *workflow.Job
	// LocalDir marks a workspace that is a user's own directory; see workspace.CopySettings.
	LocalDir bool

	// Scope is the trust.Identity.Scope of the job's pooled volumes, and FreshVolumes names
	// those that are to start empty.
	Scope, FreshVolumes string

	// PodName, if set, is the pod's name, unless it locks a reusable checkout or a pooled PVC.
	PodName string
	// NodeSelector holds defaults that a template may override.
	NodeSelector map[string]string
	Overwrites   Overwrites
	// Expand, if set, applies to the pod templates.
	Expand Expander
	// Trace says where the job comes from, such as "repository". Each entry
	// becomes a label and an annotation.
	Trace map[string]string
	// Lifetime, if set, is the longest that the CI system lets the job run.
	Lifetime time.Duration
	// Expires, if set, is when the job is certain to be over, so that gc may remove it.
	Expires time.Time
}

// Containers returns the job's own container and then those of its services.
func (j Job) Containers() []Container {
	all := []Container{j.Container}
	for _, service := range j.Services {
		all = append(all, service.Container)
	}
	return all
}

// Container is what the job's own container and its services have in common.
type Container struct {
	Image string
	// Approved marks an image that the administrator chose, so it is always allowed.
	Approved bool
	// PullPolicies, in GitLab's spelling, are tried in order.
	PullPolicies []string
	// Env holds NAME=value pairs. No value appears in the pod's spec.
	Env         []string
	Credentials []RegistryCredentials

	// Options that are not allowed are ignored, with a warning. Those for names,
	// ports, health checks and variables are for the front end to read.
	Options docker.Options
	// Volumes, User and Resources fail the job if they are not allowed.
	Volumes   []docker.Mount
	User      *docker.User
	Resources []Resource
}

// RegistryCredentials are used to pull images from one registry.
type RegistryCredentials struct {
	// Server is the registry's host; empty means Docker Hub.
	Server             string
	Username, Password string
}

// Entrypoint is a command that ends by running its arguments.
type Entrypoint struct {
	// Argv is empty for the image's own entrypoint.
	Argv []string
}

// Helper is a second container for steps, with tools that the job's image need not
// have. Templates patch it as "$helper".
//
// Unless the templates name a user, it runs as root, and its files are chowned to the
// job's user. Where that is not possible, it switches to the job's user.
type Helper struct {
	Image      string
	PullPolicy corev1.PullPolicy
	// WorldWritable lets every user write the files that it creates.
	WorldWritable bool
	// Variants, if set, has other images for other kinds of node.
	Variants *ImageVariants
	// Defaults are the container's resources before templates and Resources apply.
	// BuiltIn is set if they are podhook's own rather than the administrator's.
	Defaults  corev1.ResourceRequirements
	BuiltIn   bool
	Resources []Resource
}

// ImageVariants picks an image by the value that the pod selects for a node label.
type ImageVariants struct {
	Label  string
	Images map[string]string
	// Warning, if set, is logged if the pod selects none of those values.
	Warning string
}

// Action is a step that runs in an image of its own.
type Action struct {
	// Entrypoint and Args follow Docker's rules: without an Entrypoint the image's
	// runs, and without Args too it gets the image's command.
	Entrypoint string
	Args       []string
	Dir        string
	// ServiceHosts are the host names of the job's services, which listen at ServiceIP.
	ServiceIP    string
	ServiceHosts []string
	// Dockerfile is set if the action's image has to be built.
	Dockerfile *Dockerfile
	// Architecture and PullSecret, if set, are what a built image needs to run.
	Architecture, PullSecret string
}

// Dockerfile is the source of an action's image. Its directory is the build context.
type Dockerfile struct {
	// Action is the action's name, for messages.
	Action string
	// Path is the runner's.
	Path string
	// Cache, if set, is a directory outside the work directory that Path may lead into.
	Cache string
}

// Variable is a pipeline variable. Messages quote its Name.
type Variable struct{ Name, Value string }

// Resource asks for a request, a limit or both. An empty value asks for nothing.
type Resource struct {
	Name           corev1.ResourceName
	Request, Limit Variable
}

// Overwrites are changes to the whole pod, as GitLab's KUBERNETES_* variables ask for them.
type Overwrites struct {
	// Values are written as key=value.
	NodeSelector, Labels, Annotations []Variable
	// Values are written as key[=value][:effect].
	Tolerations    []Variable
	ServiceAccount Variable
	Resources      []Resource
}
