package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/podhook/podhook/hook/agent/wire"
)

// podUIDFile is next to the agent's copy. A variable would be visible to steps.
const podUIDFile = "pod-uid"

func copySelf(dir string) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	self, err := os.Open(path)
	if err != nil {
		return err
	}
	defer self.Close()
	// The kubelet may run this container again while the copy is in use.
	out, err := os.CreateTemp(dir, binaryName)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, self)
	if err := errors.Join(err, out.Chmod(0o555), out.Close(), writePodUID(dir)); err != nil {
		return err
	}
	return os.Rename(out.Name(), filepath.Join(dir, binaryName))
}

// copyHosts creates the file that containers mount as /etc/hosts. It is
// world-writable because jobs append to it, and root in a container may lack
// CAP_DAC_OVERRIDE.
func copyHosts(dir, ip string, names []string) error {
	text, err := os.ReadFile("/etc/hosts")
	if err != nil {
		return err
	}
	text = append(text, '\n')
	for _, name := range names {
		text = fmt.Appendf(text, "%s\t%s\n", ip, name) // musl truncates long lines
	}
	target := filepath.Join(dir, "hosts")
	return errors.Join(os.WriteFile(target, text, 0o600), os.Chmod(target, 0o666))
}

func writePodUID(dir string) error {
	uid := os.Getenv(wire.PodUIDVariable)
	if uid == "" {
		return nil
	}
	target := filepath.Join(dir, podUIDFile)
	return errors.Join(os.WriteFile(target, []byte(uid), 0o600), os.Chmod(target, 0o644))
}

// readPodUID returns "" if no UID was written.
func readPodUID() string {
	uid, _ := os.ReadFile(filepath.Join(filepath.Dir(os.Args[0]), podUIDFile))
	return string(uid)
}
