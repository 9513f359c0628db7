package diagnose

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// with merges YAML into the pod.
func with(text string) change {
	return func(s *Snapshot) {
		if err := yaml.UnmarshalStrict([]byte(text), s.Pod); err != nil {
			panic(errors.Join(err, errors.New(text)))
		}
	}
}

func jobWith(fields string) change {
	return with("spec: {containers: [{name: job, image: 'app:1', " + fields + "}]}")
}

func TestAdviceFitsThePod(t *testing.T) {
	var (
		rejected = failed("OutOfcpu", "Pod was rejected: Node didn't have enough resource: cpu")
		full     = refused("3 Insufficient cpu")
		selector = refused("3 node(s) didn't match Pod's node affinity/selector")
		rules    = refused("3 node(s) didn't satisfy existing pods anti-affinity rules")
		denied   = job(waiting("ErrImagePull", "401 Unauthorized"))
		killed   = job(terminated("OOMKilled", 137))
		pressure = failed("Evicted", "The node was low on resource: memory. Threshold quantity: 100Mi")
		sandbox  = given(on("node-1"), admin, podEvent("FailedCreatePodSandBox", "no IP addresses"))
		target   = func(reason string) []change {
			return given(job(running()), deleted, withCondition(corev1.DisruptionTarget, corev1.ConditionTrue, reason, "because"))
		}
	)
	for name, c := range map[string]struct {
		changes     []change
		says, omits string
	}{
		"rejected after scheduling": {given(on("node-1"), rejected), "kubelet's reason", "nodeName"},
		"rejected with nodeName": {
			given(on("node-1"), rejected, with(`metadata: {managedFields: [{fieldsV1: {"f:spec": {"f:nodeName": {}}}}]}`)), "Leave nodeName out", "kubelet's reason",
		},
		"the default scheduler":     {nil, "kube-scheduler", "schedulerName"},
		"another scheduler":         {given(with("spec: {schedulerName: other}")), "schedulerName", "kube-scheduler"},
		"no room, and no requests":  {given(refused("3 Too many pods")), "node is added", "requests"},
		"no room for its requests":  {given(full, jobWith("resources: {requests: {cpu: 9}}")), "lower its requests", "does not help"},
		"no room on the one node":   {given(full, pinned), "freed on node node-1", "is added"},
		"an administrator's taint":  {given(refused("3 node(s) had untolerated taint {gpu: yes}")), "Add a toleration", "unhealthy"},
		"an unhealthy node's taint": {given(refused("3 node(s) had untolerated taint {node.kubernetes.io/disk-pressure: }")), "unhealthy", "Add a toleration"},
		"a nodeSelector alone":      {given(selector, with("spec: {nodeSelector: {a: b}}")), "nodeSelector", "affinity"},
		"a selector on one node":    {given(selector, pinned), "node node-1", "autoscaler"},
		"the one node is cordoned":  {given(refused("1 node(s) were unschedulable"), pinned), "node-1", "replacement"},
		"other pods' rules":         {given(rules), "other pods'", "Spread"},
		"its own host ports":        {given(rules, jobWith("ports: [{containerPort: 1, hostPort: 1}]")), "host ports", "affinity"},
		"no RuntimeClass":           {sandbox, "network plugin", "untimeClass"},
		"a RuntimeClass":            {append(given(with("spec: {runtimeClassName: kata, hostNetwork: true}")), sandbox...), "RuntimeClass kata", "addresses"},
		"no pull Secret":            {given(denied), "has no registry credentials", "job's registry credentials"},
		"a pull Secret":             {given(denied, with("spec: {imagePullSecrets: [{name: a}]}")), "job's registry credentials", "has no"},
		"a runtime's error":         {given(job(waiting("CreateContainerError", "bad mount"))), "what the kubelet names", "runAsNonRoot"},
		"runAsNonRoot": {
			given(job(waiting("CreateContainerConfigError", "container has runAsNonRoot and image will run as root")), with("spec: {securityContext: {runAsNonRoot: true}}")),
			"numeric USER", "Secret",
		},
		"a missing Secret": {
			given(job(waiting("CreateContainerConfigError", `secret "a" not found`)), jobWith("envFrom: [{secretRef: {name: a}}]")), "optional", "runAsNonRoot",
		},
		"the agent as command":  {given(job(terminated("Error", 1)), jobWith("command: [/__podhook/bin/podhook-agent]")), "platform", "check its command"},
		"a container's limit":   {given(killed, jobWith("resources: {limits: {memory: 1Gi}}")), "container's memory limit", "Files"},
		"a pod's limit":         {given(killed, with("spec: {resources: {limits: {memory: 1Gi}}}")), "pod's memory limit", "container's"},
		"a request, no limit":   {given(killed, jobWith("resources: {requests: {memory: 1Gi}}")), "request from 1Gi", "limit"},
		"files in memory":       {given(killed, jobWith("volumeMounts: [{name: m, mountPath: /dev/shm}]"), with("spec: {volumes: [{name: m, emptyDir: {medium: Memory}}]}")), "/dev/shm", "limit"},
		"the workspace's size":  {given(failed("Evicted", `Usage of EmptyDir volume "work" exceeds the limit "50Mi". `)), "workspace.copy.volume.size", "ephemeral-storage"},
		"another volume's size": {given(failed("Evicted", `Usage of EmptyDir volume "tmp" exceeds the limit "50Mi". `)), "volume tmp", "workspace"},
		"ephemeral storage":     {given(failed("Evicted", `Container job exceeded its local ephemeral storage limit "1Gi". `)), "ephemeral-storage", "sizeLimit"},
		"pressure, no request":  {given(pressure), "a request for memory", "PodDisruptionBudget"},
		"pressure, a request":   {given(pressure, jobWith("resources: {requests: {memory: 1Gi}}")), "more than their memory request", "without one"},
		"a drain":               {target("EvictionByEvictionAPI"), "PodDisruptionBudget", "request"},
		"no priority":           {target("PreemptionByScheduler"), "has none", "higher"},
		"a low priority":        {append(target("PreemptionByScheduler"), with("spec: {priorityClassName: low}")), "than low", "has none"},
		"no owner":              {given(job(running()), deleted), "audit log", "owner"},
		"an owner":              {given(job(running()), deleted, with("metadata: {ownerReferences: [{name: runner}]}")), "its owner, runner", "toleration"},
	} {
		if f := Pod(snapshot(c.changes...)).Findings[0]; !strings.Contains(f.Advice, c.says) || strings.Contains(f.Advice, c.omits) {
			t.Errorf("%s: want advice with %q and without %q, got %s", name, c.says, c.omits, f.Sentence())
		}
	}
}

