package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pool"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/storage"
)

// poolRules are those of the example Role.
func poolRules(t *testing.T) []rbacv1.PolicyRule {
	t.Helper()
	role, _, _ := strings.Cut(adaptedExample(t, "pools/rbac.yaml"), "\n---\n")
	rules := decode[rbacv1.Role](t, "%s", role).Rules
	equal(t, "the example's rules", rules, pool.Rules())
	return rules
}

// poolOf is the setting for a pool named fast, which keeps the volume named cache.
func poolOf(t *testing.T, class storage.Class, maxVolumes int) string {
	t.Helper()
	class.WaitForFirstConsumer = true
	return fmt.Sprintf("pools: {fast: {storageClass: %s, size: 20Mi, maxVolumes: %d}}\nvolumes: {cache: {pool: fast}}\nallow: {users: [any], groups: [any]}\n", newStorageClass(t, class), maxVolumes)
}

const pooledWorkspace = "workspace: {copy: {volume: {pool: fast}}}\n"

// cachingJob mounts the volume named cache. github has pairs of keys and values for its context.
func cachingJob(options string, github ...string) runner.Job {
	job := debianJob()
	job.Container.Options, job.Container.Volumes = options, []string{"cache:/cache"}
	job.GitHub = map[string]string{"ref_protected": "true"}
	for pair := range slices.Chunk(github, 2) {
		job.GitHub[pair[0]] = pair[1]
	}
	return job
}

// signCache prints who has written the cache, and then writes the job's name.
func signCache(name string) string {
	return "cat /cache/dir/author 2>/dev/null || echo nobody; mkdir -p /cache/dir; echo " + name + " > /cache/dir/author; "
}

