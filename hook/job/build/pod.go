package build

import (
	"fmt"
	"strings"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/workspace"
)

// Directories in the build pod.
const (
	// workDir is an emptyDir for the context and the image.
	workDir  = "/build"
	imageDir = workDir + "/image"
	tlsDir   = "/buildkit-tls"
)

// RefusalAdvice returns the advice for a finding about a build pod. The finding's own is
// for a job's pod, which has other settings.
func RefusalAdvice(finding diagnose.Finding, settings config.Build) string {
	message := strings.ToLower(finding.Sentence())
	if finding.Code == diagnose.AdmissionRefused && settings.Address == "" && (strings.Contains(message, "seccomp") || strings.Contains(message, "apparmor")) {
		return "Rootless BuildKit needs the Unconfined seccomp and AppArmor profiles: where they are not allowed, set actions.build.address to a daemon in another namespace."
	}
	return strings.TrimSpace(finding.Advice + " For the build pod, the image and the template are those in actions.build.")
}

// rootlessTemplate follows BuildKit's docs/rootless.md. Without privileges, a RUN instruction
// cannot have a PID namespace of its own. newuidmap needs privilege escalation.
const rootlessTemplate = `
spec:
  volumes: [{name: buildkit, emptyDir: {}}]
  containers:
    - name: $job
      env:
        - {name: BUILDKITD_FLAGS, value: --oci-worker-no-process-sandbox}
        - {name: BUILDCTL_CONNECT_RETRIES_MAX, value: "40"}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: Unconfined}
        appArmorProfile: {type: Unconfined}
      volumeMounts: [{name: buildkit, mountPath: /home/user/.local/share/buildkit}]
`

// clientTemplate meets the restricted Pod Security level.
const clientTemplate = `
spec:
  containers:
    - name: $job
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
`

// tlsTemplate continues clientTemplate. No instruction of a Dockerfile runs in that pod.
const tlsTemplate = `      volumeMounts: [{name: buildkit-tls, mountPath: %s, readOnly: true}]
  volumes: [{name: buildkit-tls, secret: {secretName: %q}}]
`

// Pod describes an action's build pod as a job of its own. It runs where the action's pod
// would, but has nothing of the job's: no files, variables, services, ServiceAccount or
// cloud identity. So a job has no say in an image that other jobs will run.
// ofJobs are the templates of deps.
func Pod(deps job.Deps, ofJobs []*template.Template, action spec.Job, name string) (job.Deps, spec.Job, error) {
	from := deps.Config
	templates, err := podTemplates(from.Actions.Build, ofJobs)
	if err != nil {
		return deps, spec.Job{}, err
	}
	settings := *from
	settings.Profile = config.Default().Profile
	settings.Timeouts, settings.Workspace.Strategy = from.Timeouts, workspace.Copy
	own := settings.Pod
	own.Deadline, own.KeepFailed, own.Inherit, own.VirtualNode = from.Pod.Deadline, from.Pod.KeepFailed, from.Pod.Inherit, from.Pod.VirtualNode
	for _, t := range templates {
		own.Base, own.Template = new(own), t
	}
	settings.Pod, deps.Config = own, &settings

	pod := spec.Job{
		Runner: action.Runner, NodeSelector: action.NodeSelector, Trace: action.Trace, PodName: name,
		Container: spec.Container{Image: from.Actions.Build.Image, Approved: true},
		Action:    &spec.Action{Entrypoint: "buildctl", Dir: workDir},
		Dirs: workspace.Dirs{
			Root: action.Dirs.Root, Workspace: action.Dirs.Workspace,
			Mounts: []workspace.Mount{{Source: action.Dirs.Root, Target: workDir}},
		},
	}
	if action.Action != nil && from.Actions.Build.Address == "" {
		pod.Action.Architecture = action.Action.Architecture
	}
	return deps, pod, nil
}

func podTemplates(build config.Build, ofJobs []*template.Template) ([]*template.Template, error) {
	text := rootlessTemplate
	if build.Address != "" {
		if text = clientTemplate; build.TLSSecret != "" {
			text += fmt.Sprintf(tlsTemplate, tlsDir, build.TLSSecret)
		}
	}
	own, err := template.Parse("the build pod", []byte(text))
	if err != nil {
		return nil, err
	}
	templates := []*template.Template{own}
	for _, t := range ofJobs {
		templates = append(templates, t.Placement())
	}
	if build.Template != nil {
		templates = append(templates, build.Template)
	}
	return templates, nil
}
