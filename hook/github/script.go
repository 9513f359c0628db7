package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"

	"github.com/podhook/podhook/hook/job/state"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/job"
)

func (c *call) runScriptStep(ctx context.Context) (int, error) {
	var args scriptArgs
	if err := c.request.decodeArgs(&args); err != nil {
		return 0, err
	}
	if args.EntryPoint == "" {
		return 0, malformed(errors.New("run_script_step has no entryPoint"))
	}
	if c.request.State == nil {
		return 0, state.ErrNoJob // any existing pod belongs to an earlier job
	}
	hold := c.startDebugging(args.Environment)
	j, err := c.openJob()
	if err != nil {
		return 0, err
	}
	defer j.Close()
	c.warnOfMisplaced(j, args.Environment)
	period := j.HoldPeriod(hold)
	c.hold = func() { j.Hold(ctx, period, 0) }

	step := c.step(ctx, j, args.Environment, c.matchedFiles(ctx, j), func(inPod string) string { return inPod })
	step.Command = wire.Command{Argv: args.argv(), Env: args.Environment.pairs(), PrependPath: args.PrependPath, Dir: args.WorkingDirectory}
	if node := j.Dirs().RunnerPath(args.EntryPoint); args.isJavaScript() && !j.State.Plan.ReplacesRuntime(node) {
		step.Files.Runtime = node
		if _, err := os.Stat(step.Files.Runtime); err != nil {
			return 0, fmt.Errorf("the runner does not have the Node runtime that this action needs (%w): use a runner image that has it", err)
		}
	}
	if !args.isJavaScript() {
		step.Files.RuntimeDirs = namedRuntimes(j.State.Plan, step.Command.Argv, args.Environment)
	}
	return j.Run(ctx, step)
}

// step returns a job.Step that is connected to the runner's log and to the files that
// the runner reads during and after the step. forRunner translates a pod path into one
// that the runner can resolve, or returns "".
func (c *call) step(ctx context.Context, j *job.Job, env environment, files *matchedFiles, forRunner func(string) string) job.Step {
	dirs := j.Dirs()
	fetch := func(file string) string {
		inPod := file
		if !path.IsAbs(file) {
			inPod = path.Join(dirs.PodPath(dirs.Workspace), file)
		}
		fetched, err := j.FetchFile(ctx, inPod)
		if err != nil && ctx.Err() == nil {
			c.log.Infof("%v", err) // the runner fails the step
		}
		if fetched != inPod {
			files.register(fetched)
			return fetched
		}
		files.register(dirs.RunnerPath(inPod))
		if path.IsAbs(file) {
			return cmp.Or(forRunner(file), file)
		}
		return file
	}
	outLines, errLines := &matchedFilesWriter{out: c.log, files: files}, &matchedFilesWriter{out: c.Stderr, files: files}
	stdout, stderr := &matcherWriter{out: outLines, fetch: fetch}, &matcherWriter{out: errLines, fetch: fetch}
	step := job.Step{
		Stdout: stdout,
		Stderr: stderr,
		Ended: func() error {
			return cmp.Or(stdout.Flush(), stderr.Flush(), outLines.Flush(), errLines.Flush(), c.log.Flush())
		},
		ListedFiles: func() []string { return artifacts(dirs, env) },
	}
	step.Files.Results = commandFiles(dirs, env)
	step.Files.Exclude = lines(env[excludeVariable])
	return step
}

// matchedFiles returns the problem matchers for a step in j's pod.
func (c *call) matchedFiles(ctx context.Context, j *job.Job) *matchedFiles {
	files := &matchedFiles{dirs: j.Dirs()}
	if c.request.State != nil {
		files.saved = c.deps.Dir().Path(matchersFile)
	}
	if plan := j.State.Plan; plan.FillsLate() || plan.Action != nil {
		files.collect = func(local string) {
			_ = j.Workspace.Collect(ctx, j.Files(), []string{local}) // the annotation then has no path
		}
	}
	files.load()
	return files
}
