package config

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Allow is what a job's author may ask for. Apart from Images, a zero value
// allows nothing.
type Allow struct {
	// Images lists patterns for the images of jobs, services and `docker://` actions; any other
	// image fails the job. `[]` allows none.
	Images ImagePatterns `yaml:"images" rule:"notNull"`
	// PrivilegedImages lists patterns for the images that may use `--privileged`. On GitLab, a
	// matching image always runs privileged.
	PrivilegedImages ImagePatterns `yaml:"privilegedImages"`
	// CPU is the maximum for `--cpus`.
	CPU resource.Quantity `yaml:"cpu"`
	// Memory is the maximum for `--memory`.
	Memory resource.Quantity `yaml:"memory" rule:"bytesOrZero"`
	// GPUs is the maximum for `--gpus`, and the number that `--gpus all` gets.
	GPUs int `yaml:"gpus" rule:"natural"`
	// Users lists the user IDs allowed for `--user`: numbers, ranges such as `1000-1999`, or
	// `any`. A job that asks for another non-root user fails, unless a template rules out root.
	Users IDs `yaml:"users"`
	// Groups lists the group IDs allowed for `--user UID:GID`, in the same form as `users`.
	Groups IDs `yaml:"groups"`
	// Capabilities lists the capabilities allowed for `--cap-add`, such as `SYS_PTRACE`. `ALL`
	// allows every capability.
	Capabilities Capabilities `yaml:"capabilities"`
	// HoldOnFailure is the maximum for `PODHOOK_HOLD_ON_FAILURE`, with which a job keeps its pod,
	// and so its runner, after a failed step.
	HoldOnFailure time.Duration `yaml:"holdOnFailure"`
}

// Capabilities holds names in upper case, without "CAP_".
type Capabilities []string

// IDs is a set of user or group IDs.
type IDs []IDRange

// IDRange includes both of its ends.
type IDRange struct{ First, Last int64 }

// Contains reports whether id is in the set.
func (ids IDs) Contains(id int64) bool {
	return slices.ContainsFunc(ids, func(r IDRange) bool { return r.First <= id && id <= r.Last })
}

func parseIDRange(text string) (IDRange, error) {
	if text == "any" {
		return IDRange{0, math.MaxInt32}, nil
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 31)
	last, errLast := strconv.ParseUint(strings.TrimSpace(to), 10, 31)
	if errFirst != nil || errLast != nil || first > last {
		return IDRange{}, fmt.Errorf("%.60q is not an ID: write a number, a range such as 1000-1999, or any", text)
	}
	return IDRange{int64(first), int64(last)}, nil
}

// Mappings maps a job's mount source to one of the administrator's volumes. A key is a
// volume name, or an absolute path that also covers the paths below it.
type Mappings map[string]Mapping

// Mapping is a directory on a volume that a pod template declares, or that comes from a pool.
type Mapping struct {
	// Volume is the name of a volume in the pod template. It is required without `pool`.
	Volume string `yaml:"volume" rule:"label"`
	// Pool keeps the volume's content between jobs, on a PVC of this pool. With `volume`, it
	// replaces that emptyDir in every container.
	Pool string `yaml:"pool" rule:"pool"`
	// SubPath is the directory on that volume to mount.
	// Default: the whole volume.
	SubPath string `yaml:"subPath" rule:"subPath"`
	// ReadOnly mounts it read-only, whatever the job requests.
	ReadOnly bool `yaml:"readOnly"`
}

// Find returns the mapping for a name, or the deepest one for an absolute path,
// with its SubPath extended to that path and its PodVolume as Volume.
func (m Mappings) Find(source string) (Mapping, bool) {
	if !path.IsAbs(source) {
		mapping, ok := m[source]
		if ok {
			mapping.Volume = mapping.PodVolume(source)
		}
		return mapping, ok
	}
	source = path.Clean(source)
	for dir := source; ; dir = path.Dir(dir) {
		if mapping, ok := m[dir]; ok {
			mapping.Volume = mapping.PodVolume(dir)
			mapping.SubPath = path.Join(mapping.SubPath, strings.TrimPrefix(source[len(dir):], "/"))
			return mapping, true
		}
		if dir == "/" {
			return Mapping{}, false
		}
	}
}

func parseSource(text string) (string, error) {
	if path.IsAbs(text) {
		return path.Clean(text), nil
	}
	if !plainName().MatchString(text) {
		return "", fmt.Errorf("%.60q is neither an absolute path nor a volume's name", text)
	}
	return text, nil
}

// Inherit selects the fields that job pods copy from the runner pod. The
// ServiceAccount is never copied, since it can create pods.
type Inherit struct {
	// Tolerations gives job pods the runner pod's tolerations. If it is `true`, a template's
	// toleration replaces one with the same key and effect.
	// Default: on if the runner's work directory is on a PVC, or the pod must run on its node.
	Tolerations *bool `yaml:"tolerations"`
	// NodeSelector gives job pods the runner pod's node selector, except for labels that a
	// template selects by.
	NodeSelector bool `yaml:"nodeSelector"`
	// ImagePullSecrets gives job pods the runner pod's image pull Secrets, if they are in its
	// namespace. Otherwise a pod gets them only after the agent or helper image fails to pull.
	ImagePullSecrets bool `yaml:"imagePullSecrets"`
}
