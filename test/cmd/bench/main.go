// Command bench measures podhook on the test cluster, beside the floors that no
// hook can beat and, if given, beside other hooks. Only ratios within one run
// mean anything.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/podhook/podhook/test/cluster"
	"github.com/podhook/podhook/test/harness"
)

// sections are the benchmark's parts, by the names that -only matches.
func sections() []section {
	return []section{
		{"floors", (*bench).floors},
		{"step", (*bench).shortSteps},
		{"job", (*bench).typicalJobs},
		{"api", (*bench).apiTraffic},
		{"start", (*bench).largeStart},
		{"unchanged", (*bench).unchangedFiles},
		{"ignored", (*bench).ignoredFiles},
		{"scaling", (*bench).scaling},
		{"memory", (*bench).memory},
		{"pools", (*bench).pools},
		{"gitlab", (*bench).gitlab},
	}
}

type section struct {
	name string
	run  func(*bench)
}

func main() {
	cluster.Init()
	only := flag.String("only", "", "run the sections that match this `regexp`: floors, step, job, api, start, unchanged, ignored, scaling, memory, pools, gitlab")
	peer := flag.String("peer", "", "`path` of another hook's index.js, measured both on a PVC and without one")
	claimPeer := flag.String("claim-peer", "", "`path` of an index.js that needs a PVC, such as GitHub's 0.7.0")
	copyPeer := flag.String("copy-peer", "", "`path` of an index.js that copies, such as GitHub's 0.8.1")
	flag.Parse()
	peers := map[harness.Storage]string{harness.Affinity: *peer, harness.Copy: *peer}
	for storage, path := range map[harness.Storage]string{harness.Affinity: *claimPeer, harness.Copy: *copyPeer} {
		if path != "" {
			peers[storage] = path
		}
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *only, peers)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, only string, peers map[harness.Storage]string) (err error) {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	for _, path := range peers {
		if _, err := os.Stat(path); path != "" && err != nil {
			return fmt.Errorf("%w: give the absolute path of a built hook", err)
		}
	}
	h, err := harness.Start(ctx, os.Stderr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	env, err := newEnvironment(ctx, h, peers)
	if err != nil {
		return err
	}

	var results table
	for _, s := range sections() {
		if wanted.MatchString(s.name) && ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "bench: measuring", s.name)
			if failure := measure(ctx, env, &results, s.run); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", s.name, failure))
			}
		}
	}
	results.print(os.Stdout)
	return err
}
