package harness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/klog/v2"

	"github.com/podhook/podhook/test/runner"
)

const (
	pollInterval = 200 * time.Millisecond
	startTimeout = 3 * time.Minute
	closeTimeout = 2 * time.Minute
)

// FixtureLabel marks an object that a test has created as the administrator. It is no leftover.
const FixtureLabel = "podhook.test/fixture"

// Runner is a runner pod, alone in a namespace but for its siblings.
type Runner struct {
	// Client is nil until Connect.
	*runner.Client
	// Pod is the runner's pod, as of its creation and then of Connect.
	Pod       *corev1.Pod
	Namespace string
	// Pods is an administrator's client for the namespace.
	Pods typedcorev1.PodInterface

	harness      *Harness
	log          io.Writer
	removeVolume func() error
}

// StartRunner returns a runner that is ready for a job.
func (h *Harness) StartRunner(ctx context.Context, o Options) (*Runner, error) {
	r, err := h.CreateRunner(ctx, o)
	if err != nil {
		return nil, err
	}
	if err := r.Connect(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// CreateRunner makes the namespace, the RBAC permissions and the pod, and does not wait for the pod.
func (h *Harness) CreateRunner(ctx context.Context, o Options) (_ *Runner, err error) {
	core := h.Cluster.Client.CoreV1()
	namespace, err := core.Namespaces().Create(ctx,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "podhook-test-"}}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("creating a namespace: %w", err)
	}
	r := &Runner{Namespace: namespace.Name, Pods: core.Pods(namespace.Name), harness: h, log: cmp.Or(o.Log, io.Discard)}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("creating a runner: %w", err), r.Close())
		}
	}()

	if mode, isPVC := o.Storage.accessMode(); isPVC && o.StorageClass == "" {
		if o.StorageClass, r.removeVolume, err = h.Cluster.Volume(ctx, mode); err != nil {
			return nil, err
		}
	}
	if err := r.createServiceAccountAndSettings(ctx, o); err != nil {
		return nil, err
	}
	if r.Pod, err = r.Pods.Create(ctx, h.runnerPod(r.Namespace, o), metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	return r, nil
}

// StartSibling starts another runner in r's namespace, with r's Role and settings and no PVC.
// Close only its Client: closing r removes its pod.
func (r *Runner) StartSibling(ctx context.Context, o Options) (_ *Runner, err error) {
	sibling := &Runner{Namespace: r.Namespace, Pods: r.Pods, harness: r.harness, log: cmp.Or(o.Log, io.Discard)}
	if sibling.Pod, err = r.Pods.Create(ctx, r.harness.runnerPod(r.Namespace, o), metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	return sibling, sibling.Connect(ctx)
}

func (r *Runner) createServiceAccountAndSettings(ctx context.Context, o Options) error {
	if o.Role == nil {
		o.Role = StockRole()
	}
	client, create, meta := r.harness.Cluster.Client, metav1.CreateOptions{}, metav1.ObjectMeta{Name: serviceAccountName}
	_, accountErr := client.CoreV1().ServiceAccounts(r.Namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, create)
	grantErr := r.harness.Grant(ctx, r.Namespace, serviceAccountName,
		rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: serviceAccountName, Namespace: r.Namespace}, slices.Concat(o.Role, o.ExtraRules))
	_, settingsErr := client.CoreV1().ConfigMaps(r.Namespace).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: settingsName},
		Data:       map[string]string{"config.yaml": o.Config, "template.yaml": o.Template},
	}, create)
	return errors.Join(accountErr, grantErr, settingsErr)
}

// Connect waits until the pod runs, and opens the one exec that carries all calls to the mock.
func (r *Runner) Connect(ctx context.Context) error {
	err := wait.PollUntilContextTimeout(ctx, pollInterval, startTimeout, true, func(ctx context.Context) (bool, error) {
		pod, err := r.Pods.Get(ctx, r.Pod.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		r.Pod = pod
		return pod.Status.Phase != corev1.PodPending, nil
	})
	if err != nil || r.Pod.Status.Phase != corev1.PodRunning {
		status, _ := json.MarshalIndent(r.Pod.Status, "", "  ")
		return errors.Join(err, fmt.Errorf("runner pod %s/%s did not start: %s", r.Namespace, r.Pod.Name, status))
	}

	callsIn, callsOut := io.Pipe()
	repliesIn, repliesOut := io.Pipe()
	streamCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		var stderr bytes.Buffer
		err := r.harness.Exec(streamCtx, r.Pod, "runner", []string{runnerBinary, "serve"},
			remotecommand.StreamOptions{Stdin: callsIn, Stdout: repliesOut, Stderr: &stderr})
		if err = cmp.Or(err, io.ErrUnexpectedEOF); streamCtx.Err() == nil {
			err = fmt.Errorf("the runner ended: %w %s", err, &stderr)
		}
		callsIn.CloseWithError(err)
		repliesOut.CloseWithError(err)
	}()
	r.Client = runner.NewClient(duplex{repliesIn, callsOut, stop}, r.log)
	return nil
}

