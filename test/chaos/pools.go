package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podhook/podhook/hook/pool"
	"github.com/podhook/podhook/test/cluster/cache"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/storage"
)

const (
	// poolRounds is how many jobs each runner, or its replacement, starts.
	poolRounds = 2
	// maxKillDelay is the latest that a runner is killed after its call has begun.
	maxKillDelay = 1500 * time.Millisecond
)

// poolScopes holds the github context of jobs that must never see each other's files.
var poolScopes = []map[string]string{
	{"ref_protected": "true"},
	{"event_name": "pull_request", "ref": "refs/pull/7/merge"},
	{"ref_protected": "true", "repository": "acme/other"},
}

// A poolJob is the plan for one job.
type poolJob struct {
	// name is unique, and starts with the scope's index and a hyphen.
	name  string
	scope int
	// killedIn is the call during which its runner is killed, after killDelay.
	killedIn  string
	killDelay time.Duration
	// evicted leaves the runner's pod as Failed, so that Kubernetes does not collect the job's.
	evicted bool
}

func newPoolJob(scope int, name string) poolJob {
	return poolJob{name: fmt.Sprintf("%d-%s", scope, name), scope: scope}
}

// planPoolJobs returns each runner's jobs. Nearly half of them are killed.
func planPoolJobs(seed uint64, runners int) [][]poolJob {
	random, plan := rand.New(rand.NewPCG(seed, 0)), make([][]poolJob, runners)
	for i := range plan {
		for round := range poolRounds {
			j := newPoolJob(random.IntN(len(poolScopes)), fmt.Sprintf("%d-%d", i, round))
			j.killedIn = []string{"start", "step", "cleanup", "", "", "", ""}[random.IntN(7)]
			j.killDelay, j.evicted = time.Duration(random.Int64N(int64(maxKillDelay))), random.IntN(2) == 0
			plan[i] = append(plan[i], j)
		}
	}
	return plan
}

// poolRun is runners in one namespace, which share a pool.
type poolRun struct {
	*environment
	// home owns the namespace, and runs no job.
	home    *harness.Runner
	options harness.Options
	size    int

	mu sync.Mutex
	// lastScope is that of each PVC's latest job.
	lastScope map[string]int
	tally     poolTally
}

// Pools runs so many jobs at once on a pool of a third as many PVCs, and kills runners at
// random. Afterwards the pool must give every PVC to a job, and gc must leave nothing.
func (r *Run) Pools(ctx context.Context, seed uint64, jobs int) (err error) {
	driver, err := storage.Start(ctx, r.harness.Cluster, storage.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, driver.Close()) }()
	class, err := driver.Class(ctx, storage.Class{WaitForFirstConsumer: true})
	if err != nil {
		return err
	}
	p := &poolRun{environment: &r.environment, size: max(jobs/3, 1), lastScope: map[string]int{}}
	// A mount that is slow under load must not count as broken.
	p.options = harness.Options{Storage: harness.Copy, ExtraRules: pool.Rules(), Config: fmt.Sprintf(`version: 1
pools: {fast: {storageClass: %s, size: 100Mi, maxVolumes: %d}}
workspace: {fallbackAfter: 5m, copy: {volume: {pool: fast}}}
volumes: {cache: {pool: fast}}
`, class, p.size)}
	if p.home, err = r.harness.CreateRunner(ctx, p.options); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.home.Close()) }()
	stopWatching, err := p.watchHolders(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopWatching()) }()

	if err := p.runAtOnce(ctx, planPoolJobs(seed, jobs), nil); err != nil {
		return err
	}
	r.report.addPoolTally("With runners killed", &p.tally)
	if err := p.awaitFreePool(ctx); err != nil {
		return err
	}
	if err := p.runOnEveryPVC(ctx); err != nil {
		return err
	}
	r.report.addPoolTally("Afterwards", &p.tally)
	return p.collect(ctx)
}

// runAtOnce starts a runner for each list of jobs, and then has all work at once. If
// holding is set, each job must get a PVC, and keeps it until all have one.
func (p *poolRun) runAtOnce(ctx context.Context, plan [][]poolJob, holding *barrier[poolJob]) error {
	var firsts []poolJob
	for _, jobs := range plan {
		firsts = append(firsts, jobs[0])
	}
	up := newBarrier(firsts, func() error { return nil })
	group, ctx := errgroup.WithContext(ctx)
	for _, jobs := range plan {
		group.Go(func() error {
			defer up.leave[jobs[0]]()
			if holding != nil {
				defer holding.leave[jobs[0]]()
			}
			var r *harness.Runner
			for _, j := range jobs {
				if r == nil {
					options := p.options
					options.Name = "runner-" + j.name
					var err error
					if r, err = p.home.StartSibling(ctx, options); err != nil {
						return err
					}
					defer r.Client.Close()
				}
				_ = up.wait(jobs[0]) // its action cannot fail
				if err := p.run(ctx, r, j, holding); err != nil {
					return fmt.Errorf("job %s: %w", j.name, err)
				}
				if j.killedIn != "" {
					r = nil
				}
			}
			return nil
		})
	}
	return group.Wait()
}

