package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/test/directpath"
	"github.com/podhook/podhook/test/gitlab"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/runner/relay"
)

const directPorts = "61700 to 61999"

// directRunner is a runner whose API requests and direct connections can both be counted and broken.
type directRunner struct {
	*testRunner
	path *harness.DirectPath
	jobs int
}

func startDirectRunner(t *testing.T) *directRunner {
	t.Helper()
	r := startRunner(t, harness.Options{Storage: harness.Copy, Env: map[string]string{"ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER": "false"}})
	path, err := suite.InterceptDirect(guard(t), r.Pod)
	check(t, err)
	t.Cleanup(func() { path.Close() })
	return &directRunner{testRunner: r, path: path}
}

// set changes the direct path, and returns its traffic since the last call.
func (r *directRunner) set(t *testing.T, request directpath.Request) directpath.Traffic {
	t.Helper()
	traffic, err := r.path.Set(request)
	check(t, err)
	return traffic
}

// using returns a job with the given transport, on a path in the given mode.
func (r *directRunner) using(t *testing.T, transport string, mode directpath.Mode, job runner.Job) runner.Job {
	t.Helper()
	t.Cleanup(func() { r.log.printIfFailed(t) })
	r.jobs++
	r.set(t, directpath.Request{Mode: mode})
	job.Hook = r.throughRelay(t)
	job.Hook.Env[transportVariable] = transport
	return job
}

// wantTransport runs a step whose debug log must show a connection over the transport.
func wantTransport(t *testing.T, j *testJob, want string) {
	t.Helper()
	log := pass(t, j.Step(guard(t), runner.Step{Run: "true", Env: map[string]string{"PODHOOK_DEBUG": "1"}})).Output()
	wantDebugLines(t, log, "connection to the agent container=job transport="+want+` took=\S+(\n|$)`)
}