func TestWhatALossAllows(t *testing.T) {
	type result struct{ Replaceable, Provisional, Stopping bool }
	inPhaseRunning := with("status: {phase: Running}")
	for name, c := range map[string]struct {
		changes []change
		want    result
	}{
		"running":               {given(job(running()), inPhaseRunning), result{}},
		"rejected":              {given(failed("OutOfcpu", "Pod was rejected: x")), result{true, false, true}},
		"refused by a provider": {given(failed(providerFailed, "x")), result{false, false, true}},
		"preempted":             {given(failed("Preempting", "x")), result{true, false, true}},
		"node pressure":         {given(failed("Evicted", "low on resource: memory")), result{true, false, true}},
		"over its disk limit":   {given(job(terminated("Error", 143)), failed("Evicted", "exceeds the limit")), result{false, false, true}},
		"not yet reported so":   {given(job(terminated("Error", 143)), inPhaseRunning), result{false, true, true}},
		"out of memory":         {given(job(terminated("OOMKilled", 137)), inPhaseRunning), result{}},
		"podhook-init idles":    {given(job(terminated("Error", 143)), inPhaseRunning, postStart(running())), result{}},
		"podhook-init stopped":  {given(job(terminated("Error", 143)), inPhaseRunning, postStart(terminated("Completed", 0))), result{false, true, true}},
		"past its deadline":     {given(failed("DeadlineExceeded", "x")), result{false, false, true}},
	} {
		pod := snapshot(c.changes...).Pod
		loss := Lost(pod, "job")
		if got := (result{loss.Replaceable(), loss.Provisional, Stopping(pod)}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
