// Package chaos runs seeded jobs under faults and load on a real cluster, and
// checks podhook's promises against what the steps themselves have recorded.
// docs/reference/reliability.md has the method.
package chaos

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
)

// Run collects the results of its parts, which must be called one at a time.
// Their errors are the test's own: what podhook does wrong is in the Report.
type Run struct{ environment }

// environment is what all runners share.
type environment struct {
	harness             *harness.Harness
	gitlab              *harness.GitLab
	image, serviceImage string
	log                 io.Writer
	report              *Report
}

// New returns a Run that writes its progress to log, from several goroutines.
func New(ctx context.Context, h *harness.Harness, g *harness.GitLab, log io.Writer) (*Run, error) {
	image, imageErr := h.Cluster.Load(ctx, images.Debian())
	service, err := h.Cluster.Load(ctx, serviceImage())
	return &Run{environment{harness: h, gitlab: g, image: image, serviceImage: service, log: log, report: newReport()}}, errors.Join(imageErr, err)
}

// Report returns the results so far.
func (r *Run) Report() *Report { return r.report }

// onRunners starts a runner for each schedule, and then has all work at once. After
// that, and after settle if there is one, nothing of podhook's may be left.
func (r *environment) onRunners(ctx context.Context, schedules []schedule, node string, work func(*chaosRunner, schedule) error, settle func() error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	runners := make([]*chaosRunner, len(schedules))
	each := func(do func(i int) error) error {
		errs := make([]error, len(runners))
		var all sync.WaitGroup
		for i := range runners {
			all.Go(func() { errs[i] = do(i) })
		}
		all.Wait()
		return errors.Join(errs...)
	}
	defer func() {
		err = errors.Join(err, each(func(i int) error {
			if runners[i] == nil {
				return nil
			}
			return runners[i].ci.Close()
		}))
	}()
	err = each(func(i int) (err error) {
		runners[i], err = r.newRunner(ctx, schedules[i], node)
		return err
	})
	if err != nil {
		return err
	}

	err = each(func(i int) error { return work(runners[i], schedules[i]) })
	if settle != nil {
		err = errors.Join(err, settle())
	}
	if err != nil {
		return err
	}
	return each(func(i int) error {
		left, err := runners[i].drain(ctx)
		r.report.addLeftovers(runners[i].setup, "at the end", left)
		return err
	})
}
