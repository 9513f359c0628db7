package gitlab

import (
	"encoding/json"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/podhook/podhook/hook/spec"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job"
)

// testJob is a job and the configuration that it runs under.
type testJob struct {
	// settings is the configuration's YAML. fields are JSON fields added to the job response.
	settings, fields string
	vars             variables
}

// planResult is the jobSpec, pod and warnings produced for a job.
type planResult struct {
	spec           spec.Job
	pod            *corev1.Pod
	warnings       []string
	nextPullPolicy map[string]corev1.PullPolicy
}

func (a testJob) response(t *testing.T) (r response) {
	t.Helper()
	for _, text := range []string{
		`{"id": 5, "job_info": {"project_id": 7}, "runner_info": {"timeout": 600}, "image": {"name": "alpine"},
		  "git_info": {"repo_url": "https://gitlab-ci-token:s3cret@GitLab.example/group/app.git"}}`,
		"{" + a.fields + "}",
	} {
		if err := json.Unmarshal([]byte(text), &r); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func (a testJob) plan(t *testing.T) (planResult, error) {
	t.Helper()
	read := func(string) ([]byte, error) {
		return []byte("version: 1\nagent: {image: podhook, windowsImage: podhook-windows}\n" + a.settings), nil
	}
	settings, err := config.LoadWith(read, "podhook.yaml", func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	p := &planner{response: a.response(t), vars: a.vars, settings: settings, name: "podhook-5-ab", runnerVersion: "18.3.1", now: time.Unix(0, 0)}
	jobSpec, err := p.plan()
	if err != nil {
		return planResult{}, err
	}
	preview, err := job.Preview(job.Deps{Name: p.name, Config: settings}, jobSpec, job.ClusterView{Namespace: "ci"})
	if err != nil {
		return planResult{}, err
	}
	return planResult{jobSpec, preview.Pod, append(p.warnings, preview.Warnings...), preview.NextPullPolicy}, nil
}

func (a testJob) mustPlan(t *testing.T) planResult {
	t.Helper()
	result, err := a.plan(t)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func assertEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func resourceList(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, pair := range pairs {
		name, quantity, _ := strings.Cut(pair, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(quantity)
	}
	return list
}

func TestPlainJob(t *testing.T) {
	got := testJob{vars: variables{"CI_JOB_IMAGE": "forged", "CI_PROJECT_ID": "1", "CI_JOB_ID": "1", "CI_RUNNER_VERSION": "1.0.0"}}.mustPlan(t)
	pod := got.pod
	assertEqual(t, "name", pod.Name, "podhook-5-ab-job")
	assertEqual(t, "images", []string{pod.Spec.Containers[0].Image, pod.Spec.Containers[1].Image}, []string{"alpine", defaultHelperImage("18.3.1", runtime.GOARCH, "")})
	assertEqual(t, "init containers", len(pod.Spec.InitContainers), 1)
	assertEqual(t, "IDs", []string{pod.Labels["podhook.dev/job-id"], pod.Labels["podhook.dev/project-id"]}, []string{"5", "7"})
	assertEqual(t, "deadline", *pod.Spec.ActiveDeadlineSeconds, 1500)
	assertEqual(t, "expiry", pod.Annotations["podhook.dev/expires"], "1970-01-01T00:25:00Z")
	assertEqual(t, "warnings", got.warnings, nil)
	if manifest, _ := json.Marshal(pod); strings.Contains(string(manifest), "s3cret") {
		t.Errorf("the pod has the job's token: %s", manifest)
	}
}

func TestDeadline(t *testing.T) {
	for setting, want := range map[string]*int64{"10m": new(int64(600)), "2h": new(int64(1500)), "off": nil} {
		assertEqual(t, setting, testJob{settings: "pod: {deadline: " + setting + "}"}.mustPlan(t).pod.Spec.ActiveDeadlineSeconds, want)
	}
	week := testJob{fields: `"runner_info": {"timeout": 604800}`}.mustPlan(t)
	assertEqual(t, "a week", *week.pod.Spec.ActiveDeadlineSeconds, 604800+900)
}

func TestRejectedJobs(t *testing.T) {
	const limits = "allow: {cpu: 2, memory: 1Gi, users: [1000]}\ngitlab: {pullPolicies: [always], overwrites: {nodeSelector: 'pool=a|pool=ab|x', podLabels: '.*', serviceAccount: ci}}"
	for want, job := range map[string]testJob{
		"the job has no image":                   {fields: `"image": {"name": ""}`},
		"is 3, over the limit of 2":              {vars: variables{"KUBERNETES_HELPER_CPU_LIMIT": "3"}},
		"CPU_LIMIT is not a quantity":            {vars: variables{"KUBERNETES_CPU_LIMIT": "0"}},
		"MEMORY_LIMIT is not a quantity":         {vars: variables{"KUBERNETES_MEMORY_LIMIT": "1e999999999"}},
		"CPU_REQUEST is above":                   {vars: variables{"KUBERNETES_CPU_REQUEST": "2", "KUBERNETES_CPU_LIMIT": "1"}},
		"SELECTOR_A is not allowed":              {vars: variables{"KUBERNETES_NODE_SELECTOR_A": "pool=abc"}},
		"SELECTOR_B must be written as key=":     {vars: variables{"KUBERNETES_NODE_SELECTOR_B": "x"}},
		"OVERWRITE is not allowed":               {vars: variables{serviceAccountVariable: "ci-admin"}},
		`cannot set "podhook.dev/gitlab-job"`:    {vars: variables{"KUBERNETES_POD_LABELS_A": jobLabel + "=other"}},
		`the pull_policy "never" is not allowed`: {fields: `"image": {"pull_policy": ["never"]}`},
		"the user 0 is not allowed":              {fields: `"image": {"executor_opts": {"kubernetes": {"user": 0}}}`},
		"the group 5 is not allowed":             {fields: `"image": {"executor_opts": {"docker": {"user": "1000:5"}}}`},
		`"root" is not a user ID`:                {fields: `"image": {"executor_opts": {"kubernetes": {"user": "root"}}}`},
		"HEALTHCHECK_TCP_PORT must be a port":    {fields: `"services": [{"name": "db", "variables": [{"key": "HEALTHCHECK_TCP_PORT", "value": "x"}]}]`},
		"SERVICE_MEMORY_LIMIT is 2Gi":            {fields: `"services": [{"name": "db", "variables": [{"key": "KUBERNETES_SERVICE_MEMORY_LIMIT", "value": "2Gi"}]}]`},
	} {
		job.settings = limits
		if _, err := job.plan(t); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}

func TestRequestsWithoutALimitAreIgnored(t *testing.T) {
	got := testJob{fields: `"image": {"pull_policy": ["never"], "executor_opts": {"docker": {"user": "postgres"}}}`, vars: variables{
		"KUBERNETES_CPU_LIMIT": "1", "KUBERNETES_NODE_SELECTOR_A": "a=b", "KUBERNETES_NODE_TOLERATIONS_A": "", "KUBERNETES_POD_LABELS_A": "a=b",
		"KUBERNETES_POD_ANNOTATIONS_A": "a=b", serviceAccountVariable: "admin", "KUBERNETES_NAMESPACE_OVERWRITE": "kube-system",
	}}.mustPlan(t)
	assertEqual(t, "pod", got.pod, testJob{}.mustPlan(t).pod)
	assertEqual(t, "warnings", len(got.warnings), 9)
}

func TestOverwrites(t *testing.T) {
	got := testJob{
		settings: `
allow: {cpu: 4, memory: 8Gi, users: [any], groups: [any]}
gitlab:
  pullPolicies: [if-not-present]
  overwrites: {nodeSelector: '.*', tolerations: '.*', podLabels: 'team=.*', serviceAccount: 'ci-.*'}
pod:
  template:
    spec:
      nodeSelector: {pool: small}
      containers:
      - {name: $job, resources: {requests: {cpu: 1, memory: 2Gi}, limits: {cpu: 1}}}`,
		fields: `"image": {"pull_policy": ["always", "if-not-present"], "executor_opts": {"kubernetes": {"user": "$U:20"}}},
			"services": [{"name": "a"}, {"name": "b", "variables": [{"key": "KUBERNETES_SERVICE_CPU_LIMIT", "value": "2"}]}]`,
		vars: variables{
			"U": "10", "KUBERNETES_CPU_REQUEST": "3", "KUBERNETES_MEMORY_LIMIT": "1Gi", "KUBERNETES_SERVICE_CPU_LIMIT": "1",
			"KUBERNETES_HELPER_MEMORY_LIMIT": "64Mi", "KUBERNETES_POD_MEMORY_LIMIT": "4Gi",
			"KUBERNETES_NODE_SELECTOR_A": "pool=big", "KUBERNETES_NODE_SELECTOR_B": "kubernetes.io/arch=s390x",
			"KUBERNETES_NODE_TOLERATIONS_A": "gpu=yes:NoSchedule", "KUBERNETES_NODE_TOLERATIONS_B": "spot",
			"KUBERNETES_POD_LABELS_A": "team=x", serviceAccountVariable: "ci-deploy",
		},
	}.mustPlan(t)
	pod, own := got.pod.Spec, got.pod.Spec.Containers[0]
	assertEqual(t, "resources", own.Resources, corev1.ResourceRequirements{Requests: resourceList("cpu=3", "memory=1Gi"), Limits: resourceList("cpu=3", "memory=1Gi")})
	assertEqual(t, "other limits", []corev1.ResourceList{pod.Containers[1].Resources.Limits, pod.Containers[2].Resources.Limits, pod.Containers[3].Resources.Limits, pod.Resources.Limits},
		[]corev1.ResourceList{resourceList("cpu=1"), resourceList("cpu=2"), resourceList("cpu=1", "memory=64Mi"), resourceList("memory=4Gi")})
	assertEqual(t, "pull policy", own.ImagePullPolicy, corev1.PullIfNotPresent)
	assertEqual(t, "user", own.SecurityContext, &corev1.SecurityContext{RunAsUser: new(int64(10)), RunAsGroup: new(int64(20))})
	assertEqual(t, "selector", pod.NodeSelector, map[string]string{"pool": "big", corev1.LabelArchStable: "s390x", corev1.LabelOSStable: "linux"})
	assertEqual(t, "helper", pod.Containers[3].Image, helperRepository+":s390x-v18.3.1")
	assertEqual(t, "tolerations", pod.Tolerations, []corev1.Toleration{
		{Key: "gpu", Operator: corev1.TolerationOpEqual, Value: "yes", Effect: corev1.TaintEffectNoSchedule}, {Key: "spot", Operator: corev1.TolerationOpExists},
	})
	assertEqual(t, "label", got.pod.Labels["team"], "x")
	assertEqual(t, "ServiceAccount", pod.ServiceAccountName, "ci-deploy")
	assertEqual(t, "token", pod.AutomountServiceAccountToken, nil)
}

func TestPullPolicies(t *testing.T) {
	got := testJob{
		settings: "gitlab: {pullPolicies: [if-not-present, always]}\npod: {template: {spec: {containers: [{name: $services, imagePullPolicy: Never}]}}}",
		fields:   `"services": [{"name": "a"}, {"name": "b", "pull_policy": ["never", "always", "always", "if-not-present"]}]`,
	}.mustPlan(t)
	assertEqual(t, "in the next pod", got.nextPullPolicy, map[string]corev1.PullPolicy{"b": corev1.PullIfNotPresent})
	containers := got.pod.Spec.Containers
	assertEqual(t, "in the first pod", []corev1.PullPolicy{containers[0].ImagePullPolicy, containers[1].ImagePullPolicy, containers[2].ImagePullPolicy},
		[]corev1.PullPolicy{"", corev1.PullNever, corev1.PullAlways})
}

func TestTemplateUserOverridesJobUser(t *testing.T) {
	got := testJob{
		settings: "allow: {users: [any]}\npod: {template: {spec: {containers: [{name: $job, securityContext: {runAsUser: 99}}]}}}",
		fields:   `"image": {"executor_opts": {"kubernetes": {"user": 0}}}`,
	}.mustPlan(t)
	assertEqual(t, "job", *got.pod.Spec.Containers[0].SecurityContext.RunAsUser, 99)
	assertEqual(t, "warnings", got.warnings, []string{"the job's container: the user 0 is ignored: the pod template sets runAsUser"})
	assertEqual(t, "helper", got.pod.Spec.Containers[1].SecurityContext, &corev1.SecurityContext{
		RunAsUser: new(int64(99)), RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	})
}

func TestRootUserIsIgnoredUnderRunAsNonRoot(t *testing.T) {
	got := testJob{
		settings: "allow: {users: [any]}\npod: {template: {spec: {securityContext: {runAsNonRoot: true}}}}",
		fields:   `"image": {"executor_opts": {"kubernetes": {"user": "0"}}}`,
	}.mustPlan(t)
	assertEqual(t, "security context", got.pod.Spec.Containers[0].SecurityContext, nil)
	assertEqual(t, "warnings", got.warnings, []string{"the job's container: the user 0 is ignored: the pod template sets runAsNonRoot"})
}

func TestOnlyTheDefaultImageIsApproved(t *testing.T) {
	for name, want := range map[string]bool{"": true, "ubuntu": true, "alpine": false} {
		jobSpec := testJob{settings: "gitlab: {image: ubuntu}", fields: `"image": {"name": "` + name + `"}`}.mustPlan(t).spec
		assertEqual(t, "image "+name, jobSpec.Approved, want)
	}
}

func TestEntrypoint(t *testing.T) {
	agent := []string{"/__podhook/bin/podhook-agent", "serve", "/__podhook/run"}
	for _, c := range []struct {
		honor, entrypoint string
		want              [2][]string
	}{
		{"", `["init"]`, [2][]string{agent, nil}},
		{"true", `[""]`, [2][]string{agent, nil}},
		{"true", `null`, [2][]string{nil, agent}},
		{"1", `["init", "$(A)"]`, [2][]string{{"init", "$$(A)"}, agent}},
	} {
		own := testJob{fields: `"image": {"entrypoint": ` + c.entrypoint + `}`, vars: variables{entrypointVariable: c.honor}}.mustPlan(t).pod.Spec.Containers[0]
		assertEqual(t, c.honor+" "+c.entrypoint, [2][]string{own.Command, own.Args}, c.want)
	}
}

func TestService(t *testing.T) {
	got := testJob{
		fields: `"variables": [{"key": "OPEN", "public": true}, {"key": "TOKEN", "public": true}, {"key": "TOKEN"}, {"key": "KEY", "public": true, "file": true}],
			"secrets": {"VAULT": {}},
			"services": [{"name": "r.example:5000/team/db:1", "alias": "one, two three", "ports": [{"number": 80}], "variables": [
				{"key": "HEALTHCHECK_TCP_PORT", "value": "5432"}, {"key": "A", "value": "$TOKEN/$B/$$"}, {"key": "B", "value": "$B$OPEN"},
				{"key": "C", "value": "$OPEN", "raw": true}]}]`,
		vars: variables{"OPEN": "o", "TOKEN": "t", "KEY": "k", "VAULT": "v", "CI_PROJECT_DIR": "/builds/p", "CI_SERVER_TLS_KEY_FILE": "k", "CI_JOB_SERVICES": "[]"},
	}.mustPlan(t)
	service := got.spec.Services[0]
	assertEqual(t, "variables", service.Env, []string{"A=t/o/$", "B=o", "C=$OPEN", "CI_PROJECT_DIR=/builds/p", "HEALTHCHECK_TCP_PORT=5432", "OPEN=o"})
	assertEqual(t, "ports", service.Ports, []string{"5432:5432"})
	assertEqual(t, "hosts", got.pod.Spec.HostAliases[0].Hostnames, []string{"one", "two", "three", "r.example-team-db", "db"})
	assertEqual(t, "mounts", got.pod.Spec.Containers[1].VolumeMounts, []corev1.VolumeMount{{Name: "work", MountPath: buildsDir}})
}

func TestRegistryCredentials(t *testing.T) {
	got := testJob{
		fields: `"services": [{"name": "registry.example:5050/a/b"}], "credentials": [
			{"type": "registry", "url": "registry.example:5050", "username": "ci", "password": "p"},
			{"type": "registry", "url": "unused.example", "username": "ci", "password": "p"}]`,
		vars: variables{authVariable: "\ufeff" + `{"credsStore": "pass", "auths": {"https://index.docker.io/v1/": {"auth": "dTpwOnE="}, "other.example": {"username": "x"}}}` + "\r\n"},
	}.mustPlan(t)
	assertEqual(t, "credentials", got.spec.Credentials, []spec.RegistryCredentials{{Server: "docker.io", Username: "u", Password: "p:q"}, {Server: "registry.example:5050", Username: "ci", Password: "p"}})
	assertEqual(t, "warnings", len(got.warnings), 1)
}

func TestMalformedRegistryCredentialsAreIgnored(t *testing.T) {
	for text, usable := range map[string]int{
		"s3cret": 0, `{"auths": ["s3cret"]}`: 0, `{"auths": {"docker.io": {"auth": "s3cret!"}}}`: 0,
		`{"auths": {"a.example": {"auth": "s3cret"}, "docker.io": {"auth": "dTpwOnE="}}}`: 1,
	} {
		got := testJob{vars: variables{authVariable: text}}.mustPlan(t)
		if len(got.spec.Credentials) != usable || len(got.warnings) != 1 || !strings.Contains(got.warnings[0], authVariable) || strings.Contains(got.warnings[0], "s3cret") {
			t.Errorf("%s gives %d credentials and the warnings %q", text, len(got.spec.Credentials), got.warnings)
		}
	}
}

func TestProtectionOfTheRef(t *testing.T) {
	const (
		no  = `{"key": "CI_COMMIT_REF_PROTECTED", "value": "false"}`
		yes = `{"key": "CI_COMMIT_REF_PROTECTED", "value": "true"}`
	)
	for fields, want := range map[string]bool{
		`"variables": [` + yes + `]`:                                   true,
		`"variables": [` + yes + `,` + no + `]`:                        false,
		`"variables": [` + no + `,` + yes + `]`:                        false,
		`"variables": [` + yes + `], "git_info": {"protected": false}`: false,
		`"variables": [` + no + `], "git_info": {"protected": true}`:   true,
	} {
		assertEqual(t, fields, testJob{fields: fields}.response(t).identity().Protected, want)
	}
}

func TestWritableCheckout(t *testing.T) {
	const on = "gitlab: {writableCheckout: true}"
	var got []bool
	for _, job := range []testJob{{}, {settings: on}, {settings: on, vars: variables{umaskVariable: "true"}}} {
		got = append(got, job.mustPlan(t).spec.Helper.WorldWritable)
	}
	assertEqual(t, "by default, with the setting, and with the feature flag", got, []bool{false, true, false})
}

func TestPVCMountsOnlyTheJobsOwnDirectories(t *testing.T) {
	names := map[string]bool{}
	for fields, owner := range map[string]string{
		``:                                   "gitlab.example/7/unprotected",
		`"git_info": {"protected": true}`:    "gitlab.example/7/protected",
		`"job_info": {"project_id": 8}`:      "gitlab.example/8/unprotected",
		`"git_info": {"repo_url": "x://.."}`: "5ec1f7e700f3/7/unprotected",
	} {
		pod := testJob{settings: "workspace: {claim: ci}", fields: fields, vars: variables{"CI_COMMIT_REF_PROTECTED": "true"}}.mustPlan(t).pod
		var mounts []string
		for _, container := range pod.Spec.Containers {
			for _, mount := range container.VolumeMounts {
				if mount.Name == "work" {
					mounts = append(mounts, container.Name+" "+mount.MountPath+" "+mount.SubPath)
				}
			}
		}
		assertEqual(t, fields, mounts, []string{"job /builds " + owner + "/builds/0", "podhook-helper /builds " + owner + "/builds/0", "podhook-helper /cache " + owner + "/cache"})
		assertEqual(t, "affinity", pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchLabels,
			map[string]string{"podhook.dev/claim": pod.Labels["podhook.dev/claim"]})
		names[pod.Name] = true
	}
	assertEqual(t, "distinct checkouts", len(names), 4)
}
