package chaos

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/podhook/podhook/test/chaos/injector"
	"github.com/podhook/podhook/test/directpath"
	"github.com/podhook/podhook/test/harness"
)

const (
	// hangLimit is far above the longest that a fault should hold a call up.
	hangLimit = 3 * time.Minute
	// removalLimit is how long a deleted object may take to disappear.
	removalLimit = 90 * time.Second
)

// A frontEnd drives the mock of a CI system's runner.
type frontEnd interface {
	// run returns when the job's last call has ended.
	run(context.Context, *job) error
	// identify returns the call that has the given command. It is one of the job's
	// unless that has no plan for it.
	identify(j *job, argv []string) *call
	// adapt fits an instruction to the front end.
	adapt(*job, *call, *injector.Instruction)
	io.Closer
}

// A chaosRunner is a runner pod, alone in a namespace, with the injector in it.
type chaosRunner struct {
	setup
	*environment
	ci     frontEnd
	runner *corev1.Pod
	pods   typedcorev1.PodInterface
	// path is nil if all its jobs use exec.
	path *harness.DirectPath
	// pvc is the PVC that podhook must be told of, if any.
	pvc string
	// own names the objects that are not leftovers.
	own []string

	mu     sync.Mutex // guards jobRun, and is held while the injector waits
	jobRun *jobRun
}

// newRunner starts a runner, on the given node if there is one.
func (r *environment) newRunner(ctx context.Context, s schedule, node string) (_ *chaosRunner, err error) {
	l := &chaosRunner{setup: s.setup, environment: r}
	start, program := l.startGitHub, githubInjector
	if s.frontEnd == gitLab {
		start, program = l.startGitLab, gitlabInjector
	}
	if err := start(ctx, node); err != nil {
		return nil, err
	}
	if l.own, err = l.objects(ctx, true); err == nil {
		err = l.connect(ctx, program)
	}
	if err == nil && slices.ContainsFunc(s.jobs, func(j *job) bool { return j.transport != overExec }) {
		l.path, err = r.harness.InterceptDirect(ctx, l.runner)
	}
	if err != nil {
		return nil, errors.Join(err, l.ci.Close())
	}
	return l, nil
}

// setPath changes the direct path, and returns its traffic since the last change.
func (l *chaosRunner) setPath(request directpath.Request) (directpath.Traffic, error) {
	if l.path == nil {
		return directpath.Traffic{}, nil
	}
	return l.path.Set(request)
}

