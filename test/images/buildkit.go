package images

import (
	"context"
	"path/filepath"

	"github.com/podhook/podhook/test/cluster/cache"
)

// BuildKit returns [Busybox] with BuildKit. Like moby/buildkit, it runs the daemon as root.
func BuildKit() Image {
	img := Busybox().withLayer(buildKitFiles)
	img.Name, img.Entrypoint, img.Cmd = "buildkit", []string{"buildkitd"}, nil
	return img
}

// RootlessBuildKit returns [BuildKit] laid out like moby/buildkit:rootless.
func RootlessBuildKit() Image {
	img := BuildKit().withLayer(rootlessFiles)
	img.Name, img.User, img.Entrypoint = "buildkit-rootless", "1000:1000", []string{"rootlesskit", "buildkitd"}
	img.Env = []string{"HOME=/home/user", "USER=user", "XDG_RUNTIME_DIR=/run/user/1000", "TMPDIR=/home/user/.local/tmp"}
	return img
}

// Registry returns [Busybox] with the Distribution registry of the machine's apt sources.
func Registry() Image {
	img := Busybox().withLayer(func(ctx context.Context, c *cache.Cache) ([]File, error) {
		root, err := c.Debian(ctx, "docker-registry")
		return []File{
			Binary("/usr/bin/registry", filepath.Join(root, "usr/bin/docker-registry")),
			Text("/etc/registry.yml", "{version: 0.1, log: {level: warn}, storage: {filesystem: {rootdirectory: /tmp/registry}}}"),
		}, err
	})
	img.Name, img.Cmd = "distribution", []string{"registry", "serve", "/etc/registry.yml"}
	return img
}

func buildKitFiles(ctx context.Context, c *cache.Cache) ([]File, error) {
	dir, err := c.BuildKit(ctx)
	if err != nil {
		return nil, err
	}
	runc, err := c.Binary(ctx, "runc")
	if err != nil {
		return nil, err
	}
	files := []File{Dir("/run"), Binary("/usr/bin/runc", runc)}
	for _, name := range []string{"buildkitd", "buildctl", "buildctl-daemonless.sh"} {
		files = append(files, Copy("/usr/bin/"+name, filepath.Join(dir, name)))
	}
	return files, nil
}

func rootlessFiles(ctx context.Context, c *cache.Cache) ([]File, error) {
	kit, err := c.Debian(ctx, "rootlesskit")
	if err != nil {
		return nil, err
	}
	uidmap, err := c.Debian(ctx, "uidmap")
	if err != nil {
		return nil, err
	}
	files := []File{
		Binary("/usr/bin/rootlesskit", filepath.Join(kit, "usr/bin/rootlesskit")),
		Text("/etc/passwd", passwd+"user:x:1000:1000::/home/user:/bin/sh\n"), Text("/etc/group", group+"user:x:1000:\n"),
		Text("/etc/subuid", "user:100000:65536\n"), Text("/etc/subgid", "user:100000:65536\n"),
	}
	// As in Alpine, these have file capabilities. Setuid root, they would need CAP_SYS_ADMIN.
	const capSetGID, capSetUID = 6, 7
	for name, capability := range map[string]int{"/usr/bin/newuidmap": capSetUID, "/usr/bin/newgidmap": capSetGID} {
		files = append(files, Binary(name, filepath.Join(uidmap, name)).Capability(capability))
	}
	for _, dir := range []string{"/run/user/1000", "/home/user", "/home/user/.local", "/home/user/.local/tmp", "/home/user/.local/share", "/home/user/.local/share/buildkit"} {
		files = append(files, Dir(dir).Owner(1000, 1000))
	}
	return files, nil
}
