package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/podhook/podhook/hook/pool"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/storage"
)

const slowDelay = 20 * time.Second

// runPool shows what a job's log says while its PVC has no volume, and then a job that
// gets the same PVC with the first job's cache.
func runPool(ctx context.Context, h *harness.Harness, image string, out io.Writer) (err error) {
	fmt.Fprintf(out, "\n######## A job with a cache on a volume pool, whose first PVC takes %s to provision\n", slowDelay)
	slow, err := storage.NewSlowClass(ctx, h.Cluster)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, slow.Close()) }()
	r, err := h.StartRunner(ctx, harness.Options{
		Log:        out,
		Config:     fmt.Sprintf("version: 1\npools: {fast: {storageClass: %s, size: 10Gi, maxVolumes: 1}}\nvolumes: {deps: {pool: fast}}", slow.Name),
		ExtraRules: pool.Rules(),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()

	job := runner.Job{Container: &runner.Container{Image: image, Volumes: []string{"deps:/deps"}}}
	complete := func(start *runner.Call, step runner.Step) error {
		if err := passed(start); err != nil {
			return err
		}
		if err := passed(r.Step(ctx, step)); err != nil {
			return err
		}
		return passed(r.FinishJob(ctx))
	}
	start := r.StartJob(ctx, job)
	if err := slow.Provision(ctx, r.Namespace, slowDelay); err != nil {
		return err
	}
	if err := complete(start, runner.Step{Name: "Fill the cache", Run: "head -c 5M /dev/urandom > /deps/left-pad.tgz"}); err != nil {
		return err
	}
	fmt.Fprintln(out, "\n######## The next job waits for no provisioner, and finds that cache")
	return complete(r.StartJob(ctx, job), runner.Step{Name: "Use the cache", Run: "du -h /deps/left-pad.tgz"})
}
