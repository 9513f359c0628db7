package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pool"
	"github.com/podhook/podhook/test/cluster/cache"
	"github.com/podhook/podhook/test/harness"
)

// poolEvidence is the markers that one job found. A marker is a file named marker-JOB.
type poolEvidence struct {
	job poolJob
	// hit is what podhook has said of the cache.
	hit bool
	// before and after are what the job listed before it wrote its own markers, and in its
	// last step if that ended. Each entry starts with "cache:" or "workspace:".
	before, after []string
	ended         bool
	// onDisk is what its whole PVC had in between, and nil on an emptyDir.
	onDisk []string
}

func (e poolEvidence) verify() (v verdict) {
	own := "marker-" + e.job.name
	for _, name := range slices.Concat(e.before, e.after, e.onDisk) {
		if !strings.Contains(name, fmt.Sprintf("marker-%d-", e.job.scope)) {
			v.add(crossedScopes, "it found %s", name)
		}
	}
	inWorkspace := func(name string) bool { return strings.HasPrefix(name, "workspace:") }
	if slices.ContainsFunc(e.before, inWorkspace) || e.hit != (len(e.before) > 0) {
		v.add(wrongContent, "it began with %v, and hit was %t", e.before, e.hit)
	}
	if e.onDisk != nil && !slices.Contains(e.onDisk, own) {
		v.add(wrongContent, "its own marker is not on its PVC, which has %v", e.onDisk)
	}
	want := slices.Sorted(slices.Values(append(slices.Clone(e.before), "cache:"+own, "workspace:"+own)))
	if e.ended && !slices.Equal(slices.Sorted(slices.Values(e.after)), want) {
		v.add(heldTwice, "while it ran, its files changed from %v to %v", want, e.after)
	}
	return v
}

// pvcHolders has the names of the pods that mount each PVC, by their UIDs.
type pvcHolders map[string]map[types.UID]string

// observe applies one event of a watch on pods.
func (h pvcHolders) observe(event watch.EventType, pod *corev1.Pod) (v verdict) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		pvc := volume.PersistentVolumeClaim.ClaimName
		if h[pvc] == nil {
			h[pvc] = map[types.UID]string{}
		}
		if h[pvc][pod.UID] = pod.Name; event == watch.Deleted {
			delete(h[pvc], pod.UID)
		} else if event == watch.Added && len(h[pvc]) > 1 {
			v.add(heldTwice, "PVC %s is in the pods %v", pvc, h[pvc])
		}
	}
	return v
}

// watchHolders checks every change to the namespace's pods, until stop is called.
func (p *poolRun) watchHolders(ctx context.Context) (stop func() error, _ error) {
	watcher, err := p.home.Pods.Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		holders := pvcHolders{}
		for event := range watcher.ResultChan() {
			if pod, isPod := event.Object.(*corev1.Pod); isPod {
				for _, found := range holders.observe(event.Type, pod).violations {
					p.violate("the watch on pods", found)
				}
			}
		}
	}()
	return func() error {
		select {
		case <-ended:
			return errors.New("the watch on pods ended early")
		default:
			watcher.Stop()
			<-ended
			return nil
		}
	}, nil
}

// awaitFreePool waits until no lease is left. gc removes the pods of evicted runners.
func (p *poolRun) awaitFreePool(ctx context.Context) error {
	client, err := kube.New(p.harness.Cluster.Config, p.home.Namespace)
	if err != nil {
		return err
	}
	var held []string
	err = eventually(ctx, func(ctx context.Context) error {
		pvcs, err := pool.List(ctx, client)
		if err != nil {
			return err
		}
		held = nil
		for _, pvc := range pvcs {
			if !pvc.Free(time.Now()) {
				held = append(held, pvc.Object.Name)
			}
		}
		if len(pvcs) > p.size {
			p.violate("the pool", violation{leakedPVC, fmt.Sprintf("it has %d PVCs", len(pvcs))})
		}
		if held == nil {
			return nil
		}
		time.Sleep(time.Second)
		return errors.Join(errors.New("PVCs are held"), p.gc(ctx))
	})
	if held != nil {
		p.violate("after all jobs", violation{leakedPVC, fmt.Sprintf("%v are not free: %v", held, err)})
		return ctx.Err()
	}
	return err
}

func (p *poolRun) gc(ctx context.Context, flags ...string) error {
	flags = append([]string{"gc", "--kubeconfig", p.harness.Cluster.Kubeconfig, "-n", p.home.Namespace}, flags...)
	_, err := cache.Output(exec.CommandContext(ctx, p.harness.Podhook, flags...))
	return err
}

// collect has gc treat every PVC as idle. Only the runners' pods may then be left.
func (p *poolRun) collect(ctx context.Context) error {
	settings, err := os.CreateTemp("", "podhook-chaos-")
	if err != nil {
		return err
	}
	defer os.Remove(settings.Name())
	_, err = settings.WriteString("version: 1\npools: {fast: {size: 1Gi, maxIdle: 1ms}}\n")
	if err := errors.Join(err, settings.Close(), p.awaitFreePool(ctx)); err != nil {
		return err
	}
	var left []string
	err = eventually(ctx, func(ctx context.Context) (err error) {
		if err := p.gc(ctx, "--config", settings.Name()); err != nil {
			return err
		}
		namespace := chaosRunner{environment: p.environment, runner: p.home.Pod, pods: p.home.Pods}
		left, err = namespace.objects(ctx, true)
		if left = slices.DeleteFunc(left, isRunnerPod); len(left) > 0 {
			time.Sleep(time.Second)
			return errors.New("objects are left")
		}
		return err
	})
	if len(left) > 0 {
		p.violate("after gc", violation{leftover, strings.Join(left, ", ")})
		return ctx.Err()
	}
	return err
}

func isRunnerPod(object string) bool {
	return strings.HasPrefix(object, "pod/runner") && !strings.HasSuffix(object, "-workflow")
}

func (p *poolRun) violate(where string, found violation) {
	p.report.addViolation(setup{gitHub, harness.Copy}, where, found)
}

// poolTally says how much a run has proved.
type poolTally struct{ jobs, leases, hits, scopeChanges, killed, killedHolders int }

func (t *poolTally) addKill(hasPVC bool) {
	if t.killed++; hasPVC {
		t.killedHolders++
	}
}

func (p *poolRun) count(change func(*poolTally)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.tally)
}

func (p *poolRun) countLease(pvc string, scope int, hit bool) {
	p.count(func(t *poolTally) {
		if t.leases++; hit {
			t.hits++
		}
		if last, used := p.lastScope[pvc]; used && last != scope {
			t.scopeChanges++
		}
		p.lastScope[pvc] = scope
	})
}

// addPoolTally adds a row, and resets the tally.
func (r *Report) addPoolTally(name string, t *poolTally) {
	r.pools = append(r.pools, []any{name, t.jobs, t.leases, t.hits, t.scopeChanges, t.killed, t.killedHolders})
	*t = poolTally{}
}

func (r *Report) printPools(out io.Writer) {
	printTable(out, []any{"Pool", "Jobs", "On a PVC", "Hits", "After another scope", "Runners killed", "Known to hold a PVC"}, r.pools)
}
