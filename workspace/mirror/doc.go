// Package mirror synchronizes directories between the runner and a pod, over
// any byte stream. A [Client] on the runner talks to a [Server] in the pod.
//
// Each side keeps an index of its own files as of the last sync, called the
// baseline. A transfer works the same way in both directions: the sender scans
// its tree, compares it with the baseline and sends the changes. The receiver
// applies them and updates its own baseline, so they are not sent back.
// Timestamps are only compared with others from the same file system.
//
// A step costs what it has changed. The baseline is read a page at a time, long lists
// are kept on disk, and a large tree is not scanned if file notifications or the caller
// can tell what has changed; see [Tree.Watch] and [Tree.Exclusive].
//
// The changes in a transfer are numbered. The sender journals each one before
// sending it, and the receiver journals each one as it applies it. Every later
// request starts from the receiver's count, so an interrupted stream, a lost
// acknowledgement and a killed process are all handled the same way: commit the
// changes that arrived, scan again and send the rest.
//
// A received file replaces the old one by a rename, except in the in-place transfers
// around a container action; see [Relay]. Holes are neither sent nor written.
//
// The client does not trust the server. It never writes through a symlink or
// outside a tree, and enforces exclusion rules and limits itself.
package mirror
