package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podhook/podhook/test/gitlab"
	"github.com/podhook/podhook/test/harness"
)

// usingCache returns a job that prints who wrote its cache, and then writes its own name and 100 kB.
func usingCache(job gitlab.Job, name string, more ...string) gitlab.Job {
	job.Cache = []gitlab.Cache{{Key: "deps", Paths: []string{"deps"}}}
	return scripted(job, append([]string{
		`echo "cache from $(cat deps/author 2>/dev/null || echo nobody)"`,
		"mkdir -p deps; echo " + name + " > deps/author; head -c 100000 /dev/urandom > deps/data",
	}, more...)...)
}

func TestGitLabLocalCache(t *testing.T) {
	t.Parallel()
	g := testGitLab(t)
	dir := "/tmp/cache-" + unique()
	options := gitlabSettings("gitlab: {cache: {size: 250k}}") // room for two archives
	options.Env = []string{"PODHOOK_CACHE_DIR=" + dir}
	wantOwners := func(want ...string) {
		t.Helper()
		found, err := g.runner.Shell(guard(t), "cd "+dir+"; find . -name cache.zip | cut -d/ -f3,4 | sort -n")
		check(t, err)
		equal(t, "owners of archives", strings.Fields(found), want)
	}
	unknown := g.project(t)
	unknown.Git.Protected = nil
	protected, impostor := unknown, g.withSpoofedProjectID(unknown)
	impostor.Git.Protected = new(true)
	// A runner before 18.3 has only the variables, of which the first is GitLab's own.
	unknown.Variables = variables("CI_COMMIT_REF_PROTECTED=false", "CI_COMMIT_REF_PROTECTED=true")
	protected.Variables = variables("CI_COMMIT_REF_PROTECTED=true")
	owner := func(job gitlab.Job, kind string) string { return fmt.Sprint(job.Info.ProjectID, "/", kind) }

	g.pass(t, usingCache(unknown, "planter"), options)
	wantOwners(owner(unknown, "unprotected"))
	wantLines(t, g.pass(t, usingCache(protected, "protected"), options), "cache from nobody")
	wantLines(t, g.pass(t, usingCache(impostor, "impostor"), options), "cache from nobody")
	// The cap has removed the oldest.
	wantOwners(owner(protected, "protected"), owner(impostor, "protected"))
}

func TestGitLabObjectStoreReplacesTheLocalCache(t *testing.T) {
	t.Parallel()
	g := testGitLab(t)
	project, dir := g.project(t), "/tmp/cache-"+unique()
	// This adapter signs its URLs with no cloud's SDK.
	project.Variables = variables("FF_USE_LEGACY_S3_CACHE_ADAPTER=true")
	options := harness.GitLabOptions{
		Env:       []string{"PODHOOK_CACHE_DIR=" + dir},
		Configure: func(r *gitlab.Runner) { r.Cache = gitlab.StoreAt(g.Address) },
	}
	g.pass(t, usingCache(project, "first", "chmod 555 deps"), options) // as Go's module cache is
	// This job has no root in any container.
	options.Settings = "version: 1\n" + podSpec("securityContext: {runAsNonRoot: true, runAsUser: 4000, runAsGroup: 4000}")
	status := g.pass(t, usingCache(project, "second", `stat -c "%a %u:%g" README`), options)
	wantLines(t, status, "cache from first", "644 4000:4000")
	found, err := g.runner.Shell(guard(t), "mkdir -p "+dir+"; find "+dir+" -name '*.zip'")
	check(t, err)
	equal(t, "archives on the runner", found, "")
}

// usingCheckout is like caching, and does the same for the slot, where git leaves the file alone.
func usingCheckout(job gitlab.Job, name string, more ...string) gitlab.Job {
	return usingCache(job, name, append([]string{
		`echo "slot from $(find /builds -name tenant -exec cat {} + | grep . || echo nobody)"`,
		"echo " + name + " > .git/tenant",
	}, more...)...)
}

