package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podhook/podhook/workspace/workflow"
)

// Plan is all that was decided about a job's workspace. It is stored between calls.
type Plan struct {
	Kind Kind `json:"kind"`
	// Reason says why Kind was chosen.
	Reason string `json:"reason"`
	Dirs   Dirs   `json:"folders"`
	// PVC is set for Shared and Affinity.
	PVC *PVC `json:"claim,omitempty"`
	// ExternalInputs lists the inputs that are not on the volume of Dirs.Root. Each
	// gets a volume of its own, and is copied under any strategy.
	ExternalInputs []string     `json:"apart,omitempty"`
	Copy           CopySettings `json:"copy"`
	// ReplacedRuntimes lists the paths in Dirs.Runtimes over which the pod mounts another volume.
	ReplacedRuntimes []string `json:"replacedRuntimes,omitempty"`
	// LinkedHome is the job's Dirs.Home, if Stage makes that a symlink; see homeParent.
	LinkedHome string `json:"linkedHome,omitempty"`
	// Mounted lists the subPaths of the work volume that the pod's containers mount.
	Mounted []string `json:"mounted,omitempty"`
	// Checkout is set if the runner has no work directory. Dirs then has only
	// the pod's directory for builds.
	Checkout *Checkout `json:"standalone,omitempty"`
	// Action is set by ForAction.
	Action *ActionPod `json:"guest,omitempty"`
}

// PVC is the runner's PVC, as a job pod is to use it.
type PVC struct {
	Name string `json:"name"`
	// SubPath is where the work directory is on the PVC.
	SubPath string `json:"subPath,omitempty"`
	// Node is set if the pod must run there.
	Node string `json:"node,omitempty"`
	// Runner is the owner of the runner's files, with the group that it shares with the job.
	Runner User `json:"runner"`
	// FixedGroup is set if the storage does not let the runner give a file to that group.
	FixedGroup bool `json:"fixedGroup,omitempty"`
	// CachesLookups is set for a network file system; see package netfs.
	CachesLookups bool `json:"cachesLookups,omitempty"`
	// StagesAgent is set if the runner puts the agent on the PVC; see Plan.WithStagedAgent.
	StagesAgent bool `json:"executable,omitempty"`
}

// CopySettings are the administrator's settings for what is copied.
type CopySettings struct {
	// Exclude holds patterns in gitignore syntax, relative to the workspace.
	Exclude []string `json:"exclude,omitempty"`
	// A git-ignored directory over HeavyFiles or HeavyBytes stays in the pod.
	HeavyFiles int64 `json:"heavyFiles"`
	HeavyBytes int64 `json:"heavyBytes"`
	// MaxFiles and MaxBytes bound what the pod may send.
	MaxFiles int64 `json:"maxFiles"`
	MaxBytes int64 `json:"maxBytes"`
	// LocalDir is for a workspace that is a user's own directory: everything is copied
	// back, and never over a file that has changed there meanwhile.
	LocalDir bool       `json:"personal,omitempty"`
	Volume   CopyVolume `json:"volume,omitzero"`
	// Workflow is set for a job of GitHub's runner.
	Workflow *workflow.Job `json:"workflow,omitempty"`
}

// CopyVolume is where the pod keeps its copy: an emptyDir unless PVC is set.
type CopyVolume struct {
	PVC          bool               `json:"claim,omitempty"`
	StorageClass *string            `json:"storageClass,omitempty"`
	Size         *resource.Quantity `json:"size,omitempty"`
	// Pooled is set if a directory on a pooled PVC may replace the emptyDir.
	Pooled bool `json:"pooled,omitempty"`
}

// Inspect completes a plan with what the runner's own disk shows.
func (p Plan) Inspect() (Plan, error) {
	if p.PVC == nil || p.Checkout != nil {
		return p, nil
	}
	pvc := *p.PVC
	if err := pvc.inspect(p.Dirs.Root); errors.Is(err, fs.ErrPermission) {
		return p, fmt.Errorf("the runner (uid %d, gid %d) cannot write its work directory on PVC %s: %w: give the runner pod an fsGroup, or set the volume's owner",
			os.Geteuid(), os.Getegid(), pvc.Name, err)
	} else if err != nil {
		return p, pvc.explain(err)
	}
	if p.PVC = &pvc; pvc.FixedGroup || !hasSymlinks(p.Dirs.Root) { // no job can own a directory there
		p.LinkedHome = ""
	}
	return p, nil
}

