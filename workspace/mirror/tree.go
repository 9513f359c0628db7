package mirror

import "cmp"

// Defaults for the zero values in [Tree] and [Limits].
const (
	DefaultHeavyFiles = 5000
	DefaultHeavyBytes = 64 << 20
	DefaultMaxEntries = 1_000_000
	DefaultMaxBytes   = 32 << 30
)

// A Layout tells Push what it may assume about a local directory. Only a Plain one may be pulled.
type Layout int

const (
	// Plain directories are scanned in full by every Push.
	Plain Layout = iota
	// Actions is the GitHub runner's _actions directory. An action that has its
	// "<ref>.completed" marker, or is a link into a cache, is sent once and
	// not scanned again until the marker or link changes. Such a link is
	// followed; links inside an action stay links.
	Actions
	// Once directories are not scanned again after one complete Push.
	Once
)

// A Tree is a local directory and its copy in the pod. Local and Remote
// identify it; the other fields may differ from call to call. A tree that is
// never pulled is one-way.
type Tree struct {
	// Local is the directory on this machine. If missing, it counts as empty. It
	// is never removed, and its own mode is never changed.
	Local string
	// Remote is the absolute path in the pod, created if missing.
	Remote string

	// Layout applies to Push.
	Layout Layout
	// Skip lists what Push does not send, in gitignore syntax.
	Skip []string

	// InPlace changes files as Relay does, except that Pull applies no owners, and no
	// setuid, setgid or sticky bits. It cannot be combined with KeepLocal.
	InPlace bool
	// Exclusive promises that only this package writes to Local, so Push need not scan
	// a large tree. Give it to Pull as well.
	Exclusive bool
	// Watch lets the server find the changes in a large tree through file notifications.
	// Pull then misses two kinds of write: one through a mapping that another container
	// holds, until it is unmapped, and one through a hard link that has been made since
	// the last Pull and is not in the scanned part of the tree, unless Include has the file.
	Watch bool

	// Exclude lists what Pull does not copy back, in gitignore syntax. The
	// local copy of an excluded path is unchanged, although without KeepLocal
	// it is deleted if the pod removes a parent directory, or replaces the path
	// with something that is not excluded. A "!" pattern also force-includes a
	// Git object store or a heavy directory, or a path inside a heavy directory
	// if the pattern names the directories that lead to it.
	Exclude []string
	// Include lists what Pull copies back whatever the other fields say.
	Include []Include
	// IncludeAll makes Pull copy back Git's object stores and heavy directories.
	IncludeAll bool
	// A git-ignored directory is heavy if it has more than HeavyFiles files (or
	// directories) or HeavyBytes bytes. Pull then keeps only its tracked and
	// force-included files on this side, and removes the others, which would
	// become stale.
	HeavyFiles int
	HeavyBytes int64
	// KeepLocal makes Pull report a conflict rather than overwrite or delete a
	// local file that changed since the last sync. No directory counts as
	// heavy. Because there may be no later Pull, deletions come last, partial
	// files are not kept, and a rejected link does not replace the local file.
	// Without KeepLocal, the pod wins.
	KeepLocal bool
	// Boundary is the directory that pulled links must stay inside. It must
	// contain the tree, and defaults to the tree itself.
	Boundary Boundary
}

// A Boundary is one directory's local and pod paths. Pull rewrites an absolute
// link into Remote to point into Local.
type Boundary struct {
	Local, Remote string
	// ActionsDir, if set, is an Actions directory in Local to which the runner may
	// later add links into a cache. A pulled link may point into it only at a
	// complete action.
	ActionsDir string
}

// Limits bound what one Pull, Fetch or Relay accepts from a pod.
type Limits struct {
	// MaxEntries counts files, directories, links and deletions, each once more
	// for every 256 bytes of its path.
	MaxEntries int
	// MaxBytes counts file content, after decompression. A hole counts as one block.
	MaxBytes int64
}

func (l Limits) orDefaults() Limits {
	return Limits{cmp.Or(l.MaxEntries, DefaultMaxEntries), cmp.Or(l.MaxBytes, DefaultMaxBytes)}
}

// A FetchRequest is a single file for [Client.Fetch].
type FetchRequest struct {
	// Tree contains the file; only its Local and Remote are used. If the file
	// is in a tree that is pushed, this must be that tree.
	Tree Tree
	// Name is the slash-separated path inside Tree.
	Name string
	// MaxBytes caps the file's size. Zero leaves only the client's Limits.
	MaxBytes int64
	// Follow accepts a link to a regular file, which then arrives as that file.
	Follow bool
}

// An Endpoint is a directory in a pod, for [Relay].
type Endpoint struct {
	Client *Client
	// Path is absolute, and created if missing.
	Path string
}
