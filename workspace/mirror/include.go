package mirror

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An Include names paths that Pull copies back even if they are excluded, heavy or in
// a Git object store.
//
// A pattern is a slash-separated path in the tree. In a name, "*" matches any text, and
// the name "**" matches any number of directories. A pattern also matches everything
// below a match, so the empty one matches the whole tree.
type Include struct {
	Pattern string `json:"pattern"`
	// Except lists patterns for paths that Pattern does not include after all.
	Except []string `json:"except,omitempty"`
	// FollowLinks continues the pattern through every symlink. Without it, a link is
	// followed only if it matches, or comes before the pattern's first wildcard.
	FollowLinks bool `json:"followLinks,omitempty"`
}

const anyDirs = "**"

// A globRest is what remains to be matched of a pattern.
type globRest struct {
	name string
	next *globRest // nil once the pattern has matched
	// of is the pattern's Include, and except is set if it is one of the exceptions.
	of     *Include
	except bool
	// literals is the number of names before the first wildcard in the whole pattern.
	literals int
}

func (r *globRest) String() string {
	var names []string
	for ; r.next != nil; r = r.next {
		names = append(names, r.name)
	}
	return strings.Join(names, "/")
}

// A globState is how far the patterns have matched at a path. It is never modified.
type globState []*globRest

// compileIncludes returns the state at the tree's root.
func compileIncludes(includes []Include) (state globState) {
	for i, include := range includes {
		for at, pattern := range append([]string{include.Pattern}, include.Except...) {
			names := strings.FieldsFunc(pattern, func(r rune) bool { return r == '/' })
			literals := slices.IndexFunc(append(names, "*"), func(name string) bool { return strings.Contains(name, "*") })
			rest := &globRest{of: &includes[i], except: at > 0, literals: literals}
			for _, name := range slices.Backward(names) {
				rest = &globRest{name, rest, rest.of, rest.except, literals}
			}
			state = state.with(rest)
		}
	}
	return state
}

func (g globState) with(r *globRest) globState {
	for ; !slices.Contains(g, r); r = r.next {
		if g = append(g, r); r.name != anyDirs {
			break
		}
	}
	return g
}

// step returns the state at an entry of the directory whose state is g.
func (g globState) step(name string) globState {
	next := make(globState, 0, 16)
	for _, r := range g {
		if r.next == nil || r.name == anyDirs {
			next = next.with(r)
		} else if matchName(r.name, name) {
			next = next.with(r.next)
		}
	}
	for {
		i := slices.IndexFunc(next, func(r *globRest) bool { return r.except && r.next == nil })
		if i < 0 {
			break
		}
		excepted := next[i].of
		next = slices.DeleteFunc(next, func(r *globRest) bool { return r.of == excepted })
	}
	if slices.Equal(next, g) { // as for most names, which then cost no allocation
		return g
	}
	return append(globState(nil), next...)
}

func (g globState) at(path string) globState {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		g = g.step(name)
	}
	return g
}

// matchName matches a name against a pattern in which "*" is any text.
func matchName(pattern, name string) bool {
	part, pattern, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, part)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
	}
}

func (g globState) matched() bool {
	return slices.ContainsFunc(g, func(r *globRest) bool { return !r.except && r.next == nil })
}

// open reports whether something below the path may match.
func (g globState) open() bool {
	return slices.ContainsFunc(g, func(r *globRest) bool { return !r.except })
}

// follows reports whether the pattern continues through a link that is an entry of dir.
func (r *globRest) follows(dir string) bool {
	return !r.except && (r.next == nil || r.of.FollowLinks || strings.Count(join(dir, ""), "/") < r.literals)
}

// needs reports whether an entry of dir, whose own state is g, matches or may lead to a match.
func (g globState) needs(dir string, k kind) bool {
	switch k {
	case kindDir:
		return g.open()
	case kindLink:
		return slices.ContainsFunc(g, func(r *globRest) bool { return r.follows(dir) })
	}
	return g.matched()
}

// maxLinkIncludes bounds the includes that a pod can add through symlinks.
const maxLinkIncludes = 1000

// withLinkTargets returns includes and those that followLink has added.
func withLinkTargets(x *index, includes []Include) []Include {
	var added []Include
	for n := range x.notes {
		if n.topic == noteLinkTarget || n.topic == noteLinkTargetFollowed {
			added = append(added, Include{Pattern: n.path, FollowLinks: n.topic == noteLinkTargetFollowed})
		}
	}
	slices.SortFunc(added, func(a, b Include) int { return strings.Compare(a.key(), b.key()) })
	return slices.Concat(includes, added)
}

func (i Include) key() string {
	var e encoder
	e.include(i)
	return string(e.buf)
}

// followLink adds an include for what the patterns would match through the local link at
// path, while room lasts. It returns false if the link does not lead to a path in the tree
// at root, or if there was no room.
func followLink(x *index, root string, patterns globState, path string, room *int) bool {
	dir, _ := split(path)
	target, err := os.Readlink(filepath.Join(root, path))
	if !filepath.IsAbs(target) {
		target = filepath.Join(root, dir, target)
	}
	target, inside := relative(root, target)
	if err != nil || !inside {
		return false
	}
	if target == "." {
		target = ""
	}
	atTarget := patterns.at(target)
	for _, r := range patterns.at(path) {
		n := note{noteLinkTarget, strings.Trim(target+"/"+r.String(), "/")}
		if r.of.FollowLinks {
			n.topic = noteLinkTargetFollowed
		}
		covered := (r.next == nil || r.of.FollowLinks) && len(r.of.Except) == 0 && slices.Contains(atTarget, r)
		if !r.follows(dir) || covered || x.notes[n] != "" {
			continue
		}
		if *room--; *room < 0 {
			return false
		}
		x.setNote(n, "yes")
	}
	return true
}

func (e *encoder) include(i Include) {
	e.string(i.Pattern)
	e.bool(i.FollowLinks)
	e.uint(uint64(len(i.Except)))
	for _, pattern := range i.Except {
		e.string(pattern)
	}
}

func (d *decoder) include() Include {
	i := Include{Pattern: d.string(), FollowLinks: d.bool()}
	for n := d.uint(); n > 0 && !d.bad; n-- {
		i.Except = append(i.Except, d.string())
	}
	return i
}

// encodeIncludes returns includes in the form that rules hold.
func encodeIncludes(includes []Include) string {
	var text strings.Builder
	for _, include := range includes {
		text.WriteString(include.key())
	}
	return text.String()
}

// globs returns the state of the includes at the tree's root.
func (r rules) globs() globState {
	var includes []Include
	for d := (decoder{buf: []byte(r.includes)}); len(d.buf) > 0; {
		includes = append(includes, d.include())
	}
	return compileIncludes(includes)
}
