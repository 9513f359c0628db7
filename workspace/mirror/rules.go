package mirror

import (
	"cmp"
	"slices"
	"strings"

	"github.com/podhook/podhook/workspace/mirror/gitignore"
)

// rules define what a sender skips. The zero value skips nothing.
type rules struct {
	patterns      string
	includes      string // from encodeIncludes
	skipGitStores bool
	// No directory is heavy if heavyFiles is zero.
	heavyFiles, heavyBytes int64
	actions                bool
	// removeLast keeps a moved file at its old path until the new path has been
	// written.
	removeLast bool
	// oneWay is set for a tree that is never pulled.
	oneWay bool
	// watch allows the sender to rely on file notifications.
	watch bool
	// inPlace has the sender describe changes by their origins, and the receiver apply them so.
	inPlace bool
}

func (t Tree) pushRules() rules {
	return rules{patterns: strings.Join(t.Skip, "\n"), actions: t.Layout == Actions, oneWay: t.Layout != Plain, inPlace: t.InPlace}
}

func (t Tree) pullRules() rules {
	r := rules{patterns: strings.Join(t.Exclude, "\n"), skipGitStores: !t.IncludeAll, removeLast: t.KeepLocal, watch: t.Watch, inPlace: t.InPlace}
	if !t.IncludeAll && !t.KeepLocal {
		r.heavyFiles = int64(cmp.Or(max(t.HeavyFiles, 0), DefaultHeavyFiles))
		r.heavyBytes = cmp.Or(max(t.HeavyBytes, 0), DefaultHeavyBytes)
	}
	return r
}

// dropsUnreadable reports whether the receiver deletes its copy of a file that
// became unreadable. It does if its tree is only a partial copy for reading, in
// which a missing file is better than a stale one.
func (r rules) dropsUnreadable() bool { return r.heavyFiles > 0 }

// isGitStore reports whether path is where a repository or one of its
// submodules keeps objects or LFS files. Branches may have those names too.
func isGitStore(path string) bool {
	dir, name := split(path)
	if name != "objects" && name != "lfs" {
		return false
	}
	names := strings.Split(dir, "/")
	at := slices.Index(names, ".git")
	if at < 0 {
		return false
	}
	inside := names[at+1:]
	return len(inside) == 0 || len(inside) > 1 && slices.Contains(inside[:len(inside)-1], "modules") &&
		!slices.Contains(inside, "refs")
}

// A filter applies the rules that depend only on a path, so that the receiver
// can enforce them.
type filter struct {
	patterns      gitignore.List
	includes      globState
	skipGitStores bool

	// The cached result for the last directory, which the next change usually
	// shares.
	dir         string
	dirExcluded bool
	dirIncludes globState
}

func newFilter(r rules) *filter {
	includes := r.globs()
	return &filter{patterns: gitignore.Parse(r.patterns), includes: includes, dirIncludes: includes, skipGitStores: r.skipGitStores}
}

func (f *filter) excludes(dir, name string, isDir bool) bool {
	if dir != f.dir {
		f.dir, f.dirExcluded, f.dirIncludes = dir, f.excludesContents(dir), f.includes.at(dir)
	}
	k := kindLink // the includes need any path as a link that they need as a file
	if isDir {
		k = kindDir
	}
	return (f.dirExcluded || !f.patterns.Empty() && f.patterns.Match(join(dir, name), isDir) == gitignore.Ignored) &&
		!f.dirIncludes.step(name).needs(dir, k)
}

func (f *filter) excludesContents(dir string) bool {
	forced := false
	for end := 1; end <= len(dir); end++ {
		if end < len(dir) && dir[end] != '/' {
			continue
		}
		verdict := f.patterns.Match(dir[:end], true)
		forced = forced || verdict == gitignore.Included
		if verdict == gitignore.Ignored || f.skipGitStores && !forced && isGitStore(dir[:end]) {
			return true
		}
	}
	return false
}
