package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podhook/podhook/test/chaos/injector"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
)

const (
	githubInjector = runner.Home + "/bin/runner"
	githubHook     = "/tmp/hook.sh"
	// smallDisk, which every container has, holds podhook's state.
	smallDisk = "/dev/shm"
)

// githubRunner is a frontEnd.
type githubRunner struct {
	*harness.Runner
	image, serviceImage string
	// disks are those that a fault may fill.
	disks []string
	next  atomic.Pointer[call]
}

func (l *chaosRunner) startGitHub(ctx context.Context, node string) (err error) {
	g := &githubRunner{image: l.image, serviceImage: l.serviceImage, disks: []string{smallDisk}}
	g.Runner, err = l.harness.StartRunner(ctx, harness.Options{
		Storage: l.strategy,
		Env:     map[string]string{"PODHOOK_STATE_DIR": smallDisk + "/podhook", "ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER": "false"},
		Mutate: func(pod *corev1.Pod) {
			if node != "" {
				pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
			}
			for _, volume := range pod.Spec.Volumes {
				if volume.Name == "work" && volume.EmptyDir != nil {
					*volume.EmptyDir = corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: new(resource.MustParse("32Mi"))}
					g.disks = append(g.disks, runner.Work)
				}
			}
		},
	})
	if err != nil {
		return err
	}
	l.ci, l.runner, l.pods = g, g.Pod, g.Pods
	script := fmt.Sprintf("exec %s inject call %s/externals/node20/bin/node %s/index.js\n", githubInjector, runner.Home, harness.HookDir)
	if err := g.WriteFiles(ctx, runner.Files{githubHook: script}); err != nil {
		return errors.Join(err, g.Close())
	}
	return nil
}

// run goes on after a step that fails, as `if: always()` does.
func (g *githubRunner) run(ctx context.Context, j *job) error {
	const action = "acme/shell@v1"
	var services []runner.Service
	if j.service {
		services = githubService(g.serviceImage)
	}
	g.next.Store(j.start)
	started, err := g.StartJob(ctx, runner.Job{
		Container: &runner.Container{Image: g.image},
		Services:  services,
		Setup:     fmt.Sprintf("head -c %d /dev/urandom > sources; sha256sum sources > sources.sum", j.workspace),
		Hook:      runner.HookOptions{Script: githubHook},
		// Late, so that no background process copies Node: its connection would pass for a step's.
		LateActions: map[string]runner.Files{action: {
			"action.yml": "inputs: {script: {}}\nruns: {using: node20, main: main.js}",
			"main.js":    "require('child_process').execFileSync('sh', ['-ec', process.env.INPUT_SCRIPT], {stdio: 'inherit'})",
		}},
	}).Wait()
	for _, c := range j.steps {
		if err != nil || started.Failed {
			break
		}
		step := runner.Step{Run: c.script()}
		inputs := map[string]string{"script": c.script()}
		switch c.kind {
		case nodeAction:
			step = runner.Step{Uses: action, With: inputs}
		case containerAction:
			inputs["entrypoint"], inputs["args"] = "sh", `-ec "eval \"$INPUT_SCRIPT\""`
			step = runner.Step{Uses: "docker://" + g.image, With: inputs}
		case imageAction:
			inputs["args"] = `sh -ec "eval \"$INPUT_SCRIPT\""`
			step = runner.Step{Uses: "docker://" + g.image, With: inputs}
		}
		g.next.Store(c)
		_, err = g.Step(ctx, step).Wait()
	}
	if err != nil {
		return err
	}
	g.next.Store(j.cleanup)
	_, err = g.FinishJob(ctx).Wait()
	return err
}

func (g *githubRunner) identify(*job, []string) *call { return g.next.Load() }

func (g *githubRunner) adapt(_ *job, c *call, instruction *injector.Instruction) {
	instruction.Injection.Disks = g.disks
	if c.phase == inStep {
		instruction.Files = []string{"$GITHUB_WORKSPACE/result", "$GITHUB_OUTPUT"}
	}
}
