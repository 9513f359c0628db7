package e2e

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/storage"
)

const doctorLabel = "podhook.dev/doctor"

// doctorReport is the output of `podhook doctor -o json`.
type doctorReport struct {
	Failed  bool
	Results []struct {
		Check, Status, Summary, Code, Advice string
		Details                              []string
	}
	Storage struct {
		AccessMode, Sharing, Recommended string
		Nodes                            []string
		Starts                           []struct {
			Phases []struct {
				Phase   string
				Seconds float64
			}
		}
		FileSystem struct {
			Type                                       string
			MountOptions                               []string
			StaleLookups, OneOwner, FixedModes, NoExec bool
		}
		ClaimFilesPerSecond, EmptyDirFilesPerSecond struct{ Create float64 }
	}
	text string
}

func parseDoctorReport(t *testing.T, text string) doctorReport {
	t.Helper()
	c := doctorReport{text: text}
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	for _, r := range c.Results {
		if (r.Status == "failure" || r.Status == "warning") && r.Advice == "" {
			t.Errorf("no next action for %+v", r)
		}
	}
	return c
}

// want wants a check's statuses, joined by spaces, and the words in what it says.
func (c doctorReport) want(t *testing.T, check, statuses string, words ...string) {
	t.Helper()
	var got, said []string
	for _, r := range c.Results {
		if r.Check == check {
			got, said = append(got, r.Status), slices.Concat(said, []string{r.Summary, r.Code, r.Advice}, r.Details)
		}
	}
	if strings.Join(got, " ") != statuses {
		t.Errorf("%s is %q, want %q, in:\n%s", check, got, statuses, c.text)
	}
	wantWords(t, strings.Join(said, "\n"), words...)
}

func (s testNamespace) doctorArgs(args ...string) []string {
	return append([]string{"doctor", "-o", "json", "--kubeconfig", suite.Cluster.Kubeconfig, "-n", string(s)}, args...)
}

// doctor runs on this machine, as the administrator.
func (s testNamespace) doctor(t *testing.T, wantCode int, args ...string) doctorReport {
	t.Helper()
	stdout, stderr, code := podhook(t, nil, s.doctorArgs(args...)...)
	if code != wantCode {
		t.Fatalf("exit code %d, want %d:\n%s%s", code, wantCode, stdout, stderr)
	}
	s.wantNoProbes(t)
	return parseDoctorReport(t, stdout)
}

func (s testNamespace) probes(ctx context.Context, t *testing.T) ([]corev1.Pod, []corev1.PersistentVolumeClaim) {
	t.Helper()
	core, ours := suite.Cluster.Client.CoreV1(), metav1.ListOptions{LabelSelector: doctorLabel}
	pods, err := core.Pods(string(s)).List(ctx, ours)
	check(t, err)
	pvcs, err := core.PersistentVolumeClaims(string(s)).List(ctx, ours)
	check(t, err)
	return pods.Items, pvcs.Items
}

func (s testNamespace) wantNoProbes(t *testing.T) {
	t.Helper()
	pods, _ := s.probes(guard(t), t)
	equal(t, "probe pods left", len(pods), 0)
	eventually(t, "the probes' PVCs are collected", func(ctx context.Context) (bool, error) {
		_, pvcs := s.probes(ctx, t)
		return len(pvcs) == 0, nil
	})
}

// userWithVerbs returns a user with these verbs on these resources, of any group, in the namespace.
func (s testNamespace) userWithVerbs(t *testing.T, verbs map[string]string) string {
	t.Helper()
	var rules []rbacv1.PolicyRule
	for resource, verb := range verbs {
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{resource}, Verbs: []string{verb}})
	}
	name := "user-" + unique()
	check(t, suite.Grant(guard(t), string(s), name, rbacv1.Subject{Kind: rbacv1.UserKind, Name: name}, rules))
	return name
}

