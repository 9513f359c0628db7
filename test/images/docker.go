package images

import (
	"context"
	"path/filepath"

	"github.com/podhook/podhook/test/cluster/cache"
)

// dockerSettings keep the engine off the network and the packet filter: the
// tests' builds need neither.
const dockerSettings = `{"bridge": "none", "iptables": false, "ip-forward": false, "ip-masq": false, "userland-proxy": false}`

// Docker returns [Debian] with the Docker engine and client of the machine's apt
// sources, and a static BusyBox to build images from. Like Docker's dind image, it
// runs its arguments.
func Docker() Image {
	img := Debian().withLayer(dockerFiles)
	img.Name, img.Cmd = "docker", []string{"dockerd"}
	return img
}

func dockerFiles(ctx context.Context, c *cache.Cache) ([]File, error) {
	engine, err := c.Debian(ctx, "docker.io")
	if err != nil {
		return nil, err
	}
	daemon := filepath.Join(engine, "usr/sbin/dockerd")
	if !exists(daemon) { // Ubuntu
		daemon = filepath.Join(engine, "usr/bin/dockerd")
	}
	client := engine
	if !exists(filepath.Join(client, "usr/bin/docker")) { // Debian 13
		if client, err = c.Debian(ctx, "docker-cli"); err != nil {
			return nil, err
		}
	}
	files := []File{
		Text("/etc/docker/daemon.json", dockerSettings),
		Dir("/run"), Symlink("/var/run", "/run"),
		Binary("/usr/bin/dockerd", daemon),
		Binary("/usr/bin/docker", filepath.Join(client, "usr/bin/docker")),
	}
	for _, name := range []string{"containerd", "containerd-shim-runc-v2", "runc", "busybox"} {
		path, err := c.Binary(ctx, name)
		if err != nil {
			return nil, err
		}
		files = append(files, Binary("/usr/bin/"+name, path))
	}
	return files, nil
}

// WithDocker adds what [Docker] has to an image like [Debian], and what GitHub's runner also
// needs of an engine: a bridge with DNS and published ports, and an init process.
func WithDocker(img Image) Image {
	img = img.withLayer(dockerFiles).withLayer(func(ctx context.Context, c *cache.Cache) ([]File, error) {
		engine, err := c.Debian(ctx, "docker.io")
		if err != nil {
			return nil, err
		}
		proxy := filepath.Join(engine, "usr/sbin/docker-proxy")
		if !exists(proxy) { // Ubuntu
			proxy = filepath.Join(engine, "usr/bin/docker-proxy")
		}
		root, err := unpack(ctx, c, "iptables tini", "libc6 libgcc* gcc-*")
		if err != nil {
			return nil, err
		}
		return []File{
			// Only the DNS server needs iptables, within each container's network namespace.
			Text("/etc/docker/daemon.json", `{"iptables": false, "ip-masq": false}`),
			Binary("/usr/bin/docker-proxy", proxy),
			Copy("/usr", filepath.Join(root, "usr")),
			Symlink("/usr/sbin/iptables", "iptables-nft"), Symlink("/usr/bin/docker-init", "tini-static"),
		}, nil
	})
	img.Name += "-docker"
	return img
}
