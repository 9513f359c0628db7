package gc

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/hook/pool"
)

func TestPoolVerdict(t *testing.T) {
	now := time.Now()
	for name, test := range map[string]struct {
		change func(*pool.PVC)
		want   verdict
	}{
		"idle":                  {func(*pool.PVC) {}, remove("last used 5h ago, and maxIdle is 4h")},
		"recent":                {func(p *pool.PVC) { p.MaxIdle = 5 * time.Hour }, keep("last used 5h ago, and maxIdle is 5h")},
		"a clock that is ahead": {func(p *pool.PVC) { p.LastUsed = now.Add(9 * time.Hour) }, keep("last used 0s ago, and maxIdle is 4h")},
		"held":                  {func(p *pool.PVC) { p.Holder = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "job"}} }, keep("pod job holds it")},
		"reserved":              {func(p *pool.PVC) { p.Reserved, p.LastUsed, p.MaxIdle = true, now.Add(-time.Second), 1 }, keep("a job is leasing it")},
		"reserved long ago":     {func(p *pool.PVC) { p.Reserved = true }, remove("last used 5h ago, and maxIdle is 4h")},
		"terminating":           {func(p *pool.PVC) { p.Object.DeletionTimestamp = &metav1.Time{Time: now} }, keep("it is already being deleted")},
		"no record":             {func(p *pool.PVC) { p.MaxIdle = 0 }, keep("its maxIdle is unknown: pass a --config that has pool fast")},
	} {
		pvc := pool.PVC{Object: &corev1.PersistentVolumeClaim{}, Pool: "fast", Record: pool.Record{LastUsed: now.Add(-5 * time.Hour), MaxIdle: 4 * time.Hour}}
		test.change(&pvc)
		if got := poolVerdict(pvc, now); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
