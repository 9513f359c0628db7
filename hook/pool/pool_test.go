package pool

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pod/placement"
)

func settings() config.Pool { return config.Pool{Size: resource.MustParse("1000"), MaxVolumes: 3} }

func request() Request {
	return Request{Scope: "ours", Volumes: []Volume{{Name: "go", Key: "go", Pool: "fast", Keep: true}, {Name: "work", Key: "work", Pool: "fast"}}}
}

// member returns a bound PVC on node n1 that was returned an hour ago.
func member(scope string, volumes ...string) PVC {
	p := PVC{Pool: "fast", Object: &corev1.PersistentVolumeClaim{}, Record: Record{
		Scope: scope, State: Empty, Node: "n1", LastUsed: time.Now().Add(-time.Hour), Volumes: map[string]Content{},
	}}
	p.Object.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: settings().Size}
	p.Object.Status.Phase = corev1.ClaimBound
	for _, name := range volumes {
		p.State, p.Volumes[name] = Ready, Content{Dir: name + "-dir", Bytes: 100}
	}
	return p
}

func (p PVC) with(changes ...func(*PVC)) PVC {
	for _, change := range changes {
		change(&p)
	}
	return p
}

func TestChoose(t *testing.T) {
	recent := func(p *PVC) { p.LastUsed = time.Now() }
	held := func(p *PVC) { p.Holder = &corev1.Pod{} }
	ending := func(p *PVC) {
		p.Holder = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}}
	}
	reserved := func(p *PVC) { p.Reserved = true }
	failed := func(p *PVC) { p.Failures = 1 }
	unused := func(p *PVC) { p.Node = "" }
	unbound := func(p *PVC) { p.Object.Status.Phase, p.Node = corev1.ClaimPending, "" }
	elsewhere := func(p *PVC) { p.Node = "n2" }
	small := func(p *PVC) { p.Object.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("1") }
	tainted := func(p *PVC) { p.Placement.Tolerations = "gpu" }
	inZone := func(p *PVC) { p.Placement.Selector = map[string]string{"zone": "a", "disk": "ssd"} }

	type indexes struct{ Reusable, Unused, Evictable, Replaceable []int }
	for name, tc := range map[string]struct {
		pvcs      []PVC
		placement placement.Constraints
		taken     []Lease
		want      indexes
	}{
		"an empty pool":         {want: indexes{Unused: []int{0, 1, 2}}},
		"a hit, even if ending": {pvcs: []PVC{member("ours", "npm"), member("other"), member("ours", "go").with(ending)}, want: indexes{Reusable: []int{2, 1, 0}}},
		"quickest to attach":    {pvcs: []PVC{member("").with(unbound, recent), member(""), member("").with(recent)}, want: indexes{Reusable: []int{2, 1, 0}}},
		"other scopes":          {pvcs: []PVC{member("a", "go").with(recent), member("b", "go")}, want: indexes{Unused: []int{2}, Evictable: []int{1, 0}}},
		"in use":                {pvcs: []PVC{member("ours").with(held), member("ours").with(reserved, recent), member("ours").with(reserved)}, want: indexes{Reusable: []int{2}}},
		"not provisioned":       {pvcs: []PVC{member("").with(unbound, failed, recent), member("").with(small)}},
		"provisioned late":      {pvcs: []PVC{member("").with(unused, failed, recent)}, want: indexes{Reusable: []int{0}, Unused: []int{1, 2}}},
		"failed":                {pvcs: []PVC{member("").with(failed, recent), member("").with(failed)}, want: indexes{Reusable: []int{1}, Unused: []int{2}}},
		"changed settings":      {pvcs: []PVC{member("").with(small), member("").with(held), member("").with(held), member("").with(recent)}, want: indexes{Replaceable: []int{0, 3}}},
		"a tainted node":        {pvcs: []PVC{member("").with(tainted)}, want: indexes{Unused: []int{1, 2}, Replaceable: []int{0}}},
		"a pinned pod": {
			pvcs: []PVC{member("ours", "go"), member("").with(elsewhere), member("").with(unused, recent)}, placement: placement.Constraints{Node: "n2"},
			want: indexes{Reusable: []int{1}, Replaceable: []int{0, 2}},
		},
		"a selector": {
			pvcs: []PVC{member("ours", "go"), member("").with(inZone), member("").with(unbound)}, placement: placement.Constraints{Selector: map[string]string{"zone": "a"}},
			want: indexes{Reusable: []int{1, 2}, Replaceable: []int{0}},
		},
		"a second pool": {
			pvcs: []PVC{member("ours", "go"), member("").with(elsewhere), member("").with(unused, recent)}, taken: []Lease{{Bound: true, Node: "n2"}},
			want: indexes{Reusable: []int{1}, Replaceable: []int{0, 2}},
		},
	} {
		for i := range tc.pvcs {
			tc.pvcs[i].index = i
		}
		of := func(pvcs []PVC) (list []int) {
			for _, p := range pvcs {
				list = append(list, p.index)
			}
			return list
		}
		r := request()
		r.Placement = tc.placement
		c := choose(tc.pvcs, "fast", settings(), r, tc.taken, time.Now())
		if diff := cmp.Diff(tc.want, indexes{of(c.reusable), c.unused, of(c.evictable), of(c.replaceable)}); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestNewLease(t *testing.T) {
	type result struct {
		Hit, Prepare, Wipe bool
		Listed             []string
	}
	inState := func(state State) func(*PVC) { return func(p *PVC) { p.State = state } }
	for name, tc := range map[string]struct {
		pvc    PVC
		change func(*Request)
		want   result
	}{
		"a hit":                      {pvc: member("ours", "go", "npm"), want: result{Hit: true, Listed: []string{"npm"}}},
		"a fresh volume":             {pvc: member("ours", "go"), change: func(r *Request) { r.Volumes[0].Fresh = true }},
		"another scope's content":    {pvc: member("other", "go", "npm"), want: result{Prepare: true, Wipe: true}},
		"another scope's empty PVC":  {pvc: member("other")},
		"another scope's workspace":  {pvc: member("other").with(inState(Ready)), want: result{Prepare: true, Wipe: true}},
		"an unfinished wipe":         {pvc: member("ours").with(inState(Unsafe)), want: result{Prepare: true, Wipe: true}},
		"a killed job":               {pvc: member("ours", "npm").with(inState(Unchecked)), want: result{Prepare: true, Listed: []string{"npm"}}},
		"two jobs without a scope":   {pvc: member("", "go"), change: func(r *Request) { r.Scope = "" }, want: result{Prepare: true, Wipe: true}},
		"a PVC that root has set up": {pvc: member("ours"), change: func(r *Request) { r.Rootless = true }, want: result{Prepare: true}},
	} {
		r := request()
		if tc.change != nil {
			tc.change(&r)
		}
		l := r.newLease(tc.pvc, time.Now())
		if diff := cmp.Diff(tc.want, result{l.Volumes[0].Hit, l.Prepare, l.Wipe, slices.Sorted(maps.Keys(l.Record.Volumes))}); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if got := l.Volumes[0]; got.Hit != (got.Dir == "go-dir") || l.Wipe != (l.Record.State == Unsafe) {
			t.Errorf("%s: got %+v", name, l)
		}
	}
}

func TestRecordAfterAJob(t *testing.T) {
	sized := func(bytes int64) map[string]wire.DirSize { return map[string]wire.DirSize{"go-dir": {Bytes: bytes}} }
	type result struct {
		State     State
		Bytes     map[string]int64
		Discarded bool
	}
	for name, tc := range map[string]struct {
		outcome Outcome
		want    result
	}{
		"as usual":            {Outcome{Usage: &wire.PoolUsage{Sizes: sized(500)}}, result{Ready, map[string]int64{"go": 500, "npm": 100}, false}},
		"killed":              {Outcome{Killed: true, Usage: &wire.PoolUsage{}}, result{Ready, map[string]int64{"npm": 100}, true}},
		"lost":                {Outcome{}, result{Unchecked, map[string]int64{"npm": 100}, true}},
		"over its size":       {Outcome{Usage: &wire.PoolUsage{Sizes: sized(800), FileSystemBytes: 1e9}}, result{Unsafe, nil, true}},
		"a full file system":  {Outcome{Usage: &wire.PoolUsage{NearlyFull: true, FileSystemBytes: 980}}, result{Unsafe, nil, true}},
		"on a full node disk": {Outcome{Usage: &wire.PoolUsage{NearlyFull: true, FileSystemBytes: 1e9}}, result{Ready, map[string]int64{"go": 100, "npm": 100}, false}},
		"read-only":           {Outcome{Usage: &wire.PoolUsage{StorageError: "read-only file system"}}, result{Unsafe, nil, true}},
	} {
		l := request().newLease(member("ours", "go", "npm"), time.Now())
		record, discarded := l.recordAfter(tc.outcome)
		got := result{record.State, map[string]int64{}, discarded != nil}
		for key, content := range record.Volumes {
			got.Bytes[key] = content.Bytes
		}
		if diff := cmp.Diff(tc.want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