// WithStagedAgent returns the plan for a pod that has no image to get the agent
// from. If the runner mounts the PVC, it puts the agent there for the pod to copy.
func (p Plan) WithStagedAgent() Plan {
	if p.PVC != nil && p.Checkout == nil {
		p.PVC = new(*p.PVC)
		p.PVC.StagesAgent = true
	}
	return p
}

// PVCName returns the name of the PVC that holds the workspace of the named pod, or "".
func (p Plan) PVCName(pod string) string {
	switch {
	case p.PVC != nil:
		return p.PVC.Name
	case p.Copy.Volume.PVC:
		return pod + "-" + workVolume
	}
	return ""
}

// podRoot is the pod's path of the work directory.
func (p Plan) podRoot() string { return p.Dirs.PodPath(p.Dirs.Root) }

// explain adds the PVC's name to an error from it, and the remedy if that is known.
func (c *PVC) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("PVC %s is full: %w: free some space, or use a larger volume", c.Name, err)
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("PVC %s is read-only: %w: check readOnly on the volume and its mount, and the storage's export rules", c.Name, err)
	case errors.Is(err, syscall.ESTALE), errors.Is(err, syscall.EIO):
		return fmt.Errorf("PVC %s is unreachable: %w: check the file server, and that it still exports the volume", c.Name, err)
	}
	return fmt.Errorf("PVC %s: %w", c.Name, err)
}

// WithoutToolCachesAt returns the plan for a pod that has the administrator's volumes
// at the given paths. A tool cache that one of them replaces is not copied, since many
// jobs may share that volume.
func (p Plan) WithoutToolCachesAt(podPaths []string) Plan {
	p.Dirs.Inputs = slices.DeleteFunc(slices.Clone(p.Dirs.Inputs), func(input Input) bool {
		return input.Kind == ToolCache && slices.Contains(podPaths, p.Dirs.PodPath(input.Path))
	})
	return p
}

// CanFallBack reports whether the plan depends on the runner's PVC.
func (p Plan) CanFallBack() bool { return p.PVC != nil }

// HasOwnPVC reports whether the workspace is on a PVC that is made for this pod.
func (p Plan) HasOwnPVC() bool { return p.Kind == Copy && p.Copy.Volume.PVC }

// Fallback returns a plan that copies, for a pod that cannot start because of this plan's PVC.
// If the runner's work directory is an ephemeral volume, the job gets one like it,
// unless that storage is the obstacle or the administrator chose a volume.
func (p Plan) Fallback(r Request, reason string, storageIsObstacle bool) Plan {
	if p.Checkout != nil {
		return p.withCopy(reason)
	}
	volume := r.volumeOf(r.mountOf(p.Dirs.Root))
	if !storageIsObstacle && p.Copy.Volume == (CopyVolume{}) && volume != nil && volume.Ephemeral != nil {
		spec := volume.Ephemeral.VolumeClaimTemplate.Spec
		p.Copy.Volume = CopyVolume{PVC: true, StorageClass: spec.StorageClassName, Size: spec.Resources.Requests.Storage()}
	}
	return p.withCopy(reason)
}

// OnEmptyDir returns the plan with an emptyDir of the same size in place of the job's own PVC.
func (p Plan) OnEmptyDir(reason string) Plan {
	p.Reason, p.Copy.Volume = reason, CopyVolume{Size: p.Copy.Volume.Size}
	return p
}

func (p Plan) withCopy(reason string) Plan {
	p.Kind, p.Reason, p.PVC, p.ExternalInputs = Copy, reason, nil, nil
	for _, input := range p.Dirs.Inputs {
		if !contains(p.Dirs.Root, input.Path) {
			p.ExternalInputs = append(p.ExternalInputs, input.Path)
		}
	}
	return p
}

// Summary returns the strategy, and why it was chosen.
func (p Plan) Summary() string {
	if p.Layout().Checkout != nil {
		return fmt.Sprintf("%s (%s, checkout %d)", p.Kind, p.Reason, p.Checkout.Index)
	}
	return fmt.Sprintf("%s (%s)", p.Kind, p.Reason)
}

// Assume is Inspect for a preview, which cannot see the runner's disk. The runner is
// assumed to be the given user.
func (p Plan) Assume(runner User) Plan {
	if p.PVC != nil {
		p.PVC = new(*p.PVC)
		p.PVC.Runner = runner
	}
	return p
}
