//go:build !linux

package mirror

import "errors"

func (*root) mountsKernelFiles(string, entry) bool { return false }

func mountsBelow(string) ([]string, error) { return nil, errors.ErrUnsupported }

func otherProcesses() ([]string, error) { return nil, errors.ErrUnsupported }

func openFiles(func() ([]string, error)) (paths []string, complete bool) { return nil, false }
