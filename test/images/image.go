// Package images assembles the tests' container images from local files, with no
// registry and no container engine.
//
// An [Image] is a recipe, and a plain value. To derive a variant, change a copy:
//
//	img := images.Debian().With(images.Copy("/usr/local/bin/tool", path))
//	img.User = "2000:2000"
package images

import (
	"context"
	"io/fs"
	"slices"

	"github.com/podhook/podhook/test/cluster/cache"
)

// Image is the recipe for a container image. Nothing is read until it is built.
type Image struct {
	// Name is the last element of the image's repository. The tag is a hash of the content.
	Name string

	User       string
	WorkingDir string
	// Env holds NAME=VALUE pairs. A usual PATH is added unless it has one.
	Env        []string
	Entrypoint []string
	Cmd        []string
	// ExposedPorts are written as in a Dockerfile: "5432/tcp".
	ExposedPorts []string

	layers []layer
}

// Scratch returns an image with no files.
func Scratch() Image { return Image{Name: "scratch"} }

// With returns the image with one more layer, which holds the files.
// Their parent directories keep the owner and mode that they have in the layers below.
func (i Image) With(files ...File) Image {
	files = slices.Clone(files)
	return i.withLayer(func(context.Context, *cache.Cache) ([]File, error) { return files, nil })
}

// layer lists the files of one layer, fetching those that the machine lacks.
type layer func(context.Context, *cache.Cache) ([]File, error)

func (i Image) withLayer(l layer) Image {
	i.layers = append(slices.Clone(i.layers), l)
	return i
}

// File is one entry of a layer. It belongs to root unless [File.Owner] says otherwise.
type File struct {
	kind     kind
	path     string
	source   string // the local path, a link's target or a text file's content
	mode     fs.FileMode
	uid, gid int
	// capabilities has a bit for each file capability.
	capabilities uint32
}

type kind int

const (
	kindText kind = iota
	kindDir
	kindSymlink
	kindCopy
	kindBinary
)

// Text is a file with the given content, and mode 0644.
func Text(path, content string) File {
	return File{kind: kindText, path: path, source: content, mode: 0o644}
}

// Dir is an empty directory, with mode 0755.
func Dir(path string) File { return File{kind: kindDir, path: path, mode: 0o755} }

// Symlink is a symbolic link to target.
func Symlink(path, target string) File {
	return File{kind: kindSymlink, path: path, source: target, mode: 0o777}
}

// Copy is a local file or directory. Anyone can read the copy, and run it if the original can be run.
// Copies of one file within a layer are hard links.
func Copy(path, local string) File { return File{kind: kindCopy, path: path, source: local} }

// Binary is like [Copy], and brings along the shared libraries that the local file needs.
func Binary(path, local string) File { return File{kind: kindBinary, path: path, source: local} }

// Mode returns the file with other permissions, which may include [fs.ModeSticky].
// For a copied directory it covers the directory alone.
func (f File) Mode(mode fs.FileMode) File {
	f.mode = mode
	return f
}

// Owner returns the file with another owner. For a copied directory it covers the content too.
func (f File) Owner(uid, gid int) File {
	f.uid, f.gid = uid, gid
	return f
}

// Capability returns a copied binary that runs with one more capability, by its number.
func (f File) Capability(number int) File {
	f.capabilities |= 1 << number
	return f
}
