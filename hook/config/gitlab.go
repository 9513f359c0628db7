package config

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// GitLab holds the settings that only GitLab's jobs use.
type GitLab struct {
	// Image is the image for a job that names none. Variables in it are expanded. `allow.images`
	// applies to it only if it has a variable that a pipeline can set.
	Image string `yaml:"image" rule:"image"`
	// Shell replaces `shell` in `config.toml`: `bash`, `sh` or `pwsh` on Linux, and `powershell`
	// or `pwsh` on Windows. On Linux, `pwsh` also selects the helper image that has it.
	// Default: the runner's; on Windows, `powershell`.
	Shell    Shell    `yaml:"shell"`
	Helper   Helper   `yaml:"helper"`
	Cache    Cache    `yaml:"cache"`
	Checkout Checkout `yaml:"checkout"`
	// WritableCheckout makes the checkout writable by every user, with modes 666 and 777, as
	// GitLab's Kubernetes executor does. A service that runs as another user than the job needs
	// it to write there.
	WritableCheckout bool `yaml:"writableCheckout"`
	// CancelGracePeriod is how long a cancelled script has between SIGTERM and SIGKILL. Keep it
	// below the runner's `graceful_kill_timeout`, which is 10 minutes by default.
	CancelGracePeriod time.Duration `yaml:"cancelGracePeriod" rule:"positive"`
	// ServiceWait is how long a service has to listen on its `HEALTHCHECK_TCP_PORT`, or else on
	// one of its `ports`. After that the job continues with a warning.
	ServiceWait time.Duration `yaml:"serviceWait"`
	// PullPolicies lists the values allowed for `pull_policy`: `always`, `if-not-present`,
	// `never`. A job gets those of its policies that are listed, in its own order: a failed pull
	// at once replaces the pod with one that uses the next.
	PullPolicies PullPolicies `yaml:"pullPolicies"`
	// Overwrites limits a job's `KUBERNETES_*` variables. Unlike in GitLab's Kubernetes executor,
	// a regular expression must match the whole value. A variable whose setting is unset is
	// ignored with a warning, one that its setting rejects fails the job, and an allowed one
	// replaces the template's value.
	Overwrites Overwrites `yaml:"overwrites"`
}

// Helper describes the container for sources, cache and artifacts.
type Helper struct {
	// Image is the image that handles sources, caches and artifacts. It needs `sh`, `git`, and
	// `gitlab-runner-helper` or `gitlab-runner`. Variables are expanded as in `gitlab.image`.
	// Default: GitLab's, for the runner's version and the pod's architecture.
	Image string `yaml:"image" env:"PODHOOK_HELPER_IMAGE" rule:"image"`
	// ImagePullPolicy is the pull policy for the helper image.
	// Default: Kubernetes' default.
	ImagePullPolicy corev1.PullPolicy `yaml:"imagePullPolicy"`
	// Resources sets the helper's resources, in the same way as `agent.resources`. The full
	// history of a very large repository needs more memory.
	Resources corev1.ResourceRequirements `yaml:"resources"`
}

// Cache says where the caches of jobs are kept, and limits their size.
type Cache struct {
	// Dir is the directory on the runner that holds the caches of jobs under `copy`. It is not
	// used with `[runners.cache]`.
	// Default: `~/.cache/podhook/gitlab`.
	Dir string `yaml:"dir" env:"PODHOOK_CACHE_DIR" rule:"path"`
	// Size is the size limit of that directory; the least recently used archives are deleted
	// first. `0` turns the cache off.
	Size resource.Quantity `yaml:"size" rule:"bytesOrZero"`
	// PVCSize is the size limit of one project's caches on `workspace.claim`; the least recently
	// used archives are deleted first. Protected refs have a separate allowance of the same size.
	// `0` means no limit.
	PVCSize resource.Quantity `yaml:"pvcSize" rule:"bytesOrZero"`
	// Pool keeps the caches of jobs under `copy` on a PVC of this pool, in place of `dir`.
	// `pvcSize` limits them on each PVC.
	Pool string `yaml:"pool" rule:"pool"`
}

// Overwrites limits a job's KUBERNETES_* variables. The limits for CPU and memory are
// in Allow. A zero value allows nothing.
type Overwrites struct {
	// NodeSelector must match each `KUBERNETES_NODE_SELECTOR_*`, whose form is `key=value`.
	NodeSelector Expression `yaml:"nodeSelector"`
	// Tolerations must match each `KUBERNETES_NODE_TOLERATIONS_*`, whose form is
	// `key[=value][:effect]`.
	Tolerations Expression `yaml:"tolerations"`
	// ServiceAccount must match `KUBERNETES_SERVICE_ACCOUNT_OVERWRITE`.
	ServiceAccount Expression `yaml:"serviceAccount"`
	// PodLabels must match each `KUBERNETES_POD_LABELS_*`, whose form is `key=value`. podhook's
	// own labels cannot be set.
	PodLabels Expression `yaml:"podLabels"`
	// PodAnnotations must match each `KUBERNETES_POD_ANNOTATIONS_*`, whose form is `key=value`.
	PodAnnotations Expression `yaml:"podAnnotations"`
	// EphemeralStorage is the maximum for
	// `KUBERNETES_[HELPER_,SERVICE_]EPHEMERAL_STORAGE_{REQUEST,LIMIT}`.
	EphemeralStorage resource.Quantity `yaml:"ephemeralStorage" rule:"bytesOrZero"`
}

func defaultGitLab() GitLab {
	return GitLab{
		Helper: Helper{Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi")},
		}},
		Cache:             Cache{Size: resource.MustParse("5Gi"), PVCSize: resource.MustParse("10Gi")},
		CancelGracePeriod: 30 * time.Second,
		ServiceWait:       30 * time.Second,
	}
}

// validator is a string type that validates its own values.
type validator interface{ check(text string) error }

// Shell is a language in which the runner writes a job's scripts.
type Shell string

const (
	// PowerShell is the one Shell that needs a helper image of its own.
	PowerShell Shell = "pwsh"
	// WindowsPowerShell is version 5.1, which is part of Windows.
	WindowsPowerShell Shell = "powershell"
)

func (Shell) check(text string) error {
	if !slices.Contains([]Shell{"bash", "sh", PowerShell, WindowsPowerShell}, Shell(text)) {
		return fmt.Errorf("%.60q is not a shell: use bash, sh, pwsh or powershell", text)
	}
	return nil
}

// Expression is a regular expression that must match a whole value.
type Expression string

// Match reports whether the expression matches all of text.
func (e Expression) Match(text string) bool {
	compiled, err := regexp.Compile(string(e))
	if e == "" || err != nil {
		return false
	}
	compiled.Longest()
	return slices.Equal(compiled.FindStringIndex(text), []int{0, len(text)})
}

func (Expression) check(text string) error {
	_, err := regexp.Compile(text)
	return err
}

// PullPolicies is a list of pull policies, written as in .gitlab-ci.yml.
type PullPolicies []corev1.PullPolicy

// ParsePullPolicy accepts GitLab's and Kubernetes' names for a pull policy.
func ParsePullPolicy(text string) (corev1.PullPolicy, error) {
	switch text {
	case "always", string(corev1.PullAlways):
		return corev1.PullAlways, nil
	case "if-not-present", string(corev1.PullIfNotPresent):
		return corev1.PullIfNotPresent, nil
	case "never", string(corev1.PullNever):
		return corev1.PullNever, nil
	}
	return "", fmt.Errorf("%.60q is not a pull policy: use always, if-not-present or never", text)
}
