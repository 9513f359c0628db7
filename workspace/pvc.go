package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
)

// pvcStrategy mounts one PVC in both the runner's pod and the job's. Shared and
// Affinity differ only in whether the pods must be on the same node.
type pvcStrategy struct{ sameNode bool }

func (s pvcStrategy) plan(r Request, base Plan) (Plan, error) {
	if reason := s.ruledOut(r.Limits); reason != "" {
		return Plan{}, fmt.Errorf("workspace strategy %s cannot be used, since %s: set workspace.strategy to auto or copy", base.Kind, reason)
	}
	found, obstacle := r.findPVC()
	if obstacle == "" {
		return s.use(found, r, base), nil
	}
	remedy := "mount a ReadWriteOnce or ReadWriteMany PVC at " + r.Dirs.Root
	if r.Checkout != nil {
		remedy = "name a ReadWriteOnce or ReadWriteMany PVC in workspace.claim"
	}
	return Plan{}, fmt.Errorf("workspace strategy %s needs a PVC that several pods can mount, but %s: %s, or set PODHOOK_WORKSPACE to copy", base.Kind, obstacle, remedy)
}

// ruledOut returns why the job's nodes cannot use the strategy, or "".
func (s pvcStrategy) ruledOut(limits Limits) string {
	if s.sameNode {
		return cmp.Or(limits.NoPVC, limits.NoSharedNode)
	}
	return limits.NoPVC
}

func (s pvcStrategy) use(found foundPVC, r Request, plan Plan) Plan {
	plan.PVC = &found.PVC
	if s.sameNode && found.onRunner {
		plan.PVC.Node = r.Runner.Spec.NodeName
	}
	for _, input := range plan.Dirs.Inputs {
		if !contains(r.Dirs.Root, input.Path) || r.mountOf(input.Path) != r.mountOf(r.Dirs.Root) {
			plan.ExternalInputs = append(plan.ExternalInputs, input.Path)
		}
	}
	return plan
}

func (s pvcStrategy) layout(p Plan) Layout {
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: p.PVC.Name}}
	layout := Layout{Volumes: []corev1.Volume{{Name: workVolume, VolumeSource: source}}, Node: p.PVC.Node}
	if p.Checkout != nil {
		layout.Checkout = p.checkoutLock(s.sameNode)
		return layout
	}
	layout.SharedGroup = new(int64(p.PVC.Runner.GID))
	if p.PVC.StagesAgent {
		layout.Agent = &corev1.VolumeMount{Name: workVolume, SubPath: subPath(p.PVC.SubPath, p.stageDir()), ReadOnly: true}
	}
	return layout
}

func (pvcStrategy) open(c *copier, action ActionContext) Workspace {
	switch {
	case c.plan.Checkout != nil:
		return pvcCache{log: c.log, job: *c.plan.Checkout}
	case c.plan.Action != nil:
		return &pvcAction{pvcWorkspace: &pvcWorkspace{c}, action: action}
	}
	return &pvcWorkspace{c}
}

// pvcWorkspace keeps the files on a PVC usable by both the runner's user and the job's.
//
// The job can write the whole work directory, so every access goes through os.Root.
type pvcWorkspace struct{ *copier }

// inRoot calls f with the open work directory. An error names the PVC.
func (c *pvcWorkspace) inRoot(f func(workRoot) error) error {
	root, err := os.OpenRoot(c.plan.Dirs.Root)
	if err != nil {
		return c.plan.PVC.explain(err)
	}
	defer root.Close()
	return c.plan.PVC.explain(f(workRoot{Root: root, gid: c.plan.PVC.Runner.GID, fixedGroup: c.plan.PVC.FixedGroup}))
}

// dirsOnPVC lists the directories that the job uses on the PVC.
func (c *pvcWorkspace) dirsOnPVC() []string {
	dirs := []string{c.plan.Dirs.Workspace}
	for _, dir := range c.plan.Dirs.Writable {
		dirs = append(dirs, c.plan.throughHomeLink(dir))
	}
	for _, input := range c.plan.Dirs.Inputs {
		if !slices.Contains(c.plan.ExternalInputs, input.Path) {
			dirs = append(dirs, input.Path)
		}
	}
	return dirs
}

func (c *pvcWorkspace) Stage(agent string) error {
	return c.inRoot(func(root workRoot) error {
		if err := c.plan.linkHome(root); err != nil {
			return err
		}
		// The kubelet would create a missing subPath as root.
		for _, dir := range c.dirsOnPVC() {
			// Both Stat and makeShared refuse a symlink out of the work directory, which the kubelet would follow.
			if _, err := root.Stat(root.rel(dir)); err == nil && c.plan.Action != nil && c.plan.Action.JobUser != nil {
				continue // the job's own Stage has shared it, and it may be the job's now
			}
			if err := root.makeShared(root.rel(dir)); err != nil {
				return err
			}
		}
		if !c.plan.PVC.StagesAgent {
			return nil
		}
		return root.stage(agent, path.Join(c.plan.stageDir(), filepath.Base(agent)))
	})
}

func (c *pvcWorkspace) Fill(ctx context.Context, pod Pod, user User) error {
	err := c.inRoot(func(root workRoot) error {
		if err := c.copyLinkedActions(root); err != nil {
			return err
		}
		if user.Privileged || user.UID == c.plan.PVC.Runner.UID {
			return nil
		}
		for _, dir := range c.dirsOnPVC() {
			root.shareTree(ctx, root.rel(dir), c.private(), anyMode)
		}
		return ctx.Err()
	})
	if err == nil {
		err = c.own(ctx, pod)
	}
	if err == nil {
		err = c.watchWorkspace(ctx, pod)
	}
	if err != nil {
		return err
	}
	return c.push(ctx, pod, c.inputs(func(input Input) bool { return slices.Contains(c.plan.ExternalInputs, input.Path) }))
}

