// Package slots lists and removes the reusable checkouts that GitLab jobs leave on a
// PVC. A slot is the numbered directory of one such checkout. The package is part of
// the agent so that `podhook gc` needs only podhook's image.
package slots

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Command is the agent's subcommand. One of the following comes after it.
const Command = "slots"

const (
	// List takes the PVC's mount path, and prints its Checkouts as JSON.
	List = "list"
	// Remove takes the PVC's mount path and a Checkout's Path and Used (RFC 3339). It
	// removes the checkout unless it has been used since, and prints whether it did. The
	// caller must hold the checkout's lock.
	Remove = "remove"
)

// removingSuffix marks a checkout that is being removed, so that no job gets a partial
// checkout if the removal is interrupted.
const removingSuffix = ".removing"

// depth is the number of components in a checkout's path.
const depth = 5

var layout = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([A-Za-z0-9][\w.-]*/[1-9]\d*/(?:un)?protected)/builds/(0|[1-9]\d{0,5})(?:\.removing)?$`)
})

// Checkout is the directory of a reusable checkout, which may be partly removed.
type Checkout struct {
	Path string    `json:"path"`
	Used time.Time `json:"used"`
}

// Slot returns the scope and index that identify the checkout's lock. ok is false if
// Path is not a checkout's.
func (c Checkout) Slot() (scope string, index int, ok bool) {
	match := layout().FindStringSubmatch(c.Path)
	if match == nil {
		return "", 0, false
	}
	index, err := strconv.Atoi(match[2])
	return match[1], index, err == nil
}

// PartlyRemoved reports whether the directory was left by an interrupted removal.
func (c Checkout) PartlyRemoved() bool { return strings.HasSuffix(c.Path, removingSuffix) }

// Run carries out List or Remove.
func Run(args []string, out io.Writer) (err error) {
	var result any
	switch {
	case len(args) == 2 && args[0] == List:
		result, err = list(args[1])
	case len(args) == 4 && args[0] == Remove:
		checkout := Checkout{Path: args[2]}
		if checkout.Used, err = time.Parse(time.RFC3339, args[3]); err == nil {
			result, err = remove(args[1], checkout)
		}
	default:
		err = fmt.Errorf("unknown request %q", args)
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(result)
}

// list does not follow symlinks or descend into a checkout.
func list(volume string) (found []Checkout, err error) {
	err = fs.WalkDir(os.DirFS(volume), ".", func(name string, entry fs.DirEntry, err error) error {
		level := strings.Count(name, "/") + 1
		switch {
		case name != "." && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || !entry.IsDir() || name == ".":
			return err
		case level < depth && mayContainCheckouts(name):
			return nil
		case layout().MatchString(name):
			if info, err := entry.Info(); err == nil {
				found = append(found, Checkout{name, info.ModTime().UTC()})
			}
		}
		return fs.SkipDir
	})
	return found, err
}

// mayContainCheckouts reports whether name is a valid prefix of a checkout's path.
func mayContainCheckouts(name string) bool {
	sample := []string{"gitlab", "1", "protected", "builds", "0"}
	copy(sample[:depth-1], strings.Split(name, "/"))
	return layout().MatchString(path.Join(sample...))
}

func remove(volume string, checkout Checkout) (removed bool, err error) {
	if _, _, ok := checkout.Slot(); !ok {
		return false, fmt.Errorf("%q is not a reusable checkout", checkout.Path)
	}
	root, err := os.OpenRoot(volume)
	if err != nil {
		return false, err
	}
	defer root.Close()
	// os.Root follows symlinks that stay inside it, which could lead to another checkout.
	var info fs.FileInfo
	name := ""
	for part := range strings.SplitSeq(checkout.Path, "/") {
		name = path.Join(name, part)
		if info, err = root.Lstat(name); errors.Is(err, fs.ErrNotExist) {
			return true, nil
		} else if err != nil {
			return false, err
		} else if !info.IsDir() {
			return false, fmt.Errorf("%s is not a directory", name)
		}
	}
	if checkout.PartlyRemoved() {
		return true, RemoveAll(root, name)
	}
	if !info.ModTime().Equal(checkout.Used) {
		return false, nil
	}
	renamed := name + removingSuffix
	if err := RemoveAll(root, renamed); err != nil {
		return false, err
	}
	if err := root.Rename(name, renamed); err != nil {
		return false, err
	}
	return true, RemoveAll(root, renamed)
}

// RemoveAll also removes read-only directories, such as those of Go's module cache.
func RemoveAll(root *os.Root, name string) error {
	if err := root.RemoveAll(name); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		_ = fs.WalkDir(root.FS(), name, func(name string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700) // if that fails, the removal says where
			}
			return nil
		})
	}
	return root.RemoveAll(name)
}
