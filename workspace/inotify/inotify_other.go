//go:build !linux

package inotify

import "errors"

// An Instance does not exist on this system. See inotify_linux.go for the contracts.
type Instance struct{}

func Open(Events, func(Event)) (*Instance, error) { return nil, errors.ErrUnsupported }

func (*Instance) Add(string) (int, error) { return 0, errors.ErrUnsupported }
func (*Instance) Remove(int)              {}
func (*Instance) Drain()                  {}
func (*Instance) Close() error            { return nil }

func FairShare() int            { return 0 }
func SeesAllWrites(string) bool { return false }
