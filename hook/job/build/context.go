package build

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/podhook/podhook/hook/agent/buildcontext"
	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/workspace"
)

// archive is a build context in a file that no job can reach. The tag comes from these
// bytes and so does the build, whatever happens to the action's files in between.
type archive struct {
	*os.File
	digest string
}

// snapshot reads the action's files once.
func (r Request) snapshot(ctx context.Context) (_ *archive, err error) {
	// The directory is the action's own, so a file that a killed call leaves goes with it.
	if err := os.MkdirAll(r.Deps.StateRoot, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(r.Deps.StateRoot, "context-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // it stays readable until it is closed

	limit, modes := r.Deps.Config.Actions.Build.MaxContext, buildcontext.GitModes
	if r.isLocal() {
		modes = buildcontext.AllModes
	}
	source := pipe(ctx, r.writeContext)
	defer source.Close()
	hash := sha256.New()
	buffer := bufio.NewWriter(io.MultiWriter(file, hash))
	if err = buildcontext.Copy(buffer, source, limit.Value(), modes); err == nil {
		// The source reports its failure after its last byte.
		if _, err = io.ReadFull(source, make([]byte, 1)); errors.Is(err, io.EOF) {
			err = buffer.Flush()
		} else if err == nil {
			err = errors.New("the build context's archive goes on after its end")
		}
	}
	if errors.Is(err, buildcontext.ErrTooLarge) {
		err = spec.AuthorError(fmt.Errorf("its files are over the limit of %s: list those that the build does not need in .dockerignore, or raise actions.build.maxContext", &limit))
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &archive{file, fmt.Sprintf("%x", hash.Sum(nil))}, nil
}

// isLocal reports whether the action is in the workspace, and not one that the runner downloaded.
func (r Request) isLocal() bool {
	return strings.HasPrefix(path.Clean(r.Action.Action.Dockerfile.Path), r.Action.Dirs.Workspace+"/")
}

// writeContext reads a local action in the job's pod, which may have files that the runner
// lacks or may not read. Other actions are where the runner has downloaded them.
func (r Request) writeContext(ctx context.Context, w io.Writer) error {
	dockerfile, dirs := r.Action.Action.Dockerfile, r.Action.Dirs
	file := path.Clean(dockerfile.Path)
	if r.Steps == nil || !r.isLocal() {
		return spec.AuthorError(buildcontext.Write(w, file, dirs.Root, cmp.Or(dockerfile.Cache, dirs.Root)))
	}
	if err := r.Steps.Workspace.BeforeStep(ctx, r.Steps.Files(), workspace.Step{}); err != nil {
		return err
	}
	return run(ctx, r.Steps, w, meta.AgentPath, buildcontext.Command, r.Steps.Dirs().PodPath(file))
}

// run runs a command that prints data, and quotes its standard error if it fails.
func run(ctx context.Context, in *job.Job, stdout io.Writer, argv ...string) error {
	graceCtx, cancel := job.WithGrace(ctx, stopGrace)
	defer cancel()
	stderr := newExcerpt()
	code, err := in.Exec(ctx, graceCtx, wire.Command{Argv: argv, Dir: "/", Internal: true}, stdout, stderr)
	if err == nil && code != 0 {
		return spec.AuthorError(fmt.Errorf("%s (exit code %d in pod %s)", strings.TrimSpace(stderr.String()), code, in.State.Pod))
	}
	return err
}

// pipe returns what write writes, and then its error. Close waits for write to return, and
// ends its context first.
func pipe(ctx context.Context, write func(context.Context, io.Writer) error) io.ReadCloser {
	reader, writer := io.Pipe()
	writeCtx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		writer.CloseWithError(write(writeCtx, writer))
	}()
	stop := context.AfterFunc(writeCtx, func() { writer.CloseWithError(context.Cause(writeCtx)) })
	return readCloser{reader, func() {
		cancel()
		<-done
		stop()
	}}
}

type readCloser struct {
	io.Reader
	close func()
}

func (r readCloser) Close() error {
	r.close()
	return nil
}
