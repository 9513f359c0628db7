package server

import (
	"errors"
	"io"
)

// MaintainPool is only for Linux pods.
func MaintainPool(string, string, io.Writer) error { return errors.ErrUnsupported }