type duplex struct {
	io.Reader
	io.Writer
	stop func()
}

func (d duplex) Close() error {
	d.stop()
	return nil
}

// Exec runs a command in a container, with cluster-admin permissions.
func (h *Harness) Exec(ctx context.Context, pod *corev1.Pod, container string, command []string, streams remotecommand.StreamOptions) error {
	if h.ExecFromNodes {
		return h.execFromNode(ctx, pod, container, command, streams)
	}
	url := h.Cluster.Client.CoreV1().RESTClient().Get().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{
			Container: container, Command: command,
			Stdin: streams.Stdin != nil, Stdout: streams.Stdout != nil, Stderr: streams.Stderr != nil,
		}, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewWebSocketExecutor(h.Cluster.Config, http.MethodGet, url.String())
	if err != nil {
		return err
	}
	// client-go would log an error for each stream of an exec that is cancelled.
	return executor.StreamWithContext(klog.NewContext(ctx, klog.Logger{}), streams)
}

// JobPod returns the pod that a result's hook state names.
func (r *Runner) JobPod(ctx context.Context, result runner.Result) (*corev1.Pod, error) {
	var state struct{ JobPod string }
	if err := json.Unmarshal([]byte(result.HookState), &state); err != nil {
		return nil, fmt.Errorf("reading the hook's state %q: %w", result.HookState, err)
	}
	return r.Pods.Get(ctx, state.JobPod, metav1.GetOptions{})
}

// Leftovers names the pods, secrets and PVCs in the namespace that are
// neither the runner's own nor being deleted.
func (r *Runner) Leftovers(ctx context.Context) ([]string, error) {
	core, all := r.harness.Cluster.Client.CoreV1(), metav1.ListOptions{}
	pods, podsErr := r.Pods.List(ctx, all)
	secrets, secretsErr := core.Secrets(r.Namespace).List(ctx, all)
	pvcs, pvcsErr := core.PersistentVolumeClaims(r.Namespace).List(ctx, all)
	if err := errors.Join(podsErr, secretsErr, pvcsErr); err != nil {
		return nil, err
	}
	var names []string
	add := func(kind string, meta metav1.ObjectMeta) {
		if _, fixture := meta.Labels[FixtureLabel]; !fixture && meta.DeletionTimestamp == nil && meta.UID != r.Pod.UID {
			names = append(names, kind+"/"+meta.Name)
		}
	}
	for _, pod := range pods.Items {
		add("pod", pod.ObjectMeta)
	}
	for _, secret := range secrets.Items {
		add("secret", secret.ObjectMeta)
	}
	for _, pvc := range pvcs.Items {
		// A pod's ephemeral PVC goes with that pod, and a pool's is meant to stay.
		if owner := metav1.GetControllerOf(&pvc); (owner == nil || owner.Kind != "Pod") && pvc.Labels["podhook.dev/pool"] == "" {
			add("pvc", pvc.ObjectMeta)
		}
	}
	return names, nil
}

// Close releases the namespace and removes the volume. It works after Ctrl-C too, so it takes no context.
func (r *Runner) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if r.Client != nil {
		_ = r.Client.Close() // fails only when closed twice
	}
	err := r.harness.ReleaseNamespace(ctx, r.Namespace)
	if r.removeVolume != nil {
		err = errors.Join(err, wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
			pods, err := r.Pods.List(ctx, metav1.ListOptions{})
			return err == nil && len(pods.Items) == 0, err
		}), r.removeVolume())
		r.removeVolume = nil
	}
	if err != nil {
		return fmt.Errorf("removing namespace %s: %w", r.Namespace, err)
	}
	return nil
}