func TestDoctorOnHealthyRunner(t *testing.T) {
	t.Parallel()
	r := startRunner(t, harness.Options{
		Storage:  harness.Affinity,
		Config:   "version: 1\nprofiles: {large: {pod: {deadline: 1h}}}\n",
		Template: "metadata: {labels: {team: ci}}\n",
	})
	reader := r.namespace().userWithVerbs(t, map[string]string{"pods": "get"})
	auditor := r.namespace().userWithVerbs(t, map[string]string{"pods": "get", "configmaps": "get", "localsubjectaccessreviews": "create"})
	healthy := func(c doctorReport) {
		t.Helper()
		c.want(t, "hook", "ok")
		c.want(t, "eviction", "warning", "safe-to-evict", "do-not-disrupt")
		c.want(t, "config", "ok", harness.ConfigPath)
		c.want(t, "template", "ok", harness.TemplatePath)
		c.want(t, "rights", "ok note", r.Pod.Spec.ServiceAccountName, "list events")
		c.want(t, "workspace", "ok", "affinity", "ReadWriteOnce")
		c.want(t, "admission", "ok")
		c.want(t, "profile", "ok", "large")
		c.want(t, "agent", "ok", suite.PodhookImage, "protocol")
		c.want(t, "transport", "ok", "direct connection")
		c.want(t, "cleanup", "ok")
	}
	healthy(r.namespace().doctor(t, 0, r.Pod.Name))
	healthy(parseDoctorReport(t, r.shell(t, harness.HookDir+"/podhook doctor -o json 2>/dev/null")))
	r.wantNoLeftovers(t)

	// What cannot be seen does not pass.
	blind := r.namespace().doctor(t, 0, r.Pod.Name, "--as", reader)
	for _, name := range []string{"config", "rights", "workspace", "admission", "agent", "transport"} {
		blind.want(t, name, "unchecked")
	}
	blind.want(t, "template", "unchecked", "ConfigMap")

	audit := r.namespace().doctor(t, 0, r.Pod.Name, "--as", auditor)
	audit.want(t, "rights", "ok note note", "storageclasses", "could not be looked up")
	audit.want(t, "admission", "unchecked")
	audit.want(t, "agent", "unchecked", "may not create pods")
}

// The runner need not start for its spec to be judged.
func TestDoctorOnBrokenRunner(t *testing.T) {
	t.Parallel()
	r, err := suite.CreateRunner(guard(t), harness.Options{
		Storage:  harness.Copy,
		Role:     []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list", "create"}}},
		Env:      map[string]string{"PODHOOK_WORKSPACE": "shared", "PODHOOK_AGENT_IMAGE": suite.PodhookImage, "ACTIONS_RUNNER_CONTAINER_HOOKS": "/home/runner/k8s/index.js"},
		Config:   "version: 1\ncolour: blue\n",
		Template: "spec: {dnsPolicy: Sometimes}\n",
		Mutate: func(pod *corev1.Pod) {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "podhook.test/gate"}}
		},
	})
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	s := testNamespace(r.Namespace)

	c := s.doctor(t, 1, "pod/"+r.Pod.Name)
	c.want(t, "runner", "failure", "scheduling-gated")
	c.want(t, "hook", "failure", "GitHub's")
	c.want(t, "config", "failure", harness.ConfigPath+":2", "colour")
	c.want(t, "rights", "failure failure warning warning warning note", "resources: [pods], verbs: [delete]", "pods/exec", "secrets")
	c.want(t, "workspace", "failure", "not on a PVC")
	c.want(t, "admission", "failure", "pod-invalid", "Sometimes")

	c = s.doctor(t, 1, "absent")
	c.want(t, "runner", "failure", "absent")
	c.want(t, "rights", "unchecked")
}

func TestDoctorOnAgentImages(t *testing.T) {
	t.Parallel()
	s := newNamespace(t)
	future := images.Debian().With(images.Text("/podhook-agent", `#!/bin/sh
[ "$1" = relay ] && echo '{"podhook": 99, "version": "v99"}'
exec sleep 600
`).Mode(0o755))
	future.User = "1000"
	ref, err := suite.Cluster.Load(guard(t), future)
	check(t, err)
	s.doctor(t, 1, "--agent-image", ref).want(t, "agent", "failure", "protocol 99", "PODHOOK_AGENT_IMAGE")
	s.doctor(t, 1, "--agent-image", suite.RunnerImage, "--config", tempFile(t, "version: 1\n"+podSpec("securityContext: {runAsUser: 1001}"))).
		want(t, "agent", "failure", "/podhook-agent", "PODHOOK_AGENT_IMAGE")
	s.doctor(t, 1, "--agent-image", suite.PodhookImage, "--storage-class", "absent").want(t, "storage", "failure", "no StorageClass")
	s.doctor(t, 0).want(t, "agent", "unchecked", "--agent-image")
}

func TestDoctorWithoutCluster(t *testing.T) {
	t.Parallel()
	stdout, _, code := podhook(t, nil, "doctor", "--config", tempFile(t, "version: 1\ncolour: blue\n"))
	equal(t, "exit code", code, 1)
	wantInOrder(t, stdout, "FAILURE    cluster", "FAILURE    config", "colour", "unchecked  rights", "2 failures")
	for line, word := range map[string]string{"a b": "at most 1", "-o xml": "json", "--access-mode rwx": "--storage-class", "--storage-size 0": "1Gi", "--timeout 0": "above 0"} {
		_, stderr, code := podhook(t, nil, append([]string{"doctor"}, strings.Fields(line)...)...)
		equal(t, "exit code of "+line, code, 2)
		wantWords(t, stderr, word)
	}
}

func TestDoctorOnStorage(t *testing.T) {
	t.Parallel()
	probe := func(t *testing.T, wantCode int, class storage.Class) doctorReport {
		t.Helper()
		return newNamespace(t).doctor(t, wantCode, "--agent-image", suite.PodhookImage, "--storage-class", newStorageClass(t, class))
	}
	newStorageClass(t, storage.Class{}) // keeps the driver up between the cases
	t.Run("on two nodes, under the stock Role", func(t *testing.T) {
		t.Parallel()
		class := newStorageClass(t, storage.Class{})
		r := borrowRunner(t, harness.NoVolume)
		c := parseDoctorReport(t, r.shell(t, harness.HookDir+"/podhook doctor -o json --storage-class "+class+" 2>/dev/null"))
		c.want(t, "storage", "ok ok ok ok ok", "file system is "+c.Storage.FileSystem.Type, "uid 1001", "emptyDir", "another node", "use workspace.strategy: "+c.Storage.Recommended)
		equal(t, "mode and sharing", c.Storage.AccessMode+" "+c.Storage.Sharing, "ReadWriteMany shared")
		equal(t, "nodes", slices.Sorted(slices.Values(c.Storage.Nodes)), slices.Sorted(slices.Values(suite.Cluster.Nodes[:])))
		fs := c.Storage.FileSystem
		equal(t, "a writable mount with a type", fs.Type != "" && slices.Contains(fs.MountOptions, "rw"), true)
		equal(t, "stale lookups, one owner, fixed modes, noexec", []bool{fs.StaleLookups, fs.OneOwner, fs.FixedModes, fs.NoExec}, make([]bool, 4))
		equal(t, "timelines", len(c.Storage.Starts), 2)
		equal(t, "both measured", min(c.Storage.ClaimFilesPerSecond.Create, c.Storage.EmptyDirFilesPerSecond.Create) > 0, true)
		r.namespace().wantNoProbes(t)
	})
	t.Run("a disk", func(t *testing.T) {
		t.Parallel()
		c := probe(t, 0, storage.Class{WaitForFirstConsumer: true, Modes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}})
		c.want(t, "storage", "note ok ok ok ok ok", "access-mode-unsupported", "the same node")
		equal(t, "mode and sharing", c.Storage.AccessMode+" "+c.Storage.Sharing, "ReadWriteOnce affinity")
	})
	t.Run("another user's", func(t *testing.T) {
		t.Parallel()
		c := probe(t, 1, storage.Class{Owner: &storage.Owner{UID: 50000, GID: 50000, Mode: 0o755}})
		c.want(t, "storage", "ok ok failure ok", "file system is", "volume-unwritable", "uid 1001", "uid 50000")
		equal(t, "recommended", c.Storage.Recommended, "copy")
	})
}

func TestDoctorInterrupted(t *testing.T) {
	t.Parallel()
	s := newNamespace(t)
	var stdout strings.Builder
	cmd := exec.CommandContext(guard(t), suite.Podhook, s.doctorArgs("--agent-image", suite.PodhookImage, "--storage-class", newStorageClass(t, storage.Class{NoProvisioner: true}))...)
	cmd.Env, cmd.Stdout = []string{"HOME=" + t.TempDir()}, &stdout
	check(t, cmd.Start())
	eventually(t, "a probe waits for its PVC", func(ctx context.Context) (bool, error) {
		pods, pvcs := s.probes(ctx, t)
		for _, pod := range pods {
			equal(t, "a probe has a deadline", pod.Spec.ActiveDeadlineSeconds != nil, true)
		}
		return len(pvcs) > 0, nil
	})
	check(t, cmd.Process.Signal(os.Interrupt))
	equal(t, "failed", cmd.Wait() != nil, true)
	c := parseDoctorReport(t, stdout.String())
	c.want(t, "storage", "failure", "interrupted")
	c.want(t, "cleanup", "ok")
	s.wantNoProbes(t)
}
