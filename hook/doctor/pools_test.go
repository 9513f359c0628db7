package doctor

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pool"
)

func TestPoolUsage(t *testing.T) {
	now := time.Now()
	recently, longAgo := metav1.NewTime(now.Add(-time.Minute)), metav1.NewTime(now.Add(-2*time.Hour))
	pod := func(created metav1.Time, deleted *metav1.Time, phase corev1.PodPhase) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: created, DeletionTimestamp: deleted}, Status: corev1.PodStatus{Phase: phase}}
	}
	for name, test := range map[string]struct {
		change func(*pool.PVC)
		status Status
		want   string
	}{
		"free":              {func(*pool.PVC) {}, OK, "1 of 2 PVCs: 1 free, 0 held, 0 stuck, 0 past maxIdle"},
		"idle":              {func(p *pool.PVC) { p.LastUsed = longAgo.Time }, Note, "0 free, 0 held, 0 stuck, 1 past maxIdle"},
		"reserved":          {func(p *pool.PVC) { p.Reserved = true }, OK, "1 held"},
		"a long job":        {func(p *pool.PVC) { p.LastUsed, p.Holder = longAgo.Time, pod(longAgo, nil, corev1.PodRunning) }, OK, "1 held"},
		"a job that ends":   {func(p *pool.PVC) { p.Holder = pod(longAgo, &recently, corev1.PodFailed) }, OK, "1 held"},
		"a lost node":       {func(p *pool.PVC) { p.Holder = pod(longAgo, &longAgo, corev1.PodRunning) }, Warning, "1 stuck"},
		"an evicted pod":    {func(p *pool.PVC) { p.Holder = pod(longAgo, nil, corev1.PodFailed) }, Warning, "1 stuck"},
		"a lost volume":     {func(p *pool.PVC) { p.Object.Status.Phase = corev1.ClaimLost }, Warning, "1 stuck"},
		"a finalizer":       {func(p *pool.PVC) { p.Object.DeletionTimestamp = &longAgo }, Warning, "1 stuck"},
		"a failure":         {func(p *pool.PVC) { p.Failures = 1 }, Warning, "1 stuck"},
		"never provisioned": {func(p *pool.PVC) { p.Object.Status.Phase, p.Holder = corev1.ClaimPending, pod(longAgo, nil, "") }, Warning, "1 stuck"},
	} {
		pvc := pool.PVC{Object: &corev1.PersistentVolumeClaim{}, Record: pool.Record{LastUsed: now}}
		test.change(&pvc)
		if got := poolUsage([]pool.PVC{pvc}, config.Pool{MaxVolumes: 2, MaxIdle: time.Hour}, now); got.Status != test.status || !strings.Contains(got.Summary, test.want) {
			t.Errorf("%s: got %+v, want %s with %q", name, got, test.status, test.want)
		}
	}
}

func TestJudgePoolClass(t *testing.T) {
	late := new(storagev1.VolumeBindingWaitForFirstConsumer)
	for want, class := range map[string]*storagev1.StorageClass{
		"ok: StorageClass  has WaitForFirstConsumer":             {VolumeBindingMode: late},
		"warning: StorageClass  has volumeBindingMode Immediate": {},
		"warning: StorageClass  has reclaimPolicy Retain":        {VolumeBindingMode: late, ReclaimPolicy: new(corev1.PersistentVolumeReclaimRetain)},
	} {
		if got := judgePoolClass(class); len(got) != 1 || !strings.HasPrefix(string(got[0].Status)+": "+got[0].Summary, want) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}
