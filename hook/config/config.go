// Package config reads podhook's settings: the defaults, then one optional
// YAML file, then the environment. The caller applies flags with Override.
//
// The structs are the schema. A field's tags give its key (yaml), its environment
// variable (env) and the rule that its value must meet (rule). The first paragraph
// of its comment is its description for users, and may end with "Default: TEXT."
// where Default has no value for it. After changing a setting, run `go generate`
// to rewrite docs/config.schema.json and docs/reference/configuration.md.
package config

import (
	"time"

	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/workspace"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// Version is the newest file format that this build reads.
	Version = 1
	// PathVariable names the file when no flag does.
	PathVariable = "PODHOOK_CONFIG"
	// StateDirVariable overrides Config.StateDir.
	StateDirVariable = "PODHOOK_STATE_DIR"
)

// Config holds all settings. An empty string means that the caller derives the value at run time.
type Config struct {
	// Version is the file format, which is `1`. It is required unless the file is empty.
	// Default: none.
	Version int `yaml:"version"`
	// Namespace is the namespace in which job pods are created.
	// Default: the runner's.
	Namespace string `yaml:"namespace" env:"ACTIONS_RUNNER_KUBERNETES_NAMESPACE" rule:"label"`
	// StateDir is the directory in which the hook keeps its state between calls. It must be
	// outside the work directory, which jobs can write to.
	// Default: `/tmp/podhook-UID`; for `podhook run`, the user's cache directory.
	StateDir string `yaml:"stateDir" env:"PODHOOK_STATE_DIR" rule:"path"`
	// RecordFile is the file to which each job's JSON record is appended. `/dev/null` turns
	// records off.
	// Default: the runner container's log; none for `podhook run` or a GitLab runner outside a
	// cluster.
	RecordFile string `yaml:"recordFile" env:"PODHOOK_RECORD_FILE" rule:"path"`
	// Agent configures the containers that run podhook's own image, and the connection to them.
	Agent Agent `yaml:"agent"`
	// Pools maps a name to a set of PVCs that jobs lease and return. They need the RBAC
	// permissions in `examples/pools/rbac.yaml`.
	Pools   Pools `yaml:"pools"`
	Profile `yaml:",inline"`
	// Profiles maps a name to settings that a job selects with `PODHOOK_PROFILE`. A profile can
	// set `workspace`, `pod`, `identity`, `timeouts`, `allowedFor`, `allow`, `volumes`, `actions` and `gitlab`.
	Profiles Profiles `yaml:"profiles"`

	// ProfileName is set once WithProfile has replaced Profile.
	ProfileName string `yaml:"-"`
	// Warnings name the variables that were ignored, for the job's log.
	Warnings []string `yaml:"-"`
}

// Profile holds the settings that can differ from job to job.
type Profile struct {
	// Workspace configures how a job gets its files.
	Workspace Workspace `yaml:"workspace"`
	// Pod configures the job pod.
	Pod Pod `yaml:"pod"`
	// Identity gives job pods a cloud identity, which is experimental. In a profile, these three
	// keys replace the top-level ones together.
	Identity Identity `yaml:"identity"`
	// Timeouts limits podhook's waits. The variables hold a number of seconds or milliseconds and
	// are parsed as in GitHub's hook: only the leading digits count, so `10m` is 10, and a value
	// that is not a number above 0 is ignored. Both cases give a warning.
	Timeouts Timeouts `yaml:"timeouts"`
	// AllowedFor limits which jobs may use a profile or, at the top level, the runner. A job must
	// meet every key that is set.
	AllowedFor AllowedFor `yaml:"allowedFor" rule:"notNull"`
	// Allow limits what a job may request. The limits apply to each container. Except for
	// `images`, a key that is unset allows nothing.
	Allow Allow `yaml:"allow"`
	// Volumes maps a host path or a volume name, as a job writes it, to a volume of the pod
	// template or to a pool.
	Volumes Mappings `yaml:"volumes"`
	// Actions configures container actions.
	Actions Actions `yaml:"actions"`
	// GitLab applies only to GitLab jobs.
	GitLab GitLab `yaml:"gitlab"`
}

// Workspace says how a job gets its files.
type Workspace struct {
	// Strategy is how the job pod gets the workspace.
	Strategy workspace.Kind `yaml:"strategy" env:"PODHOOK_WORKSPACE"`
	// Claim is the PVC that holds the runner's work directory.
	// Default: from the runner pod's spec.
	Claim string `yaml:"claim" env:"ACTIONS_RUNNER_CLAIM_NAME" rule:"subdomain"`
	// FallbackAfter is how long the PVC may delay a pod under `auto`, before a pod that uses
	// `copy` replaces it. It also limits the wait for a pool's PVC, under every strategy.
	FallbackAfter time.Duration `yaml:"fallbackAfter" rule:"positive"`
	Copy          Copy          `yaml:"copy"`
	ToolCache     ToolCache     `yaml:"toolCache"`
}

