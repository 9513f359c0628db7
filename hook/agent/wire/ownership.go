package wire

// Requests about who owns a job's files, and who may use them.
const (
	KindChown Kind = 5  // Chown
	KindOwn   Kind = 10 // Own
	KindGrant Kind = 11 // Grant
	KindShare Kind = 12 // Share
)

// Account is a user, and a group that it has in common with the agent.
type Account struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
}

// Own gives directories to the agent's user, as far as the agent is permitted to. None
// keeps a setgid bit, and what is in them keeps its owner.
type Own struct {
	// Dirs are created if missing, in this order, and get the user's group and mode 0755.
	Dirs []string `json:"dirs,omitempty"`
	// Mounted lists those of Dirs that a container mounts. They keep their inode, group and permissions.
	Mounted []string `json:"mounted,omitempty"`
	// For, if set, gets Dirs instead, from an agent that may chown.
	For *Account `json:"for,omitempty"`
	// Workspace, if set, is marked safe for git if it or a directory at its top is still
	// another user's. That is done in the steps' environment, and in Home.
	Workspace string `json:"workspace,omitempty"`
	Home      string `json:"home,omitempty"`
	// Runner, if set, may write to Workspace between steps.
	Runner *Account `json:"runner,omitempty"`
}

// Grant lets User read files and directories, named relative to Root, until the next step starts.
type Grant struct {
	Root  string  `json:"root"`
	Paths Strings `json:"paths"`
	User  Account `json:"user"`
}

// Share is sent to a job's agent before a container action that uses the same PVC, and again
// with Done after it. In between, User may change what in Dirs is not private to its owner.
type Share struct {
	Action string   `json:"action"`
	Dirs   []string `json:"dirs,omitempty"`
	// Skip lists directories in Dirs that are not shared.
	Skip []string `json:"skip,omitempty"`
	User Account  `json:"user"`
	Done bool     `json:"done,omitempty"`
}

// Chown makes everything under Root readable and removable for User, for good. That includes
// Root itself, unless it is a mount point.
type Chown struct {
	Root string `json:"root"`
	Account
	// SkipUIDs lists UIDs whose files are left unchanged.
	SkipUIDs []int `json:"skipUIDs,omitempty"`
}
