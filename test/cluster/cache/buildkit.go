package cache

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// BuildKit returns a directory that holds buildkitd, buildctl and buildctl-daemonless.sh.
// Neither Debian 12 nor conda-forge has them, so they are built once for each version of
// test/tools/buildkit. It must run within the test module.
func (c *Cache) BuildKit(ctx context.Context) (string, error) {
	tests, err := Go(ctx, "", "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return "", err
	}
	module := filepath.Join(tests, "tools", "buildkit")
	requirements, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return "", err
	}
	return c.Entry(ctx, fmt.Sprintf("buildkit-%.6x", sha256.Sum256(requirements)), func(dir string) error {
		c.Log.Printf("building BuildKit, which takes a few minutes")
		if _, err := Go(ctx, module, "build", "-ldflags", "-s -w", "-o", dir+"/", "tool"); err != nil {
			return err
		}
		source, err := Go(ctx, module, "list", "-m", "-f", "{{.Dir}}", "github.com/moby/buildkit")
		if err != nil {
			return err
		}
		const name = "buildctl-daemonless.sh"
		script, err := os.ReadFile(filepath.Join(source, "examples", "buildctl-daemonless", name))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, name), script, 0o755)
	})
}
