//go:build !linux

package directpath

import (
	"errors"
	"io"
)

// Serve needs Linux.
func Serve(io.Reader, io.Writer) error { return errors.ErrUnsupported }
