package chaos

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/test/chaos/injector"
	"github.com/podhook/podhook/test/directpath"
)

// A phase is a kind of call. Phases are bits, so that they also form sets.
type phase int

const (
	inStart phase = 1 << iota
	inStep
	inCleanup
	// inStage is one of GitLab's own stages.
	inStage

	anyPhase = inStart | inStep | inCleanup
)

// An impact is the most that a fault may break.
type impact int

const (
	nothing impact = iota
	theCall
	thePod
)

// A fault is a row of the table. It is injected by the injector, on the direct path, by the
// step's own script, or from outside once the step is half done.
type fault struct {
	name   string
	phases phase
	// over holds the transports on which a step can have it.
	over transport
	// switchesTo is the transport on which the step must end, having begun on the other.
	switchesTo transport
	impact     impact
	// says holds texts of which a call that fails must print one.
	says []string

	kind injector.Fault
	// path returns the state of the direct path, given the bytes after which the fault is due.
	path func(c *call, bytes int64) directpath.Request
	// offline has the API server down throughout, and silent faults are noticed only by a heartbeat.
	offline, silent bool
	// script runs in the middle of the step.
	script string
	inject func(context.Context, *chaosRunner, *corev1.Pod) error

	// slow faults take a fixed timeout of podhook's, and a short run leaves them out.
	slow       bool
	githubOnly bool
}

func (f *fault) suitsStep(over transport) bool { return f.phases&inStep != 0 && f.over&over != 0 }

// suitsStart is also for a container action. Either uses the API server, whatever the transport.
func (f *fault) suitsStart(over transport) bool {
	return f.phases&inStart != 0 && (f.path == nil || f.over&over != 0)
}

const (
	// neverEnds would pass if it were merely stopped, or in odd variants fail as a script does.
	neverEnds = "trap 'exit $((variant % 2 * 143))' TERM INT HUP; sleep 3600 & wait"
	// fillSpool fills the disk on which the agent keeps the step's output, with a deleted file that
	// goes with the step. An agent that lags may send SIGTERM at once, before the fault is noted.
	fillSpool = `trap '' TERM; ballast=/__podhook/run/ballast; exec 9> $ballast; rm $ballast
cat /dev/zero >&9 2>/dev/null || note "full $step"
trap 'exit 0' TERM; seq 10000; sleep 0.2`
)

// seededFaults are those that affect only one job.
func seededFaults() []*fault {
	const noSpace = "no space left"
	return append([]*fault{
		{name: "exec cut, 1 to 3 times", phases: inStart | inStep, over: overExec, kind: injector.Cut},
		{name: "exec closed cleanly", phases: inStart | inStep, over: overExec, kind: injector.Close},
		{name: "exec left half-open", phases: inStart | inStep, over: overExec, kind: injector.HalfOpen, silent: true},
		{name: "exec dropped when idle", phases: inStep, over: overExec, kind: injector.DropIdle, script: "sleep 0.6"},
		{name: "container action's log cut", kind: injector.CutAll, script: "sleep 3", slow: true},
		{name: "429 with Retry-After", phases: anyPhase, over: overExec, kind: injector.Throttle},
		{name: "500, 502, 503 or 504", phases: anyPhase, over: overExec, kind: injector.Fail},
		{name: "reply to a create or delete lost", phases: inStart | inCleanup, kind: injector.LoseReply},
		{name: "request never answered", phases: inStart | inCleanup, kind: injector.Ignore, slow: true},
		{name: "API server away, then refusing", phases: anyPhase, over: overExec, kind: injector.Outage},
		{name: "token rotated", phases: anyPhase, over: overExec, kind: injector.Rotate},
		{name: "hook killed", phases: anyPhase, over: overExec | overDirect, impact: theCall, kind: injector.KillHook},
		{name: "launcher killed", phases: inStep, over: overExec | overDirect, impact: theCall, kind: injector.KillLauncher, githubOnly: true},
		{name: "runner's disk full", phases: anyPhase, over: overExec | overDirect, impact: theCall, kind: injector.FillDisk, says: []string{noSpace}},
		{name: "pod's disk full", phases: inStep, over: overExec | overDirect, impact: theCall, script: fillSpool, says: []string{noSpace}},
		{name: "pod evicted", phases: inStep, over: overAny, impact: thePod, script: neverEnds, inject: evict, says: []string{"[evicted]"}},
		{name: "pod deleted", phases: inStep, over: overAny, impact: thePod, script: neverEnds, inject: deletePod, says: []string{"[pod-deleted]"}},
	}, transportFaults()...)
}

func evict(ctx context.Context, l *chaosRunner, pod *corev1.Pod) error {
	return l.pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace}})
}

func deletePod(ctx context.Context, l *chaosRunner, pod *corev1.Pod) error {
	return l.pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
}
