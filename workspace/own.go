package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// WithMountsOf returns the plan for this pod, with Mounted set.
func (p Plan) WithMountsOf(pod *corev1.PodSpec) Plan {
	p.Mounted = nil
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, mount := range container.VolumeMounts {
			if sub := subPath(mount.SubPath); mount.Name == workVolume && !slices.Contains(p.Mounted, sub) {
				p.Mounted = append(p.Mounted, sub)
			}
		}
	}
	return p
}

// ownRequest asks that dirs become the property of the pod's user.
func (p Plan) ownRequest(dirs ...string) OwnRequest {
	var request OwnRequest
	for _, dir := range dirs {
		volume, sub, _ := p.locate(dir)
		inPod := p.Dirs.PodPath(p.throughHomeLink(dir))
		request.Dirs = append(request.Dirs, inPod)
		if volume != workVolume || slices.Contains(p.Mounted, sub) {
			request.Mounted = append(request.Mounted, inPod)
		}
	}
	if home := p.Dirs.Home; home != "" {
		request.Workspace, request.Home = p.Dirs.PodPath(p.Dirs.Workspace), p.Dirs.PodPath(home)
	}
	return request
}

// own gives the workspace and the home directory to the job's user.
func (c *pvcWorkspace) own(ctx context.Context, pod Pod) error {
	dirs := c.plan.Dirs
	if dirs.Home == "" {
		return nil
	}
	if c.plan.PVC.FixedGroup { // and so a fixed owner
		return pod.Own(ctx, c.plan.ownRequest())
	}
	owned := []string{dirs.Home, dirs.Workspace}
	if c.access().Plugin { // the runner itself runs git there, which checks the owner
		owned = owned[:1]
	}
	request := c.plan.ownRequest(owned...)
	request.Runner = &c.plan.PVC.Runner
	defer c.revalidateFiles(ctx, []string{dirs.Workspace, c.plan.throughHomeLink(dirs.Home)}) // they may be new directories
	return pod.Own(ctx, request)
}

// own gives the workspace and the home directory to the job's user, in an action's pod too.
// On the job's own PVC it includes the other directories that are about to be filled, so that
// they do not inherit the fsGroup's setgid bit.
func (c *copyWorkspace) own(ctx context.Context, pod Pod) error {
	dirs := c.plan.Dirs
	var owned []string
	if c.plan.HasOwnPVC() {
		for _, input := range dirs.Inputs {
			owned = append(owned, input.Path)
		}
		owned = append(owned, filepath.Dir(dirs.Workspace))
		owned = slices.DeleteFunc(owned, func(dir string) bool { return dir == dirs.Root || !contains(dirs.Root, dir) })
	}
	if dirs.Home != "" {
		owned = append(owned, dirs.Home)
	} else if c.plan.Action == nil {
		return nil
	}
	request := c.plan.ownRequest(append(owned, dirs.Workspace)...)
	if action := c.plan.Action; action != nil {
		request.For = cmp.Or(action.JobUser, &User{UID: os.Geteuid(), GID: os.Getegid()})
	}
	return pod.Own(ctx, request)
}
