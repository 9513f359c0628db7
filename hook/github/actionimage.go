package github

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/hook/trust"
	"github.com/podhook/podhook/workspace"
)

// maxManifest limits how much of an action.yml is read.
const maxManifest = 1 << 20

// actionImage returns the action's image, or else the Dockerfile to build it from. A prebuilt
// image in actions.images takes precedence over a build.
func (c *call) actionImage(ctr container, dirs workspace.Dirs) (string, *spec.Dockerfile, error) {
	if ctr.Dockerfile == "" {
		if strings.TrimSpace(ctr.Image) == "" {
			return "", nil, malformed(errors.New("run_container_step has neither an image nor a dockerfile"))
		}
		return ctr.Image, nil, nil
	}
	name := actionName(ctr.Dockerfile, ctr.Environment["GITHUB_ACTION_REF"], dirs)
	key := name
	if repository := trust.GitHub(c.Getenv).Repository; repository != "" && strings.HasPrefix(name, "./") {
		key = path.Join(repository, name)
	}
	const notice = "the action %s runs the prebuilt image %s from actions.images, and its Dockerfile is not built"
	if image, ok := c.deps.Config.Actions.Image(key); ok {
		c.log.Infof(notice, name, image)
		return image, nil, nil
	}
	if image, ok := c.deps.Config.Actions.Image(name); ok {
		c.log.Infof(notice+"; that key applies to every repository: %q would apply to this one", name, image, key)
		return image, nil, nil
	}
	if c.deps.Config.Actions.Build.Registry != "" {
		return "", &spec.Dockerfile{Action: name, Path: ctr.Dockerfile, Cache: linkedActionCache(c.Getenv)}, nil
	}
	return "", nil, fmt.Errorf("the action %s is built from a Dockerfile, and podhook has no registry for its image: add these lines to podhook's configuration:\n"+
		"actions:\n  build:\n    registry: registry.example.com/ci/actions\n    pushSecret: registry-push\n    pullSecret: registry-pull\n"+
		"Or build %s yourself, push the image, and add these:\n"+
		"actions:\n  images:\n    %q: registry.example.com/the-image:tag", name, ctr.Dockerfile, key)
}

// actionName returns the `uses:` reference of the action that has this Dockerfile.
func actionName(dockerfile, ref string, dirs workspace.Dirs) string {
	dir := actionDir(dockerfile, dirs.Root)
	if rel, ok := strings.CutPrefix(dir+"/", dirs.Workspace+"/"); ok {
		return "./" + strings.TrimSuffix(rel, "/")
	}
	rel, ok := strings.CutPrefix(dir, path.Join(dirs.Root, actionsDir)+"/")
	parts := strings.SplitN(rel, "/", 3) // owner, repository, ref/path
	if !ok || len(parts) < 3 {
		return dir
	}
	// A ref may contain slashes, so only GITHUB_ACTION_REF shows where it ends.
	if ref == "" || !strings.HasPrefix(parts[2]+"/", ref+"/") {
		ref, _, _ = strings.Cut(parts[2], "/")
	}
	return parts[0] + "/" + parts[1] + strings.TrimPrefix(parts[2], ref) + "@" + ref
}

// actionDir returns the directory of the nearest action.yml above a Dockerfile that
// refers to it, or the Dockerfile's own directory if there is none.
func actionDir(dockerfile, root string) string {
	dockerfileDir := path.Dir(path.Clean(dockerfile))
	for dir := dockerfileDir; strings.HasPrefix(dir, root+"/"); dir = path.Dir(dir) {
		for _, manifest := range []string{"action.yml", "action.yaml"} {
			// A repository may have one action at its root and others in subdirectories.
			text, _ := readRegular(path.Join(dir, manifest), maxManifest)
			if rel := strings.TrimPrefix(path.Clean(dockerfile), dir+"/"); strings.Contains(text, rel) {
				return dir
			}
		}
	}
	return dockerfileDir
}
