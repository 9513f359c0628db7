package build

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/workspace"
)

func TestPodHasOnlyThePlacementOfJobs(t *testing.T) {
	settings, err := config.LoadWith(func(string) ([]byte, error) {
		return []byte(`
version: 1
agent: {image: podhook}
identity: {provider: azure, serviceAccount: deployer}
workspace: {copy: {volume: {size: 1Gi, storageClass: fast}}}
actions:
  build:
    registry: r.test/actions
    pushSecret: push
    pullSecret: pull
    template: {spec: {priorityClassName: low, containers: [{name: $job, env: [{name: no_proxy, value: "a,b"}]}]}}
pod:
  template:
    spec:
      priorityClassName: high
      runtimeClassName: kata
      hostPID: true
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
        {matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}]}]}}}
      volumes: [{name: key, secret: {secretName: key}}]
      containers:
        - {name: $job, envFrom: [{secretRef: {name: key}}], securityContext: {privileged: true}, resources: {limits: {memory: 2Gi}}}
        - {name: sidecar, image: sidecar}
`), nil
	}, "podhook.yaml", func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	templates, _ := settings.Pod.Templates()
	deps, podSpec, err := Pod(job.Deps{Name: "runner", Config: settings}, templates, spec.Job{
		Container: spec.Container{Env: []string{"TOKEN=x"}},
		Action:    &spec.Action{Architecture: "arm64", PullSecret: "pull", ServiceIP: "192.0.2.1", ServiceHosts: []string{"deb.debian.org"}},
		Dirs:      workspace.Dirs{Root: "/work", Workspace: "/work/app"},
	}, "build")
	if err != nil {
		t.Fatal(err)
	}
	plan, err := job.Preview(deps, podSpec, job.ClusterView{})
	if err != nil {
		t.Fatal(err)
	}
	pod, builder := plan.Pod.Spec, meta.Container(&plan.Pod.Spec, meta.JobContainer)
	for _, volume := range pod.Volumes {
		if volume.EmptyDir == nil {
			t.Errorf("it has the volume %s", volume.Name)
		}
	}
	if pod.ServiceAccountName != "" || pod.HostPID || meta.Container(&pod, "sidecar") != nil || builder.SecurityContext.Privileged != nil ||
		len(pod.HostAliases)+len(pod.ImagePullSecrets)+len(builder.EnvFrom)+len(plan.Env)+len(plan.Secrets) > 0 {
		t.Errorf("it has something of the job's: %s", plan.JSON)
	}
	// As with agent.postStart, BuildKit's container is not the first.
	pod.Containers = slices.Concat(pod.InitContainers, pod.Containers)
	if argv := (buildPod{spec: &pod}).buildctl(inputs{}).Argv; len(pod.Containers) < 2 || !slices.Contains(argv, "build-arg:no_proxy") {
		t.Errorf("with %d containers, RUN does not get no_proxy: %q", len(pod.Containers), argv)
	}
	got := []string{pod.PriorityClassName, *pod.RuntimeClassName, pod.NodeSelector[corev1.LabelArchStable], builder.Resources.Limits.Memory().String()}
	if diff := cmp.Diff([]string{"low", "kata", "arm64", "2Gi"}, got); diff != "" {
		t.Error(diff)
	}
}
