package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pool"
	"github.com/podhook/podhook/test/storage"
)

// lease reserves the only PVC of a pool, as a job does before it creates its pod.
func (s testNamespace) lease(t *testing.T, name, class string, maxIdle time.Duration) *pool.Lease {
	t.Helper()
	pools := config.Pools{name: {StorageClass: class, Size: resource.MustParse("1Gi"), MaxVolumes: 1, MaxIdle: maxIdle}}
	leases, failures := pool.Take(guard(t), s.client(t), pools, pool.Request{Volumes: []pool.Volume{{Name: "a", Key: "a", Pool: name}}})
	check(t, failures[name])
	return &leases[0]
}

func TestGCOnPools(t *testing.T) {
	t.Parallel()
	s := newNamespace(t)
	s.applyGCExample(t, "cronjob.yaml", s)
	// Nothing binds or otherwise changes a PVC of this StorageClass while no pod is scheduled.
	class, client := newStorageClass(t, storage.Class{WaitForFirstConsumer: true}), s.client(t)
	for name, maxIdle := range map[string]time.Duration{"idle": 1, "recent": 24 * time.Hour, "held": 1} {
		check(t, s.lease(t, name, class, maxIdle).Cancel(guard(t), client, false))
	}
	holder := decode[corev1.Pod](t, "{metadata: {name: holder, labels: {%s: a}}, spec: {%s, containers: [{name: job, image: none}], "+
		"volumes: [{name: a, persistentVolumeClaim: {claimName: podhook-pool-held-0}}]}}", meta.CheckoutGroupLabel, onNode("absent"))
	eventually(t, "the namespace admits a pod", func(ctx context.Context) (bool, error) {
		_, err := suite.Cluster.Client.CoreV1().Pods(string(s)).Create(ctx, holder, metav1.CreateOptions{})
		return err == nil, nil // its ServiceAccount comes later
	})
	remaining := func() (pools []string) {
		for _, pvc := range s.pooledPVCs(t) {
			if pvc.Object.DeletionTimestamp == nil {
				pools = append(pools, pvc.Pool)
			}
		}
		return slices.Sorted(slices.Values(pools))
	}

	// The Role of an installation without pools.
	asUser := []string{"gc", "--kubeconfig", suite.Cluster.Kubeconfig, "-n", string(s), "--as", s.userWithVerbs(t, map[string]string{"pods": "list", "secrets": "list"})}
	settings := tempFile(t, "version: 1\npools: {recent: {size: 1Gi, maxIdle: 1ms}}\n")
	for wantCode, flags := range [][]string{nil, {"--config", settings}} {
		stdout, stderr, code := podhook(t, nil, append(asUser, flags...)...)
		equal(t, "exit code", code, wantCode)
		wantWords(t, stdout+stderr, "0 removed", "gc lacks the RBAC permission list on persistentvolumeclaims")
	}

	wantWords(t, s.gc(t, "--dry-run"), "would-remove pvc podhook-pool-idle-0")
	equal(t, "after a dry run", remaining(), []string{"held", "idle", "recent"})
	s.lease(t, "reserved", class, 1)
	wantWords(t, s.gc(t), "removed pvc podhook-pool-idle-0: last used", "kept pvc podhook-pool-recent-0: last used", "maxIdle is 24h",
		"kept pvc podhook-pool-held-0: pod holder holds it", "kept pvc podhook-pool-reserved-0: a job is leasing it")
	equal(t, "after gc", remaining(), []string{"held", "recent", "reserved"})
	wantWords(t, s.gc(t, "--config", settings), "removed pvc podhook-pool-recent-0")
}

func TestDoctorOnPools(t *testing.T) {
	t.Parallel()
	s, class := newNamespace(t), newStorageClass(t, storage.Class{WaitForFirstConsumer: true})
	check(t, s.lease(t, "a", class, time.Hour).Cancel(guard(t), s.client(t), false))
	quotas := suite.Cluster.Client.CoreV1().ResourceQuotas(string(s))
	_, err := quotas.Create(guard(t), decode[corev1.ResourceQuota](t, "{metadata: {name: disks}, spec: {hard: {requests.storage: 4Gi}}}"), metav1.CreateOptions{})
	check(t, err)
	eventually(t, "the quota is in force", func(ctx context.Context) (bool, error) {
		quota, err := quotas.Get(ctx, "disks", metav1.GetOptions{})
		return err == nil && quota.Status.Used.Name(corev1.ResourceRequestsStorage, resource.BinarySI).Sign() > 0, err
	})
	// With no agent image, no probe pod starts.
	doctor := func(pools string, flags ...string) doctorReport {
		stdout, _, _ := podhook(t, nil, s.doctorArgs(append(flags, "--config", tempFile(t, "version: 1\npools: {"+pools+"}\n"))...)...)
		return parseDoctorReport(t, stdout)
	}

	healthy := fmt.Sprintf("a: {storageClass: %s, size: 1Gi, maxVolumes: 4}", class)
	doctor(healthy).want(t, "pools", "ok ok ok ok", "pool a: 1 of 4 PVCs: 1 free, 0 held, 0 stuck, 0 past maxIdle")
	doctor(fmt.Sprintf("a: {storageClass: %s, size: 1Gi, maxVolumes: 5, maxIdle: 1ms}, b: {storageClass: absent, size: 4Gi}", newStorageClass(t, storage.Class{}))).
		want(t, "pools", "ok warning warning note failure warning ok", "volumeBindingMode Immediate", "but not for all 5", "1 past maxIdle",
			`pool b: there is no StorageClass "absent"`, "pool b: ResourceQuota disks refuses its next PVC")
	doctor(healthy, "--as", s.userWithVerbs(t, map[string]string{"persistentvolumeclaims": "get"})).
		want(t, "pools", "failure warning unchecked unchecked unchecked", "may not list, create, patch, delete persistentvolumeclaims", "may not get, list events")
}
