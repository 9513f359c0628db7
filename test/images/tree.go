package images

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// entry is a File of which everything but a copy's bytes is known. Its kind is never kindBinary,
// and a kindCopy is one regular file.
type entry struct {
	File
	size, modified int64
}

// tree is the file system that an image's layers add up to, by path.
type tree map[string]entry

// add puts a layer's files in the tree, and returns the entries of that layer, sorted by path.
func (t tree) add(ctx context.Context, files []File) ([]entry, error) {
	layer := tree{}
	var binaries []string
	for _, file := range files {
		entries, err := expand(file)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if err := t.put(layer, e); err != nil {
				return nil, err
			}
			if file.kind == kindBinary && e.kind == kindCopy {
				binaries = append(binaries, e.source)
			}
		}
	}
	needed, err := libraries(ctx, binaries)
	if err != nil {
		return nil, err
	}
	for _, library := range needed {
		entries, err := expand(library)
		if err != nil {
			return nil, err
		}
		if err := t.put(layer, entries[0]); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(layer), func(a, b entry) int { return cmp.Compare(a.path, b.path) }), nil
}

// put adds e and its parent directories to the layer, unless the tree already has the same.
func (t tree) put(layer tree, e entry) error {
	if !path.IsAbs(e.path) || path.Clean(e.path) == "/" {
		return fmt.Errorf("%q is not an absolute path below the image's root", e.path)
	}
	e.path = path.Clean(e.path)
	dir, err := t.resolve(path.Dir(e.path), 0)
	if err != nil {
		return fmt.Errorf("add %s: %w", e.path, err)
	}
	e.path = path.Join(dir, path.Base(e.path))
	if t[e.path] == e {
		return nil
	}
	t[e.path], layer[e.path] = e, e
	for ; dir != "/"; dir = path.Dir(dir) {
		if _, ok := t[dir]; !ok {
			t[dir] = entry{File: Dir(dir)}
		}
		layer[dir] = t[dir]
	}
	return nil
}

// resolve follows the symbolic links in a directory's path.
// Without it, a layer with /bin/tool would hide the link /bin -> usr/bin behind a directory.
func (t tree) resolve(dir string, links int) (string, error) {
	const maxLinks = 40
	if dir == "/" {
		return dir, nil
	}
	parent, err := t.resolve(path.Dir(dir), links)
	if err != nil {
		return "", err
	}
	dir = path.Join(parent, path.Base(dir))
	switch e, ok := t[dir]; {
	case !ok || e.kind == kindDir:
		return dir, nil
	case e.kind != kindSymlink || links == maxLinks:
		return "", fmt.Errorf("%s is not a directory", dir)
	case path.IsAbs(e.source):
		return t.resolve(path.Clean(e.source), links+1)
	default:
		return t.resolve(path.Join(parent, e.source), links+1)
	}
}

// expand lists what a file stands for. Links within a copied directory stay links.
func expand(file File) ([]entry, error) {
	if file.kind != kindCopy && file.kind != kindBinary {
		return []entry{{File: file}}, nil
	}
	root, err := filepath.Abs(file.source)
	if err != nil {
		return nil, err
	}
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return nil, fmt.Errorf("copy to %s: %w", file.path, err)
	}
	var entries []entry
	err = filepath.Walk(root, func(local string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		e, err := describe(file.path+filepath.ToSlash(local[len(root):]), local, info)
		if local == root && file.mode != 0 {
			e.mode = file.mode
		}
		e.File = e.Owner(file.uid, file.gid)
		e.capabilities = file.capabilities
		entries = append(entries, e)
		return err
	})
	return entries, err
}

func describe(name, local string, info fs.FileInfo) (entry, error) {
	switch mode := info.Mode(); {
	case mode.IsDir():
		return entry{File: Dir(name)}, nil
	case mode&fs.ModeSymlink != 0:
		target, err := os.Readlink(local)
		return entry{File: Symlink(name, target)}, err
	case mode.IsRegular():
		file := Copy(name, local).Mode(0o644)
		if mode&0o111 != 0 {
			file = file.Mode(0o755)
		}
		return entry{File: file, size: info.Size(), modified: info.ModTime().UnixNano()}, nil
	default:
		return entry{}, fmt.Errorf("%s is neither a file, a directory nor a link", local)
	}
}