// private lists what is for the runner alone, relative to the work directory.
func (c *copier) private() []string {
	var names []string
	for _, input := range c.plan.Dirs.Inputs {
		for _, name := range input.Private {
			if rel, ok := within(c.plan.Dirs.Root, filepath.Join(input.Path, name)); ok {
				names = append(names, rel)
			}
		}
	}
	return names
}

func (c *pvcWorkspace) copyLinkedActions(root workRoot) error {
	for _, input := range c.plan.Dirs.Inputs {
		if input.LinkTarget == "" {
			continue
		}
		if err := root.inlineLinks(root.rel(input.Path), input.LinkTarget); err != nil {
			return fmt.Errorf("copying from %s to the PVC: %w", input.LinkTarget, err)
		}
	}
	return nil
}

func (c *pvcWorkspace) BeforeStep(ctx context.Context, pod Pod, step Step) error {
	err := c.inRoot(func(root workRoot) error {
		for _, file := range step.Results {
			root.share(root.rel(file))
		}
		return c.copyLinkedActions(root)
	})
	if err == nil {
		err = c.installRuntime(ctx, pod, step)
	}
	if err == nil {
		err = c.sendRuntimeDirs(ctx, pod, step)
	}
	if err != nil {
		return err
	}
	return c.revalidateInputs(ctx, pod)
}

// installRuntime gives the pod the step's runtime by way of the PVC, which keeps
// the transfer off the API server.
func (c *pvcWorkspace) installRuntime(ctx context.Context, pod Pod, step Step) error {
	return c.withRuntime(ctx, step.Runtime, func(_, target string) error {
		if exists, err := pod.Install(ctx, "", "", target); exists || err != nil {
			return err
		}
		return c.inRoot(func(root workRoot) error {
			staged := path.Join(c.plan.stageDir(), rand.Text())
			defer root.Remove(staged) //nolint:errcheck // Unstage tries again
			if err := root.stage(step.Runtime, staged); err != nil {
				return err
			}
			_, err := pod.Install(ctx, c.plan.podRoot(), staged, target)
			return err
		})
	})
}

func (c *pvcWorkspace) FetchFile(ctx context.Context, pod Pod, file string) (string, error) {
	local := c.plan.Dirs.RunnerPath(file)
	if !contains(c.plan.Dirs.Root, local) || slices.ContainsFunc(c.plan.ExternalInputs, func(dir string) bool { return contains(dir, local) }) {
		return c.fetchCopy(ctx, pod, file)
	}
	return file, c.makeReadable(ctx, pod, []string{local})
}

func (c *pvcWorkspace) Collect(ctx context.Context, pod Pod, files []string) error {
	files = slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !contains(c.plan.Dirs.Root, file) })
	readErr := c.makeReadable(ctx, pod, files)
	// A link could lead the runner to its own credentials, and a pipe would hang it.
	return cmp.Or(readErr, c.inRoot(func(root workRoot) error {
		for _, file := range files {
			if contains(c.plan.Dirs.Workspace, file) {
				continue // hashFiles() makes the runner read any workspace file anyway
			}
			info, err := root.Lstat(root.rel(file))
			if errors.Is(err, fs.ErrNotExist) || (err == nil && (info.Mode().IsRegular() || info.IsDir())) {
				continue // the runner treats a directory as a missing file
			}
			if errors.Is(err, syscall.ESTALE) || errors.Is(err, syscall.EIO) {
				return err
			}
			c.log.Warnf("%s is ignored, since it is not a regular file", c.plan.Dirs.PodPath(file))
			if err := root.removeIrregular(root.rel(c.plan.throughHomeLink(file))); err != nil {
				return err
			}
		}
		return nil
	}))
}

// makeReadable makes files current on the runner, and has the agent grant access to those
// that the runner may not read.
func (c *pvcWorkspace) makeReadable(ctx context.Context, pod Pod, files []string) error {
	c.revalidateFiles(ctx, files)
	var unreadable []string
	err := c.inRoot(func(root workRoot) error {
		for _, file := range files {
			handle, err := root.open(root.rel(file))
			if err == nil {
				handle.Close()
			} else if errors.Is(err, fs.ErrPermission) {
				unreadable = append(unreadable, root.rel(file))
			}
		}
		return nil
	})
	if err != nil || len(unreadable) == 0 {
		return err
	}
	defer c.revalidateFiles(ctx, files) // the client has cached the refusal
	return pod.Grant(ctx, c.plan.podRoot(), unreadable, c.plan.PVC.Runner)
}

func (c *pvcWorkspace) AfterStep(ctx context.Context, pod Pod, _ Step) error {
	changed, complete, err := c.revalidateWorkspace(ctx, pod)
	if err != nil {
		return err
	}
	return c.grantReads(ctx, pod, changed, complete)
}

func (c *pvcWorkspace) Release(ctx context.Context, pod Pod) error {
	if err := pod.StopSteps(ctx); err != nil {
		return err
	}
	if err := pod.Chown(ctx, c.plan.podRoot(), c.plan.PVC.Runner, nil); err != nil {
		return err
	}
	_, _, err := c.revalidateWorkspace(ctx, pod)
	return err
}

func (c *pvcWorkspace) Unstage() error {
	return c.inRoot(func(root workRoot) error { return root.RemoveAll(c.plan.stageDir()) })
}