func TestGitLabPVCs(t *testing.T) {
	t.Parallel()
	for strategy, mode := range map[string]corev1.PersistentVolumeAccessMode{"shared": corev1.ReadWriteMany, "affinity": corev1.ReadWriteOnce} {
		t.Run(strategy, func(t *testing.T) {
			t.Parallel()
			g := testGitLab(t)
			project, pvc := g.project(t), gitlabPVC(t, g, mode)
			options := gitlabSettings("workspace: {claim: %s}\ngitlab: {overwrites: {nodeSelector: .*}}", pvc)
			on := func(job gitlab.Job, node int) gitlab.Job {
				if strategy == "shared" {
					job.Variables = variables("KUBERNETES_NODE_SELECTOR_HOST=" + corev1.LabelHostname + "=" + suite.Cluster.Nodes[node])
				}
				return job
			}
			first := startGitLabJob(t, g.runner, usingCheckout(on(project, 0), "first", holdScript), options)
			replica, err := g.runner.StartRunner(guard(t))
			check(t, err)
			t.Cleanup(func() { testNamespace(replica.Namespace).deletePod(t, replica.Pod.Name) })
			firstPod := first.held(t)

			// Both runners call their job number 0, and yet it gets a slot of its own.
			// It will crash, and leave a file variable and a directory that git cannot clean.
			job := usingCheckout(on(project, 1), "second", "chmod 555 deps", holdScript)
			job.Variables = append(job.Variables, gitlab.Variable{Key: "DEPLOY_KEY", Value: "private", File: true})
			second := startGitLabJob(t, replica, job, options)
			secondPod := second.held(t)
			wantLines(t, second.awaitLog(t, "held"), "slot from nobody")
			equal(t, "both on one node", firstPod.Spec.NodeName == secondPod.Spec.NodeName, strategy == "affinity")
			check(t, second.Kill())
			wantOnlySummary(t, first.release(t).pass(t).Log(), "workspace "+strategy, "checkout 0")

			// The next job fetches, and owns the checkout although its user is another.
			job = usingCheckout(project, "third", `git status --short --untracked-files=no; stat -c '%a %u' README .git/HEAD | uniq`, holdScript)
			job.Image.Name = suite.debian
			third := startGitLabJob(t, g.runner, job, options)
			wantLines(t, third.awaitLog(t, "\nheld\n"), "slot from first", "cache from first", "644 0")

			// The crashed job's slot comes back: at its pod's deadline, or when its runner's pod goes.
			if strategy == "shared" {
				_, err = g.runner.Pods.Patch(guard(t), secondPod.Name, types.MergePatchType, []byte(`{"spec": {"activeDeadlineSeconds": 1}}`), metav1.PatchOptions{})
				check(t, err)
			} else {
				testNamespace(replica.Namespace).deletePod(t, replica.Pod.Name)
			}
			protected := project
			protected.Git.Protected = new(true)
			for _, stranger := range []*gitlabJob{
				startGitLabJob(t, g.runner, usingCheckout(protected, "protected"), options),
				startGitLabJob(t, g.runner, usingCheckout(g.withSpoofedProjectID(project), "impostor"), options),
			} {
				wantLines(t, stranger.pass(t), "slot from nobody", "cache from nobody")
			}
			eventually(t, "the crashed job's pod has ended", func(context.Context) (bool, error) {
				pods := second.pods(t)
				return len(pods) == 0 || pods[0].Status.Phase == corev1.PodFailed, nil
			})
			job = usingCheckout(project, "fourth", `echo "$(find /builds -name DEPLOY_KEY | wc -l) keys"`)
			wantLines(t, g.pass(t, job, options), "slot from second", "0 keys")
			third.release(t).pass(t)
		})
	}
}

func TestGitLabCheckoutInheritsNothingFromThePVC(t *testing.T) {
	t.Parallel()
	g := testGitLab(t)
	for helper, user := range map[string]string{"root": "", "non-root": "runAsUser: 4000, runAsGroup: 4000"} {
		t.Run(helper, func(t *testing.T) {
			t.Parallel()
			pvc := gitlabPVC(t, g, corev1.ReadWriteOnce)
			options := gitlabSettings("workspace: {claim: %s}\n%s", pvc, podSpec("securityContext: {fsGroup: 77, %s}", user))
			job := scripted(g.project(t), `mkdir pkg; test -O .; test -G pkg; echo "modes" $(stat -c %a . pkg)`)
			wantLines(t, g.pass(t, job, options), "modes 755 755")
		})
	}
}

// gitlabPVC makes a PVC on a fresh volume in the shared runner's namespace.
func gitlabPVC(t *testing.T, g *gitlabFixture, mode corev1.PersistentVolumeAccessMode) string {
	t.Helper()
	class, remove, err := suite.Cluster.Volume(guard(t), mode)
	check(t, err)
	name := testNamespace(g.runner.Namespace).createPVC(t, "builds-"+unique(), class, mode)
	t.Cleanup(func() {
		users := metav1.ListOptions{LabelSelector: "podhook.dev/claim=" + name}
		check(t, g.runner.Pods.DeleteCollection(guard(t), metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}, users))
		eventually(t, "no pod uses "+name, func(ctx context.Context) (bool, error) {
			pods, err := g.runner.Pods.List(ctx, users)
			return err == nil && len(pods.Items) == 0, err
		})
		check(t, remove())
	})
	return name
}
