package chaos

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/test/cluster/embedded"
	"github.com/podhook/podhook/test/harness"
)

// Disrupt injects the faults that affect the whole cluster, each to one step of every
// front end and strategy at once. It needs the embedded cluster to itself, and
// harness.Harness.ExecFromNodes.
func (r *Run) Disrupt(ctx context.Context) error {
	c := r.harness.Cluster
	if !embedded.Owns(c.Kubeconfig) || !r.harness.ExecFromNodes {
		return errors.New("only the embedded cluster can be disrupted")
	}
	spared, victim := c.Nodes[0], c.Nodes[1]
	plugIn := func() error { return nil }

	api := restart("API server restarted", r, func() error { return embedded.Crash(c.Kubeconfig, embedded.ControlPlane, "kube-apiserver") })
	kubelets := restart("kubelet restarted", r, func() error {
		return errors.Join(embedded.Crash(c.Kubeconfig, spared, "kubelet"), embedded.Crash(c.Kubeconfig, victim, "kubelet"))
	})
	// Under affinity the runner is lost with the node, so no result is reported.
	var away []setup
	for _, s := range setups() {
		if s.strategy != harness.Affinity {
			away = append(away, s)
		}
	}
	loss := disruption{barrier: newBarrier(away, func() error {
		undo, err := embedded.Unplug(c.Kubeconfig, victim)
		if err == nil {
			plugIn = undo
		}
		return err
	})}
	loss.fault = &fault{
		name: "node lost", phases: inStep, impact: thePod, script: neverEnds, says: []string{"[node-lost]", "[connection-lost]"},
		inject: func(_ context.Context, l *chaosRunner, _ *corev1.Pod) error { return loss.wait(l.setup) },
	}
	r.report.expect([]*fault{api.fault, kubelets.fault, loss.fault})

	var schedules []schedule
	for _, s := range setups() {
		j := newJob(overExec)
		for _, f := range []*fault{nil, api.fault, nil, kubelets.fault, nil} {
			j.addStep(f)
		}
		j.steps[3].code = 3
		if s.strategy != harness.Affinity {
			j.node = victim
			j.addStep(loss.fault)
		}
		schedules = append(schedules, schedule{s, []*job{j}})
	}
	return r.onRunners(ctx, schedules, spared, func(l *chaosRunner, s schedule) error {
		for _, d := range []disruption{api, kubelets, loss} {
			if leave := d.leave[s.setup]; leave != nil {
				defer leave()
			}
		}
		return l.try(ctx, s.jobs[0], "the disrupted job")
	}, func() error {
		return errors.Join(plugIn(), c.AwaitWhole(context.WithoutCancel(ctx)))
	})
}

// A disruption is a fault that is injected once every job has reached the step planned for it.
type disruption struct {
	*barrier[setup]
	fault *fault
}

// restart holds each step in its middle until crash is over, so that it goes on and
// ends while podhook cannot reach it.
func restart(name string, r *Run, crash func() error) disruption {
	const gate = "/tmp/gate"
	m := newBarrier(setups(), func() error {
		fmt.Fprintln(r.log, "chaos:", name)
		return crash()
	})
	return disruption{m, &fault{
		name: name, phases: inStep, script: fmt.Sprintf("until rm %s 2>/dev/null; do sleep 0.2; done", gate),
		inject: func(ctx context.Context, l *chaosRunner, pod *corev1.Pod) error {
			crashed := m.wait(l.setup)
			_, err := l.inJob(ctx, pod, "touch", gate)
			return errors.Join(crashed, err, r.harness.Cluster.AwaitWhole(ctx))
		},
	}}
}
