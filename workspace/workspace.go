// Package workspace gives a job pod the runner's directories: on a PVC that both
// mount, or as a copy. The runner is the machine or pod on which podhook runs.
//
// Choose makes a Plan once for each job. Every later call opens the Plan as a
// Workspace, and need not know which strategy is behind it.
package workspace

import (
	"context"
	"io"

	"github.com/podhook/podhook/workspace/archives"
	"github.com/podhook/podhook/workspace/netfs"
)

// Workspace keeps the runner's and the pod's view of a job's files in sync. All
// paths are the runner's unless stated otherwise.
type Workspace interface {
	// Stage does what must be done on the runner before the pod is created.
	// agent is the path of the agent's binary, which the pod finds at Layout.Agent if set.
	Stage(agent string) error
	// Fill prepares the files for the first step, which will run as user.
	Fill(ctx context.Context, pod Pod, user User) error
	// BeforeStep gives the pod what the runner has written since the last call.
	BeforeStep(ctx context.Context, pod Pod, step Step) error
	// FetchFile lets the runner read a file, named by its path in the pod, while a
	// step runs. It returns the path to hand the runner instead, which is the
	// same one unless the file had to be put elsewhere.
	FetchFile(ctx context.Context, pod Pod, file string) (string, error)
	// Collect lets the runner read files that a step wrote. Afterwards none
	// outside the workspace is a symlink, a pipe or a device.
	Collect(ctx context.Context, pod Pod, files []string) error
	// AfterStep brings the runner's workspace up to date. It may run concurrently with Collect.
	AfterStep(ctx context.Context, pod Pod, step Step) error
	// Release leaves the runner able to read and remove what the job made. It is
	// the last use of the pod.
	Release(ctx context.Context, pod Pod) error
	// Unstage undoes Stage, once the pod is gone.
	Unstage() error
}

// Pod is what a Workspace asks of the job pod. Paths are the pod's.
type Pod interface {
	// OpenMirror returns a stream to the pod's mirror server.
	OpenMirror(ctx context.Context) (io.ReadWriteCloser, error)
	// StopSteps kills what the job's steps left running.
	StopSteps(ctx context.Context) error
	// Own gives directories to the pod's user.
	Own(ctx context.Context, request OwnRequest) error
	// Grant lets user read the paths below root until the next step starts.
	Grant(ctx context.Context, root string, paths []string, user User) error
	// Share begins or ends a container action's access to the job's files.
	Share(ctx context.Context, request ShareRequest) error
	// Chown makes everything below root readable and removable for user, except the files of
	// skipUIDs: by changing the owner where that is possible, and otherwise through the group.
	Chown(ctx context.Context, root string, user User, skipUIDs []int) error
	// Install copies source, relative to root, to target unless that exists. Without
	// a source it only reports whether target exists.
	Install(ctx context.Context, root, source, target string) (exists bool, err error)
	// MaintainCache calls archives.Serve.
	MaintainCache(ctx context.Context, request archives.Request) (archives.Result, error)
	// Revalidate calls netfs.Revalidate for paths and netfs.List for trees.
	Revalidate(ctx context.Context, root string, paths []string, trees []netfs.Tree) error
	// Changes is netfs.Watcher.Changes. The first call starts the watcher.
	Changes(ctx context.Context, root, dir string) (paths []string, complete bool, err error)
}

// OwnRequest is the agent's wire.Own.
type OwnRequest struct {
	Dirs, Mounted   []string
	Workspace, Home string
	For, Runner     *User
}

// ShareRequest is the agent's wire.Share.
type ShareRequest struct {
	Action     string
	Dirs, Skip []string
	User       User
	Done       bool
}

// Log receives what the job's author should know.
type Log interface {
	Infof(format string, args ...any)
	Warnf(format string, args ...any)
}

// User is the owner of a process or file.
type User struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
	// Privileged is set if the user bypasses file permissions.
	Privileged bool `json:"privileged,omitempty"`
}

// Step is what a Workspace knows of a step.
type Step struct {
	// Runtime is the binary in Dirs.Runtimes that the step runs, if any.
	Runtime string
	// RuntimeDirs are directories in Dirs.Runtimes that the step may use in full.
	RuntimeDirs []string
	// Results are files that the runner has made for the step to write.
	Results []string
	// Exclude holds the job author's patterns for what is not to be copied.
	Exclude []string
	Cache   CacheUse
}