// runPooled runs a job of one step, and returns the log of its start, its pod and the step's output.
func (r *testRunner) runPooled(t *testing.T, job runner.Job, settings, script string) (log string, pod *corev1.Pod, output string) {
	t.Helper()
	j := r.startJob(t, r.configured(t, job, "%s", settings))
	pod, output = j.pod(t), j.run(t, script)
	log = j.prepared.Output() + j.finish(t).Output()
	eventually(t, "the job's pod is gone", func(ctx context.Context) (bool, error) { // the next job waits only briefly
		_, err := r.Pods.Get(ctx, pod.Name, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
	return log, pod, output
}

func (s testNamespace) client(t *testing.T) *kube.Client {
	t.Helper()
	client, err := kube.New(suite.Cluster.Config, string(s))
	check(t, err)
	return client
}

func (s testNamespace) pooledPVCs(t *testing.T) []pool.PVC {
	t.Helper()
	pvcs, err := pool.List(guard(t), s.client(t))
	check(t, err)
	return pvcs
}

// awaitFreePool is for a test that must not depend on how soon a pod terminates.
func (s testNamespace) awaitFreePool(t *testing.T) {
	t.Helper()
	eventually(t, "no pod holds a pooled PVC", func(context.Context) (bool, error) {
		return !slices.ContainsFunc(s.pooledPVCs(t), func(pvc pool.PVC) bool { return pvc.Holder != nil }), nil
	})
}

func TestPoolKeepsContent(t *testing.T) {
	t.Parallel()
	r := startRunner(t, harness.Options{Storage: harness.Copy, ExtraRules: poolRules(t)})
	r.namespace().enforce(t, "baseline")
	settings := poolOf(t, storage.Class{}, 3) + pooledWorkspace

	log, _, output := r.runPooled(t, cachingJob("--user 8001"), settings,
		signCache("first")+"stat -c %u /cache; head -c 1M /dev/zero > /cache/dir/data; chmod 555 /cache/dir; mkdir /__w/left; touch /__w/left/file; chmod 500 /__w/left")
	equal(t, "a new volume", output, "nobody\n8001")
	wantWords(t, log, "volume cache: miss, 0B of 20MiB on PVC podhook-pool-fast-", "volume $workspace: empty")

	log, pod, output := r.runPooled(t, cachingJob("--user 8002:8003"), settings,
		signCache("second")+"stat -c %u:%g /cache /cache/dir/data | uniq; test ! -e /__w/left")
	equal(t, "another user's job", output, "first\n8002:8003")
	wantWords(t, log, "volume cache: hit, 1MiB")
	wantAbsent(t, log, warningPrefix)
	equal(t, "init containers for a warm PVC", len(pod.Spec.InitContainers), 0)
	pvc := r.namespace().pooledPVCs(t)[0].Object.Name
	equal(t, "the record", r.lastRecord(t, 2).Volumes, []volumeRecord{
		{Name: "$workspace", Pool: "fast", PVC: pvc, Result: "empty"},
		{Name: "cache", Pool: "fast", PVC: pvc, Result: "hit", Bytes: 1<<20 + 6, BytesAtEnd: 1<<20 + 7, Kept: true},
	})

	fresh := cachingJob("")
	fresh.Container.Env = map[string]string{"PODHOOK_FRESH_VOLUMES": "other, cache"}
	log, _, output = r.runPooled(t, fresh, settings, signCache("fresh")+"head -c 19M /dev/zero > /cache/data")
	equal(t, "a fresh volume", output, "nobody")
	wantWords(t, log, "as PODHOOK_FRESH_VOLUMES asks", "full, so the next job empties it")

	j := r.startJob(t, r.configured(t, cachingJob(""), "%s", settings))
	equal(t, "after a full volume", j.run(t, signCache("cancelled")), "nobody")
	step := j.start(t, "echo writing; sleep 600")
	check(t, step.WaitFor("writing"))
	check(t, step.Cancel(guard(t)))
	outcome(t, step)
	wantWords(t, j.finish(t).Output(), "may have left partial files")
	pvcs := r.namespace().pooledPVCs(t)
	equal(t, "PVCs", len(pvcs), 1)
	equal(t, "content after a cancelled job", pvcs[0].Volumes, nil)
}

// With one PVC, every job gets the disk that the one before it has tried to poison.
func TestPoolKeepsScopesApart(t *testing.T) {
	t.Parallel()
	r := startRunner(t, harness.Options{Storage: harness.Copy, ExtraRules: poolRules(t)})
	settings := poolOf(t, storage.Class{}, 1)
	for _, tc := range []struct {
		name   string
		github []string
		want   string
	}{
		{"pull", []string{"event_name", "pull_request", "ref", "refs/pull/7/merge"}, "nobody"},
		{"trusted", nil, "nobody"},
		{"release", []string{"ref", "refs/tags/v1"}, "trusted"},
		{"recreated", []string{"repository_id", "99"}, "nobody"},
		{"target", []string{"repository_id", "99", "event_name", "pull_request_target"}, "nobody"},
		{"after", []string{"repository_id", "99"}, "nobody"},
	} {
		job := cachingJob("", tc.github...)
		job.Container.Env = map[string]string{"GITHUB_REF": "refs/heads/main", "GITHUB_EVENT_NAME": "push", "GITHUB_REF_PROTECTED": "true"}
		j := r.startJob(t, r.configured(t, job, "%s", settings))
		wantWords(t, j.prepared.Output(), "on PVC podhook-pool-fast-0")
		// The node has the whole volume, as a job would that had escaped from its subPath.
		find, err := suite.Cluster.Command(guard(t), j.pod(t).Spec.NodeName, "sh", "-ec",
			`cd /var/lib/kubelet/pods/"$0"/volumes/kubernetes.io~csi/*/mount; find . -name author -exec cat {} + | grep . || echo nobody`, string(j.pod(t).UID))
		check(t, err)
		onDisk, err := find.CombinedOutput()
		check(t, err)
		equal(t, "the files on the PVC of job "+tc.name, strings.TrimSpace(string(onDisk)), tc.want)
		equal(t, "the cache of job "+tc.name, j.run(t, signCache(tc.name)), tc.want)
		j.finish(t)
		r.namespace().awaitFreePool(t)
	}
}

//nolint:thelper // the cases are subtests
func TestPoolUses(t *testing.T) {
	t.Parallel()
	under := func(kind harness.Storage) func(*testing.T) {
		return func(t *testing.T) {
			r := startRunner(t, harness.Options{Storage: kind, ExtraRules: poolRules(t)})
			settings := poolOf(t, storage.Class{}, 1) + "workspace: {toolCache: {pool: fast}}\n"
			job := cachingJob("--user 8001")
			job.Services = []runner.Service{{
				Name: "writer", Command: `-c "echo started >> /data/log; exec sleep 600"`,
				Container: runner.Container{Image: suite.debian, Options: "--user 8002 --entrypoint sh", Volumes: []string{"cache:/data"}},
			}}
			r.runPooled(t, job, settings, signCache("first")+`echo tool > "$RUNNER_TOOL_CACHE/go"; until [ -s /cache/log ]; do sleep 0.1; done`)
			job.Container.Options = "--user 8003"
			log, _, output := r.runPooled(t, job, settings, signCache("second")+`cat /__t/go; stat -c %u /__t/go /cache/log`)
			equal(t, "the second job", output, "first\ntool\n8003\n8002")
			wantWords(t, log, "workspace "+string(kind), "volume $toolCache: hit")
		}
	}
	runConcurrently(t, 4, cases{
		"shared":   under(harness.Shared),
		"affinity": under(harness.Affinity),
		"copy":     under(harness.Copy),
		"without root, and on another node": func(t *testing.T) {
			r := startRunner(t, harness.Options{Storage: harness.Copy, ExtraRules: poolRules(t)})
			r.namespace().enforce(t, "restricted")
			pooled := poolOf(t, storage.Class{}, 1) + pooledWorkspace
			run := func(uid, node int, name string, github ...string) string {
				log, _, output := r.runPooled(t, cachingJob("", github...), pooled+podSpec(
					"securityContext: {runAsNonRoot: true, runAsUser: %d, seccompProfile: {type: RuntimeDefault}}, %s, "+
						"containers: [{name: $job, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]", uid, onNode(suite.Cluster.Nodes[node])),
					signCache(name)+"stat -c %u /cache")
				wantAbsent(t, log, warningPrefix)
				return output
			}
			equal(t, "a new volume", run(8001, 0, "first"), "nobody\n8001")
			equal(t, "the same user", run(8001, 0, "second"), "first\n8001")
			equal(t, "another user and scope", run(8002, 0, "third", "ref_protected", "false"), "nobody\n8002")
			equal(t, "another node", run(8002, 1, "fourth", "ref_protected", "false"), "nobody\n8002")
		},
		"files that keep a service from starting": func(t *testing.T) {
			r := startRunner(t, harness.Options{Storage: harness.Copy, ExtraRules: poolRules(t)})
			settings, job := poolOf(t, storage.Class{}, 1), cachingJob("")
			job.Services = []runner.Service{{
				Name: "database", Command: `-c "test ! -e /data/corrupt && touch /up && exec sleep 600"`,
				Container: runner.Container{Image: suite.debian, Options: `--entrypoint sh --health-cmd "test -e /up" --health-interval 1s`, Volumes: []string{"cache:/data"}},
			}}
			r.runPooled(t, job, settings, "touch /cache/corrupt")
			wantWords(t, r.failedStart(t, r.configured(t, job, "%s", settings), "database").Output(), "volume cache starts empty next time")
			r.namespace().awaitFreePool(t)
			log, _, _ := r.runPooled(t, job, settings, "true")
			wantWords(t, log, "volume cache: miss")
		},
		"Docker's layers": func(t *testing.T) {
			engine, err := suite.Cluster.Load(longGuard(t), images.Docker())
			check(t, err)
			r := startRunner(t, harness.Options{Storage: harness.Copy, ExtraRules: poolRules(t)})
			example := adaptedExample(t, "image-builds.yaml", "docker:28-dind", engine, "version: 1\n", "", "#: ", "",
				"storageClass: gp3", "storageClass: "+newStorageClass(t, storage.Class{WaitForFirstConsumer: true}))
			job := runner.Job{Container: &runner.Container{Image: engine, Env: map[string]string{"PODHOOK_PROFILE": "docker"}}}
			r.runPooled(t, job, example, buildAndRun)
			_, _, output := r.runPooled(t, job, example, "docker run --rm --network none example /busybox cat /made")
			equal(t, "the first job's image", output, "built")
		},
	})
}

//nolint:thelper // the cases are subtests
func TestPoolFallsBackToEmptyDir(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, r *testRunner, settings string, words ...string) {
		log, pod, output := r.runPooled(t, cachingJob("--user 8001"), settings, signCache("job"))
		equal(t, "the step", output, "nobody")
		wantWords(t, log, append(words, "using an emptyDir in place of pool fast")...)
		equal(t, "has a PVC", slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }), false)
	}
	runConcurrently(t, 4, cases{
		"the stock Role": func(t *testing.T) {
			run(t, borrowRunner(t, harness.Copy), poolOf(t, storage.Class{}, 1)+pooledWorkspace, "lacks the RBAC permission list on persistentvolumeclaims")
		},
		"broken storage": func(t *testing.T) {
			r := startRunner(t, harness.Options{Storage: harness.Copy, ExtraRules: poolRules(t)})
			const soon = "workspace: {fallbackAfter: 2s}\n"
			settings := poolOf(t, storage.Class{NoProvisioner: true}, 2) + soon
			run(t, r, settings, "podhook-pool-fast-")
			run(t, r, settings, "could not use one of its PVCs") // and so does not wait
			equal(t, "the record", r.lastRecord(t, 2).Volumes, []volumeRecord{{Name: "cache", Pool: "fast", Result: "emptyDir"}})
			equal(t, "PVCs", len(r.namespace().pooledPVCs(t)), 1)
		},
		"a quota with room for the job alone": func(t *testing.T) {
			r := startRunner(t, harness.Options{Storage: harness.Copy, ExtraRules: poolRules(t)})
			const sized = "resources: {requests: {memory: 100Mi}}"
			_, err := r.Pods.Create(guard(t), decode[corev1.Pod](t, "{metadata: {name: other, labels: {%s: quota}}, spec: {schedulerName: none, containers: [{name: other, image: other, %s}]}}",
				harness.FixtureLabel, sized), metav1.CreateOptions{})
			check(t, err)
			r.namespace().quota(t, "requests.memory: 200Mi")
			run(t, r, poolOf(t, storage.Class{}, 1)+podSpec("containers: [{name: $job, %s}]", sized), "exceeded quota: team")
		},
		"a mount that fails": func(t *testing.T) {
			r := startRunner(t, harness.Options{Storage: harness.Copy, ExtraRules: poolRules(t)})
			run(t, r, poolOf(t, storage.Class{MountError: "no such device"}, 1)+"workspace: {fallbackAfter: 4s}\n")
		},
		"storage that refuses writes": func(t *testing.T) {
			r := startRunner(t, harness.Options{Storage: harness.Copy, ExtraRules: poolRules(t)})
			run(t, r, poolOf(t, storage.Class{Owner: &storage.Owner{UID: 5, Mode: 0o755}}, 1)+podSpec("securityContext: {runAsNonRoot: true, runAsUser: 8001}"), "podhook-pool-init")
		},
	})
}

