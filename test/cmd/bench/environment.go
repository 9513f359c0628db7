package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
)

// Paths in the benchmark's images.
const (
	tool      = "/usr/local/bin/benchtool"
	floorHook = runner.Home + "/floor/index.js"
	// emptyHook is the launcher next to a binary that only exits.
	emptyHook = runner.Home + "/empty/index.js"
)

// environment is the cluster with the benchmark's images.
type environment struct {
	*harness.Harness
	jobImage, runnerImage string
	// jobRecipe is jobImage's.
	jobRecipe images.Image
	// peers holds, for the kinds of storage that have one, another hook's path in the runner.
	peers map[harness.Storage]string
}

func newEnvironment(ctx context.Context, h *harness.Harness, peers map[harness.Storage]string) (*environment, error) {
	program, err := h.Build(ctx, "./cmd/benchtool")
	if err != nil {
		return nil, err
	}
	installed, err := os.MkdirTemp("", "podhook-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(installed)
	if err := h.Install(ctx, installed); err != nil {
		return nil, err
	}

	r := &environment{Harness: h, peers: map[harness.Storage]string{}}
	files := []images.File{
		images.Copy(filepath.Dir(floorHook)+"/podhook", program),
		images.Copy(floorHook, filepath.Join(installed, "index.js")),
		images.Copy(emptyHook, filepath.Join(installed, "index.js")),
		images.Symlink(filepath.Dir(emptyHook)+"/podhook", "/bin/true"),
		images.Symlink(tool, filepath.Dir(floorHook)+"/podhook"),
	}
	for storage, path := range peers {
		if path != "" {
			r.peers[storage] = runner.Home + "/peer-" + string(storage) + "/index.js"
			files = append(files, images.Copy(r.peers[storage], path))
		}
	}
	if r.runnerImage, err = h.Cluster.Load(ctx, h.RunnerRecipe.With(files...)); err != nil {
		return nil, err
	}
	r.jobRecipe = images.Debian().With(images.Copy(tool, program))
	r.jobImage, err = h.Cluster.Load(ctx, r.jobRecipe)
	return r, err
}
