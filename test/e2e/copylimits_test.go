package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
)

func TestCopyThatCannotFinishFailsTheStep(t *testing.T) {
	t.Parallel()
	// An emptyDir in memory is a file system of just that size.
	small := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: new(resource.MustParse("16Mi"))}}
	r := startRunner(t, harness.Options{
		Storage:  harness.Copy,
		Config:   "version: 1\nworkspace: {copy: {maxFiles: 100, maxSize: 40Mi}}",
		Template: "spec: {volumes: [{name: work, emptyDir: {medium: Memory, sizeLimit: 64Mi}}]}",
		Mutate: func(pod *corev1.Pod) {
			for i, volume := range pod.Spec.Volumes {
				if volume.Name == "work" {
					pod.Spec.Volumes[i].VolumeSource = small
				}
			}
		},
	})
	j := r.startJob(t, debianJob())
	j.run(t, "echo whole > data")

	for _, test := range []struct {
		name, script string
		words        []string
	}{
		{"the runner's disk is full", "head -c 20M /dev/urandom > data", []string{"no space", "data", "runner"}},
		{"too many bytes", "head -c 41M /dev/urandom > data", []string{"limit", "workspace.copy.max"}},
		{"too many files", "mkdir many; cd many; touch $(seq 200)", []string{"limit", "workspace.copy.max"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			result := outcome(t, j.start(t, `echo a=b >> "$GITHUB_OUTPUT"; `+test.script))
			wantHookError(t, result, test.words...)
			equal(t, "outputs", result.Outputs, map[string]string{"a": "b"})
			equal(t, "the runner's file", j.shell(t, "head -c 100 data"), "whole")
			j.run(t, "echo whole > data; rm -rf many")
			equal(t, "the runner's workspace", j.shell(t, "ls -A"), "data")
		})
	}

	t.Run("the pod's disk is full", func(t *testing.T) {
		j.run(t, `head -c 60M /dev/zero > "$RUNNER_TEMP/ballast"`)
		j.shell(t, "head -c 8M /dev/urandom > from-runner")
		result := outcome(t, j.start(t, "echo ran"))
		wantHookError(t, result, "no space", "from-runner", "workspace.copy.volume")
		equal(t, "the step ran", slices.Contains(stepLines(result), "ran"), false)
		j.shell(t, "rm from-runner")
		equal(t, "the pod's workspace", j.run(t, "ls -A"), "data")
	})
}

func TestCopyVolume(t *testing.T) {
	t.Parallel()
	t.Run("a size-limited emptyDir", func(t *testing.T) {
		t.Parallel()
		r := borrowRunner(t, harness.NoVolume)
		job := debianJob()
		job.Hook = r.withFile(t, "PODHOOK_CONFIG", "version: 1\nworkspace: {copy: {volume: {size: 3Gi}}}")
		equal(t, "limit", r.startJob(t, job).pod(t).Spec.Volumes[0].EmptyDir.SizeLimit.String(), "3Gi")
	})
	t.Run("a PVC of the job's own", func(t *testing.T) {
		t.Parallel()
		class, remove, err := suite.Cluster.Volume(guard(t), corev1.ReadWriteOnce)
		check(t, err)
		t.Cleanup(func() { check(t, remove()) })
		r := startRunner(t, harness.Options{Config: fmt.Sprintf("version: 1\nworkspace: {copy: {volume: {size: 1Gi, storageClass: %s}}}", class)})
		image := images.Debian()
		image.User = "4321"
		j := r.startJob(t, jobWithImage(t, image))
		equal(t, "class", *j.pod(t).Spec.Volumes[0].Ephemeral.VolumeClaimTemplate.Spec.StorageClassName, class)
		j.run(t, `git init -q; echo x > "$HOME/x"; echo made > file`)
		equal(t, "new directories, which inherit nothing from the fsGroup", j.run(t, `
			for dir in . .. "$HOME" "$RUNNER_TEMP"; do mkdir "$dir/new"; test -G "$dir/new"; stat -c %a "$dir/new"; done | sort -u`), "755")
		equal(t, "on the runner", j.shell(t, "cat file"), "made")
		j.finished = true // the PVC goes a moment after its pod
		pass(t, j.FinishJob(guard(t)))
		r.eventuallyNoLeftovers(t)
	})
}
