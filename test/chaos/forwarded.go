package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/podhook/podhook/test/chaos/injector"
	"github.com/podhook/podhook/test/directpath"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/runner/relay"
)

// The steps of a job without a container run on the runner, and reach its service through a
// forwarded port. No call of podhook's runs then, so the test injects their faults itself.

// connectionEnded precedes a connection's exit code in the output of forwardedScript.
const connectionEnded = "connection ended: "

func forwardedFaults() []*fault {
	return []*fault{
		{name: "forwarded port: exec cut", over: overExec},
		{name: "forwarded port: direct connection reset", over: overDirect},
		{name: "forwarded port: direct to exec", over: overEither, switchesTo: overExec},
		{name: "forwarded port: exec to direct", over: overEither, switchesTo: overDirect},
	}
}

// forwardedScript has the service echo the step's lines. The first connection stays open
// until it breaks, and then others are tried until one has carried them all. Each writes
// before it reads, since only one of the two is told of a reset.
func (c *call) forwardedScript(port string) string {
	return fmt.Sprintf(`set +e
step=%s
try() {
  (exec 3<>/dev/tcp/127.0.0.1/%s && %s >&3 && timeout %.0f "$@" <&3)
  code=$?
  printf '\n%s%%d\n' $code
}
try cat
for _ in 1 2 3; do
  try head -n %d
  [ $code = 0 ] && break
done
exit $code`, c.name, port, printLines(1, c.lines), hangLimit.Seconds(), connectionEnded, c.lines)
}

// checkForwarded wants every connection to return the lines in order, and one that has
// broken to end with an error: after a normal close its client would take the data for whole.
func (v *verdict) checkForwarded(c *call) (missing string) {
	const timedOut = "124"
	missing = "no connection carried all its lines"
	for rest, number := c.record.Stdout, 1; ; number++ {
		text, after, found := strings.Cut(rest, connectionEnded)
		if !found {
			return missing
		}
		var code string
		code, rest, _ = strings.Cut(after, "\n")
		whole := v.checkLines(c, fmt.Sprint("connection ", number), text, c.lines, code != "0")
		switch {
		case code == timedOut:
			v.add(hang, "connection %d neither went on nor ended", number)
		case code == "0" && number == 1:
			v.add(falsePass, "a broken connection was closed normally")
		case code == "0" && whole:
			missing = ""
		}
	}
}

// tryForwarded is try for a job without a container.
func (l *chaosRunner) tryForwarded(ctx context.Context, j *job, title string) error {
	const configFile = "/tmp/forwarded.yaml"
	g := l.ci.(*githubRunner)
	kubeconfig, err := g.StartRelay(ctx)
	if err = errors.Join(err, g.WriteFiles(ctx, runner.Files{configFile: l.config(j, j.start)})); err != nil {
		return err
	}
	started, err := g.StartJob(ctx, runner.Job{
		Services: githubService(l.serviceImage, echoPort),
		Hook:     runner.HookOptions{Env: map[string]string{"KUBECONFIG": kubeconfig, "PODHOOK_CONFIG": configFile, "KUBERNETES_SERVICE_HOST": "127.0.0.1"}},
	}).Wait()
	if err != nil || started.Failed {
		return errors.Join(err, fmt.Errorf("%s, %s, did not start:\n%s", l.setup, title, started.Log()))
	}
	for _, c := range j.steps {
		if err := l.breakForwarded(ctx, g, c, started.Services[serviceName].Ports[echoPort]); err != nil {
			return fmt.Errorf("%s, %s, %s: %w", l.setup, title, c, err)
		}
		l.report.faulted.Add(1)
		l.report.add(l.setup, title, c, verify(c, nil))
	}

	_, pathErr := l.setPath(directpath.Request{})
	err = errors.Join(pathErr, g.SetFaults(ctx, relay.Faults{}))
	finished, finishErr := g.FinishJob(ctx).Wait()
	left, listErr := l.objects(ctx, false)
	l.report.addLeftovers(l.setup, title, append(left, finished.Orphans...))
	return errors.Join(err, finishErr, listErr)
}

// breakForwarded runs a step, and breaks the forwarder's connection under it.
func (l *chaosRunner) breakForwarded(ctx context.Context, g *githubRunner, c *call, port string) error {
	var (
		before directpath.Request
		cuts   int
	)
	if c.transport == overDirect { // within the lines, on their way there or back
		before = directpath.Request{Reset: true, After: tlsHandshake + int64(c.at*float64(2*c.outputSize()-tlsHandshake))}
		if _, err := l.setPath(before); err != nil {
			return err
		}
	}
	step := g.Step(ctx, runner.Step{Run: c.forwardedScript(port)})
	// After a switch only the new transport works, so the next step is sure to begin on it.
	after := directpath.Request{Mode: map[transport]directpath.Mode{overExec: directpath.Refuse}[c.fault.switchesTo]}
	if c.transport != overDirect && step.WaitFor(c.line(1)) == nil {
		faultsErr := g.SetFaults(ctx, relay.Faults{Down: c.fault.switchesTo == overDirect})
		var cutErr error
		cuts, cutErr = g.Cut(ctx, relay.Drop)
		lost, pathErr := l.setPath(after)
		if err := errors.Join(faultsErr, cutErr, pathErr); err != nil {
			return err
		}
		c.direct = lost
	}
	result, stepErr := step.Wait()
	direct, err := l.setPath(after)
	c.record = &injector.Record{
		ExitCode: result.ExitCode,
		Stdout:   strings.Join(result.Text(runner.Stdout), "\n") + "\n",
		Stderr:   strings.Join(append(result.Text(runner.Stderr), result.Errors...), "\n"),
	}
	c.injected = cuts > 0
	if c.transport == overDirect || c.fault.switchesTo == overExec {
		c.injected = cuts == 0 && (c.direct.Broken || direct.Broken)
	}
	return errors.Join(stepErr, err)
}
