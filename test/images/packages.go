package images

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/podhook/podhook/test/cluster/cache"
)

// Toolchain returns [Debian] with a C compiler, Python, Perl, packaging and archive tools, and sudo.
// It has the users builder (1001, like the runner), node (1000) and daemon (999).
func Toolchain() Image {
	img := Debian().withLayer(toolchainFiles)
	img.Name = "toolchain"
	return img
}

func toolchainFiles(ctx context.Context, c *cache.Cache) ([]File, error) {
	root, err := unpack(ctx, c,
		"gcc libc6-dev make ccache dpkg python3-venv zip unzip xz-utils zstd rsync patch sudo acl attr openssh-client sqlite3",
		"perl perl-modules* libperl* lib*-perl usrmerge debconf adduser passwd ca-certificates lib?san* libubsan* libgprofng*")
	if err != nil {
		return nil, err
	}
	const permit = "auth required pam_permit.so\naccount required pam_permit.so\nsession required pam_permit.so\n"
	return []File{
		Copy("/usr", filepath.Join(root, "usr")),
		Copy("/usr/bin/sudo", filepath.Join(root, "usr/bin/sudo")).Mode(0o755 | fs.ModeSetuid),
		Symlink("/usr/bin/cc", "gcc"),
		Text("/etc/sudoers", "Defaults !fqdn\nALL ALL=(ALL:ALL) NOPASSWD: ALL\n").Mode(0o440),
		Text("/etc/pam.d/sudo", permit),
		Text("/etc/passwd", passwd+"builder:x:1001:1001::/home/builder:/bin/bash\nnode:x:1000:1000::/home/node:/bin/bash\ndaemon:x:999:999::/:/bin/false\n"),
		Text("/etc/group", group+"builder:x:1001:\nnode:x:1000:\ndaemon:x:999:\nstaff:x:50:builder\n"),
		Dir("/home/builder").Owner(1001, 1001), Dir("/home/node").Owner(1000, 1000),
	}, nil
}

// unpack returns a directory that holds Debian packages and their dependencies, except for those that match omit.
func unpack(ctx context.Context, c *cache.Cache, packages, omit string) (string, error) {
	return c.Entry(ctx, fmt.Sprintf("debian/root-%.6x", sha256.Sum256([]byte(packages+"\x00"+omit))), func(dir string) error {
		return c.DebianRoot(ctx, dir, strings.Fields(packages), strings.Fields(omit))
	})
}
