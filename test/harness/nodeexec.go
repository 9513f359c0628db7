package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"
)

// execFromNode needs neither the API server nor the kubelet, only a pod whose status names the container.
func (h *Harness) execFromNode(ctx context.Context, pod *corev1.Pod, container string, command []string, streams remotecommand.StreamOptions) error {
	statuses := slices.Concat(pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
	i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container && s.ContainerID != "" })
	if i < 0 {
		return fmt.Errorf("container %s of pod %s has not started", container, pod.Name)
	}
	id := strings.TrimPrefix(statuses[i].ContainerID, "containerd://")
	enter := []string{"ctr", "--namespace=k8s.io", "tasks", "exec", "--exec-id=" + rand.Text(), id}
	cmd, err := h.Cluster.Command(ctx, pod.Spec.NodeName, append(enter, command...)...)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = streams.Stdout, streams.Stderr
	if streams.Stdin != nil {
		// As cmd.Stdin, an input that never ends would keep Run from returning.
		stdin, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		go func() {
			defer stdin.Close()
			_, _ = io.Copy(stdin, streams.Stdin)
		}()
	}
	return cmd.Run()
}
