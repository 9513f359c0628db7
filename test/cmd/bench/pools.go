package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podhook/podhook/hook/pool"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/storage"
)

const (
	provisionDelay         = 20 * time.Second
	cacheFiles, cacheBytes = 50_000, 1_000_000_000
)

// pools compares a job whose workspace and cache are on a pool with one that has an emptyDir
// and downloads its cache.
func (b *bench) pools() {
	class, image := b.slowClass(), b.imageWithZstd()
	plain := b.newHost(harness.Copy, "")
	pooled := b.newHostWith(harness.Options{Storage: harness.Copy, ExtraRules: pool.Rules(), Config: fmt.Sprintf(`version: 1
pools: {fast: {storageClass: %s, size: 10Gi, maxVolumes: 1}}
workspace: {copy: {volume: {pool: fast}}}
volumes: {cache: {pool: fast}}
`, class)}, "")
	start := func(h *host, volumes ...string) runner.Result {
		job := runner.Job{Container: &runner.Container{Image: image, Volumes: volumes}}
		return h.await(func(ctx context.Context) *runner.Call { return h.runner.StartJob(ctx, job) })
	}
	startPooled := func(want string) time.Duration {
		started := start(pooled, "cache:/cache")
		if b.err == nil && !strings.Contains(started.Output(), "volume cache: "+want) {
			b.err = fmt.Errorf("the cache was no %s: %s", want, started.Log())
		}
		return started.Duration
	}
	// sample keeps the end of a job out of the next one's time.
	sample := func(h *host, job func() time.Duration) func() time.Duration {
		return func() time.Duration {
			defer settle()
			defer h.finish()
			return job()
		}
	}

	server := plain.createArchiveServer(image)
	cold := sample(pooled, func() time.Duration {
		defer pooled.run("%s tree /cache %d %d; sync", tool, cacheFiles, cacheBytes)
		return startPooled("miss")
	})()
	url := plain.awaitArchive(server)

	// Both jobs read one file, and then prove that they have all the others.
	use := fmt.Sprintf("cksum p%d/d%d/file%d.js", (cacheFiles-1)/1000, (cacheFiles-1)/20, cacheFiles-1)
	verify := fmt.Sprintf(`test "$(find . -type f | wc -l)" = %d`, cacheFiles)
	times := medians(jobSamples,
		sample(pooled, func() time.Duration { return startPooled("hit") }),
		sample(plain, func() time.Duration { return start(plain).Duration }),
		sample(pooled, func() time.Duration {
			defer pooled.run("cd /cache; %s", verify)
			return startPooled("hit") + pooled.run("cd /cache; %s", use).Duration
		}),
		sample(plain, func() time.Duration {
			defer plain.run("cd %s; %s; rm -r p*; sync", outside, verify)
			return start(plain).Duration + plain.run("mkdir %s; cd %[1]s; %s fetch %s | zstd -dc | tar x; %s", outside, tool, url, use).Duration
		}),
	)
	b.report(row{name: fmt.Sprintf("Start on an empty pool, provisioning takes %s", provisionDelay), value: cold.Seconds(), unit: seconds})
	b.report(row{name: "Start on a warm pool", value: times[0], unit: seconds, against: "emptyDir", baseline: times[1], goal: 1.5})
	b.report(row{
		name: "Start, and use a pooled cache of 50,000 files, 1 GB", value: times[2], unit: seconds,
		against: "download and unpack", baseline: times[3], goal: 0.1,
	})
	b.report(row{
		name: "Of that, beyond a start on an emptyDir", value: times[2] - times[1], unit: seconds,
		against: "download and unpack", baseline: times[3] - times[1],
	})
}

func (b *bench) slowClass() (name string) {
	var driver *storage.Driver
	if driver, b.err = storage.Start(b.ctx, b.Cluster, storage.Options{}); b.err == nil {
		b.opened = append(b.opened, driver)
		name, b.err = driver.Class(b.ctx, storage.Class{WaitForFirstConsumer: true, ProvisionDelay: provisionDelay})
	}
	return name
}

// imageWithZstd returns the job image with this machine's zstd.
func (b *bench) imageWithZstd() (image string) {
	if b.err != nil {
		return ""
	}
	var zstd string
	if zstd, b.err = exec.LookPath("zstd"); b.err == nil {
		image, b.err = b.Cluster.Load(b.ctx, b.jobRecipe.With(images.Binary("/usr/bin/zstd", zstd)))
	}
	return image
}

// createArchiveServer creates a pod that makes the cache's archive, and then serves it.
func (h *host) createArchiveServer(image string) (pod *corev1.Pod) {
	if h.err != nil {
		return nil
	}
	script := fmt.Sprintf("cd /data; %s tree cache %d %d; tar c -C cache . | zstd -q -o cache.tar.zst; rm -r cache; sync; exec %[1]s serve .", tool, cacheFiles, cacheBytes)
	pod, h.err = h.runner.Pods.Create(h.ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "archive"},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Volumes:       []corev1.Volume{{Name: "data"}},
			Containers: []corev1.Container{{
				Name: "server", Image: image, Command: []string{"bash", "-eo", "pipefail", "-c", script},
				VolumeMounts:   []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
				ReadinessProbe: &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt(8080)}}},
			}},
		},
	}, metav1.CreateOptions{})
	return pod
}

// awaitArchive returns the archive's URL, once the server is ready.
func (h *host) awaitArchive(server *corev1.Pod) (url string) {
	if h.err != nil {
		return ""
	}
	h.err = wait.PollUntilContextCancel(h.ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		pod, err := h.runner.Pods.Get(ctx, server.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		} else if pod.Status.Phase == corev1.PodFailed {
			return false, fmt.Errorf("the archive's server failed: %v", pod.Status.ContainerStatuses)
		}
		url = "http://" + pod.Status.PodIP + ":8080/cache.tar.zst"
		return len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready, nil
	})
	return url
}
