package e2e

import (
	"context"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/registry"
)

// pushAgentImage puts an image with only the agent in the test registry.
func pushAgentImage(t *testing.T, state registry.State) (ref, repository string) {
	t.Helper()
	image := images.Scratch().With(images.Copy("/podhook-agent", filepath.Join(filepath.Dir(suite.Podhook), "podhook-agent")))
	image.User, repository = "65532", "team/"+unique()
	ref, err := testRegistry(t).Push(guard(t), repository, image, state)
	check(t, err)
	return ref, repository
}

func TestInitContainerInPlaceOfPostStart(t *testing.T) {
	t.Parallel()
	r := startRunner(t, harness.Options{})
	wantInitContainer := func(t *testing.T, j *testJob) {
		t.Helper()
		spec := j.pod(t).Spec
		equal(t, "containers", []int{len(spec.InitContainers), len(spec.Containers)}, []int{1, 1})
		equal(t, "output", j.run(t, "echo hello"), "hello")
	}

	t.Run("as configured", func(t *testing.T) {
		wantInitContainer(t, r.startJob(t, r.configured(t, debianJob(), "agent: {postStart: false}")))
	})
	t.Run("the agent image's first pull fails", func(t *testing.T) {
		ref, repository := pushAgentImage(t, registry.Private)
		call := r.StartJob(guard(t), r.configured(t, debianJob(), "agent: {image: %q, imagePullPolicy: Always}", ref))
		check(t, call.WaitFor("copies the agent in an init container"))
		check(t, testRegistry(t).Set(guard(t), repository, registry.Public))
		wantInitContainer(t, r.started(t, call))
	})
	t.Run("a LimitRange has defaults", func(t *testing.T) {
		_, err := suite.Cluster.Client.CoreV1().LimitRanges(r.Namespace).Create(guard(t), decode[corev1.LimitRange](t,
			"{metadata: {name: team}, spec: {limits: [{type: Container, default: {memory: 256Mi}}]}}"), metav1.CreateOptions{})
		check(t, err)
		probe := decode[corev1.Pod](t, "{metadata: {name: probe}, spec: {containers: [{name: probe, image: probe}]}}")
		eventually(t, "admission adds the default", func(ctx context.Context) (bool, error) {
			pod, err := r.Pods.Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return err == nil && len(pod.Spec.Containers[0].Resources.Limits) > 0, err
		})
		wantInitContainer(t, r.startJob(t, debianJob()))
	})
}