// Copy tunes workspace.Copy.
type Copy struct {
	// Exclude lists paths that stay in the pod, in gitignore syntax; `!` includes a path again.
	// Quote a pattern that starts with `*` or `!`.
	Exclude []string `yaml:"exclude"`
	// HeavyFiles keeps a git-ignored directory in the pod if it has more files than this.
	HeavyFiles int `yaml:"heavyFiles" rule:"positive"`
	// HeavySize keeps a git-ignored directory in the pod if it is larger than this.
	HeavySize resource.Quantity `yaml:"heavySize" rule:"bytes"`
	// MaxFiles is the maximum number of entries in one transfer.
	MaxFiles int `yaml:"maxFiles" rule:"positive"`
	// MaxSize is the maximum size of one transfer.
	MaxSize resource.Quantity `yaml:"maxSize" rule:"bytes"`
	Volume  Volume            `yaml:"volume"`
}

// Volume is the pod's workspace under workspace.Copy: an emptyDir, limited to
// Size unless that is zero, or with StorageClass a PVC of that size.
type Volume struct {
	// Size is the size limit of the pod's emptyDir or, with `storageClass`, the size of its PVC.
	// Default: no limit.
	Size resource.Quantity `yaml:"size" rule:"bytesOrZero"`
	// StorageClass gives each job its own PVC of this StorageClass. It requires `size`.
	StorageClass string `yaml:"storageClass" rule:"subdomain"`
	// Pool gives each job an empty directory on a PVC of this pool, in place of `storageClass`.
	Pool string `yaml:"pool" rule:"pool"`
}

// Agent describes the containers that run the agent's image.
type Agent struct {
	// Image is the image from which the agent is copied into job pods.
	// Default: the image that installed podhook in the runner pod.
	Image string `yaml:"image" env:"PODHOOK_AGENT_IMAGE" rule:"image"`
	// ImagePullPolicy is the pull policy for the agent image.
	// Default: Kubernetes' default.
	ImagePullPolicy corev1.PullPolicy `yaml:"imagePullPolicy"`
	// WindowsImage is the agent image for Windows pods.
	WindowsImage string `yaml:"windowsImage" env:"PODHOOK_WINDOWS_AGENT_IMAGE" rule:"image"`
	// Resources sets `requests` and `limits` (`cpu`, `memory`, `ephemeral-storage`) for the
	// containers that run the agent image. A value replaces all the defaults, and `{}` removes
	// them. The defaults adapt to the job's QoS class and to the namespace's LimitRanges.
	Resources corev1.ResourceRequirements `yaml:"resources"`
	// PostStart copies the agent in a postStart hook where that is quicker than an init
	// container. Turn it off if something needs `job` to be the pod's first container.
	PostStart bool `yaml:"postStart"`
	// Transport is how the runner reaches the agent: `direct` over the pod network, `exec` through
	// the API server, or `auto`, which is direct where that works.
	Transport Transport `yaml:"transport" env:"PODHOOK_AGENT_TRANSPORT"`
}

// Pod configures the pods that podhook creates.
type Pod struct {
	// OS is the job pod's operating system. `windows` is experimental and only for GitLab.
	OS OS `yaml:"os"`
	// VirtualNode keeps pods within the limits of Azure virtual nodes or Fargate. It is
	// experimental.
	VirtualNode VirtualNode `yaml:"virtualNode"`
	// Template is a pod template, written inline.
	Template *template.Template `yaml:"template"`
	// TemplateFile is a file with a pod template. It applies after `pod.template`.
	TemplateFile string `yaml:"templateFile" env:"ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE" rule:"path"`
	// Deadline is when Kubernetes stops a pod that was never deleted, or `off`. The default is
	// just over GitHub's five-day limit for a job.
	//
	// It is zero when it is off.
	Deadline time.Duration `yaml:"deadline" rule:"positiveOrOff"`
	// ServiceAccount is the job pod's ServiceAccount. Without one, the pod gets no API token.
	ServiceAccount string `yaml:"serviceAccount" rule:"subdomain"`
	// KeepFailed is how long a failed pod is kept for inspection.
	KeepFailed time.Duration `yaml:"keepFailed"`
	// GPUResource is the extended resource that `--gpus` requests.
	GPUResource string `yaml:"gpuResource" rule:"resource"`
	// Inherit copies settings from the runner pod. Its ServiceAccount is never inherited, since
	// that can create pods.
	Inherit Inherit `yaml:"inherit"`

	// Base holds the top-level settings in a named profile. Their templates apply first,
	// so that a profile that adds a node selector keeps the top-level securityContext.
	Base *Pod `yaml:"-"`
	// Files, if set, is the Snapshot through which TemplateFile is read.
	Files Snapshot `yaml:"-"`
}

