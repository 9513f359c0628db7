package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/podhook/podhook/hook/spec/docker"
)

// ImagePatterns match image references. Both sides are normalized as Docker does.
type ImagePatterns []string

// Match reports whether one of the patterns matches image.
func (patterns ImagePatterns) Match(image string) bool {
	named, err := docker.ParseImage(image)
	if err != nil {
		return slices.Contains(patterns, "**")
	}
	// The digest decides what is pulled, so a tag next to it is ignored.
	version := ":" + cmp.Or(named.Tag, "latest")
	if named.Digest != "" {
		version = "@" + named.Digest
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		wantName, wantVersion := splitPattern(pattern)
		return doublestar.MatchUnvalidated(wantName, strings.ToLower(named.Name())) && doublestar.MatchUnvalidated(wantVersion, version)
	})
}

// splitPattern returns the patterns for an image's full name and for its ":tag"
// or "@digest". It completes the name by Docker's rules.
func splitPattern(pattern string) (name, version string) {
	name, digest, pinned := strings.Cut(pattern, "@")
	version = "*"
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, '/') {
		name, version = name[:colon], name[colon:]
	}
	if pinned {
		version = "@" + digest
	}
	name = strings.ToLower(name)
	first, rest, nested := strings.Cut(name, "/")
	switch {
	case first == "**":
		return name, version
	case nested && (first == "docker.io" || first == "index.docker.io"):
		name = rest
	case nested && (first == "localhost" || strings.ContainsAny(first, ".:")):
		return name, version
	}
	if name != "**" && !strings.Contains(name, "/") {
		name = "library/" + name
	}
	return "docker.io/" + name, version
}

func parseImagePattern(pattern string) (string, error) {
	name, version := splitPattern(pattern)
	if strings.HasSuffix(name, "/") || strings.Contains(name, "//") || strings.ContainsFunc(pattern, unicode.IsSpace) ||
		!doublestar.ValidatePattern(name) || !doublestar.ValidatePattern(version) {
		return "", fmt.Errorf("%.60q is not an image pattern: write it as ubuntu, postgres:16* or ghcr.io/acme/**", pattern)
	}
	return pattern, nil
}

// CheckImage returns an error if a job may not use image.
func (a Allow) CheckImage(image string) error {
	switch {
	case a.Images.Match(image):
		return nil
	case len(a.Images) == 0:
		return fmt.Errorf("the image %.300q is not allowed: allow.images in podhook's configuration is empty; choose a profile that allows it", image)
	}
	return fmt.Errorf("the image %.300q is not allowed: use one that matches %s, or have it added to allow.images in podhook's configuration",
		image, strings.Join(a.Images, ", "))
}

// Actions holds the settings for container actions.
type Actions struct {
	// Images maps an action that has a Dockerfile to a prebuilt image. A key is
	// `owner/repo[/path][@ref]` and one with the ref takes precedence. A local action is
	// `owner/repo/path` of the job's repository, or else `./path` for every repository.
	Images map[string]string `yaml:"images"`
	// Build has podhook build the actions that have a Dockerfile and no entry in `images`.
	Build Build `yaml:"build"`
}

var actionName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\./[^@]*|[\w-][\w.-]*/[\w.-]+(/[^@]+)?(@\S+)?)$`)
})

// Image returns the prebuilt image for an action, named as in a workflow's uses:
// owner/repo[/path]@ref or ./path. An entry with the ref takes precedence.
func (a Actions) Image(action string) (string, bool) {
	action = canonicalAction(action)
	if image, ok := a.Images[action]; ok {
		return image, true
	}
	anyRef, _, _ := strings.Cut(action, "@")
	image, ok := a.Images[anyRef]
	return image, ok
}

// canonicalAction normalizes what GitHub ignores: the case of the owner and
// repository, and trailing slashes.
func canonicalAction(action string) string {
	name, ref, hasRef := strings.Cut(action, "@")
	parts := strings.Split(strings.TrimRight(name, "/"), "/")
	if parts[0] == "." {
		return "./" + strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "." || part == "" }), "/")
	}
	for i := range parts[:min(2, len(parts))] {
		parts[i] = strings.ToLower(parts[i])
	}
	if name = strings.Join(parts, "/"); hasRef {
		return name + "@" + ref
	}
	return name
}

func parseAction(text string) (string, error) {
	if action := canonicalAction(text); actionName().MatchString(action) {
		return action, nil
	}
	return "", fmt.Errorf("%.60q is not an action: write owner/repo, owner/repo/path@ref or ./path", text)
}
