package gitlab

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/hook/spec/docker"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/workspace"
)

const (
	// deadlineMargin lets the runner time out a job before activeDeadlineSeconds does.
	deadlineMargin = 15 * time.Minute
	// maxTimeout is above GitLab's maximum, and prevents overflow.
	maxTimeout = 366 * 24 * time.Hour

	entrypointVariable = "FF_KUBERNETES_HONOR_ENTRYPOINT"
	umaskVariable      = "FF_DISABLE_UMASK_FOR_KUBERNETES_EXECUTOR"
	healthVariable     = "HEALTHCHECK_TCP_PORT"
)

// planner converts a GitLab job to a spec.Job. It does no I/O, and leaves it to package
// policy to decide what the job may have.
type planner struct {
	response response
	vars     variables
	settings *config.Config
	// name identifies this attempt of the job, and hostname is the runner's.
	name, hostname string
	// cacheDir and runnerVersion provide defaults for the cache directory and helper image.
	cacheDir, runnerVersion string
	now                     time.Time
	// placeholder, in a sample job, is the value of every variable that it lacks.
	placeholder string

	expander expander
	warnings []string
	problems []error
}

func (p *planner) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(p.warnings, warning) {
		p.warnings = append(p.warnings, warning)
	}
}

func (p *planner) failf(format string, args ...any) {
	problem := fmt.Errorf(format, args...)
	if !slices.ContainsFunc(p.problems, func(other error) bool { return other.Error() == problem.Error() }) {
		p.problems = append(p.problems, problem)
	}
}

// plan returns the job's jobSpec, and all validation errors joined into one.
func (p *planner) plan() (spec.Job, error) {
	settings, requested := p.settings.GitLab, p.response.Image
	p.expander = newExpander(p.response, p.vars, p.placeholder)
	defaultImage, untrusted := p.expander.expand(settings.Image)
	requested.Name = cmp.Or(requested.Name, defaultImage)
	jobSpec := spec.Job{
		Container:    p.container("the job's image", requested, resourceRequests("KUBERNETES_", p.vars)),
		PodName:      p.name + "-job",
		Trace:        p.response.trace(),
		NodeSelector: map[string]string{corev1.LabelOSStable: string(p.settings.Pod.OS)},
		Overwrites:   p.overwrites(),
		Expand:       p.expander.field,
		Checkout:     p.checkout(),
		Scope:        p.response.identity().Scope(),
		FreshVolumes: p.vars[config.FreshVariable],
	}
	jobSpec.Trace[hostTrace] = p.hostname
	if jobSpec.Approved = jobSpec.Image == defaultImage && len(untrusted) == 0; jobSpec.Image == "" {
		p.failf("the job has no image: give it an `image:` in .gitlab-ci.yml, or set gitlab.image in podhook's configuration")
	}
	if p.vars.isTrue(entrypointVariable) && !slices.Equal(requested.Entrypoint, []string{""}) {
		jobSpec.Entrypoint = &spec.Entrypoint{Argv: requested.Entrypoint}
	}
	for _, service := range p.response.Services {
		if service.Name != "" { // an empty variable turns a service off
			jobSpec.Services = append(jobSpec.Services, p.service(service))
		}
	}
	if !p.settings.Platform().SingleContainer {
		p.addHelper(&jobSpec)
	}
	if p.settings.Pod.OnWindows() {
		p.warnOfWindowsLimits()
	}
	jobSpec.Credentials = p.registryCredentials(jobSpec)

	if timeout := p.response.timeout(); timeout > 0 {
		jobSpec.Lifetime = timeout + deadlineMargin
		jobSpec.Expires = p.now.Add(jobSpec.Lifetime)
	}
	return jobSpec, errors.Join(p.problems...)
}

func (p *planner) checkout() *workspace.Checkout {
	settings, id := p.settings.GitLab.Cache, p.response.identity()
	checkout := &workspace.Checkout{
		Builds: buildsDir, Cache: cacheDir, Scope: checkoutScope(id, id.Protected), Archive: cacheArchive, MaxPVCBytes: settings.PVCSize.Value(),
		Store: workspace.Store{Dir: cmp.Or(settings.Dir, p.cacheDir), MaxBytes: settings.Size.Value(), Job: p.name},
	}
	if id.Protected {
		checkout.SharedScope, checkout.SharedKeys = checkoutScope(id, false), sharedCacheDirs(p.response, p.vars)
	}
	return checkout
}

// writableCheckout reports whether every user may write the job's checkout.
func writableCheckout(settings config.GitLab, vars variables) bool {
	return settings.WritableCheckout && !vars.isTrue(umaskVariable)
}

