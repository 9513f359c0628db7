package server

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/podhook/podhook/hook/agent/wire"
)

// grants gives other users of a PVC temporary access to the job's files. It changes modes
// and groups between steps, and changes them back before the next step starts. An ACL
// would not do: its mask shows in the mode, and NFSv4 and SMB have other kinds.
type grants struct {
	mu sync.Mutex
	// runner, if set, may write to workspace while no step runs.
	runner    *wire.Account
	workspace string
	steps     int
	// actions are the running container actions, whose access outlasts the start of a step.
	actions map[string]bool
	// shared holds the directories that actions have had access to since the last restore.
	shared map[string]bool

	changedMu sync.Mutex
	changed   map[string]grant // by path
}

// grant is what an entry was before it was changed, and what it is now.
type grant struct {
	inode           uint64
	owner           int
	oldMode, mode   fs.FileMode
	oldGroup, group int
}

// Permissions, as in the bits for others.
const (
	mayRead   fs.FileMode = 4
	mayWrite  fs.FileMode = 2
	maySearch fs.FileMode = 1
)

func (g *grants) start(request wire.Own) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.runner, g.workspace = request.Runner, request.Workspace
	g.openWorkspace()
}

// beginStep restores the job's files. The caller calls end when the step has ended.
func (g *grants) beginStep() (end func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.steps++
	g.restore()
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.steps--
		g.openWorkspace()
	}
}

func (g *grants) openWorkspace() {
	if g.runner != nil && g.steps == 0 {
		_ = g.allow(g.workspace, *g.runner, mayRead|mayWrite|maySearch) // the runner rarely writes there, and reports it
	}
}

func (g *grants) grant(request wire.Grant) (emptyReply, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var first error
	for _, name := range request.Paths {
		err := g.allowReading(request.Root, name, request.User)
		if target, linkErr := filepath.EvalSymlinks(filepath.Join(request.Root, name)); err == nil && linkErr == nil {
			if rel, _ := filepath.Rel(request.Root, target); rel != name {
				err = g.allowReading(request.Root, rel, request.User)
			}
		}
		// A non-root job cannot change another user's file, and the runner reports that one.
		if first == nil && err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			first = fmt.Errorf("letting uid %d read a file: %w", request.User.UID, err)
		}
	}
	return emptyReply{}, first
}

// allowReading lets user reach and read one entry below root.
func (g *grants) allowReading(root, name string, user wire.Account) error {
	if !filepath.IsLocal(name) {
		return nil
	}
	dir := root
	for part := range strings.SplitSeq(filepath.Dir(name), "/") {
		dir = filepath.Join(dir, part)
		if err := g.allow(dir, user, mayRead|maySearch); err != nil {
			return err
		}
	}
	return g.allow(filepath.Join(root, name), user, mayRead|maySearch)
}

func (g *grants) share(request wire.Share) (emptyReply, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if request.Done {
		delete(g.actions, request.Action)
		g.restore()
		g.openWorkspace()
		return emptyReply{}, nil
	}
	if g.restore(); len(g.actions) == 0 {
		g.actions, g.shared = map[string]bool{}, map[string]bool{}
	}
	g.actions[request.Action] = true
	skip := mountPoints()
	for _, dir := range request.Skip {
		skip[dir] = true
	}
	for _, dir := range request.Dirs {
		g.shared[dir] = true
		walkTree(dir, skip, true, func(_ *os.Root, name string, info fs.FileInfo) {
			if name == "." || info.Mode()&0o044 != 0 && !ownedBy(info, request.User.UID) {
				// If the action needs a file that the job may not change, it says so.
				_ = g.change(filepath.Join(dir, name), info, request.User, info.Mode()>>6&7)
			}
		})
	}
	return emptyReply{}, nil
}

func (g *grants) allow(path string, user wire.Account, access fs.FileMode) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		access &^= maySearch
	}
	return g.change(path, info, user, access)
}

// change gives user access to a file or directory, and records how to undo that.
func (g *grants) change(path string, info fs.FileInfo, user wire.Account, access fs.FileMode) error {
	uid, gid := owner(info)
	mode, group := widen(info.Mode(), uid, gid, user, access)
	if mode == info.Mode() && group == gid || !info.IsDir() && !info.Mode().IsRegular() {
		return nil
	}
	if group != gid {
		if err := os.Lchown(path, -1, group); err != nil {
			return err
		}
	}
	now := grant{inode: inodeOf(info), owner: uid, oldMode: info.Mode(), mode: mode, oldGroup: gid, group: group}
	g.changedMu.Lock()
	if earlier, ok := g.changed[path]; ok && earlier.inode == now.inode && earlier.mode == now.oldMode {
		now.oldMode, now.oldGroup = earlier.oldMode, earlier.oldGroup
	} else if g.changed == nil {
		g.changed = map[string]grant{}
	}
	g.changed[path] = now
	g.changedMu.Unlock()
	return os.Chmod(path, mode)
}

// widen returns the mode and group with which user has access to an entry. It opens
// the entry to user's group only, unless that would take reading from the present one.
func widen(mode fs.FileMode, uid, gid int, user wire.Account, access fs.FileMode) (fs.FileMode, int) {
	switch {
	case uid == user.UID:
		return mode | access<<6, gid
	case gid == user.GID && mode>>3&access == access, gid != user.GID && mode&access == access:
		return mode, gid
	case gid != user.GID && access&mayWrite == 0 && mode>>3&^mode&7 != 0:
		return mode | access<<6 | access, gid
	}
	return mode | access<<6 | access<<3, user.GID // the agent too must get to a directory's entries
}

// restore undoes the changes, unless an action still needs them. What another process
// has changed since then stays.
func (g *grants) restore() {
	if len(g.actions) > 0 {
		return
	}
	// moved has, by inode, the entries that an action has moved or deleted.
	moved := map[uint64]grant{}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(g.changed))) { // each directory after its entries
		was := g.changed[path]
		if info, err := os.Lstat(path); err == nil && inodeOf(info) == was.inode {
			was.undo(path, info)
		} else {
			moved[was.inode] = was
		}
	}
	if len(moved) > 0 {
		for dir := range g.shared {
			walkTree(dir, mountPoints(), true, func(_ *os.Root, name string, info fs.FileInfo) {
				if was, ok := moved[inodeOf(info)]; ok && ownedBy(info, was.owner) { // a new file may reuse the inode
					was.undo(filepath.Join(dir, name), info)
				}
			})
		}
	}
	g.changed, g.shared = nil, nil
}

func (g grant) undo(path string, info fs.FileInfo) {
	if info.Mode().Type() != g.mode.Type() {
		return
	}
	if _, gid := owner(info); gid == g.group && gid != g.oldGroup {
		_ = os.Lchown(path, -1, g.oldGroup)
	}
	if info.Mode() == g.mode {
		_ = os.Chmod(path, g.oldMode)
	}
}

// chown is wire.Chown, which in a job's own pod starts from the modes that the job set.
func (g *grants) chown(request wire.Chown) (emptyReply, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.runner != nil {
		clear(g.actions)
		g.restore()
	}
	return emptyReply{}, chownAll(request)
}

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }
