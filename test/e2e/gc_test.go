package e2e

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/remotecommand"
	"sigs.k8s.io/yaml"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/storage"
)

// applyGCExample creates the objects of a file in examples/gc, and returns its CronJob, if it has one.
func (s testNamespace) applyGCExample(t *testing.T, file string, jobs testNamespace) (cron *batchv1.CronJob) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "examples", "gc", file))
	check(t, err)
	for document := range strings.SplitSeq(strings.ReplaceAll(string(text), "ci-jobs", string(jobs)), "\n---\n") {
		var kind metav1.TypeMeta
		check(t, yaml.Unmarshal([]byte(document), &kind))
		body, err := yaml.YAMLToJSON([]byte(document))
		check(t, err)
		prefix := "/apis"
		if kind.APIVersion == "v1" {
			prefix = "/api"
		}
		request := suite.Cluster.Client.CoreV1().RESTClient().Post().AbsPath(prefix, kind.APIVersion, "namespaces", string(s), strings.ToLower(kind.Kind)+"s").
			Param("fieldValidation", metav1.FieldValidationStrict).SetHeader("Content-Type", "application/json").Body(body)
		if kind.Kind == "CronJob" { // which must not go off in the middle of a test
			cron, request = decode[batchv1.CronJob](t, "%s", document), request.Param("dryRun", metav1.DryRunAll)
		}
		check(t, request.Do(guard(t)).Error())
		if kind.Kind == "RoleBinding" {
			check(t, suite.AwaitBinding(guard(t), string(s), decode[rbacv1.RoleBinding](t, "%s", document).Name))
		}
	}
	return cron
}

// gc runs with the example's account, and returns a line for each object.
func (s testNamespace) gc(t *testing.T, args ...string) string {
	t.Helper()
	flags := []string{"gc", "-o", "json", "--kubeconfig", suite.Cluster.Kubeconfig, "-n", string(s), "--as", "system:serviceaccount:" + string(s) + ":podhook-gc"}
	var report struct {
		Objects []struct{ Kind, Name, Action, Reason string }
	}
	check(t, json.Unmarshal([]byte(podhookOK(t, nil, append(flags, args...)...)), &report))
	var lines strings.Builder
	for _, o := range report.Objects {
		lines.WriteString(o.Action + " " + o.Kind + " " + o.Name + ": " + o.Reason + "\n")
	}
	return lines.String()
}

// remainingObjects names the pods, and then the secrets, that are not being deleted.
func (s testNamespace) remainingObjects(t *testing.T) (names []string) {
	t.Helper()
	for _, plural := range []string{"pods", "secrets"} {
		body, err := suite.Cluster.Client.CoreV1().RESTClient().Get().Namespace(string(s)).Resource(plural).DoRaw(guard(t))
		check(t, err)
		var list metav1.PartialObjectMetadataList
		check(t, json.Unmarshal(body, &list))
		for _, object := range list.Items {
			if object.DeletionTimestamp == nil {
				names = append(names, object.Name)
			}
		}
	}
	return names
}

// A runner in another namespace cannot own its job, and this one's name is too long for a label.
func TestGCAfterDeadRunner(t *testing.T) {
	t.Parallel()
	jobs, client := newNamespace(t), suite.Cluster.Client
	cron := jobs.applyGCExample(t, "cronjob.yaml", jobs)
	r := startRunner(t, harness.Options{Name: strings.Repeat("long-", 14) + "runner", Env: map[string]string{"ACTIONS_RUNNER_KUBERNETES_NAMESPACE": string(jobs)}})
	account := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: r.Namespace, Name: r.Pod.Spec.ServiceAccountName}
	check(t, suite.Grant(guard(t), string(jobs), "runner", account, harness.StockRole()))
	job := debianJob()
	job.Container.Username, job.Container.Password = "user", "password"
	pass(t, r.StartJob(guard(t), job))
	foreign := decode[corev1.Secret](t, "metadata: {name: foreign, labels: {app.kubernetes.io/managed-by: podhook, runner-pod: gone}}")
	_, err := client.CoreV1().Secrets(string(jobs)).Create(guard(t), foreign, metav1.CreateOptions{})
	check(t, err)
	all := jobs.remainingObjects(t)
	equal(t, "objects", len(all), 3)

	wantWords(t, jobs.gc(t, "--grace", "0s"), "kept pod", "could not be looked up", "forbidden", "kept secret foreign: podhook did not create it")
	r.namespace().applyGCExample(t, "runners.yaml", jobs)
	wantWords(t, jobs.gc(t, "--grace", "0s"), r.Pod.Name+" is alive")
	r.namespace().deletePod(t, r.Pod.Name)
	wantWords(t, jobs.gc(t, "--dry-run"), "would-remove pod", "would-remove secret", r.Pod.Name+" is gone")
	equal(t, "objects so far", jobs.remainingObjects(t), all)

	pods := client.CoreV1().Pods(string(jobs))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "cron"}, Spec: cron.Spec.JobTemplate.Spec.Template.Spec}
	pod.Spec.Containers[0].Image = suite.PodhookImage
	_, err = pods.Create(guard(t), pod, metav1.CreateOptions{})
	check(t, err)
	eventually(t, "the CronJob's pod ends", func(ctx context.Context) (bool, error) {
		pod, err = pods.Get(ctx, "cron", metav1.GetOptions{})
		return err == nil && (pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed), err
	})
	log, err := pods.GetLogs("cron", &corev1.PodLogOptions{}).DoRaw(guard(t))
	check(t, err)
	wantWords(t, string(log), "2 removed, 1 kept, 0 failed")
	equal(t, "phase", pod.Status.Phase, corev1.PodSucceeded)
	equal(t, "objects left", jobs.remainingObjects(t), []string{"cron", "foreign"})
}

func TestGCAfterKilledRun(t *testing.T) {
	t.Parallel()
	s := newNamespace(t)
	s.applyGCExample(t, "cronjob.yaml", s)
	// The pod never starts, so the command is still waiting when it is killed.
	settings := tempFile(t, "version: 1\n"+podSpec("%s", onNode("absent")))
	cmd := exec.CommandContext(guard(t), suite.Podhook, "run", "--kubeconfig", suite.Cluster.Kubeconfig, "-n", string(s), "--config", settings,
		"--agent-image", suite.PodhookImage, "--image", suite.debian, "--", "true")
	cmd.Dir, cmd.Env = t.TempDir(), []string{"PODHOOK_STATE_DIR=" + t.TempDir()}
	check(t, cmd.Start())
	eventually(t, "the pod exists", func(context.Context) (bool, error) { return len(s.remainingObjects(t)) == 1, nil })
	check(t, cmd.Process.Kill())
	_ = cmd.Wait() // it was killed

	name, pods := s.remainingObjects(t)[0], suite.Cluster.Client.CoreV1().Pods(string(s))
	wantWords(t, s.gc(t, "--grace", "0s"), "kept pod "+name)
	// Time passes. The removal fails unless the pod has an expiry.
	patch := `[{"op": "remove", "path": "/metadata/annotations/podhook.dev~1expires"},
		{"op": "add", "path": "/metadata/annotations/podhook.dev~1expires", "value": "2020-01-01T00:00:00Z"}]`
	_, err := pods.Patch(guard(t), name, types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
	check(t, err)
	wantWords(t, s.gc(t), "removed pod "+name+": it expired")
	equal(t, "objects left", s.remainingObjects(t), nil)
}

func TestGCOnCheckouts(t *testing.T) {
	t.Parallel()
	s := newNamespace(t)
	s.applyGCExample(t, "cronjob.yaml", s)
	s.applyGCExample(t, "slots.yaml", s)
	pvc := s.createPVC(t, "builds", newStorageClass(t, storage.Class{}), corev1.ReadWriteOnce)

	// A GitLab job whose runner is outside the cluster holds slot 0.
	helper, err := suite.Cluster.Load(guard(t), images.Debian().With(images.Symlink("/usr/bin/gitlab-runner", "/bin/true")))
	check(t, err)
	response := tempFile(t, `{"id": 1, "job_info": {"project_id": 7}, "runner_info": {"timeout": 3600}, "image": {"name": "`+suite.debian+`"}}`)
	podhookOK(t, []string{"JOB_RESPONSE_FILE=" + response, "PODHOOK_HELPER_IMAGE=" + helper, "PODHOOK_AGENT_IMAGE=" + suite.PodhookImage},
		"gitlab", "prepare", "--kubeconfig", suite.Cluster.Kubeconfig, "-n", string(s), "--config", tempFile(t, "version: 1\nworkspace: {claim: builds}\n"))
	pods := suite.Cluster.Client.CoreV1().Pods(string(s))
	holder, err := pods.Get(guard(t), s.remainingObjects(t)[0], metav1.GetOptions{})
	check(t, err)

	viewer := s.pod(t, "%s, %s", withPVC(pvc), onNode(holder.Spec.NodeName))
	s.awaitRunning(t, viewer)
	shell := func(script string) string {
		t.Helper()
		var out jobLog
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: string(s), Name: viewer}}
		command := []string{"sh", "-ec", "cd /data/gitlab/7/unprotected; exec 2>&1; " + script}
		if err := suite.Exec(guard(t), pod, "main", command, remotecommand.StreamOptions{Stdout: &out}); err != nil {
			t.Fatalf("%v: %s", err, &out.text)
		}
		return out.text.String()
	}
	shell(`mkdir -p builds/1/private builds/2; touch builds/1/private/key builds/2/file cache/archive
		ln -s ../../cache builds/1/cache; ln -s "$PWD/builds/2" builds/1/neighbour
		chmod 500 builds/1/private; chown -hR 1234 builds/1; touch -d '40 days ago' builds/0 builds/1`)

	const checkout = " slot builds/gitlab/7/unprotected/builds/"
	flags := []string{"--claim", pvc, "--agent-image", suite.PodhookImage}
	wantWords(t, s.gc(t, append(flags, "--dry-run")...), "would-remove"+checkout+"1")
	shell("test -e builds/1/private/key")
	flags = append(flags, "--config", tempFile(t, "version: 1\nworkspace: {strategy: copy}\n")) // the checkouts are from before that
	wantWords(t, s.gc(t, flags...), "kept pod "+holder.Name,
		"kept"+checkout+"0: pod "+holder.Name+" holds it", "removed"+checkout+"1: last used 40d ago", "kept"+checkout+"2: last used")
	equal(t, "files left", strings.Fields(shell("echo builds/* builds/2/* cache/*")), []string{"builds/0", "builds/2", "builds/2/file", "cache/archive"})
	equal(t, "objects left", s.remainingObjects(t), []string{viewer, holder.Name})
}