// addHelper adds the helper container. Without a configured image it gets GitLab's, which
// must match the node: one like the runner's, unless the templates or the job select another.
func (p *planner) addHelper(jobSpec *spec.Job) {
	settings := p.settings.GitLab.Helper
	image, untrusted := p.expander.expand(settings.Image)
	if len(untrusted) > 0 && p.placeholder == "" {
		if err := p.settings.Allow.CheckImage(image); err != nil {
			p.failf("gitlab.helper.image has $%s, which a pipeline can set: %w", untrusted[0], err)
		}
	}
	helper := &spec.Helper{
		WorldWritable: writableCheckout(p.settings.GitLab, p.vars),
		Image:         image, PullPolicy: settings.ImagePullPolicy, Resources: resourceRequests("KUBERNETES_HELPER_", p.vars),
		Defaults: settings.Resources, BuiltIn: reflect.DeepEqual(settings.Resources, config.Default().GitLab.Helper.Resources),
	}
	if jobSpec.Helper = helper; settings.Image != "" {
		return
	}
	selector := jobSpec.NodeSelector
	selector[corev1.LabelArchStable], helper.Variants = runtime.GOARCH, linuxHelperImages(p.runnerVersion, p.settings.GitLab.Shell)
	if p.settings.Pod.OnWindows() {
		selector[corev1.LabelArchStable], selector[corev1.LabelWindowsBuild], helper.Variants = "amd64", server2022, windowsHelperImages(p.runnerVersion)
	}
	helper.Image = helper.Variants.Images[selector[helper.Variants.Label]]
}

func (p *planner) service(requested image) spec.Service {
	aliases := strings.Fields(strings.ReplaceAll(requested.Alias, ",", " "))
	service := spec.Service{
		Aliases:    append(aliases, imageAlias(requested.Name)),
		Entrypoint: requested.Entrypoint, Command: requested.Command,
		PortWait: p.settings.GitLab.ServiceWait,
	}
	if len(aliases) > 0 {
		service.Name = aliases[0]
	}
	subject := fmt.Sprintf("service %.100q", cmp.Or(service.Name, requested.Name))
	serviceVars := p.vars.expandService(requested.Variables)
	service.Container = p.container(subject, requested, resourceRequests("KUBERNETES_SERVICE_", p.vars.with(serviceVars)))

	env := p.vars.public(p.response).with(serviceVars)
	for _, name := range env.withPrefix("") {
		service.Env = append(service.Env, name+"="+env[name])
	}

	// A service is ready when any of its ports is open, so the health check port must
	// be the only one.
	if text, ok := serviceVars[healthVariable]; ok && text != "" {
		if port, err := strconv.ParseUint(text, 10, 16); err != nil || port == 0 {
			p.failf("%s: %s must be a port from 1 to 65535", subject, healthVariable)
		}
		service.Ports = []string{text + ":" + text}
	} else {
		service.MayFail = true // the Kubernetes executor waits only for that port
		for _, port := range requested.Ports {
			service.Ports = append(service.Ports, fmt.Sprintf("%d:%[1]d", port.Number))
		}
	}
	return service
}

// imageAlias is the host name that GitLab derives from an image: its name as
// written, without port, tag or digest, and with hyphens for slashes.
func imageAlias(image string) string {
	if _, err := docker.ParseImage(image); err != nil {
		return ""
	}
	name, _, _ := strings.Cut(image, "@")
	segments := strings.Split(name, "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ":")
	}
	return strings.Join(segments, "-")
}

// container converts the fields common to the job's image and its services. A pipeline
// cannot request privileged mode, so every image in allow.privilegedImages runs
// privileged.
func (p *planner) container(subject string, requested image, resources []spec.Resource) spec.Container {
	container := spec.Container{
		Image: requested.Name, PullPolicies: requested.PullPolicies, User: p.user(subject, requested), Resources: resources,
		Options: docker.Options{Privileged: p.settings.Allow.PrivilegedImages.Match(requested.Name)},
	}
	if requested.Options.Docker.Platform != "" {
		p.warnf("%s: docker:platform is ignored: the node determines the platform; select a node with %s*", subject, selectorPrefix)
	}
	return container
}

func (p *planner) user(subject string, requested image) *docker.User {
	text := p.vars.expand(string(cmp.Or(requested.Options.Kubernetes.User, requested.Options.Docker.User)))
	if text == "" {
		return nil
	}
	if !p.settings.Platform().UnixUsers {
		p.warnf("%s: the user %.60q is ignored: in a Windows pod only a template's runAsUserName sets one", subject, text)
		return nil
	}
	user, group, hasGroup := strings.Cut(text, ":")
	uid, userErr := strconv.ParseUint(user, 10, 31)
	gid, groupErr := strconv.ParseUint(group, 10, 31)
	switch nonNumeric := userErr != nil || hasGroup && groupErr != nil; {
	case nonNumeric && requested.Options.Kubernetes.User == "":
		p.warnf("%s: docker:user %.60q is ignored: Kubernetes needs numbers, as in 1000 or 1000:1000", subject, text)
	case nonNumeric:
		p.failf("%s: kubernetes:user %.60q is not a user ID: write it as 1000 or 1000:1000", subject, text)
	case hasGroup:
		return &docker.User{UID: int64(uid), GID: new(int64(gid))}
	default:
		return &docker.User{UID: int64(uid)}
	}
	return nil
}
