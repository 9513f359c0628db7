package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"
)

const (
	externalsDir = Home + "/externals"
	actionsDir   = Work + "/_actions"
	tempDir      = Work + "/_temp"
	homeDir      = tempDir + "/_github_home"
	workflowDir  = tempDir + "/_github_workflow"
	commandsDir  = tempDir + "/_runner_file_commands"
	responsesDir = tempDir + "/_runner_hook_responses"
)

// A worker runs one job. Its steps may overlap.
type worker struct {
	// job lacks the services that have no image, and written has them.
	job, written Job
	// ownEnv is the runner's environment.
	ownEnv map[string]string
	// github and runner are the contexts of those names.
	github, runner map[string]string
	// paths is the job container's table, and nil without one.
	paths pathTable

	mu          sync.Mutex
	state       json.RawMessage
	alpine      bool
	services    map[string]ServiceContext
	env         map[string]string
	prependPath []string // newest first
	artifacts   map[string]artifact
	postSteps   []func(*operation)
}

func newWorker(job Job, ownEnv map[string]string) *worker {
	written := job
	job.Services = slices.DeleteFunc(slices.Clone(job.Services), func(s Service) bool { return s.Image == "" })
	repository := cmp.Or(job.GitHub["repository"], "acme/app")
	owner, name := path.Dir(repository), path.Base(repository)
	w := &worker{
		job:     job,
		written: written,
		ownEnv:  merge(ownEnv, map[string]string{"RUNNER_TRACKING_ID": "github_" + uuid.NewString()}),
		github: merge(map[string]string{
			"repository": repository, "repository_owner": owner, "workspace": path.Join(Work, name, name),
			"workflow": "CI", "workflow_ref": repository + "/.github/workflows/ci.yml@refs/heads/main",
			"job": "build", "run_id": "4242", "run_number": "7", "run_attempt": "1", "retention_days": "90",
			"event_name": "push", "ref": "refs/heads/main", "ref_name": "main", "ref_type": "branch",
			"base_ref": "", "head_ref": "", "sha": strings.Repeat("5eed", 10), "actor": owner,
			"repository_id": strconv.Itoa(int(crc32.ChecksumIEEE([]byte(repository)))),
			"server_url":    "https://github.test", "api_url": "https://api.github.test",
		}, job.GitHub),
		runner: map[string]string{
			"os": "Linux", "arch": strings.ToUpper(strings.Replace(runtime.GOARCH, "amd64", "x64", 1)),
			"name": ownEnv["HOSTNAME"], "environment": "self-hosted", "temp": tempDir, "workspace": path.Join(Work, name),
			"tool_cache": cmp.Or(job.Hook.Env["RUNNER_TOOL_CACHE"], ownEnv["RUNNER_TOOL_CACHE"], Work+"/_tool"),
		},
		env:       merge(job.Env),
		artifacts: map[string]artifact{},
	}
	if job.Container != nil {
		w.paths = pathTable{
			{workflowDir, "/github/workflow"},
			{homeDir, "/github/home"},
			{Work, "/__w"},
			{w.runner["tool_cache"], "/__t"},
			{externalsDir, "/__e"},
		}
	}
	return w
}

func (w *worker) workspace() string { return w.github["workspace"] }

func (w *worker) hasContainers() bool { return w.job.Container != nil || len(w.job.Services) > 0 }

// start does what the runner does before a job's first step.
func (w *worker) start(op *operation) error {
	if w.job.Container == nil && w.ownEnv["ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER"] == "true" {
		return errors.New("jobs without a job container are forbidden on this runner")
	}
	if err := errors.Join(writeWorkerLog(w.written, w.github), w.makeDirs()); err != nil {
		return err
	}
	for ref, files := range w.job.Actions {
		if err := download(ref, files); err != nil {
			return err
		}
	}
	if w.job.Setup != "" {
		if err := w.shell(op, w.job.Setup); err != nil {
			return err
		}
		op.update(func(r *Result) { r.Duration, r.OutputBytes = 0, 0 })
	}
	if !w.hasContainers() {
		return nil
	}
	return w.prepare(op)
}

