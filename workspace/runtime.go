package workspace

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/podhook/podhook/workspace/mirror"
)

// SendRuntime copies a binary in Dirs.Runtimes to the pod over the agent's stream, under
// any strategy. A step that needs a runtime waits for it.
func (p Plan) SendRuntime(ctx context.Context, stateDir string, log Log, pod Pod, runtime string) error {
	return (&copier{plan: p, stateDir: stateDir, log: log}).sendRuntime(ctx, pod, runtime)
}

func (c *copier) sendRuntime(ctx context.Context, pod Pod, runtime string) error {
	return c.withRuntime(ctx, runtime, func(activity, target string) error {
		_, err := c.client(pod, activity).Put(ctx, runtime, target)
		return err
	})
}

// sendRuntimeDirs sends each directory once in a job.
func (c *copier) sendRuntimeDirs(ctx context.Context, pod Pod, step Step) error {
	for _, dir := range step.RuntimeDirs {
		err := c.withRuntime(ctx, dir, func(activity, target string) error {
			_, err := c.client(pod, activity).Push(ctx, mirror.Tree{Local: dir, Remote: target, Layout: mirror.Once})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// withRuntime calls deliver with a runtime's path in the pod, once no other process is
// delivering it. It does nothing for a path outside Dirs.Runtimes.
func (c *copier) withRuntime(ctx context.Context, runtime string, deliver func(activity, target string) error) error {
	rel, ok := within(c.plan.Dirs.Runtimes, runtime)
	if !ok {
		return nil
	}
	activity := "copying " + rel + " to the pod"
	version, _, _ := strings.Cut(rel, "/")
	lock := flock.New(filepath.Join(c.stateDir, version+".lock"))
	defer lock.Close()
	notice := time.AfterFunc(progressPeriod, func() {
		c.log.Infof("%s for %.0fs: waiting for the copy that began with the job", activity, progressPeriod.Seconds())
	})
	err := os.MkdirAll(c.stateDir, 0o700)
	if err == nil {
		_, err = lock.TryLockContext(ctx, 2*time.Millisecond)
	}
	if notice.Stop(); err == nil {
		err = deliver(activity, path.Join(runtimesWriteDir, rel))
	}
	return failed(activity, err)
}
