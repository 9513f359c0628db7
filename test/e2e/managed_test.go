package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/registry"
	"github.com/podhook/podhook/test/runner"
)

// pullSecret creates a Secret with the credentials of the test registry, which has image.
func (s testNamespace) pullSecret(t *testing.T, name, image string) {
	t.Helper()
	host, _, _ := strings.Cut(image, "/")
	_, err := suite.Cluster.Client.CoreV1().Secrets(string(s)).Create(guard(t), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.SecretTypeDockerConfigJson,
		StringData: map[string]string{corev1.DockerConfigJsonKey: fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": %q}}}`, host, registry.Username, registry.Password)},
	}, metav1.CreateOptions{})
	check(t, err)
}

func TestPullSecrets(t *testing.T) {
	t.Parallel()
	runners := []corev1.LocalObjectReference{{Name: "runners"}}
	r := startRunner(t, harness.Options{Mutate: func(pod *corev1.Pod) { pod.Spec.ImagePullSecrets = runners }})
	s, core := r.namespace(), suite.Cluster.Client.CoreV1()
	private, _ := pushImage(t, registry.Private)
	s.pullSecret(t, "runners", private)
	// start is not startJob, which would take the test's Secrets for leftovers.
	start := func(t *testing.T, job runner.Job) *testJob {
		t.Helper()
		j := &testJob{testRunner: r, prepared: pass(t, r.StartJob(guard(t), job))}
		t.Cleanup(func() { pass(t, r.FinishJob(guard(t))) })
		return j
	}

	t.Run("the runner's do not serve the job's image", func(t *testing.T) {
		r.failedStart(t, r.configured(t, imageJob(private), "timeouts: {imagePull: 0s}"), "[image-pull-denied]")
	})
	t.Run("the runner's serve the agent image", func(t *testing.T) {
		ref, _ := pushAgentImage(t, registry.Private)
		settings := fmt.Sprintf("agent: {image: %q, imagePullPolicy: Always}", ref)
		j := start(t, r.configured(t, debianJob(), "%s", settings))
		wantWords(t, j.prepared.Output(), "replacing the pod with one that has the runner's imagePullSecrets")
		equal(t, "pull Secrets", j.pod(t).Spec.ImagePullSecrets, runners)
		s.doctor(t, 0, r.Pod.Name, "--config", tempFile(t, "version: 1\n"+settings)).want(t, "agent", "ok warning", "needs the runner's imagePullSecrets")
	})
	t.Run("the job's credentials do not displace the ServiceAccount's", func(t *testing.T) {
		s.pullSecret(t, "accounts", private)
		_, err := core.ServiceAccounts(r.Namespace).Patch(guard(t), "default", types.MergePatchType, []byte(`{"imagePullSecrets": [{"name": "accounts"}]}`), metav1.PatchOptions{})
		check(t, err)
		probe := decode[corev1.Pod](t, "{metadata: {name: probe}, spec: {containers: [{name: probe, image: probe}]}}")
		eventually(t, "admission adds the ServiceAccount's Secret", func(ctx context.Context) (bool, error) {
			pod, err := r.Pods.Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return err == nil && len(pod.Spec.ImagePullSecrets) > 0, err
		})
		job := imageJob(private)
		job.Container.Username, job.Container.Password = registry.Username, "expired"
		equal(t, "pull Secrets after the job's", start(t, job).pod(t).Spec.ImagePullSecrets[1:], []corev1.LocalObjectReference{{Name: "accounts"}})
	})
}

func TestLimitRangeAndScopedQuota(t *testing.T) {
	t.Parallel()
	r := startRunner(t, harness.Options{Env: map[string]string{"ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER": "false"}})
	s, core := r.namespace(), suite.Cluster.Client.CoreV1()
	_, err := core.LimitRanges(r.Namespace).Create(guard(t), decode[corev1.LimitRange](t,
		"{metadata: {name: team}, spec: {limits: [{type: Container, min: {cpu: 20m, memory: 64Mi}, maxLimitRequestRatio: {memory: 2}}]}}"), metav1.CreateOptions{})
	check(t, err)
	s.awaitRefusal(t, "max limit to request ratio")
	const (
		guaranteed = "resources: {limits: {cpu: 200m, memory: 128Mi}}"
		burstable  = "resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 128Mi}}"
		resized    = "were changed to fit"
	)

	t.Run("a refusal names the settings", func(t *testing.T) {
		r.failedStart(t, debianJob(), "[admission-refused]", "LimitRange", "$job", "agent.resources")
	})
	t.Run("a Guaranteed pod stays so", func(t *testing.T) {
		j := r.startJob(t, r.configured(t, debianJob(), "%s", podSpec("containers: [{name: $job, %s}]", guaranteed)))
		equal(t, "QoS class", j.pod(t).Status.QOSClass, corev1.PodQOSGuaranteed)
		wantAbsent(t, j.prepared.Output(), resized)
	})
	t.Run("doctor's probe is admitted", func(t *testing.T) {
		s.doctor(t, 0, r.Pod.Name, "--config", tempFile(t, "version: 1\n"+podSpec("containers: [{name: $job, %s}]", burstable))).want(t, "agent", "ok")
	})

	_, err = core.ResourceQuotas(r.Namespace).Create(guard(t), decode[corev1.ResourceQuota](t,
		"{metadata: {name: batch}, spec: {scopes: [Terminating], hard: {pods: 0}}}"), metav1.CreateOptions{})
	check(t, err)
	probe := decode[corev1.Pod](t, "{metadata: {name: probe}, spec: {activeDeadlineSeconds: 1, containers: [{name: probe, image: probe, %s}]}}", burstable)
	eventually(t, "the quota is enforced", func(ctx context.Context) (bool, error) {
		_, err := r.Pods.Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "exceeded quota"), nil
	})
	// Here the agent has a container of its own, whose defaults the LimitRange refuses.
	services := func(t *testing.T, deadline string) runner.Job {
		t.Helper()
		job := runner.Job{Services: []runner.Service{{Name: "idle", Command: "sleep 3600", Container: runner.Container{Image: suite.debian}}}}
		return r.configured(t, job, "pod: {deadline: %s, template: {spec: {containers: [{name: $services, %s}]}}}", deadline, burstable)
	}
	t.Run("the quota's scope is named", func(t *testing.T) {
		r.failedStart(t, services(t, "1h"), "[quota-too-small]", "scope Terminating", "pod.deadline: off")
	})
	t.Run("podhook's container is resized to fit", func(t *testing.T) {
		wantWords(t, r.startJob(t, services(t, "off")).prepared.Output(), resized, "agent.resources")
	})
}

