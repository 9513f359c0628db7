//go:build !linux || portable

package mirror

import (
	"errors"
	"io/fs"
)

// See file_linux.go for the contracts. Only Linux finds holes, or has container actions.

func (file) extent(_, end int64) (next int64, hole bool) { return end, false }
func (f file) truncate(size int64) error                 { return f.os.Truncate(size) }
func (file) punchHole(_, _ int64) error                  { return errors.ErrUnsupported }
func (file) appendOnly() error                           { return errors.ErrUnsupported }

func (dirHandle) identify(string) identity             { return identity{} }
func (dirHandle) link(dirHandle, string, string) error { return errors.ErrUnsupported }
func (dirHandle) chown(string, uint32, uint32) error   { return errors.ErrUnsupported }

func (f dirHandle) chmod(name string, mode uint16, _ uint8) error {
	return f.root.Chmod(name, fs.FileMode(mode))
}

func mayChown() bool            { return false }
func mayRead(string, bool) bool { return true }
