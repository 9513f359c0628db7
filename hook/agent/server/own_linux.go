package server

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/podhook/podhook/hook/agent/process"
	"github.com/podhook/podhook/hook/agent/wire"
)

// ownDirs is wire.Own for its Dirs. Errors are ignored: a directory that stays
// another user's is writable through its group or its mode.
func ownDirs(request wire.Own) {
	mounts := mountPoints()
	for _, dir := range request.Dirs {
		if os.MkdirAll(dir, 0o755) != nil || mounts[dir] { // a template's volume may be shared by many jobs
			continue
		}
		info, err := os.Lstat(dir)
		if err != nil || !info.IsDir() {
			continue
		}
		if user := request.For; user != nil && privileged() && os.Lchown(dir, user.UID, user.GID) == nil {
			_ = os.Chmod(dir, 0o755)
			continue
		}
		keep := slices.Contains(request.Mounted, dir)
		if !ownedBySelf(info) && !takeDir(dir, info, keep) {
			continue
		}
		mode := info.Mode() &^ fs.ModeSetgid
		if !keep {
			mode = 0o755
			_ = os.Lchown(dir, -1, os.Getegid())
		}
		_ = os.Chmod(dir, mode)
	}
}

// takeDir reports whether it has made dir the property of whoever owns the agent's new files.
func takeDir(dir string, info fs.FileInfo, keepInode bool) bool {
	switch storage := probeOwnership(dir, 0); {
	case ownedBy(info, storage.creator):
		return true
	case storage.canChown:
		return os.Lchown(dir, storage.creator, -1) == nil
	}
	return !keepInode && replaceDir(dir) == nil
}

// replaceDir moves the entries of dir to a new directory, which then takes its name. Without
// CAP_CHOWN that is the only way to own it. After an error, such as the one for a
// mount point among the entries, dir is as it was.
func replaceDir(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	fresh := filepath.Join(filepath.Dir(dir), probePrefix+rand.Text())
	if err := os.Mkdir(fresh, 0o755); err != nil {
		return err
	}
	moved := 0
	for ; moved < len(entries); moved++ {
		name := entries[moved].Name()
		if err = os.Rename(filepath.Join(dir, name), filepath.Join(fresh, name)); err != nil {
			break
		}
	}
	if err == nil {
		if err = syscall.Rename(fresh, dir); err == nil { // os.Rename refuses to replace a directory
			return nil
		}
	}
	for _, entry := range entries[:moved] {
		err = errors.Join(err, os.Rename(filepath.Join(fresh, entry.Name()), filepath.Join(dir, entry.Name())))
	}
	return errors.Join(err, os.Remove(fresh))
}

// hasForeignDirs reports whether dir, or a directory in it, belongs to another user.
func hasForeignDirs(dir string) bool {
	if info, err := os.Stat(dir); err != nil || !ownedBySelf(info) {
		return err == nil
	}
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		if !entry.IsDir() {
			return false
		}
		info, err := entry.Info()
		return err == nil && !ownedBySelf(info)
	})
}

// trustInGitconfig adds to the file, which a job-started hook may have written.
func trustInGitconfig(home string) error {
	const setting = "\n[safe]\n\tdirectory = *\n"
	name := filepath.Join(home, ".gitconfig")
	if present, _ := os.ReadFile(name); bytes.Contains(present, []byte(setting)) {
		return nil
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(setting)
	return errors.Join(err, file.Close())
}

func (s *Server) own(request wire.Own) (emptyReply, error) {
	defer s.save()
	s.mu.Lock() // a repeated request waits for the first
	defer s.mu.Unlock()
	ownDirs(request)
	if request.Workspace != "" && hasForeignDirs(request.Workspace) {
		// The variable works with any HOME, but only from git 2.38.
		const variable = "GIT_CONFIG_PARAMETERS"
		trust := variable + "=" + strings.TrimSpace(process.Getenv(s.env, variable)+" 'safe.directory=*'")
		s.env, s.saved.Setup.Env = mergeEnv(s.env, []string{trust}), append(s.saved.Setup.Env, trust)
		_ = trustInGitconfig(request.Home) // git names the setting if it lacks it
	}
	s.saved.Own = request
	s.grants.start(request)
	return emptyReply{}, nil
}
