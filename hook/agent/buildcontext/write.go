// Package buildcontext turns a Dockerfile and its directory into a tar archive. Write runs
// where the files are, which may be a job's pod, and Copy checks its output on the runner.
package buildcontext

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

// Command is the agent's subcommand that calls Write with its argument.
const Command = "context"

// The two directories of an archive.
const (
	ContextDir    = "context"
	DockerfileDir = "dockerfile"
)

const (
	// dockerfileEntry is the Dockerfile, whatever its own name.
	dockerfileEntry = DockerfileDir + "/Dockerfile"
	ignoreSuffix    = ".dockerignore"
	// maxText bounds a Dockerfile and a .dockerignore.
	maxText = 1 << 20
)

// Write archives a Dockerfile, and the files of its directory that .dockerignore does not
// exclude. Symlinks among those stay symlinks. It reads nothing outside the trusted
// directories, even if the files change meanwhile.
func Write(w io.Writer, dockerfile string, trusted ...string) error {
	dockerfile = filepath.Clean(dockerfile)
	text, err := readText(dockerfile, trusted)
	if err != nil {
		return err
	}
	ignore, err := readIgnoreFile(dockerfile, trusted)
	if err != nil {
		return err
	}
	root, err := openDir(filepath.Dir(dockerfile), trusted)
	if err != nil {
		return err
	}
	defer root.Close()

	buffer := bufio.NewWriterSize(w, 64<<10)
	a := &archiver{root: root, ignore: ignore, out: tar.NewWriter(buffer)}
	if err := writeText(a.out, dockerfileEntry, text); err != nil {
		return err
	}
	if err := a.addChildren(".", patternmatcher.MatchInfo{}); err != nil {
		return err
	}
	return cmp.Or(a.out.Close(), buffer.Flush())
}

// openDir follows the symlinks in dir, if they lead into a trusted directory.
func openDir(dir string, trusted []string) (*os.Root, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	for _, top := range trusted {
		if top, err = filepath.EvalSymlinks(top); err != nil {
			continue
		}
		if rel, err := filepath.Rel(top, resolved); err == nil && filepath.IsLocal(rel) {
			root, err := os.OpenRoot(top)
			if err != nil {
				return nil, err
			}
			defer root.Close()
			return root.OpenRoot(rel)
		}
	}
	return nil, fmt.Errorf("%s is outside the work directory: keep an action's files, and the symlinks that lead to them, inside it", resolved)
}

// openRegular does not block on a named pipe.
func openRegular(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, nil, cmp.Or(err, fmt.Errorf("%s is not a regular file", name))
	}
	return file, info, nil
}

func readText(name string, trusted []string) ([]byte, error) {
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, err
	}
	root, err := openDir(filepath.Dir(resolved), trusted)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, info, err := openRegular(root, filepath.Base(resolved))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() > maxText {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, maxText>>20)
	}
	return io.ReadAll(io.LimitReader(file, info.Size()))
}

// readIgnoreFile prefers the Dockerfile's own file to its directory's, as BuildKit does.
func readIgnoreFile(dockerfile string, trusted []string) (*patternmatcher.PatternMatcher, error) {
	name := dockerfile + ignoreSuffix
	text, err := readText(name, trusted)
	if errors.Is(err, fs.ErrNotExist) {
		name = filepath.Join(filepath.Dir(dockerfile), ignoreSuffix)
		text, err = readText(name, trusted)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	patterns, err := ignorefile.ReadAll(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// A checkout's .git differs in every job and holds that job's token. "!.git" includes it.
	matcher, err := patternmatcher.New(append([]string{".git"}, patterns...))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return matcher, nil
}

func writeText(out *tar.Writer, name string, text []byte) error {
	if err := out.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(text))}); err != nil {
		return err
	}
	_, err := out.Write(text)
	return err
}

// archiver walks a context in the order of its names.
type archiver struct {
	root   *os.Root
	ignore *patternmatcher.PatternMatcher
	out    *tar.Writer
	// pending holds the excluded directories above the current entry. They are written
	// only if a "!" pattern includes something in them.
	pending []*tar.Header
}

func (a *archiver) addChildren(dir string, parent patternmatcher.MatchInfo) error {
	file, err := a.root.OpenFile(dir, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	names, err := file.Readdirnames(0)
	if file.Close(); err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if err := a.add(path.Join(dir, name), parent); err != nil {
			return err
		}
	}
	return nil
}

func (a *archiver) add(name string, parent patternmatcher.MatchInfo) error {
	excluded, matches, err := a.ignore.MatchesUsingParentResults(name, parent)
	if err != nil || excluded && !a.ignore.Exclusions() {
		return err
	}
	info, err := a.root.Lstat(name)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: path.Join(ContextDir, name), Mode: int64(info.Mode().Perm())}
	switch {
	case info.IsDir() && excluded:
		header.Typeflag = tar.TypeDir
		above := len(a.pending)
		a.pending = append(a.pending, header)
		err := a.addChildren(name, matches)
		a.pending = a.pending[:min(above, len(a.pending))]
		if errors.Is(err, fs.ErrPermission) {
			return nil // as with Docker, an excluded directory need not be readable
		}
		return err
	case excluded:
		return nil
	case info.IsDir():
		header.Typeflag = tar.TypeDir
		if err := a.writeHeader(header); err != nil {
			return err
		}
		return a.addChildren(name, matches)
	case info.Mode().IsRegular():
		return a.addFile(name, header)
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = a.root.Readlink(name); err != nil {
			return err
		}
		return a.writeHeader(header)
	}
	return nil // a socket, pipe or device
}

func (a *archiver) addFile(name string, header *tar.Header) error {
	file, info, err := openRegular(a.root, name)
	if err != nil {
		return fmt.Errorf("%s cannot be read (%s): make it readable, or list it in .dockerignore", name, err.Error())
	}
	defer file.Close()
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := a.writeHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(a.out, file, header.Size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s changed while it was read: list it in .dockerignore", name)
	}
	return err
}

func (a *archiver) writeHeader(header *tar.Header) error {
	for _, header := range append(a.pending, header) {
		if err := a.out.WriteHeader(header); err != nil {
			return err
		}
	}
	a.pending = nil
	return nil
}
