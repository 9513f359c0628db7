// Command demo starts a cluster, runs a sample job under each workspace strategy
// and two on a volume pool, with their logs on screen, and removes the cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/podhook/podhook/test/cluster"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
)

func main() {
	cluster.Init()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C ends the binary at once.
	context.AfterFunc(ctx, stop)
	switch err := run(ctx, os.Stdout); {
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "demo: interrupted")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	h, err := harness.Start(ctx, out)
	if err != nil {
		return err
	}
	defer func() {
		fmt.Fprintln(out, "\nCleaning up.")
		err = errors.Join(err, h.Close())
	}()
	image, err := h.Cluster.Load(ctx, images.Debian())
	if err != nil {
		return err
	}
	for _, sample := range []struct {
		storage harness.Storage
		title   string
	}{
		{harness.Shared, "a ReadWriteMany PVC"},
		{harness.Affinity, "a ReadWriteOnce PVC"},
		{harness.NoVolume, "no volume at all"},
	} {
		fmt.Fprintf(out, "\n######## A runner whose work directory is on %s\n", sample.title)
		if err := runJob(ctx, h, sample.storage, image, out); err != nil {
			return err
		}
	}
	return runPool(ctx, h, image, out)
}

func runJob(ctx context.Context, h *harness.Harness, storage harness.Storage, image string, out io.Writer) (err error) {
	r, err := h.StartRunner(ctx, harness.Options{Storage: storage, Log: out})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()

	start := time.Now()
	job, steps := sampleJob(image)
	if err := passed(r.StartJob(ctx, job)); err != nil {
		return err
	}
	for _, step := range steps {
		if err := passed(r.Step(ctx, step)); err != nil {
			return fmt.Errorf("step %q: %w", step.Name, err)
		}
	}
	if err := passed(r.FinishJob(ctx)); err != nil {
		return err
	}
	fmt.Fprintf(out, "The job passed in %.1f s.\n", time.Since(start).Seconds())
	return nil
}

func passed(call *runner.Call) error {
	result, err := call.Wait()
	if err == nil && result.Failed {
		return fmt.Errorf("the job failed: %s", result.Errors[0])
	}
	return err
}
