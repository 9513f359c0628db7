package e2e

import (
	"context"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
)

// testRunner is a runner whose methods end the test when the mock cannot be reached.
type testRunner struct {
	*harness.Runner
	log *jobLog
}

// startRunner returns a runner of the test's own.
func startRunner(t *testing.T, options harness.Options) *testRunner {
	t.Helper()
	r := newRunner(t, options)
	t.Cleanup(func() {
		r.log.printIfFailed(t)
		r.discard(t)
	})
	return r
}

// borrowRunner lends the test a runner with an empty work directory and default
// options, except that it also takes jobs without a container.
func borrowRunner(t *testing.T, storage harness.Storage) *testRunner {
	t.Helper()
	r := <-suite.idle[storage]
	t.Cleanup(func() {
		if r != nil {
			if r.log.printIfFailed(t); t.Failed() {
				r.discard(t)
				r = nil
			}
		}
		suite.idle[storage] <- r
	})
	if r == nil {
		r = newRunner(t, harness.Options{Storage: storage, Env: map[string]string{"ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER": "false"}})
	}
	// This is also a check: whatever a job did, the runner can remove what it left.
	t.Cleanup(func() {
		if !t.Failed() {
			r.shell(t, "cd; mkdir -p _work; chmod -R u+rwX _work/* 2>/dev/null || true; find _work -mindepth 1 -delete")
		}
	})
	return r
}

func newRunner(t *testing.T, options harness.Options) *testRunner {
	t.Helper()
	log := &jobLog{}
	options.Log = log
	started, err := suite.StartRunner(guard(t), options)
	check(t, err)
	r := &testRunner{started, log}
	suite.mu.Lock()
	defer suite.mu.Unlock()
	suite.runners[r] = true
	return r
}

func (r *testRunner) discard(t *testing.T) {
	t.Helper()
	suite.mu.Lock()
	delete(suite.runners, r)
	suite.mu.Unlock()
	if err := r.Close(); err != nil {
		t.Error(err)
	}
}

// shell runs a script on the runner's side, which must pass, and returns its output.
func (r *testRunner) shell(t *testing.T, script string) string {
	t.Helper()
	return pass(t, r.Shell(guard(t), script)).Output()
}

// withFile writes a file on the runner, and returns hook options in which a variable names it.
func (r *testRunner) withFile(t *testing.T, variable, content string) runner.HookOptions {
	t.Helper()
	path := "/tmp/" + strings.ToLower(variable) + ".yaml"
	check(t, r.WriteFiles(guard(t), runner.Files{path: content}))
	return runner.HookOptions{Env: map[string]string{variable: path}}
}

func (r *testRunner) withTemplate(t *testing.T, template string) runner.HookOptions {
	t.Helper()
	return r.withFile(t, "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE", template)
}

const transportVariable = "PODHOOK_AGENT_TRANSPORT"

// over returns job with one transport selected.
func over(transport string, job runner.Job) runner.Job {
	job.Hook.Env = map[string]string{transportVariable: transport}
	return job
}

// throughRelay returns hook options that lead through the relay, with no faults and no traffic so far.
// They select the exec transport, so that all traffic does.
func (r *testRunner) throughRelay(t *testing.T) runner.HookOptions {
	t.Helper()
	kubeconfig, err := r.StartRelay(guard(t))
	check(t, err)
	r.setFaults(t, noFaults)
	r.traffic(t)
	return runner.HookOptions{Env: map[string]string{"KUBECONFIG": kubeconfig, transportVariable: "exec"}}
}

func (r *testRunner) wantNoLeftovers(t *testing.T) {
	t.Helper()
	leftovers, err := r.Leftovers(guard(t))
	check(t, err)
	if len(leftovers) > 0 {
		t.Errorf("left in the namespace: %v", leftovers)
	}
}

// testJob is a job whose prepare_job passed.
type testJob struct {
	*testRunner
	prepared runner.Result
	finished bool
}

// debianJob is the plainest job with a container.
func debianJob() runner.Job { return runner.Job{Container: &runner.Container{Image: suite.debian}} }

