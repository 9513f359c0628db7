package wire

import "crypto/sha256"

// MaxScript bounds a Script, which must fit into a request as base64.
const MaxScript = 16 << 20

// Script is a file that exists while a command runs, accessible only to the agent's user.
type Script struct {
	// Path is in a dedicated directory, which the agent creates and removes.
	Path string `json:"path"`
	Data []byte `json:"data"`
	// Digest is compared with the file on the pod's disk, because a shell exits 0 on
	// an empty script and may do so on a truncated one.
	Digest [sha256.Size]byte `json:"digest"`
}

// Identity is a user that the agent permanently switches to.
type Identity struct {
	UID    int   `json:"uid"`
	GID    int   `json:"gid"`
	Groups []int `json:"groups,omitempty"`
	// Dirs are directories that are created if missing, and recursively chowned to
	// the user as far as the agent is permitted to.
	Dirs []string `json:"dirs,omitempty"`
	// Caches are directories whose files the user must be able to read and replace.
	Caches []string `json:"caches,omitempty"`
	// KeepUser has the agent prepare Dirs for the user, but not switch.
	KeepUser bool `json:"keepUser,omitempty"`
	// ClearSetgid clears that bit of the directories in Dirs, which a PVC has from an fsGroup.
	ClearSetgid bool `json:"clearSetgid,omitempty"`
	// WorldWritable sets the umask to 0 rather than 022, and changes the modes in Dirs to match.
	WorldWritable bool `json:"worldWritable,omitempty"`
}
