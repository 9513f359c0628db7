package github

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/workspace"
)

const (
	maxManifests     = 200
	maxManifestBytes = 1 << 20
)

// likelyRuntimes returns the Node binaries that the job's downloaded actions will probably
// run. forceNode24 is set if the runner uses that in place of older versions.
func likelyRuntimes(dirs workspace.Dirs, musl bool, forceNode24 func() bool) (runtimes []string) {
	var manifests []string
	if actions := dirs.ActionsDir(); actions != "" {
		for _, pattern := range []string{"*/*/*/action.y*ml", "*/*/*/*/action.y*ml"} { // OWNER/REPOSITORY/REF[/PATH]
			found, _ := filepath.Glob(filepath.Join(actions, pattern))
			manifests = append(manifests, found...)
		}
	}
	binary := func(version string) string {
		if musl {
			version += "_alpine"
		}
		return filepath.Join(dirs.Runtimes, version, "bin/node")
	}
	exists := func(version string) bool {
		_, err := os.Stat(binary(version))
		return err == nil
	}
	using := regexp.MustCompile(`(?m)^[^#\n]*\busing:\s*["']?(node\d\d)\b`)
	for _, manifest := range manifests[:min(len(manifests), maxManifests)] {
		text, _ := readRegular(manifest, maxManifestBytes)
		match := using.FindStringSubmatch(text)
		if match == nil {
			continue
		}
		version := max(match[1], "node20") // the runner has no older one
		if version == "node20" && (!exists(version) || forceNode24()) {
			version = "node24"
		}
		if exists(version) && !slices.Contains(runtimes, binary(version)) {
			runtimes = append(runtimes, binary(version))
		}
	}
	return runtimes
}

// defaultsToNode24 reports whether a job message has one of the runner's feature flags for that (NodeUtil.cs).
func defaultsToNode24(message string) bool {
	return regexp.MustCompile(`(?i)"actions\.runner\.(usenode24bydefault|requirenode24)": \S+\s+"value": "true"`).MatchString(message)
}

// prefetchRuntimes starts copying Node to a job's pod.
func (c *call) prefetchRuntimes(j *job.Job) {
	if j.Dirs().Runtimes == "" {
		return
	}
	forceNode24 := sync.OnceValue(func() bool {
		message, _ := latestJobMessage([]string{filepath.Dir(j.Dirs().Runtimes)})
		return c.Getenv("FORCE_JAVASCRIPT_ACTIONS_TO_NODE24") == "true" || defaultsToNode24(message)
	})
	j.StartPrefetch(slices.DeleteFunc(likelyRuntimes(j.Dirs(), j.State.Musl, forceNode24), j.State.Plan.ReplacesRuntime))
}
