package e2e

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/podhook/podhook/test/chaos"
)

// TestChaos is the short run of `make chaos`: one job for each front end and
// strategy, two for each transport, with every fault that leaves other tests alone and is quickly over.
func TestChaos(t *testing.T) {
	t.Parallel()
	// It bounds each call by itself, and says which one hung.
	ctx := context.Background()
	run, err := chaos.New(ctx, suite.Harness, testGitLab(t).GitLab, io.Discard)
	check(t, err)
	err = run.Seeded(ctx, chaos.Options{Seed: 1, Runners: 1, Short: true})
	var tables strings.Builder
	run.Report().Print(&tables)
	t.Log("\n" + tables.String())
	check(t, err)
	check(t, run.Report().Err(36))
}
