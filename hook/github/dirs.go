package github

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/podhook/podhook/workspace"
)

// Paths in a job container.
const (
	workDir      = "/__w"
	toolsDir     = "/__t"
	dockerSocket = "/var/run/docker.sock"
)

// Paths in a container action.
const (
	actionWorkspace = "/github/workspace"
	actionHome      = "/github/home"
)

// actionsDir is the subdirectory of the work directory that holds downloaded actions.
const actionsDir = "_actions"

// Subdirectories of the runner's _temp directory.
const (
	homeDir      = "_github_home"
	workflowDir  = "_github_workflow"
	commandsDir  = "_runner_file_commands"
	responsesDir = "_runner_hook_responses"
)

// jobDirs derives the runner's directories from the job container's mounts.
func jobDirs(ctr container, getenv func(string) string) (workspace.Dirs, error) {
	var dirs workspace.Dirs
	root, ok := ctr.sourceOf(workDir)
	if !ok || !path.IsAbs(root) {
		return dirs, malformed(errors.New("the job's container has no mount at " + workDir))
	}
	temp := path.Join(root, "_temp")
	tools, _ := ctr.sourceOf(toolsDir)
	tools = path.Clean(cmp.Or(tools, getenv("RUNNER_TOOL_CACHE"), path.Join(root, "_tool")))

	dirs.Root = root
	dirs.Runtimes, _ = ctr.sourceOf(externals)
	dirs.Home, dirs.Writable = path.Join(temp, homeDir), tempDirs(temp)
	dirs.Inputs = []workspace.Input{
		tempInput(temp),
		{Path: path.Join(root, actionsDir), Kind: workspace.Actions, LinkTarget: linkedActionCache(getenv)},
		{Path: tools, Kind: workspace.ToolCache},
	}

	// Directories are also mounted at their runner paths, because expressions such as
	// github.workspace and the PATH entries added by actions use those paths. These
	// mounts come last.
	mounts := slices.Concat(
		[]mount{{Source: root, Target: workDir}},
		ctr.SystemMounts,
		[]mount{{Source: tools, Target: toolsDir}, {Source: root, Target: root}, {Source: tools, Target: tools}},
	)
	for _, m := range mounts {
		taken := slices.ContainsFunc(dirs.Mounts, func(other workspace.Mount) bool { return other.Target == m.Target })
		if !taken && m.Target != dockerSocket {
			dirs.Mounts = append(dirs.Mounts, workspace.Mount{Source: path.Clean(m.Source), Target: m.Target, ReadOnly: m.ReadOnly})
		}
	}

	dirs.Workspace = cmp.Or(dirs.RunnerPath(ctr.WorkingDirectory), getenv("GITHUB_WORKSPACE"))
	if dirs.PodPath(dirs.Workspace) == "" || dirs.Workspace == root {
		return dirs, malformed(fmt.Errorf("the job's workspace %q is not a directory in %s", dirs.Workspace, root))
	}
	return dirs, nil
}

// actionDirs derives the runner's directories from a container action's mounts.
func actionDirs(ctr container) (workspace.Dirs, error) {
	var dirs workspace.Dirs
	home, _ := ctr.sourceOf(actionHome)
	temp := path.Dir(home)
	dirs.Root = path.Dir(temp)
	dirs.Workspace, _ = ctr.sourceOf(actionWorkspace)
	dirs.Writable = tempDirs(temp)
	dirs.Inputs = []workspace.Input{tempInput(temp)}

	// The agent uses /__w, as it does in the job pod, so symlinks resolve to the same files.
	dirs.Mounts = []workspace.Mount{{Source: dirs.Root, Target: workDir}}
	if !path.IsAbs(home) || dirs.PodPath(dirs.Workspace) == "" || dirs.Workspace == dirs.Root {
		return dirs, malformed(fmt.Errorf("the action has no mounts from one work directory at %s and %s", actionHome, actionWorkspace))
	}
	for _, m := range ctr.SystemMounts {
		if m.Target != dockerSocket {
			dirs.Mounts = append(dirs.Mounts, workspace.Mount{Source: path.Clean(m.Source), Target: m.Target, ReadOnly: m.ReadOnly})
		}
	}
	return dirs, nil
}

// tempDirs begins with the directory that is probed, which every pod has and any user may write.
func tempDirs(temp string) []string {
	return []string{path.Join(temp, workflowDir), path.Join(temp, homeDir), path.Join(temp, commandsDir)}
}

func tempInput(temp string) workspace.Input {
	return workspace.Input{Path: temp, Kind: workspace.Temp, Private: []string{responsesDir}}
}

func (c container) sourceOf(target string) (string, bool) {
	for _, m := range c.SystemMounts {
		if m.Target == target {
			return path.Clean(m.Source), true
		}
	}
	return "", false
}

// linkedActionCache returns the action cache directory if the runner symlinks actions
// into it, and "" otherwise.
func linkedActionCache(getenv func(string) string) string {
	if linked, _ := strconv.ParseBool(getenv("ACTIONS_RUNNER_SYMLINK_CACHED_ACTIONS")); !linked {
		return ""
	}
	return getenv("ACTIONS_RUNNER_ACTION_ARCHIVE_CACHE")
}