func jobWithImage(t *testing.T, image images.Image) runner.Job {
	t.Helper()
	ref, err := suite.Cluster.Load(guard(t), image)
	check(t, err)
	return runner.Job{Container: &runner.Container{Image: ref}}
}

// startJob starts a job, and finishes it at the end of the test.
func (r *testRunner) startJob(t *testing.T, job runner.Job) *testJob {
	t.Helper()
	j := &testJob{testRunner: r, prepared: pass(t, r.StartJob(guard(t), job))}
	t.Cleanup(func() {
		if !j.finished {
			j.finish(t)
		}
	})
	return j
}

// finish ends the job, which must leave nothing in the cluster or on the runner.
func (j *testJob) finish(t *testing.T) runner.Result {
	t.Helper()
	j.finished = true
	result := pass(t, j.FinishJob(guard(t)))
	if result.Undeleted != "" || len(result.Orphans) > 0 {
		t.Errorf("left on the runner: processes %v, files %q", result.Orphans, result.Undeleted)
	}
	j.wantNoLeftovers(t)
	return result
}

// commonWorkflow is too long for a label, and has characters that a label may not.
const commonWorkflow = "Build, test & release: everything that $(WE) ship, on every platform (nightly)"

// commonJob lends the test a running Debian job, which other tests use before and after.
func commonJob(t *testing.T, storage harness.Storage) *testJob {
	t.Helper()
	var r *testRunner
	j := <-suite.common[storage]
	t.Cleanup(func() {
		if r != nil {
			r.log.printIfFailed(t)
		}
		suite.common[storage] <- j
	})
	if j != nil {
		r = j.testRunner
		return j
	}
	r = newRunner(t, harness.Options{Storage: storage})
	job := debianJob()
	job.GitHub = map[string]string{"workflow": commonWorkflow, "run_id": "9876543210", "run_attempt": "2", "job": "unit_tests"}
	job.Event = commonEvent
	j = &testJob{testRunner: r, prepared: pass(t, r.StartJob(guard(t), job))}
	return j
}

func (j *testJob) start(t *testing.T, script string) *runner.Call {
	t.Helper()
	return j.Step(guard(t), runner.Step{Run: script})
}

// run runs a script step, which must pass, and returns its output.
func (j *testJob) run(t *testing.T, script string) string {
	t.Helper()
	return pass(t, j.start(t, script)).Output()
}

func (j *testJob) pod(t *testing.T) *corev1.Pod {
	t.Helper()
	pod, err := j.JobPod(guard(t), j.prepared)
	check(t, err)
	return pod
}

// runningStatus waits until a pod's status says that it runs. Its steps may run before that.
func runningStatus(t *testing.T, pod *corev1.Pod) corev1.PodStatus {
	t.Helper()
	testNamespace(pod.Namespace).awaitRunning(t, pod.Name)
	pod, err := suite.Cluster.Client.CoreV1().Pods(pod.Namespace).Get(guard(t), pod.Name, metav1.GetOptions{})
	check(t, err)
	return pod.Status
}

// gate returns a command that blocks a step, and a function that lets it go on
// without the hook's help.
func (j *testJob) gate(t *testing.T) (block string, open func()) {
	t.Helper()
	file := "/tmp/gate-" + unique()
	return "until [ -e " + file + " ]; do sleep 0.1; done", func() {
		t.Helper()
		check(t, j.exec(guard(t), j.pod(t), "touch", file))
	}
}

func (j *testJob) exec(ctx context.Context, pod *corev1.Pod, command ...string) error {
	return suite.Exec(ctx, pod, "job", command, remotecommand.StreamOptions{Stdout: j.log, Stderr: j.log})
}

// jobLog keeps a runner's log for the test that is using it.
type jobLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *jobLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *jobLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// printIfFailed also empties the log.
func (l *jobLog) printIfFailed(t *testing.T) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.Failed() {
		var sections []string
		for section := range strings.SplitSeq(l.text.String(), "\n==> ") {
			sections = append(sections, abridge(section))
		}
		t.Logf("job log:\n%s", strings.Join(sections, "\n==> "))
	}
	l.text.Reset()
}