func TestGitLabPool(t *testing.T) {
	t.Parallel()
	g := testGitLab(t)
	namespace, err := g.NewNamespace(guard(t))
	check(t, err)
	t.Cleanup(func() { check(t, namespace.Close()) })
	account := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: g.Example.ServiceAccount.Name, Namespace: namespace.Namespace}
	check(t, suite.Grant(guard(t), namespace.Namespace, "pools", account, poolRules(t)))
	first, err := namespace.StartRunner(guard(t))
	check(t, err)
	second, err := namespace.StartRunner(guard(t))
	check(t, err)
	pooled := poolOf(t, storage.Class{}, 1)
	options := gitlabSettings("%sgitlab: {checkout: {pool: fast}, cache: {pool: fast}}", pooled)
	project, s := g.project(t), testNamespace(namespace.Namespace)

	wantLines(t, startGitLabJob(t, first, usingCheckout(project, "first"), options).pass(t), "slot from nobody", "cache from nobody")
	s.awaitFreePool(t)
	job := usingCheckout(project, "killed", holdScript)
	job.Image.Name = suite.debian // another user
	killed := startGitLabJob(t, second, job, options)
	status := killed.awaitLog(t, "\nheld\n")
	wantLines(t, status, "slot from first", "cache from first")
	wantWords(t, status.Log(), "volume $checkout: hit", "volume $cache: hit")

	status = startGitLabJob(t, first, usingCheckout(project, "third"), options).pass(t)
	wantLines(t, status, "slot from nobody")
	wantWords(t, gitlabMessages(status, "WARNING"), "it is full")

	check(t, killed.Kill())
	// The runner's pod fails but stays, so the garbage collector leaves its job's pod.
	_, err = namespace.Pods.Patch(guard(t), second.Pod.Name, types.MergePatchType, []byte(`{"spec": {"activeDeadlineSeconds": 1}}`), metav1.PatchOptions{})
	check(t, err)
	eventually(t, "the runner's pod has failed", func(ctx context.Context) (bool, error) {
		pod, err := namespace.Pods.Get(ctx, second.Pod.Name, metav1.GetOptions{})
		return err == nil && pod.Status.Phase == corev1.PodFailed, err
	})
	wantWords(t, startGitLabJob(t, first, scripted(project, "true"), options).pass(t).Log(), "whose runner has ended")
	s.awaitFreePool(t)
	status = startGitLabJob(t, first, usingCheckout(project, "fourth"), options).pass(t)
	wantLines(t, status, "slot from nobody", "cache from nobody")
	wantWords(t, status.Log(), "on PVC podhook-pool-fast-0")

	// One pod can have both a reusable checkout and a pooled PVC.
	s.awaitFreePool(t)
	claim := s.createPVC(t, "builds", newStorageClass(t, storage.Class{}), corev1.ReadWriteMany)
	options = gitlabSettings("%sworkspace: {claim: %s}\n%s", strings.Replace(pooled, "{pool: fast}", "{pool: fast, volume: data}", 1), claim,
		podSpec("volumes: [{name: data, emptyDir: {}}], containers: [{name: $job, volumeMounts: [{name: data, mountPath: /cache}]}]"))
	status = startGitLabJob(t, first, scripted(project, "stat -c 'owner %u' /cache"), options).pass(t)
	wantLines(t, status, "owner 8001")
	wantWords(t, status.Log(), "workspace shared", "checkout 0", "volume cache: miss")
}

