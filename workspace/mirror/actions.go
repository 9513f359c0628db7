package mirror

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The layout of _actions, as written by the runner's ActionManager. It unpacks
// an action in a download directory, copies it to owner/repo/ref, where ref may
// contain slashes, and then writes a marker file next to it. For a cached
// action it creates an absolute symlink instead, and no marker.
const (
	actionDownloadPrefix = "_temp_"
	actionMarkerSuffix   = ".completed"
	actionDepth          = 3
)

// checkAction examines entries[i], which is not inside an action. If the entry
// is a complete action, it updates the entry and sub, and reports whether the
// pod already has that action.
func (s *scanner) checkAction(p scanDir, entries []entry, i int, sub *subdir, out *scanResult) bool {
	path := join(p.path, sub.name)
	depth := strings.Count(path, "/") + 1
	if depth < actionDepth {
		return false
	}
	var fingerprint string
	if sub.kind == kindLink {
		target, err := p.readlink(sub.name)
		if err != nil || depth > actionDepth && !filepath.IsAbs(target) {
			return false
		}
		cached, err := p.follow(sub.name)
		if err != nil {
			return false
		}
		defer cached.close()
		e, err := cached.lstat(".")
		if err != nil {
			return false
		}
		e.name = sub.name
		entries[i], sub.entry, sub.isLink = e, e, true
		fingerprint = fmt.Sprint(target, e.inode, e.ctime)
	} else if at, ok := findEntry(entries, sub.name+actionMarkerSuffix); ok && entries[at].kind == kindFile {
		fingerprint = fmt.Sprint(entries[at].inode, entries[at].ctime, sub.inode, sub.ctime)
	} else {
		return false
	}
	sub.inAction = true
	n := note{noteActionSent, path}
	if s.index.notes[n] == fingerprint && len(s.index.firstChildren(path, 1)) > 0 {
		return true
	}
	out.notes = append(out.notes, noteValue{n, fingerprint})
	return false
}

// mayGainLinks reports whether the runner may later symlink an action at, above
// or below path. The runner never adds to an action that it has unpacked.
func mayGainLinks(actions, path string) bool {
	for dir := path; dir != actions && contains(actions, dir); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir + actionMarkerSuffix); err == nil && info.Mode().IsRegular() {
			return false
		}
	}
	return contains(actions, path) || contains(path, actions)
}