func (w *worker) makeDirs() error {
	// The runner ignores a failure to empty _temp, but not one to delete _actions.
	_ = emptyDir(tempDir)
	err := removeTree(actionsDir)
	for _, dir := range []string{tempDir, w.workspace(), w.runner["tool_cache"]} {
		err = errors.Join(err, os.MkdirAll(dir, 0o777))
	}
	mapping := path.Join(Work, "_PipelineMapping", w.github["repository"], "PipelineFolder.json")
	return errors.Join(err, writeFile(mapping, fmt.Sprintf("{\n  \"repositoryName\": %q\n}", w.github["repository"])))
}

func (w *worker) prepare(op *operation) error {
	args := prepareArgs{Services: []hookContainer{}}
	if w.job.Container != nil {
		if err := errors.Join(os.MkdirAll(homeDir, 0o777), os.MkdirAll(workflowDir, 0o777)); err != nil {
			return err
		}
		c := newHookContainer(*w.job.Container)
		c.WorkingDirectory = new(w.paths.toContainer(w.workspace()))
		c.EnvironmentVariables["HOME"] = "/github/home"
		for _, dir := range []string{dockerSocket, Work, externalsDir, tempDir, actionsDir, w.runner["tool_cache"], homeDir, workflowDir} {
			c.SystemMountVolumes = append(c.SystemMountVolumes,
				mount{Source: &dir, Target: w.paths.toContainer(dir), ReadOnly: dir == externalsDir})
		}
		args.Container = &c
	}
	for _, service := range w.job.Services {
		c := newHookContainer(service.Container)
		c.EntryPoint, c.EntryPointArgs = nullIfEmpty(service.Entrypoint), cutContainerArgs(service.Command)
		args.Services = append(args.Services, c)
	}

	resp, err := w.callHook(op, "prepare_job", args, w.contextEnv(nil), HookOptions{})
	if err != nil {
		return err
	}
	if err := resp.checkPrepared(w.job); err != nil {
		return err
	}
	w.saveState(op, resp)
	id, services, err := resp.jobContext(w.job)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.alpine, w.services = w.job.Container != nil && *resp.IsAlpine, services
	op.update(func(r *Result) { r.IsAlpine, r.ContainerID, r.Services = w.alpine, id, services })
	return err
}

// finish runs the post steps and cleanup_job, even after a failed start.
func (w *worker) finish(op *operation) {
	w.mu.Lock()
	posts := w.postSteps
	w.postSteps = nil
	w.mu.Unlock()
	for _, post := range slices.Backward(posts) {
		post(op)
	}
	if w.hasContainers() {
		_, err := w.callHook(op, "cleanup_job", struct{}{}, w.contextEnv(nil), HookOptions{})
		op.fail(err)
	}
	orphans := killOrphans(w.ownEnv["RUNNER_TRACKING_ID"])
	op.update(func(r *Result) { r.Orphans = orphans })
	if err := emptyDir(tempDir); err != nil {
		op.update(func(r *Result) { r.Undeleted = err.Error() })
	}
}

// shell runs a script on the runner's side, outside any step.
func (w *worker) shell(op *operation, script string) error {
	dir := w.workspace()
	if _, err := os.Stat(dir); err != nil {
		dir = Home
	}
	env := merge(w.ownEnv, w.contextEnv(nil))
	delete(env, "RUNNER_TRACKING_ID")
	return process{argv: []string{"bash", "-eo", "pipefail", "-c", script}, dir: dir, env: env}.run(op)
}

// contextEnv returns the GITHUB_ and RUNNER_ variables, given a step's additions to the github context.
func (w *worker) contextEnv(github map[string]string) map[string]string {
	env := map[string]string{}
	for key, value := range merge(w.github, github) {
		env["GITHUB_"+strings.ToUpper(key)] = value
	}
	for key, value := range w.runner {
		env["RUNNER_"+strings.ToUpper(key)] = value
	}
	return env
}

// writeFile makes the file and its directories with .NET's modes, which the umask narrows.
func writeFile(name, content string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return os.WriteFile(name, []byte(content), 0o666)
}

func emptyDir(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, removeTree(filepath.Join(dir, entry.Name())))
	}
	return err
}

// removeTree lifts write protection where it may, as the runner's IOUtil does.
func removeTree(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(root)
}