// Templates returns the pod templates in the order in which they apply. Load
// leaves TemplateFile unread, since most calls of the hook build no pod.
func (p Pod) Templates() (templates []*template.Template, err error) {
	if p.Base != nil {
		base := *p.Base
		base.Files = p.Files
		if templates, err = base.Templates(); err != nil {
			return nil, err
		}
	}
	if p.Template != nil {
		templates = append(templates, p.Template)
	}
	if p.TemplateFile != "" {
		loaded, err := template.Load(p.Files.read, p.TemplateFile)
		if err != nil {
			return nil, err
		}
		templates = append(templates, loaded)
	}
	return templates, nil
}

// Timeouts bound podhook's waits. A unit tag marks a variable of GitHub's
// hook, which holds a bare number.
type Timeouts struct {
	// Start limits the whole wait for a pod to start.
	Start time.Duration `yaml:"start" env:"ACTIONS_RUNNER_PREPARE_JOB_TIMEOUT_SECONDS" unit:"1s" rule:"positive"`
	// Storage limits the part of that wait which is spent on storage.
	Storage time.Duration `yaml:"storage" rule:"positive"`
	// StorageError is how long to keep waiting after a storage driver reports a known error that
	// does not clear by itself. It needs permission to list events.
	StorageError time.Duration `yaml:"storageError" rule:"positive"`
	// ImagePull is how long to keep waiting after a pull fails for a missing tag or rejected
	// registry credentials. `0s` fails at once.
	ImagePull time.Duration `yaml:"imagePull"`
	// Reconnect is how long a step tries to reconnect to its pod after losing the connection.
	Reconnect time.Duration `yaml:"reconnect" rule:"positive"`
	// Heartbeat is how often an idle connection is tested.
	Heartbeat time.Duration `yaml:"heartbeat" env:"ACTIONS_RUNNER_HEARTBEAT_PERIOD_MS" unit:"1ms" rule:"positive"`
	// HeartbeatDeadline is how long a connection may be silent before it counts as lost. It must
	// be longer than `heartbeat`; if the variables make it no longer, one `heartbeat` is added to
	// it.
	HeartbeatDeadline time.Duration `yaml:"heartbeatDeadline" env:"ACTIONS_RUNNER_HEARTBEAT_DEADLINE_MS" unit:"1ms" rule:"positive"`
}

// Default returns the settings that apply without a file or an environment variable.
func Default() *Config {
	return &Config{
		Version: Version,
		Agent: Agent{PostStart: true, Transport: AutoTransport, Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{
				corev1.ResourceCPU:    resource.MustParse("10m"),
				corev1.ResourceMemory: resource.MustParse("32Mi"),
			},
			Limits: corev1.ResourceList{
				corev1.ResourceCPU:    resource.MustParse("500m"),
				corev1.ResourceMemory: resource.MustParse("128Mi"),
			},
		}},
		Profile: Profile{
			Workspace: Workspace{
				Strategy:      workspace.Auto,
				FallbackAfter: time.Minute,
				Copy: Copy{
					HeavyFiles: 5000,
					HeavySize:  resource.MustParse("64Mi"),
					MaxFiles:   2_000_000,
					MaxSize:    resource.MustParse("100Gi"),
				},
			},
			// GitHub limits a job to five days, and does not tell the hook the job's own timeout.
			Pod:     Pod{OS: Linux, VirtualNode: NoVirtualNode, Deadline: 121 * time.Hour, GPUResource: "nvidia.com/gpu"},
			Allow:   Allow{Images: ImagePatterns{"**"}},
			Actions: Actions{Build: defaultBuild()},
			GitLab:  defaultGitLab(),
			Timeouts: Timeouts{
				Start:             10 * time.Minute,
				Storage:           5 * time.Minute,
				StorageError:      30 * time.Second,
				ImagePull:         30 * time.Second,
				Reconnect:         5 * time.Minute,
				Heartbeat:         5 * time.Second,
				HeartbeatDeadline: 30 * time.Second,
			},
		},
	}
}