func TestRunnerOnAManagedNodePool(t *testing.T) {
	t.Parallel()
	const level = "s0:c100,c200"
	toleration := corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
	r := startRunner(t, harness.Options{Storage: harness.Affinity, Mutate: func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{toleration}
		pod.Spec.Affinity = decode[corev1.Affinity](t, `nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}`, corev1.LabelHostname, strings.Join(suite.Cluster.Nodes[:], ", "))
		pod.Spec.SecurityContext.SELinuxOptions = &corev1.SELinuxOptions{Level: level}
	}})
	// The relay speaks only TLS, so as an HTTP proxy it passes nothing on.
	proxy := r.shell(t, `grep -o '127\.0\.0\.1:[0-9]*' `+r.throughRelay(t).Env["KUBECONFIG"])

	t.Run("a job starts beside it, despite a proxy", func(t *testing.T) {
		job := debianJob()
		job.Hook.Env = map[string]string{"https_proxy": "http://" + proxy}
		job = r.configured(t, job, "pod: {template: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: null}}}}")
		pod := r.started(t, r.StartJob(guard(t), job)).pod(t)
		_, annotated := pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"]
		equal(t, "node, toleration, level and annotation",
			[]any{pod.Spec.NodeName, slices.Contains(pod.Spec.Tolerations, toleration), pod.Spec.SecurityContext.SELinuxOptions, annotated},
			[]any{r.Pod.Spec.NodeName, true, &corev1.SELinuxOptions{Level: level}, false})
	})
	t.Run("the scheduler accepts its tolerations", func(t *testing.T) {
		tainted := nodeWithoutKubelet(t, false)
		start := func(inherit string) *runner.Call {
			return r.StartJob(guard(t), r.configured(t, debianJob(), "workspace: {strategy: copy}\npod: {inherit: {%s}, template: {spec: {%s}}}", inherit, onNode(tainted)))
		}
		cancel := func(call *runner.Call) {
			check(t, call.Cancel(guard(t)))
			outcome(t, call)
			r.namespace().deletePod(t, jobPod) // no kubelet confirms its deletion
			outcome(t, r.FinishJob(guard(t)))
		}
		call := start("tolerations: false")
		check(t, call.WaitFor("[taint-not-tolerated]"))
		cancel(call)

		call = start("")
		eventually(t, "the pod is on the tainted node", func(ctx context.Context) (bool, error) {
			pod, err := r.Pods.Get(ctx, jobPod, metav1.GetOptions{})
			return err == nil && pod.Spec.NodeName == tainted, nil
		})
		cancel(call)
	})
	t.Run("doctor", func(t *testing.T) {
		settings := tempFile(t, "version: 1\n"+podSpec(`%s, securityContext: {seLinuxOptions: {level: "s0:c1,c2"}}`, onNode(r.Pod.Spec.NodeName)))
		r.namespace().doctor(t, 0, r.Pod.Name, "--config", settings).want(t, "selinux", "warning", level, "s0:c1,c2")
	})
	// Last, since the runner does not get its directory back. A new owner and mode stand for a new label.
	t.Run("a pod that locks the runner out is explained", func(t *testing.T) {
		job := r.configured(t, debianJob(), "%s", podSpec(
			"initContainers: [{name: relabel, image: %q, command: [sh, -c, 'chown 0 /w && chmod 755 /w'], volumeMounts: [{name: work, mountPath: /w}]}]", suite.debian))
		wantHookError(t, outcome(t, r.StartJob(guard(t), job)), "[volume-unwritable]", "the runner can no longer write", "seLinuxOptions.level")
	})
}
