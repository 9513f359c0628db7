// Command chaos runs jobs under faults and load on the test cluster, prints what
// came of it, and fails if podhook broke a promise. It needs the cluster to itself.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/podhook/podhook/test/chaos"
	"github.com/podhook/podhook/test/cluster"
	"github.com/podhook/podhook/test/cluster/embedded"
	"github.com/podhook/podhook/test/harness"
)

type settings struct {
	chaos.Options
	parts []string
	load  int
}

// A part of a run is selected by its name.
type part struct {
	name string
	run  func(*chaos.Run, context.Context) error
}

// allParts returns them in the order in which they run.
func (s *settings) allParts() []part {
	return []part{
		{"seeded", func(r *chaos.Run, ctx context.Context) error { return r.Seeded(ctx, s.Options) }},
		{"offline", (*chaos.Run).Offline},
		{"load", func(r *chaos.Run, ctx context.Context) error { return r.Load(ctx, s.load) }},
		{"pools", func(r *chaos.Run, ctx context.Context) error { return r.Pools(ctx, s.Seed, s.load) }},
		{"cluster", (*chaos.Run).Disrupt},
	}
}

func main() {
	cluster.Init()
	var s settings
	var names []string
	for _, p := range s.allParts() {
		names = append(names, p.name)
	}
	parts := flag.String("parts", strings.Join(names, ","), "what to run; see docs/reference/reliability.md")
	flag.Uint64Var(&s.Seed, "seed", 1, "picks the faults, their order and their moments")
	flag.IntVar(&s.Total, "total", 1200, "steps that a fault must strike in the seeded part")
	flag.IntVar(&s.Runners, "runners", 2, "runners for each front end and strategy in the seeded part, all at work at once")
	flag.StringVar(&s.Only, "only", "", "keep the seeded part's runners whose name holds this `text`, such as \"GitHub, copy\"")
	flag.IntVar(&s.load, "load", 30, "jobs at once in the parts load and pools")
	flag.Parse()
	s.parts = strings.Split(*parts, ",")
	unknown := func(part string) bool { return !slices.Contains(names, part) }
	if flag.NArg() > 0 || slices.ContainsFunc(s.parts, unknown) || min(s.Runners, s.Total, s.load) < 1 {
		fmt.Fprintf(os.Stderr, "chaos: -parts takes any of %s, and the counts must be positive; see -help\n", strings.Join(names, ","))
		os.Exit(2)
	}
	if !slices.Contains(s.parts, "seeded") {
		s.Total = 0
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v\nchaos: failed with seed %d\n", err, s.Seed)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) (err error) {
	h, err := harness.Start(ctx, os.Stderr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	if slices.Contains(s.parts, "cluster") && !embedded.Owns(h.Cluster.Kubeconfig) {
		return errors.New("only the embedded cluster can be disrupted: leave \"cluster\" out of -parts")
	}
	gitlab, err := h.StartGitLab(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gitlab.Close()) }()
	r, err := chaos.New(ctx, h, gitlab, os.Stderr)
	if err != nil {
		return err
	}

	var took []string
	for _, p := range s.allParts() {
		if !slices.Contains(s.parts, p.name) {
			continue
		}
		began := time.Now()
		fmt.Fprintf(os.Stderr, "chaos: starting the part %q\n", p.name)
		h.ExecFromNodes = p.name == "cluster"
		err = errors.Join(err, p.run(r, ctx))
		took = append(took, fmt.Sprintf("%s %.0f s", p.name, time.Since(began).Seconds()))
	}
	r.Report().Print(os.Stdout)
	fmt.Printf("Seed %d; %s.\n", s.Seed, strings.Join(took, ", "))
	return errors.Join(err, r.Report().Err(s.Total))
}
