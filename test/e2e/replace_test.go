package e2e

import (
	"context"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/podhook/podhook/test/gitlab"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
)

// schedule acts as the scheduler of the runner's next job pod, and may choose a node that it does not fit.
func (r *testRunner) schedule(t *testing.T, node string) {
	t.Helper()
	eventually(t, "a new pod is bound", func(ctx context.Context) (bool, error) {
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: jobPod}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
		return r.Pods.Bind(ctx, binding, metav1.CreateOptions{}) == nil, nil
	})
}

func TestPodLostBeforeItsFirstStep(t *testing.T) {
	t.Parallel()
	r, node := borrowRunner(t, harness.Copy), suite.Cluster.Nodes[0]

	t.Run("is replaced", func(t *testing.T) {
		// The service ignores SIGTERM, and so outlasts podhook's wait for a pod that it deletes itself.
		job := r.configured(t, debianJob(), "%s", podSpec("schedulerName: test, terminationGracePeriodSeconds: 18, %s", onNode(node)))
		job.Setup = "echo kept > from-the-runner"
		job.Services = []runner.Service{scriptService("db", suite.debian, "sleep 600")}
		job.Services[0].Options = `--health-cmd "test -e /tmp/healthy" --health-interval 200ms --health-retries 10000`
		call := r.StartJob(guard(t), job)
		r.schedule(t, otherNode(node))
		check(t, call.WaitFor("pod 2 of at most 3"))
		r.shell(t, "rm -r "+runner.Work+"/_temp/_runner_hook_responses") // the hook has to create it again
		r.schedule(t, node)
		check(t, call.WaitFor("waiting for service db")) // the agent has been set up by now
		check(t, r.Pods.EvictV1(guard(t), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: jobPod, Namespace: r.Namespace}}))
		check(t, call.WaitFor("pod 3 of at most 3"))
		r.schedule(t, node)
		eventually(t, "the service is healthy", func(ctx context.Context) (bool, error) {
			pod, err := r.Pods.Get(ctx, jobPod, metav1.GetOptions{})
			return err == nil && suite.Exec(ctx, pod, "debian", []string{"touch", "/tmp/healthy"}, remotecommand.StreamOptions{Stdout: io.Discard}) == nil, err
		})
		j := r.started(t, call)
		wantInOrder(t, j.prepared.Output(), "[node-rejected]; no step has run", "NodeAffinity", "[evicted]; no step has run", " ready on "+node)
		equal(t, "the workspace", j.run(t, "cat from-the-runner"), "kept")
	})
	t.Run("twice at most", func(t *testing.T) {
		job := r.configured(t, debianJob(), "%s", podSpec("schedulerName: test, containers: [{name: $job, resources: {requests: {cpu: 1000}}}]"))
		call := r.StartJob(guard(t), job)
		for range 3 {
			r.schedule(t, node)
		}
		result := outcome(t, call)
		wantHookError(t, result, "3 pods in a row", "[node-rejected]", "OutOfcpu")
		wantAbsent(t, result.Output(), "nodeName")
		r.wantNoLeftovers(t)
		outcome(t, r.FinishJob(guard(t)))
	})
}

func TestGitLabPodLostAfterPrepare(t *testing.T) {
	t.Parallel()
	g, gate := testGitLab(t), "/tmp/gate-"+unique()
	started := startGitLabJob(t, g.runner, scripted(g.project(t), "cat README"), harness.GitLabOptions{Configure: func(r *gitlab.Runner) {
		pause := `case "$*" in *" prepare_script") until [ -e ` + gate + ` ]; do echo held; sleep 0.3; done; esac; exec "$@"`
		r.Custom.RunExec, r.Custom.RunArgs = "/bin/sh", append([]string{"-c", pause, "sh", r.Custom.RunExec}, r.Custom.RunArgs...)
	}})
	check(t, g.runner.Pods.EvictV1(guard(t), &policyv1.Eviction{ObjectMeta: started.held(t).ObjectMeta}))
	eventually(t, "the pod is gone", func(ctx context.Context) (bool, error) {
		pods, err := g.runner.Pods.List(ctx, started.selector())
		return err == nil && len(pods.Items) == 0, err
	})
	check(t, suite.Exec(guard(t), g.runner.Pod, g.runner.Pod.Spec.Containers[0].Name, []string{"touch", gate}, remotecommand.StreamOptions{Stdout: io.Discard}))
	status := started.pass(t)
	wantLines(t, status, "from git")
	wantWords(t, gitlabMessages(status, "WARNING"), "no step has run")
	equal(t, "starts", strings.Count(status.Log(), " ready on "), 2)
}
