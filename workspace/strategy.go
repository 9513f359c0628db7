package workspace

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Kind names a strategy.
type Kind string

// The strategies that a user can configure.
const (
	// Auto is not a strategy itself: Choose picks one.
	Auto     Kind = "auto"
	Shared   Kind = "shared"
	Affinity Kind = "affinity"
	Copy     Kind = "copy"
)

// None is the Kind of a Plan without directories, for a pod in which no step runs.
const None Kind = "none"

// strategy is one way to give a job pod its files.
type strategy interface {
	// plan completes base for this strategy, or says why the job cannot use it.
	plan(r Request, base Plan) (Plan, error)
	// layout returns the volume that holds the work directory, and its constraints on the pod.
	layout(p Plan) Layout
	// open returns the Workspace of c.plan. action is used only if that is an action's plan.
	open(c *copier, action ActionContext) Workspace
}

// strategies registers every strategy.
var strategies = map[Kind]strategy{
	Shared:   pvcStrategy{},
	Affinity: pvcStrategy{sameNode: true},
	Copy:     copyStrategy{},
}

// ParseKind checks a strategy's name.
func ParseKind(text string) (Kind, error) {
	if _, known := strategies[Kind(text)]; !known && Kind(text) != Auto {
		var names []string
		for _, kind := range slices.Sorted(maps.Keys(strategies)) {
			names = append(names, string(kind))
		}
		return "", fmt.Errorf("%q is not a workspace strategy: use %s or %s", text, strings.Join(names, ", "), Auto)
	}
	return Kind(text), nil
}

func (p Plan) strategy() strategy {
	if s, ok := strategies[p.Kind]; ok {
		return s
	}
	return copyStrategy{} // under None, with nothing to copy
}

// Open returns the plan's Workspace, which keeps its own files in stateDir.
func (p Plan) Open(stateDir string, log Log) Workspace {
	return p.OpenForAction(stateDir, log, ActionContext{})
}

// OpenForAction is Open for an action's pod that is running.
func (p Plan) OpenForAction(stateDir string, log Log, action ActionContext) Workspace {
	return p.strategy().open(&copier{plan: p, stateDir: stateDir, log: log, fetchDir: action.FetchDir}, action)
}

// Request is what Choose decides on.
type Request struct {
	Want Kind
	Dirs Dirs
	// Checkout, if set, replaces Dirs.
	Checkout *Checkout
	// NoSteps is set for a pod that runs only services.
	NoSteps bool
	Copy    CopySettings
	// Runner is the pod that podhook runs in, and Container its container. They
	// are nil outside a pod, or if job pods go to another namespace.
	Runner    *corev1.Pod
	Container *corev1.Container
	// Getenv reads that container's environment.
	Getenv func(string) string
	// PVCName overrides the name in the runner's spec.
	PVCName string
	// AccessModes returns those of a PVC, or none if the PVC cannot be read.
	AccessModes func(pvc string) []corev1.PersistentVolumeAccessMode
	Limits      Limits
}

// Limits holds what the job's nodes cannot do. Each field is the reason, or empty.
type Limits struct {
	// NoPVC is set if the pod can mount no PVC.
	NoPVC string
	// NoSharedNode is set if the pod cannot be put on another pod's node.
	NoSharedNode string
}

// Choose picks the strategy. It does no I/O of its own; see Plan.Inspect.
func Choose(r Request) (Plan, error) {
	if r.NoSteps {
		return Plan{Kind: None, Reason: "the steps run on the runner"}, nil
	}
	base := Plan{Kind: r.Want, Reason: "as configured", Dirs: r.Dirs, LinkedHome: r.Dirs.Home, Copy: r.Copy, Checkout: r.Checkout}
	if r.Checkout != nil {
		builds := r.Checkout.Builds
		base.Dirs = Dirs{Root: builds, Workspace: builds, Mounts: []Mount{{Source: builds, Target: builds}}}
	}
	if r.Want != Auto {
		return strategies[r.Want].plan(r, base)
	}

	found, obstacle := r.findPVC()
	if obstacle != "" {
		return base.withCopy(obstacle), nil
	}
	switch {
	case slices.Contains(found.modes, corev1.ReadWriteMany):
		base.Kind, base.Reason = Shared, fmt.Sprintf("PVC %s is ReadWriteMany", found.Name)
	case len(found.modes) > 0:
		base.Kind, base.Reason = Affinity, fmt.Sprintf("PVC %s is %s", found.Name, found.modes[0])
	default:
		base.Kind, base.Reason = Affinity, fmt.Sprintf("PVC %s is not known to be ReadWriteMany", found.Name)
	}
	chosen := pvcStrategy{sameNode: base.Kind == Affinity}
	if reason := chosen.ruledOut(r.Limits); reason != "" {
		return base.withCopy(base.Reason + ", and " + reason), nil
	}
	return chosen.use(found, r, base), nil
}
