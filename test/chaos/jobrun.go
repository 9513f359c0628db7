package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/test/chaos/injector"
	"github.com/podhook/podhook/test/directpath"
	"github.com/podhook/podhook/test/gitlab"
)

// A jobRun is a job in progress on a runner. It answers the injector.
type jobRun struct {
	*chaosRunner
	job *job
	// made holds the calls so far, of which the last may be running.
	made    []*call
	entries journal
	audited bool
	podLost bool
	// overhead is what the connections of a fault-free step carry beside its payload.
	overhead int64
	err      error
}

// try runs a job, and adds its result to the report.
func (l *chaosRunner) try(ctx context.Context, j *job, title string) error {
	t := &jobRun{chaosRunner: l, job: j}
	l.mu.Lock()
	l.jobRun = t
	l.mu.Unlock()
	err := l.ci.run(ctx, j)
	l.mu.Lock()
	defer l.mu.Unlock()
	// A job that was interrupted, or whose journal could not be read, would report every step as a false result.
	if err = errors.Join(err, t.err); err != nil {
		return fmt.Errorf("%s, %s, is not judged: %w", l.setup, title, err)
	}

	started := false
	for _, c := range t.made {
		if c.record == nil {
			t.fail(fmt.Errorf("%s left no record", c))
			continue
		}
		l.report.add(l.setup, title, c, verify(c, t.entries))
		started = started || c.phase == inStart && c.record.ExitCode == 0
	}
	if j.outcome != nil && t.err == nil {
		l.report.addOutcome(l.setup, title, j.outcome, verifyOutcome(j, t.made, t.entries))
		started = started && j.outcome.State == gitlab.Success // else the runner has skipped the rest
	}
	if started && slices.ContainsFunc(j.steps, func(c *call) bool { return c.record == nil }) || j.cleanup.record == nil {
		t.fail(errors.New("the runner did not make every call"))
	}
	if err = t.err; err == nil {
		err = t.checkLeftovers(ctx, title)
	}
	if err != nil {
		return fmt.Errorf("%s, %s: %w", l.setup, title, err)
	}
	return nil
}

func (t *jobRun) checkLeftovers(ctx context.Context, title string) error {
	if c := t.job.cleanup; c.struck() && c.fault.kind == injector.KillHook {
		// Nothing of podhook's is left to clean up, so the owner reference must.
		return t.pods.Delete(ctx, t.runner.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))})
	}
	left, err := t.objects(ctx, false)
	t.report.addLeftovers(t.setup, title+", "+t.job.cleanup.String(), left)
	return err
}

func (t *jobRun) fail(err error) { t.err = errors.Join(t.err, err) }

// answer may be called on a nil jobRun, with the bridge's first message.
func (t *jobRun) answer(ctx context.Context, message injector.Message) injector.Instruction {
	switch {
	case message.Begin != nil:
		return t.begin(ctx, t.ci.identify(t.job, message.Begin))
	case message.Marker && t.made[len(t.made)-1].fault.switchesTo == overDirect:
		_, err := t.setPath(directpath.Request{})
		t.fail(err)
	case message.Marker:
		t.fail(t.inject(ctx, t.made[len(t.made)-1]))
	case message.End != nil:
		t.end(t.made[len(t.made)-1], message.End)
	}
	return injector.Instruction{}
}

func (t *jobRun) begin(ctx context.Context, c *call) injector.Instruction {
	if c.phase == inStep && c == t.job.steps[0] && t.job.ready != nil {
		t.job.ready()
	}
	// The journal is read as soon as the last step is over, while there is a pod.
	if n := len(t.job.steps); n > 0 && t.job.steps[n-1].record != nil && !t.audited {
		_, err := t.readJournal(ctx)
		t.fail(err)
	}
	if c.phase == inStage && t.podLost {
		// It shares in the step's fault.
		c.fault, c.injected = &fault{impact: thePod}, true
	}
	t.made = append(t.made, c)
	if c.fault != nil && c.fault.path != nil {
		_, err := t.setPath(c.fault.path(c, c.faultOffset(t.span(c))))
		t.fail(err)
	}

	instruction := injector.Instruction{Config: t.config(t.job, c), Injection: c.injection(t.span(c)), Limit: hangLimit}
	if c.fault != nil && c.fault.inject != nil {
		instruction.Marker = c.line(c.lines / 2)
	}
	t.ci.adapt(t.job, c, &instruction)
	return instruction
}

// span estimates the bytes that a call's connections carry without faults.
func (t *jobRun) span(c *call) int64 {
	copies := t.setup == setup{gitHub, "copy"}
	if c.phase == inStep && !c.hasOwnPod() {
		if copies {
			return t.overhead + c.outputSize() + int64(c.fileSize)
		}
		return t.overhead + c.outputSize()
	}
	span := int64(500)
	if c.kind == containerAction {
		span += c.outputSize()
	}
	onPath := c.fault != nil && c.fault.path != nil
	if onPath {
		span += tlsHandshake
	}
	if copies && (onPath || c.transport == overExec) {
		span += int64(t.job.workspace)
	}
	return span
}

func (t *jobRun) end(c *call, r *injector.Record) {
	c.record = r
	if c.transport != overExec {
		var err error
		c.direct, err = t.setPath(directpath.Request{})
		t.fail(err)
	}
	if c.phase == inStep && c.fault != nil {
		t.report.faulted.Add(1)
	}
	if c.phase == inStep && t.overhead == 0 {
		t.overhead = r.Traffic.ToPod + r.Traffic.FromPod + c.direct.Bytes - t.span(c)
	}
	if want := fmt.Sprint("; workspace ", t.strategy); c.phase == inStart && r.ExitCode == 0 && !strings.Contains(r.Stdout, want) {
		t.fail(fmt.Errorf("the start's log lacks %q:\n%s", want, r.Stdout))
	}
	// A restart has affected only the steps that had to connect again.
	if c.fault != nil && c.fault.inject != nil && c.impact() == nothing {
		c.injected = c.injected && len(r.Traffic.Execs()) > 1
	}
}

// inject injects a fault from outside the runner, into a step that is half done.
func (t *jobRun) inject(ctx context.Context, c *call) error {
	pod, err := t.readJournal(ctx)
	if err == nil {
		err = c.fault.inject(ctx, t.chaosRunner, pod)
	}
	c.injected = err == nil
	t.podLost = c.impact() == thePod
	t.audited = t.podLost
	return err
}

// readJournal reads the journal, and returns the pod that has it.
func (t *jobRun) readJournal(ctx context.Context) (*corev1.Pod, error) {
	t.audited = true
	pod, err := t.jobPod(ctx)
	if err != nil {
		return nil, err
	}
	keeper := "job"
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Image == t.serviceImage {
			keeper = container.Name
		}
	}
	text, err := t.inContainer(ctx, pod, keeper, "cat", journalFile)
	t.entries = strings.Split(text, "\n")
	return pod, err
}
