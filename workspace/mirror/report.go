package mirror

import "fmt"

// A Report describes what an operation did, even if it failed partway. Its
// paths are slash-separated and relative to their tree. They may come from the
// pod and contain any bytes, so quote them in a log. Skipped and Conflicts are
// limited to 1,000 items, except for Fetch.
type Report struct {
	// Files counts files and links written; Deleted counts removals, a whole
	// directory as one.
	Files, Deleted int
	// Bytes is the content size of those files.
	Bytes int64
	// Resumes counts streams that were interrupted and reopened.
	Resumes int
	// Skipped lists what was not copied. Push and Pull list a path only the first
	// time; Fetch lists every file that it did not write.
	Skipped []Skipped
	// NotIncluded lists, the first time, paths that Tree.Include needs and that cannot be copied.
	NotIncluded []Skipped
	// Conflicts lists local paths that KeepLocal protected.
	Conflicts []string
}

// Skipped is a path that was not copied.
type Skipped struct {
	Path   string
	Reason Reason
}

// A Reason is why a path was not copied.
type Reason uint8

// The reasons. Missing, NotRegular and TooLarge come only from Fetch.
const (
	GitObjects     Reason = iota + 1 // a Git object store or LFS store
	Heavy                            // a git-ignored directory over Tree.HeavyFiles or HeavyBytes
	OutsideLink                      // a link that leads out of the boundary
	Unreadable                       // the sender may not read it
	BadName                          // too long, or invalid on this system
	KernelFiles                      // a mount of /proc or /sys
	Missing                          // no such file in the pod
	NotRegular                       // a directory, device or other special file
	TooLarge                         // over FetchRequest.MaxBytes
	UnfollowedLink                   // a link whose target an Include cannot have
	// includedLink is never reported. With it, the sender names a link that an Include follows.
	includedLink
)

// String completes the sentence "It was not copied because ...".
func (r Reason) String() string {
	switch r {
	case GitObjects:
		return "it is Git's object store"
	case Heavy:
		return "it is git-ignored and heavy"
	case OutsideLink:
		return "it is a symlink that could lead out of the work directory"
	case Unreadable:
		return "it is not readable"
	case BadName:
		return "its path is too long or not valid here"
	case KernelFiles:
		return "it is a mount of the kernel's /proc or /sys"
	case Missing:
		return "it does not exist"
	case NotRegular:
		return "it is not a regular file"
	case TooLarge:
		return "it is too large"
	case UnfollowedLink:
		return "it is a symlink that leads out of the workspace, or one of too many"
	}
	return fmt.Sprintf("of reason %d", uint8(r))
}

// Progress describes a running operation.
type Progress struct {
	// Files and Bytes have been transferred, out of the totals known so far.
	Files, TotalFiles int
	Bytes, TotalBytes int64
	// LargestDirs lists up to three directories that contribute most to the totals.
	LargestDirs []DirSize
}

// A DirSize is one directory's share of a transfer. Path is "." for the tree's own
// files, and may come from the pod.
type DirSize struct {
	Path  string
	Files int
	Bytes int64
}