// No pod is needed, since a PVC is reserved before its pod exists.
func TestPoolRaces(t *testing.T) {
	t.Parallel()
	const jobs, maxVolumes = 24, 5
	s := newNamespace(t)
	client, pools := s.client(t), config.Pools{"fast": {StorageClass: "none", Size: resource.MustParse("1Gi"), MaxVolumes: maxVolumes}}
	takeAll := func() (leases []pool.Lease) {
		var mu sync.Mutex
		var racing sync.WaitGroup
		for i := range jobs {
			racing.Go(func() {
				taken, failures := pool.Take(guard(t), client, pools, pool.Request{Scope: fmt.Sprint(i % 3), Volumes: []pool.Volume{{Name: "a", Key: "a", Pool: "fast", Keep: true}}})
				mu.Lock()
				defer mu.Unlock()
				if leases = append(leases, taken...); len(taken) == 0 {
					wantWords(t, failures["fast"].Error(), "it is full")
				}
			})
		}
		racing.Wait()
		held := map[string]bool{}
		for _, lease := range leases {
			held[lease.PVC] = true
		}
		all, err := suite.Cluster.Client.CoreV1().PersistentVolumeClaims(string(s)).List(guard(t), metav1.ListOptions{})
		check(t, err)
		equal(t, "leases, leased PVCs and all PVCs", []int{len(leases), len(held), len(all.Items)}, []int{maxVolumes, maxVolumes, maxVolumes})
		return leases
	}
	giveBack := func(leases []pool.Lease) {
		for _, lease := range leases {
			check(t, lease.Cancel(guard(t), client, false))
		}
	}
	giveBack(takeAll())
	free := s.pooledPVCs(t)
	leases := takeAll()
	deleted, err := pool.Delete(guard(t), client, free[0])
	check(t, err)
	equal(t, "deleted a PVC that was taken after the list", deleted, false)

	giveBack(leases)
	eventually(t, "a free PVC is deleted", func(ctx context.Context) (bool, error) { return pool.Delete(ctx, client, s.pooledPVCs(t)[0]) })
}

func TestPoolsShareANode(t *testing.T) {
	t.Parallel()
	r := startRunner(t, harness.Options{Storage: harness.Copy, ExtraRules: poolRules(t)})
	pools := fmt.Sprintf("pools: {a: &pool {storageClass: %s, size: 20Mi}, b: *pool}\n", newStorageClass(t, storage.Class{WaitForFirstConsumer: true}))
	const inA, inB = "volumes: {cache: {pool: a}}\n", "workspace: {copy: {volume: {pool: b}}}\n"
	r.runPooled(t, cachingJob(""), pools+inA+podSpec("%s", onNode(suite.Cluster.Nodes[0])), signCache("first"))
	r.runPooled(t, cachingJob(""), pools+inB+podSpec("%s", onNode(suite.Cluster.Nodes[1])), "true")
	log, pod, output := r.runPooled(t, cachingJob(""), pools+inA+inB, signCache("both"))
	equal(t, "the cache and its node", []string{output, pod.Spec.NodeName}, []string{"first", suite.Cluster.Nodes[0]})
	wantAbsent(t, log, warningPrefix)
	equal(t, "PVCs", len(r.namespace().pooledPVCs(t)), 3)
}