func TestDirectConnection(t *testing.T) {
	t.Parallel()
	r := startDirectRunner(t)
	job := jobWithPostStep()
	job.Setup = "head -c 20M /dev/urandom > large"
	j := r.startJob(t, r.using(t, "auto", directpath.Pass, job))
	reset := func(t *testing.T, _ *testJob, unblock func()) {
		t.Helper()
		equal(t, "connections reset", r.set(t, directpath.Request{Reset: true}).Resets, 1)
		unblock()
	}

	t.Run("files and Node bypass the API server", func(t *testing.T) {
		pass(t, j.Step(guard(t), runner.Step{Uses: "acme/report@v1"}))
		// A loaded machine may delay the switch, but the transfer is then interrupted.
		if api, direct := j.traffic(t), r.set(t, directpath.Request{}); api.ToPod > 10<<20 || direct.Bytes < 30<<20 {
			t.Errorf("%d bytes went through the API server, and %d directly", api.ToPod, direct.Bytes)
		} else {
			t.Logf("%d bytes went through the API server", api.ToPod+api.FromPod)
		}
	})
	t.Run("a step needs no credentials, and ignores proxies", func(t *testing.T) {
		hook := j.withFile(t, "KUBECONFIG", "not a kubeconfig")
		hook.Env[transportVariable] = "direct"
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
			hook.Env[name] = "http://127.0.0.1:1"
		}
		pass(t, j.Step(guard(t), runner.Step{Run: "true", Hook: hook}))
		hook.Env[transportVariable] = "exec"
		wantHookError(t, outcome(t, j.Step(guard(t), runner.Step{Run: "true", Hook: hook})), "loading Kubernetes credentials")
	})
	t.Run("the key is private", func(t *testing.T) {
		equal(t, "mode", j.shell(t, "stat -c %a /tmp/podhook-*/runner/*/direct-job.json"), "600")
	})
	t.Run("with the API server down", func(t *testing.T) {
		j.setFaults(t, relay.Faults{Down: true})
		defer j.setFaults(t, noFaults)
		runOnce(t, j)
		interruptedBy(reset)(t, j)
		for _, bytes := range []int64{0, 1500, 2500, 3000, 3500, 4000, 5000} {
			r.set(t, directpath.Request{ResetAfter: []int64{bytes}})
			runOnce(t, j)
		}
		r.set(t, directpath.Request{ResetAfter: []int64{20_011, 70_001, 33_333, 150_007}})
		wantCount(t, stepLines(pass(t, j.start(t, "seq 200000"))), 200000)
		equal(t, "resets", r.set(t, directpath.Request{}).Resets, 4)
	})
	t.Run("a restarted container gets new keys", func(t *testing.T) {
		killJobContainer(t, j.pod(t))
		wantWords(t, j.run(t, "true"), "was restarted")
		j.eventuallyDirect(t)
	})
	for name, mode := range map[string]directpath.Mode{"blocked": directpath.Block, "stalled": directpath.Stall, "refused": directpath.Refuse} {
		t.Run(name+" in mid-step, and back when exec breaks", func(t *testing.T) {
			block, open := j.gate(t)
			call := j.Step(guard(t), runner.Step{Run: "seq 40; " + block + "; seq 41 100; exit 3", Hook: runner.HookOptions{Env: map[string]string{
				"ACTIONS_RUNNER_HEARTBEAT_PERIOD_MS": "500", "ACTIONS_RUNNER_HEARTBEAT_DEADLINE_MS": map[directpath.Mode]string{directpath.Stall: "3000"}[mode],
			}}})
			check(t, call.WaitFor("40"))
			r.set(t, directpath.Request{Mode: mode})
			open()
			result := outcome(t, call)
			wantExit(t, result, 3)
			wantCount(t, stepLines(result), 100)
			wantTransport(t, j, "exec")

			interruptedBy(func(t *testing.T, j *testJob, unblock func()) {
				t.Helper()
				r.set(t, directpath.Request{})
				j.setFaults(t, relay.Faults{Down: true})
				cut(relay.Drop)(t, j, unblock)
			})(t, j)
			wantTransport(t, j, "direct")
			j.setFaults(t, noFaults)
		})
	}
	t.Run("a deleted pod whose network goes silent", func(t *testing.T) {
		// With this heartbeat, only TCP can notice.
		call := j.Step(guard(t), runner.Step{Run: "echo ready; sleep 3600", Hook: runner.HookOptions{Env: map[string]string{"ACTIONS_RUNNER_HEARTBEAT_DEADLINE_MS": "3600000"}}})
		check(t, call.WaitFor("ready"))
		r.set(t, directpath.Request{IP: runningStatus(t, j.pod(t)).PodIP, Mode: directpath.Block})
		check(t, j.Pods.Delete(guard(t), jobPod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
		wantHookError(t, outcome(t, call), "[pod-deleted]")
		wantHookError(t, outcome(t, j.start(t, "true")), "[pod-deleted]")
	})
	outcome(t, j.FinishJob(guard(t))) // the post step fails
	j.finished = true
	if record := r.lastRecord(t, 1); record.Transport != "direct" || record.Fallbacks < 4 {
		t.Errorf("the record has transport %q and %d fallbacks", record.Transport, record.Fallbacks)
	}
}

// eventuallyDirect runs steps until one has a direct connection, which a short step need not wait for.
func (j *testJob) eventuallyDirect(t *testing.T) {
	t.Helper()
	eventually(t, "a step has a direct connection", func(ctx context.Context) (bool, error) {
		log := pass(t, j.Step(ctx, runner.Step{Run: "true", Env: map[string]string{"PODHOOK_DEBUG": "1"}})).Output()
		return strings.Contains(log, "transport=direct") && !strings.Contains(log, "transport=exec"), nil
	})
}

func TestUnreachablePodUsesExec(t *testing.T) {
	t.Parallel()
	r := startDirectRunner(t)
	for name, mode := range map[string]directpath.Mode{"packets are dropped": directpath.Block, "a mesh stalls": directpath.Stall} {
		t.Run(name, func(t *testing.T) {
			j := r.startJob(t, r.using(t, "auto", mode, debianJob()))
			runOnce(t, j)
			r.set(t, directpath.Request{})
			wantTransport(t, j, "exec")
			j.finish(t)
			equal(t, "later attempts", r.set(t, directpath.Request{}).Connections, 0)
			record := r.lastRecord(t, r.jobs)
			equal(t, "the record", []any{record.Transport, record.Fallbacks, record.Reconnects}, []any{"exec", 0, 0})
		})
	}
	t.Run("hostNetwork", func(t *testing.T) {
		j := r.startJob(t, r.configured(t, r.using(t, "auto", directpath.Pass, debianJob()), "%s", podSpec("hostNetwork: true")))
		wantTransport(t, j, "exec")
		equal(t, "attempts", r.set(t, directpath.Request{}).Connections, 0)
	})
	t.Run("doctor says so", func(t *testing.T) {
		r.set(t, directpath.Request{Mode: directpath.Refuse})
		r.namespace().doctor(t, 0, r.Pod.Name).want(t, "transport", "note", "jobs use exec", directPorts)
	})
	t.Run("unless direct is required", func(t *testing.T) {
		r.failedStart(t, r.using(t, "direct", directpath.Block, debianJob()), "agent.transport", directPorts, "NetworkPolicies")
	})
}

func TestDirectRequired(t *testing.T) {
	t.Parallel()
	r := startDirectRunner(t)
	t.Run("steps, actions and a restart", func(t *testing.T) {
		j := r.startJob(t, r.using(t, "direct", directpath.Pass, debianJob()))
		equal(t, "an action", stepLines(pass(t, j.Step(guard(t), runner.Step{Uses: "docker://" + suite.debian, With: map[string]string{"args": "echo hello"}}))), []string{"hello"})
		j.traffic(t)
		runOnce(t, j)
		wantExit(t, outcome(t, j.start(t, "exit 3")), 3)
		equal(t, "the steps' requests", len(j.traffic(t).Requests), 0)
		killJobContainer(t, j.pod(t))
		wantTransport(t, j, "direct")

		r.set(t, directpath.Request{Mode: directpath.Refuse})
		hook := r.configured(t, runner.Job{}, "timeouts: {reconnect: 1s}").Hook
		wantHookError(t, outcome(t, j.Step(guard(t), runner.Step{Run: "true", Hook: hook})), "agent.transport", directPorts)
		r.set(t, directpath.Request{})
	})
	t.Run("podhook run, in a pod", func(t *testing.T) {
		log := r.shell(t, fmt.Sprintf("cd $(mktemp -d); echo hello > in; PODHOOK_DEBUG=1 %s=direct %s/podhook run --agent-image %s --image %s -- cp in out 2>&1; cat out",
			transportVariable, harness.HookDir, suite.PodhookImage, suite.debian))
		wantInOrder(t, log, "transport=direct", "starting the command", "hello")
	})
	t.Run("the job keeps its ports", func(t *testing.T) {
		job := debianJob()
		job.Container.Ports = []string{"61701-61999"}
		j := r.startJob(t, r.using(t, "direct", directpath.Pass, job))
		wantWords(t, j.shell(t, "cat /tmp/podhook-*/runner/*/direct-job.json | grep -o '\"addresses[^]]*'"), runningStatus(t, j.pod(t)).PodIP+":61700")
	})
	t.Run("a service keeps its ports, and is forwarded without the API server", func(t *testing.T) {
		// The service leaves one port of the range.
		services := []runner.Service{redisService(t, "cache", "16379:6379", "61700-61998")}
		j := r.startJob(t, r.using(t, "direct", directpath.Pass, runner.Job{Services: services}))
		wantWords(t, j.shell(t, "cat /tmp/podhook-*/runner/*/direct-job.json | grep -o '\"addresses[^]]*'"), fmt.Sprintf("%s:61999", runningStatus(t, j.pod(t)).PodIP))
		j.setFaults(t, relay.Faults{Down: true})
		defer j.setFaults(t, noFaults)
		r.set(t, directpath.Request{Reset: true})
		equal(t, "answer", j.bash(t, pingScript+"until ping localhost 16379 2>/dev/null; do sleep 0.1; done"), []string{"+PONG"})
	})
}

func TestGitLabStagesNeedNoAPIServer(t *testing.T) {
	t.Parallel()
	g := testGitLab(t)
	job := scripted(g.project(t), "cp README out")
	job.Variables, job.Artifacts = variables("PODHOOK_DEBUG=1"), gitlab.Archive("", "out")
	status := g.pass(t, job, gitlabSettings("agent: {transport: direct}"))
	_, stages, _ := strings.Cut(status.Log(), "stage name=prepare_script")
	wantDebugLines(t, stages, "connection to the agent container=job transport=direct", "connection to the agent container=podhook-helper transport=direct")
	wantAbsent(t, stages, "API request")
	wantArtifacts(t, status, map[string]string{"out": "from git\n"})
}
