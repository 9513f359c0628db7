package buildcontext

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"
)

const (
	maxEntries = 100_000
	maxPath    = 1024
)

// ErrTooLarge reports a context whose files are larger than Copy accepts.
var ErrTooLarge = errors.New("the build context is too large")

// Modes says which permission bits of a context's files Copy keeps.
type Modes int

const (
	// AllModes keeps them all, as Docker does.
	AllModes Modes = iota
	// GitModes keeps only whether a file is executable, which is all that a repository records.
	// In a downloaded action the rest comes from the umask, an fsGroup or sharing a PVC.
	GitModes
)

func (m Modes) of(entry *tar.Header) int64 {
	switch {
	case m == AllModes || entry.Typeflag == tar.TypeSymlink:
		return entry.Mode & 0o777
	case entry.Typeflag == tar.TypeDir || entry.Mode&0o100 != 0:
		return 0o755
	}
	return 0o644
}

// Copy rewrites an untrusted archive from Write, with at most maxBytes of file content.
// The copy unpacks only into its two directories, and never through a symlink. It has
// no times or owners, so equal files give equal bytes.
func Copy(dst io.Writer, src io.Reader, maxBytes int64, modes Modes) error {
	in, out := tar.NewReader(src), tar.NewWriter(dst)
	isDir := map[string]bool{ContextDir: true}
	// This file keeps BuildKit from applying a .dockerignore that Write did not choose.
	err := cmp.Or(
		out.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: ContextDir, Mode: 0o755}),
		out.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: DockerfileDir, Mode: 0o755}),
		writeText(out, dockerfileEntry+ignoreSuffix, []byte("# already applied\n")),
	)
	if err != nil {
		return err
	}
	for {
		entry, err := in.Next()
		if errors.Is(err, io.EOF) {
			return out.Close()
		} else if err != nil {
			return err
		}
		name := entry.Name
		header := &tar.Header{Format: tar.FormatGNU, Typeflag: entry.Typeflag, Name: name, Mode: modes.of(entry), ModTime: time.Unix(0, 0)}
		// The user who unpacks the archive must be able to fill each directory and read each file.
		switch entry.Typeflag {
		case tar.TypeDir:
			header.Mode |= 0o700
		case tar.TypeReg:
			header.Mode, header.Size = header.Mode|0o400, entry.Size
		case tar.TypeSymlink:
			header.Linkname = entry.Linkname
		default:
			return fmt.Errorf("the build context's archive has an entry of unknown type, %.200q", name)
		}
		inContext := strings.HasPrefix(name, ContextDir+"/") && name == path.Clean(name) && isDir[path.Dir(name)]
		switch _, seen := isDir[name]; {
		case seen || !inContext && (name != dockerfileEntry || header.Typeflag != tar.TypeReg):
			return fmt.Errorf("the build context's archive has a misplaced entry, %.200q", name)
		case max(len(name), len(header.Linkname)) > maxPath:
			return fmt.Errorf("a path in the build context is longer than %d bytes: list %.200q in .dockerignore", maxPath, name)
		case len(isDir) > maxEntries:
			return fmt.Errorf("the build context has more than %d entries: list those that the build does not need in .dockerignore", maxEntries)
		case header.Size > maxBytes:
			return ErrTooLarge
		}
		isDir[name], maxBytes = header.Typeflag == tar.TypeDir, maxBytes-header.Size
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(out, in); err != nil {
			return err
		}
	}
}
