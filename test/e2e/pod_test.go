package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/test/harness"
)

func container(t *testing.T, containers []corev1.Container, name string) corev1.Container {
	t.Helper()
	return named(t, containers, name, func(c corev1.Container) string { return c.Name })
}

// wantOwnedByRunner checks the two ways in which an object goes when its runner does.
func wantOwnedByRunner(t *testing.T, r *testRunner, object metav1.ObjectMeta) {
	t.Helper()
	equal(t, "runner-pod label", object.Labels["runner-pod"], r.Pod.Name)
	if len(object.OwnerReferences) != 1 {
		t.Fatalf("%s has the owners %v, want the runner", object.Name, object.OwnerReferences)
	}
	owner := object.OwnerReferences[0]
	equal(t, "owner", []string{owner.APIVersion, owner.Kind, owner.Name, string(owner.UID)}, []string{"v1", "Pod", r.Pod.Name, string(r.Pod.UID)})
}

func TestJobPod(t *testing.T) {
	t.Parallel()
	for _, storage := range harness.Strategies() {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			j := commonJob(t, storage)
			pod := j.pod(t)
			equal(t, "name", pod.Name, "runner-workflow")
			equal(t, "image", container(t, pod.Spec.Containers, "job").Image, suite.debian)
			equal(t, "agent's image", container(t, pod.Spec.Containers, "podhook-init").Image, suite.PodhookImage)
			equal(t, "init containers", len(pod.Spec.InitContainers), 0)
			equal(t, "QoS class", pod.Status.QOSClass, corev1.PodQOSBestEffort)
			equal(t, "kubectl's container", pod.Annotations["kubectl.kubernetes.io/default-container"], "job")
			equal(t, "isAlpine", j.prepared.IsAlpine, false)
			equal(t, "restartPolicy", pod.Spec.RestartPolicy, corev1.RestartPolicyOnFailure)
			equal(t, "service account", pod.Spec.ServiceAccountName, "default")
			equal(t, "automountServiceAccountToken", pod.Spec.AutomountServiceAccountToken, new(false))
			wantOwnedByRunner(t, j.testRunner, pod.ObjectMeta)

			const fiveDays = int64(5 * 24 * time.Hour / time.Second)
			if deadline := pod.Spec.ActiveDeadlineSeconds; deadline == nil || *deadline <= fiveDays || *deadline > fiveDays*11/10 {
				t.Errorf("activeDeadlineSeconds is not just over five days: %v", pod.Spec.String())
			}
			for key, want := range map[string]string{
				"cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
				"karpenter.sh/do-not-disrupt":                    "true",
				"podhook.dev/repository":                         "acme/app",
				"podhook.dev/run-id":                             "9876543210",
				"podhook.dev/run-attempt":                        "2",
				"podhook.dev/workflow":                           commonWorkflow,
				"podhook.dev/job":                                "unit_tests",
				"podhook.dev/strategy":                           string(storage),
			} {
				equal(t, "annotation "+key, pod.Annotations[key], want)
			}
			equal(t, "labels that fit",
				[]string{pod.Labels["podhook.dev/run-id"], pod.Labels["podhook.dev/run-attempt"], pod.Labels["podhook.dev/job"]},
				[]string{"9876543210", "2", "unit_tests"})
			wantWords(t, pod.Labels["podhook.dev/repository"], "acme", "app")
			wantWords(t, pod.Labels["podhook.dev/workflow"], "build", "release")
		})
	}
}

func TestLongRunnerNamesDoNotCollide(t *testing.T) {
	t.Parallel()
	// The first name just fits a label, and the second starts with it.
	fits := strings.Repeat("scale-set-", 6) + "abc"
	var pods []*corev1.Pod
	for _, name := range []string{fits, fits + "-runner-x7k2p"} {
		j := startRunner(t, harness.Options{Name: name}).startJob(t, debianJob())
		equal(t, "output", j.run(t, "echo hello"), "hello")
		pod := j.pod(t)
		if len(pod.Name) > 63 || !strings.HasPrefix(pod.Name, fits[:30]) || !strings.HasSuffix(pod.Name, "-workflow") {
			t.Errorf("the job pod of %s is named %s", name, pod.Name)
		}
		pods = append(pods, pod)
	}
	equal(t, "a label that fits", pods[0].Labels["runner-pod"], fits)
	if pods[0].Name == pods[1].Name || pods[1].Labels["runner-pod"] == fits || pods[1].Labels["runner-pod"] == "" {
		t.Errorf("pods %s and %s collide; the second's label is %q", pods[0].Name, pods[1].Name, pods[1].Labels["runner-pod"])
	}
}
