package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/agent/buildcontext"
	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/spec"
)

const (
	// stopGrace is how long a cancelled command has to stop. Its pod is deleted next.
	stopGrace = 3 * time.Second
	// maxLine bounds a line of the build's output, and maxQuoted what an error quotes.
	maxLine   = 64 << 10
	maxQuoted = 2 << 10
)

// buildPod is a running pod from Pod.
type buildPod struct {
	*job.Job
	settings config.Build
	spec     *corev1.PodSpec
}

// build leaves the image in imageDir, as an OCI image layout.
func (p buildPod) build(ctx context.Context, archive *archive, in inputs) error {
	// With -m each file gets a new time. A daemon takes a file with the name, size and time
	// of one from an earlier build to be the same.
	p.Console.Stdin = io.NewSectionReader(archive, 0, math.MaxInt64)
	err := run(ctx, p.Job, io.Discard, "tar", "-xmpf", "-", "-C", workDir)
	if p.Console.Stdin = nil; err != nil {
		return fmt.Errorf("unpacking its files in the image %s (actions.build.image): %s", p.settings.Image, err.Error())
	}

	graceCtx, cancel := job.WithGrace(ctx, stopGrace)
	defer cancel()
	out := &output{log: p.Log}
	code, err := p.Exec(ctx, graceCtx, p.buildctl(in), out, out)
	if out.flush(); err != nil || code == 0 {
		return err
	}
	return out.failure(code, p.settings)
}

func (p buildPod) buildctl(in inputs) wire.Command {
	settings, argv := p.settings, []string{"buildctl-daemonless.sh"}
	if settings.Address != "" {
		argv = []string{"buildctl", "--addr", string(settings.Address)}
	}
	if settings.Address != "" && settings.TLSSecret != "" {
		argv = append(argv, "--tlscacert", tlsDir+"/ca.crt", "--tlscert", tlsDir+"/tls.crt", "--tlskey", tlsDir+"/tls.key")
	}
	command := wire.Command{Dir: workDir, Console: wire.Console{MergeOutput: true}, Argv: append(argv,
		"build", "--progress", "plain", "--frontend", "dockerfile.v0",
		"--local", "context="+path.Join(workDir, buildcontext.ContextDir),
		"--local", "dockerfile="+path.Join(workDir, buildcontext.DockerfileDir),
		"--opt", "platform="+in.Platform, "--opt", "image-resolve-mode=pull",
		// On a shared daemon, this keeps one action from filling another's cache mounts.
		"--opt", fmt.Sprintf("build-arg:BUILDKIT_CACHE_MOUNT_NS=%x", in.digest()),
		"--output", "type=oci,tar=false,dest="+imageDir,
	)}
	for _, variable := range meta.Container(p.spec, meta.JobContainer).Env {
		switch strings.ToLower(variable.Name) {
		case "http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy":
			// buildctl takes the value from its environment. RUN gets it, and the image does not.
			command.Argv = append(command.Argv, "--opt", "build-arg:"+variable.Name)
		}
	}
	if in.Policy == nil {
		return command
	}
	command.Argv = append(command.Argv, "--source-policy-file")
	return job.WithScript(command, "policy.json", in.Policy)
}

func newExcerpt() *joblog.Excerpt { return &joblog.Excerpt{Limit: maxQuoted} }

// output writes a build's lines as podhook's own, which no CI system takes for commands.
type output struct {
	log  joblog.Log
	line []byte
	// began is set by the first line of progress, and lastError is buildctl's own message.
	began     bool
	lastError string
	// missedGit is set by a line that reports the lack of .git.
	missedGit bool
}

func (o *output) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		// The rest of a long line is dropped, since a secret that is split would not be masked.
		o.line = append(o.line, part[:min(len(part), maxLine-len(o.line))]...)
		if bytes.HasSuffix(part, []byte("\n")) {
			o.flush()
		}
	}
	return len(p), nil
}

func (o *output) flush() {
	line := strings.TrimRight(string(o.line), "\r\n")
	// buildctl warns of this on most file systems, and needs none.
	if o.line = o.line[:0]; line == "" || strings.Contains(line, `msg="failed check for fsverity support"`) {
		return
	}
	o.log.Infof("%s", line)
	o.began = o.began || strings.HasPrefix(line, "#")
	o.missedGit = o.missedGit || strings.Contains(line, "not a git repository") || strings.Contains(line, `"/.git"`) || strings.Contains(line, `"/.git/`)
	if message, ok := strings.CutPrefix(line, "error: "); ok {
		o.lastError = fmt.Sprintf("%.*s", maxQuoted, strings.TrimPrefix(message, "failed to solve: "))
	}
}

// failure explains a build that ended with code.
func (o *output) failure(code int, settings config.Build) error {
	cause := o.lastError
	if cause == "" {
		cause = fmt.Sprintf("buildctl exited with code %d", code)
	}
	switch {
	case !o.began && settings.Address != "":
		return fmt.Errorf("%s: check actions.build.address and tlsSecret, and that the daemon at %s is running", cause, settings.Address)
	case !o.began:
		return fmt.Errorf("rootless BuildKit did not start (%s): its log is above; the node must allow user namespaces, or else set actions.build.address", cause)
	case strings.Contains(cause, "denied by policy"):
		cause += ": use an image that allow.images in podhook's configuration has, or have it added"
	case o.missedGit:
		cause += ": .git is not in the build context unless .dockerignore has the line !.git"
	}
	return spec.AuthorError(errors.New(cause))
}