var poolLine = regexp.MustCompile(`volume cache: (hit|miss), .* on PVC (\S+)`)

// run runs a job until it ends or its runner is killed.
func (p *poolRun) run(ctx context.Context, r *harness.Runner, j poolJob, holding *barrier[poolJob]) error {
	ctx, cancel := context.WithTimeout(ctx, 3*hangLimit)
	defer cancel()
	var pvc string
	p.count(func(t *poolTally) { t.jobs++ })
	// await reports whether the job goes on.
	await := func(name string, call *runner.Call) (_ runner.Result, goesOn bool, _ error) {
		if j.killedIn == name {
			time.Sleep(j.killDelay)
			p.count(func(t *poolTally) { t.addKill(pvc != "") })
			return runner.Result{}, false, killRunner(ctx, r, j.evicted)
		}
		result, err := call.Wait()
		if err == nil && result.Failed {
			p.violate("job "+j.name, violation{notSurvived, fmt.Sprintf("its %s failed, though its runner was alive:\n%s", name, result.Log())})
			if name != "cleanup" {
				_, err = r.FinishJob(ctx).Wait()
			}
		}
		return result, err == nil && !result.Failed, err
	}

	started, goesOn, err := await("start", r.StartJob(ctx, runner.Job{
		Container: &runner.Container{Image: p.image, Volumes: []string{"cache:/cache"}}, GitHub: poolScopes[j.scope],
	}))
	if !goesOn {
		return err
	}
	evidence := poolEvidence{job: j}
	if found := poolLine.FindStringSubmatch(started.Output()); found != nil {
		evidence.hit, pvc = found[1] == "hit", found[2]
		p.countLease(pvc, j.scope, evidence.hit)
	}
	const list = `ls /cache | sed 's/^/cache:/'; ls /__w | sed -n 's/^marker/workspace:&/p'`
	before, goesOn, err := await("first step", r.Step(ctx, runner.Step{Run: fmt.Sprintf("%s; touch /cache/marker-%s /__w/marker-%[2]s", list, j.name)}))
	if !goesOn {
		return err
	}
	evidence.before = strings.Fields(before.Output())
	if pvc != "" {
		if evidence.onDisk, err = p.markersOnDisk(ctx, r, started); err != nil {
			return err
		}
	}
	if holding != nil {
		if _ = holding.wait(j); pvc == "" { // its action cannot fail
			p.violate("job "+j.name, violation{leakedPVC, started.Output()})
		}
	}
	after, goesOn, err := await("step", r.Step(ctx, runner.Step{Run: fmt.Sprintf("for i in $(seq 20); do echo $i >> /cache/marker-%s; sleep 0.1; done; %s", j.name, list)}))
	evidence.after, evidence.ended = strings.Fields(after.Output()), goesOn
	for _, found := range evidence.verify().violations {
		p.violate(fmt.Sprintf("job %s on PVC %q", j.name, pvc), found)
	}
	if goesOn {
		_, _, err = await("cleanup", r.FinishJob(ctx))
	}
	return err
}

func killRunner(ctx context.Context, r *harness.Runner, evict bool) error {
	if !evict {
		return r.Pods.Delete(ctx, r.Pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))})
	}
	_, err := r.Pods.Patch(ctx, r.Pod.Name, types.MergePatchType, []byte(`{"spec": {"activeDeadlineSeconds": 1}}`), metav1.PatchOptions{})
	return err
}

// markersOnDisk lists the markers on a job's whole PVC, from its node. The job mounts only parts.
func (p *poolRun) markersOnDisk(ctx context.Context, r *harness.Runner, started runner.Result) ([]string, error) {
	pod, err := r.JobPod(ctx, started)
	if err != nil {
		return nil, err
	}
	// find fails on a directory that the agent is deleting. A list without the job's own marker is a violation.
	find, err := p.harness.Cluster.Command(ctx, pod.Spec.NodeName, "sh", "-c",
		`find /var/lib/kubelet/pods/"$0"/volumes/kubernetes.io~csi/*/mount -name 'marker-*' 2>/dev/null | sed 's,.*/,,'`, string(pod.UID))
	if err != nil {
		return nil, err
	}
	names, err := cache.Output(find)
	return strings.Fields(names), err
}

// runOnEveryPVC runs as many jobs at once as the pool has PVCs. A job that gets none proves a leak.
func (p *poolRun) runOnEveryPVC(ctx context.Context) error {
	var jobs []poolJob
	var plan [][]poolJob
	for i := range p.size {
		j := newPoolJob(i%len(poolScopes), fmt.Sprint(i, "-last"))
		jobs, plan = append(jobs, j), append(plan, []poolJob{j})
	}
	return p.runAtOnce(ctx, plan, newBarrier(jobs, func() error { return nil }))
}
