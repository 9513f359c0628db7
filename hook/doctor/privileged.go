package doctor

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pod/template"
)

// checkPrivileged reports settings that give every job access to its node. Otherwise it
// returns no result.
func (e *checker) checkPrivileged(context.Context) []Result {
	reasons := nodeAccess(&e.sample.copyPod.Pod.Spec, e.templates, e.settings.Allow)
	if len(reasons) == 0 || !e.settings.AllowedFor.OpenToAll() {
		return nil
	}
	advice := "Move this to a profile with allowedFor, or set allowedFor at the top level."
	if name := e.settings.ProfileName; name != "" {
		advice = "Set profiles." + name + ".allowedFor to the repositories and refs that you trust."
	}
	return []Result{warning("every job can get privileged access to its node: %s", strings.Join(reasons, ", ")).withAdvice("%s", advice)}
}

// nodeAccess lists what a pod has, or a job may ask for, that reaches beyond its containers.
func nodeAccess(pod *corev1.PodSpec, templates []*template.Template, allow config.Allow) (reasons []string) {
	add := func(present bool, reason string) {
		if present {
			reasons = append(reasons, reason)
		}
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers, servicePatches(templates)) {
		if s := c.SecurityContext; s != nil {
			add(s.Privileged != nil && *s.Privileged, "container "+c.Name+" is privileged")
			add(s.Capabilities != nil && hasAdminCapability(s.Capabilities.Add), "container "+c.Name+" has SYS_ADMIN or SYS_MODULE")
		}
	}
	for _, v := range pod.Volumes {
		add(v.HostPath != nil && hasSocket(v.HostPath.Path), "volume "+v.Name+" has a socket of the node")
	}
	add(pod.HostPID, "hostPID is set")
	add(len(allow.PrivilegedImages) > 0, "allow.privilegedImages is set")
	add(hasAdminCapability(allow.Capabilities), "allow.capabilities covers SYS_ADMIN or SYS_MODULE")
	return reasons
}

// servicePatches returns the privileges that the templates give to containers which the
// sample job may lack, but any job can ask for.
func servicePatches(templates []*template.Template) (patches []corev1.Container) {
	for _, t := range templates {
		for _, c := range t.PodSpec().Containers {
			if !strings.HasPrefix(c.Name, "$") || c.Name == "$job" || c.SecurityContext == nil {
				continue
			}
			i := slices.IndexFunc(patches, func(earlier corev1.Container) bool { return earlier.Name == c.Name })
			if i < 0 {
				patches = append(patches, c)
				continue
			}
			merged := patches[i].SecurityContext
			merged.Privileged = cmp.Or(c.SecurityContext.Privileged, merged.Privileged)
			merged.Capabilities = cmp.Or(c.SecurityContext.Capabilities, merged.Capabilities)
		}
	}
	return patches
}

// hasSocket reports whether a path on a node is a socket, or has a container runtime's in it.
func hasSocket(hostPath string) bool {
	dir := strings.TrimPrefix(path.Clean(hostPath), "/var")
	return strings.HasSuffix(dir, ".sock") || slices.Contains([]string{"", "/", "/run", "/run/containerd", "/run/crio", "/run/k3s", "/run/k3s/containerd"}, dir)
}

func hasAdminCapability[S ~string](names []S) bool {
	return slices.ContainsFunc(names, func(name S) bool {
		return slices.Contains([]string{"ALL", "SYS_ADMIN", "SYS_MODULE"}, strings.TrimPrefix(strings.ToUpper(string(name)), "CAP_"))
	})
}
