package doctor

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/podhook/podhook/hook/pod/template"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/github"
	"github.com/podhook/podhook/workspace"
)

const hiddenAdvice = "Use credentials that can read it, or run podhook doctor in the runner's container, with kubectl exec."

func (e *checker) checkConfig(ctx context.Context) (results []Result) {
	read, file := e.readFile, e.getenv(config.PathVariable)
	if e.ConfigFile != "" {
		read, file = readLocal, e.ConfigFile
	}
	settings, err := config.LoadWith(func(path string) ([]byte, error) { return read(ctx, path) }, file, e.getenv)
	switch {
	case errors.Is(err, errHidden):
		results = append(results, unchecked("the configuration file could not be read").withError(errors.Unwrap(err)).withAdvice(hiddenAdvice))
		// The environment variables can still be checked.
		if settings, err = e.loadVariables(); err != nil {
			results = append(results, failure("no job can start with these variables").withError(err).withAdvice("Correct them in the runner pod."))
		}
		e.missing[configuration] = true
	case err != nil:
		results = append(results, failure("no job can start with this configuration").withError(err).withAdvice("Correct it; docs/reference/configuration.md lists every setting."))
		settings, _ = e.loadVariables() // their problems are in err too
		e.missing[configuration] = true
	case e.missing[configuration]:
		results = append(results, unchecked("the readable part of the configuration is valid"))
	case file == "":
		results = append(results, ok("there is no file, and the variables are valid"))
	default:
		results = append(results, ok("%s and the variables are valid", file))
	}
	for _, text := range settings.Warnings {
		results = append(results, warning("%s", text).withAdvice("Correct or remove the variable."))
	}

	if chosen, err := settings.WithProfile(e.Profile); err == nil {
		settings = chosen
	} else if !e.missing[configuration] {
		results = append(results, failure("--profile: %v", err).withAdvice("Correct the name, or leave the flag out to check every profile."))
		e.missing[configuration] = true
	}
	settings.Override(func(p *config.Profile) { p.Workspace.Strategy = cmp.Or(e.Strategy, p.Workspace.Strategy) })
	settings.Agent.Image = cmp.Or(e.AgentImage, settings.Agent.Image)
	e.settings = settings
	// With a runner pod, --namespace is that pod's namespace. Without one, it overrides the setting.
	if _, flagged, _ := e.Cluster.Namespace(); e.client != nil && settings.Namespace != "" && (e.Runner != "" || !flagged) {
		e.client = e.client.In(settings.Namespace)
	}
	return results
}

// loadVariables returns the settings without the file. With an error, they are the defaults.
func (e *checker) loadVariables() (*config.Config, error) {
	settings, err := config.Load("", func(name string) string {
		if name == config.PathVariable {
			return ""
		}
		return e.getenv(name)
	})
	if err != nil {
		return config.Default(), err
	}
	return settings, nil
}

// checkTemplates also reads the top-level templates, if the settings are a profile's.
func (e *checker) checkTemplates(ctx context.Context) (results []Result) {
	if base := e.settings.Pod.Base; base != nil {
		results = e.checkTemplate(ctx, new(*base))
	}
	return append(results, e.checkTemplate(ctx, &e.settings.Pod)...)
}

func (e *checker) checkTemplate(ctx context.Context, pod *config.Pod) []Result {
	// The template file may exist only in the runner pod, so the parsed templates are kept
	// apart from the settings.
	inline, file := pod.Template, pod.TemplateFile
	pod.Base, pod.Template, pod.TemplateFile = nil, nil, ""
	if inline != nil {
		e.templates = append(e.templates, inline)
	}
	if file == "" && inline == nil {
		return []Result{ok("there is no pod template")}
	} else if file == "" {
		return []Result{ok("the configuration's pod template is valid")}
	}

	data, err := e.readFile(ctx, file)
	if errors.Is(err, errHidden) && e.ConfigFile != "" { // a local configuration may name a local template
		if local, localErr := readLocal(ctx, file); !errors.Is(localErr, fs.ErrNotExist) {
			data, err = local, localErr
		}
	}
	earlier := e.missing[podTemplate]
	e.missing[podTemplate] = true
	if errors.Is(err, errHidden) {
		return []Result{unchecked("the pod template could not be read").withError(err).withAdvice(hiddenAdvice)}
	} else if err != nil {
		return []Result{failure("the pod template cannot be read").withError(err).withAdvice("Check the path, and that the file is mounted there.")}
	}
	parsed, err := template.Parse(file, data)
	if err != nil {
		return []Result{failure("no job can start with this pod template").withError(err).withAdvice(templateAdvice)}
	}
	e.templates, e.missing[podTemplate] = append(e.templates, parsed), earlier
	return []Result{ok("%s is valid", file)}
}

const templateAdvice = "Correct the template; docs/operating/pod-template.md has the rules."

// checkProfiles repeats for each profile the checks that create nothing.
func (e *checker) checkProfiles(ctx context.Context) (results []Result) {
	for _, name := range slices.Sorted(maps.Keys(e.settings.Profiles)) {
		settings := *e.settings
		settings.Profile, settings.ProfileName = e.settings.Profiles[name], name
		own := *e
		own.settings, own.sample, own.templates, own.missing = &settings, sample{}, slices.Clone(e.templates), maps.Clone(e.missing)
		for _, r := range own.tryProfile(ctx, e.settings.Actions.Build) {
			r.Summary = name + ": " + r.Summary
			results = append(results, r)
		}
	}
	return results
}

// tryProfile omits the OK results of the checks before the dry run. It checks actions.build
// if that differs from topLevel.
func (e *checker) tryProfile(ctx context.Context, topLevel config.Build) []Result {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	results := slices.DeleteFunc(append(e.checkTemplate(ctx, &e.settings.Pod), e.checkWorkspace(ctx)...), func(r Result) bool { return r.Status == OK })
	if e.sample.copyPod == nil {
		return results
	}
	later := slices.Concat(e.checkAdmission(ctx), e.checkSpot(ctx), e.checkPrivileged(ctx), e.checkIdentity(ctx))
	if builds, _ := buildsActions(e); builds && e.settings.Actions.Build != topLevel {
		later = append(later, e.checkBuild(ctx)...)
	}
	return append(results, downgrade(later, e.missingOf(configuration, podTemplate))...)
}

// checkState reports a state directory that jobs can write, or that is read-only.
// Otherwise it returns no result.
func (e *checker) checkState(context.Context) []Result {
	const advice = "Mount an emptyDir outside the work directory, and set PODHOOK_STATE_DIR to it."
	container, dir := e.runner.Container, cmp.Or(e.settings.StateDir, "/tmp")
	readOnly := container.SecurityContext != nil && container.SecurityContext.ReadOnlyRootFilesystem != nil && *container.SecurityContext.ReadOnlyRootFilesystem
	if mount := workspace.MountAt(container, dir); mount != nil {
		readOnly = mount.ReadOnly
	}
	switch {
	case isWithin(github.WorkDir(container), dir):
		return []Result{failure("podhook keeps its state in %s, which jobs can write", dir).withAdvice(advice)}
	case readOnly:
		return []Result{failure("podhook keeps its state in %s, which is read-only", dir).withAdvice(advice)}
	}
	return nil
}
