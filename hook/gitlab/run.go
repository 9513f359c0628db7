package gitlab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job/service"

	"github.com/podhook/podhook/hook/job/fault"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/version"
)

// The stages that the driver handles specially.
const (
	firstStage            = "prepare_script"
	restoreCache          = "restore_cache"
	downloadArtifacts     = "download_artifacts"
	archiveCache          = "archive_cache"
	archiveCacheOnFailure = "archive_cache_on_failure"
	afterScript           = "after_script"
	lastStage             = "cleanup_file_variables"
)

// Shell exit codes for a command that was not found, and for one killed by SIGKILL.
const (
	codeNotFound = 127
	codeKilled   = 137
)

// A script's name in the pod.
const (
	posixScript = "script"
	pwshScript  = "script.ps1"
)

// inHelper reports whether a stage runs in the helper container. As in the Kubernetes
// executor, an unknown stage runs in the job container.
func inHelper(stage string) bool {
	switch stage {
	case firstStage, "get_sources", "clear_worktree", restoreCache, downloadArtifacts,
		archiveCache, archiveCacheOnFailure, "upload_artifacts_on_success", "upload_artifacts_on_failure", lastStage:
		return true
	}
	return false
}

// Run implements run_exec: it runs a stage's script in the pod. When ctx is cancelled
// it stops the stage's processes, but keeps the pod for after_script and the uploads.
func (d Driver) Run(ctx context.Context, script, stage string) int {
	c := d.newCall(NewLog(d.Stdout))
	done := job.LogCancellation(ctx, c.log, "the runner stopped the script after %s: it reached a timeout, or the job was cancelled")
	code, err := c.run(ctx, script, stage)
	// This stage is the first and runs nothing of the job's, so a new pod can still take over.
	if cause, _ := fault.Finding(err); stage == firstStage && cause.Replaceable() && ctx.Err() == nil {
		c.log.Warnf("%s; no step has run, so it is replaced", cause)
		if failure := d.Prepare(ctx); failure != 0 {
			done()
			return failure
		}
		code, err = c.run(ctx, script, stage)
	}
	if done(); err != nil {
		c.log.Error(fault.Attribute(ctx, code, err))
	}
	if (code != 0 || err != nil) && c.hold != nil {
		c.hold()
	}
	switch {
	case code != 0:
		return c.buildFailure(code)
	case err == nil:
		return 0
	case fault.Of(err) == diagnose.Job:
		return c.buildFailure(codeKilled) // the script died with its container, so it has no exit code
	}
	return c.systemFailure()
}

func (c *call) run(ctx context.Context, file, stage string) (int, error) {
	script, err := readAtMost(file, wire.MaxScript)
	if err == nil && len(bytes.TrimSpace(script)) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return 0, fmt.Errorf("reading the script of stage %.60q: %w", stage, err)
	}
	if err := c.load(); err != nil {
		return 0, err
	}
	c.deps.Kube = kube.Lazy(c.Cluster(c.deps.Config.Namespace))
	j, err := job.Open(c.deps)
	if err != nil {
		return 0, err
	}
	defer j.Close()
	c.deps = j.Deps

	vars := c.env.job()
	defer c.log.Stage(c.Stderr)()
	slog.Debug("stage", "name", stage, "inHelper", inHelper(stage), "scriptBytes", len(script), "version", version.String())
	if !inHelper(stage) {
		if stage != afterScript { // whose failure does not fail the job
			period := j.HoldPeriod(vars[job.HoldVariable])
			c.hold = func() { j.Hold(ctx, period, c.response.timeout()) }
		}
		return c.runScript(ctx, j, file, script)
	}
	if stage == firstStage {
		if err := j.Helper().PrepareCheckout(ctx, strings.TrimSuffix(vars[tempVariable], ".tmp")); err != nil {
			return 0, err
		}
	}
	if stage == lastStage { // before its script, which may empty the workspace
		j.ReportUsage(ctx)
	}
	if stage == lastStage && vars.isTrue("CI_DEBUG_SERVICES") {
		service.ShowLogs(ctx, j.Session)
	}
	step := job.Step{Stdout: c.log, Stderr: c.log}
	step.Command = shellCommand(c.deps.Config, file, withRunnerAlias(file, script, !j.State.RootHelper && wantsFastzip(stage, c.response)))
	step.Command.PrependPath = []string{helperBin}
	step.Files.Cache = cacheUse(stage, script, c.response, vars)
	code, err := j.Helper().Run(ctx, step)
	if fault.OutOfMemory(err) {
		err = fmt.Errorf("%w This stage runs in the helper container, whose memory limit is gitlab.helper.resources in podhook's configuration", err)
	}
	if code == codeNotFound && err != nil && isPowerShell(file) {
		err = fmt.Errorf("%w; GitLab's helper image has pwsh if gitlab.shell is pwsh in podhook's configuration", err)
	}
	return code, err
}

// runScript runs a stage in the job's container.
func (c *call) runScript(ctx context.Context, j *job.Job, file string, script []byte) (int, error) {
	vars := c.env.job()
	temp := vars[tempVariable]
	if err := j.OwnCheckout(ctx, strings.TrimSuffix(temp, ".tmp"), temp); err != nil {
		return 0, err
	}
	var tail tailBuffer
	output := io.MultiWriter(c.log, &tail)
	step := job.Step{Command: shellCommand(c.deps.Config, file, script), Stdout: output, Stderr: output}
	step.Command.StopGrace, step.Command.ScriptScope = c.deps.Config.GitLab.CancelGracePeriod, scriptScope(c.response, vars)
	code, err := j.Run(ctx, step)
	if code == 0 || ctx.Err() != nil {
		return code, err
	}
	if err == nil {
		c.adviseOnPermissions(ctx, j, string(tail))
	}
	return code, c.explainShell(ctx, j, file, step.Command, code, err)
}

func isPowerShell(file string) bool { return strings.EqualFold(filepath.Ext(file), ".ps1") }

// safeCheckout lets git work in a checkout owned by another user, as happens on storage
// with a fixed file owner or in a Windows pod. It uses the variable behind `git -c`, so
// the job remains free to use GIT_CONFIG_COUNT and git's configuration files.
const safeCheckout = "GIT_CONFIG_PARAMETERS='safe.directory=*'"

// shellCommand returns the command that runs a script, choosing the shell by file
// extension. The runner's scripts set their own variables and working directory.
func shellCommand(settings *config.Config, file string, script []byte) wire.Command {
	name, shell := posixScript, wire.Command{
		Argv:         []string{"bash"},
		Alternatives: []string{"/usr/local/bin/bash", "/usr/bin/bash", "/bin/bash", "sh", "/usr/local/bin/sh", "/usr/bin/sh", "/bin/sh", "/busybox/sh"},
	}
	if isPowerShell(file) {
		name, shell = pwshScript, powerShell(settings.Profile)
	}
	shell.Env, shell.Console.MergeOutput = []string{safeCheckout}, true
	return job.WithScript(shell, name, script)
}