// connect starts the injector's bridge, and answers it until the runner's pod goes.
func (l *chaosRunner) connect(ctx context.Context, program string) error {
	ordersIn, ordersOut := io.Pipe()
	messagesIn, messagesOut := io.Pipe()
	go func() {
		var stderr bytes.Buffer
		err := l.harness.Exec(ctx, l.runner, "runner", []string{program, "inject", "bridge"},
			remotecommand.StreamOptions{Stdin: ordersIn, Stdout: messagesOut, Stderr: &stderr})
		err = fmt.Errorf("the injector's bridge ended: %w", cmp.Or(err, io.ErrUnexpectedEOF))
		messagesOut.CloseWithError(err)
		ordersIn.CloseWithError(err)
	}()
	messages, instructions := json.NewDecoder(messagesIn), json.NewEncoder(ordersOut)
	answer := func() error {
		var message injector.Message
		if err := messages.Decode(&message); err != nil {
			return err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		return instructions.Encode(l.jobRun.answer(ctx, message))
	}
	if err := answer(); err != nil {
		return err
	}
	go func() {
		for answer() == nil { //nolint:revive // a call that finds no bridge fails its job
		}
	}()
	return nil
}

// config is podhook's configuration for a call.
func (l *chaosRunner) config(j *job, c *call) string {
	selector, timeouts := "{}", "{}"
	if j.node != "" {
		selector = fmt.Sprintf("{%s: %s}", corev1.LabelHostname, j.node)
	}
	// The defaults would only make these faults take longer.
	switch {
	case c.fault != nil && c.fault.silent:
		timeouts = "{heartbeat: 200ms, heartbeatDeadline: 1s}"
	case j.node != "" && c.impact() == thePod:
		timeouts = "{heartbeat: 1s, heartbeatDeadline: 3s, reconnect: 15s}"
	}
	workspace := fmt.Sprint("strategy: ", l.strategy)
	if l.pvc != "" {
		workspace += ", claim: " + l.pvc
	}
	// The agent gets a disk that is small enough to fill.
	return fmt.Sprintf(`version: 1
agent: {transport: %s}
workspace: {%s}
timeouts: %s
pod:
  template:
    spec:
      nodeSelector: %s
      volumes: [{name: podhook-run, emptyDir: {medium: Memory, sizeLimit: 8Mi}}]
`, j.transport, workspace, timeouts, selector)
}

// jobPod returns the pod of the job that is running.
func (l *chaosRunner) jobPod(ctx context.Context) (*corev1.Pod, error) {
	var pod *corev1.Pod
	// The agent answers before the pod's status says so, hence the wait.
	err := eventually(ctx, func(ctx context.Context) error {
		pods, err := l.pods.List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=podhook"})
		if err != nil {
			return err
		}
		i := slices.IndexFunc(pods.Items, func(p corev1.Pod) bool {
			return p.DeletionTimestamp == nil && p.Status.Phase == corev1.PodRunning && !strings.Contains(p.Name, "-step-")
		})
		if i < 0 {
			return errors.New("the job has no running pod")
		}
		pod = &pods.Items[i]
		return nil
	})
	return pod, err
}

// inJob runs a command in a job's container, bypassing podhook, and returns its output.
func (l *chaosRunner) inJob(ctx context.Context, pod *corev1.Pod, command ...string) (string, error) {
	return l.inContainer(ctx, pod, "job", command...)
}

func (l *chaosRunner) inContainer(ctx context.Context, pod *corev1.Pod, container string, command ...string) (string, error) {
	var stdout, stderr strings.Builder
	if err := l.harness.Exec(ctx, pod, container, command, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr}); err != nil {
		return "", fmt.Errorf("%q in pod %s: %w: %s", command, pod.Name, err, &stderr)
	}
	return stdout.String(), nil
}

// objects names the namespace's pods, Secrets and PVCs, except the runner's own.
func (l *chaosRunner) objects(ctx context.Context, withTerminating bool) (names []string, err error) {
	core, namespace, all := l.harness.Cluster.Client.CoreV1(), l.runner.Namespace, metav1.ListOptions{}
	pods, podsErr := l.pods.List(ctx, all)
	secrets, secretsErr := core.Secrets(namespace).List(ctx, all)
	pvcs, pvcsErr := core.PersistentVolumeClaims(namespace).List(ctx, all)
	if err := errors.Join(podsErr, secretsErr, pvcsErr); err != nil {
		return nil, err
	}
	add := func(kind string, meta metav1.ObjectMeta) {
		if name := kind + "/" + meta.Name; (withTerminating || meta.DeletionTimestamp == nil) && !slices.Contains(l.own, name) {
			names = append(names, name)
		}
	}
	for _, pod := range pods.Items {
		add("pod", pod.ObjectMeta)
	}
	for _, secret := range secrets.Items {
		add("secret", secret.ObjectMeta)
	}
	for _, pvc := range pvcs.Items {
		add("pvc", pvc.ObjectMeta)
	}
	return names, nil
}

// drain waits until all that podhook made has gone, and returns what has not.
func (l *chaosRunner) drain(ctx context.Context) (left []string, err error) {
	err = eventually(ctx, func(ctx context.Context) error {
		found, err := l.objects(ctx, true)
		if err != nil {
			return err
		}
		if left = found; len(left) > 0 {
			return errors.New("objects are left")
		}
		return nil
	})
	if len(left) > 0 {
		return left, ctx.Err()
	}
	return nil, err
}

// eventually calls try until it succeeds, for up to removalLimit.
func eventually(ctx context.Context, try func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, removalLimit, true, func(ctx context.Context) (bool, error) {
		last = try(ctx)
		return last == nil, nil
	})
	return errors.Join(err, last)
}
