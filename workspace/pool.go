package workspace

import (
	"path"
	"slices"
)

// ToolCachePaths returns every path at which the pod sees the tool cache.
func (p Plan) ToolCachePaths() (paths []string) {
	for _, input := range p.Dirs.Inputs {
		for _, mount := range p.Dirs.Mounts {
			if rel, ok := within(mount.Source, input.Path); ok && input.Kind == ToolCache {
				if inPod := path.Join(mount.Target, rel); !slices.Contains(paths, inPod) {
					paths = append(paths, inPod)
				}
			}
		}
	}
	return paths
}

// WithPooledCache returns the plan for a pod that keeps its Checkout's cache on a pooled
// PVC, in place of the runner's Store. That PVC has only one scope's files.
func (p Plan) WithPooledCache() Plan {
	p.Checkout = new(*p.Checkout)
	p.Checkout.PooledCache, p.Checkout.SharedKeys = true, nil
	return p
}
