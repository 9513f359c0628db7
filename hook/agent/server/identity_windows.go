package server

import (
	"errors"
	"os"
	"time"

	"github.com/podhook/podhook/hook/agent/process"
	"github.com/podhook/podhook/hook/agent/wire"
)

// switchUser only creates the directories. The pod's users share them through ACLs,
// which its init container has set.
func switchUser(id wire.Identity) error {
	for _, dir := range id.Dirs {
		dir = process.Native(dir)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		_ = os.Chtimes(dir, time.Time{}, time.Now()) // the mtime shows when a directory on a PVC was last used
	}
	return nil
}

// grants is only for a work directory shared with the runner, which a Windows pod never has.
type grants struct{}

func (grants) start(wire.Own)                       {}
func (grants) beginStep() (end func())              { return func() {} }
func (grants) chown(wire.Chown) (emptyReply, error) { return emptyReply{}, errors.ErrUnsupported }
func (grants) grant(wire.Grant) (emptyReply, error) { return emptyReply{}, errors.ErrUnsupported }
func (grants) share(wire.Share) (emptyReply, error) { return emptyReply{}, errors.ErrUnsupported }

func (*Server) own(wire.Own) (emptyReply, error) { return emptyReply{}, nil }

// A Windows pod has no file owners to change, and keeps its users' home directories.
func chownCheckout(wire.ChownCheckout) (emptyReply, error) {
	return emptyReply{}, errors.ErrUnsupported
}
func canChown(string, int) bool                     { return false }
func chooseHome(current string, _ wire.Home) string { return current }

func prepareWithoutChown(string, wire.Identity) {}
