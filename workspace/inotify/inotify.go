// Package inotify reads Linux's file notifications. On other systems, Open fails.
package inotify

// Events selects what an Instance reports.
type Events int

const (
	// Entries are a directory's entries being created, deleted, renamed, closed after
	// writing, or given other attributes.
	Entries Events = 1 << iota
	// Writes are each write and truncation.
	Writes
	// Self is the deletion or renaming of what is watched.
	Self
	// OnlyDirs makes Add fail for anything but a directory.
	OnlyDirs
)

// An Event is a change to what a watch is on, or to its entry Name.
type Event struct {
	Watch int
	Name  string
	IsDir bool
	// OnlyAttributes is set if only the mode, owner, times or number of links changed.
	OnlyAttributes bool
	// Removed is set for a watch's last event.
	Removed bool
	// Overflow means that events were lost. It belongs to no watch.
	Overflow bool
}
