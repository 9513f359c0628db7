//go:build parity

package e2e

import (
	"context"
	"fmt"
	"io"
	"log"
	"path"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/podhook/podhook/test/cluster/addon"
	"github.com/podhook/podhook/test/cluster/cache"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
)

// dockerRegistry is on the loopback of a Docker runner's pod. The runner pulls every image, even one that the engine has.
const dockerRegistry = "127.0.0.1:5000"

// startDockerRunner returns a real runner with no hook. As in ARC's dind mode, dockerd is a
// privileged sidecar that has the work directory and Node at the runner's paths.
func startDockerRunner(t *testing.T) *testRunner {
	t.Helper()
	image, err := suite.Cluster.Load(longGuard(t), images.WithDocker(images.WithGitHubRunner(suite.RunnerRecipe)))
	check(t, err)
	registry, err := addon.Load(t.Context(), suite.Cluster, "registry")
	check(t, err)
	sidecars := decode[corev1.PodSpec](t, `
volumes: [{name: run, emptyDir: {}}, {name: images, emptyDir: {}}]
initContainers:
  - {name: registry, image: %q, restartPolicy: Always, args: [serve, %q]}
  - name: dockerd
    image: %q
    restartPolicy: Always
    args: [dockerd, --group=1001]
    securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0}
    startupProbe: {exec: {command: [docker, version]}, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 120}
    volumeMounts: [{name: run, mountPath: /run}, {name: images, mountPath: /var/lib/docker}, {name: work, mountPath: %q}]`,
		registry, dockerRegistry, image, runner.Work)
	return startRunner(t, harness.Options{
		Storage: harness.Copy,
		Env: map[string]string{
			"ACTIONS_RUNNER_CONTAINER_HOOKS": "", "ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER": "false", "DOCKER_HOST": "unix:///engine/docker.sock",
		},
		Mutate: func(pod *corev1.Pod) {
			pod.Spec.InitContainers, pod.Spec.Volumes = sidecars.InitContainers, append(pod.Spec.Volumes, sidecars.Volumes...)
			own := &pod.Spec.Containers[0]
			own.Image, own.VolumeMounts = image, append(own.VolumeMounts, corev1.VolumeMount{Name: "run", MountPath: "/engine"})
		},
	})
}

// pushForDocker puts an image in a Docker runner's registry, and returns its reference.
func (r *testRunner) pushForDocker(ctx context.Context, recipe images.Image) (string, error) {
	store, err := cache.Open(log.New(io.Discard, "", 0))
	if err != nil {
		return "", err
	}
	image, err := recipe.Build(ctx, store)
	if err != nil {
		return "", err
	}
	ref := image.Ref(dockerRegistry)
	archive, writer := io.Pipe()
	defer archive.Close()
	go func() { writer.CloseWithError(image.WriteArchive(writer, ref, nil)) }()
	repository, tag, _ := strings.Cut(path.Base(ref), ":")
	return ref, r.execIn(ctx, "registry", archive, addon.Program, "push", dockerRegistry, repository, tag)
}

// execIn runs a command in a container of the runner's pod. stdin may be nil.
func (r *testRunner) execIn(ctx context.Context, container string, stdin io.Reader, command ...string) error {
	var stderr strings.Builder
	if err := suite.Exec(ctx, r.Pod, container, command, remotecommand.StreamOptions{Stdin: stdin, Stderr: &stderr}); err != nil {
		return fmt.Errorf("%q in the container %s: %w\n%s", command, container, err, abridge(stderr.String()))
	}
	return nil
}
