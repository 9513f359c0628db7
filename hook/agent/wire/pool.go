package wire

// PoolCommand is the agent's subcommand for a pod's pooled PVCs. One of the following
// comes after it, and then a list of PoolPVC as JSON.
const PoolCommand = "pool"

const (
	// PoolPrepare makes each PVC usable. It runs in an init container.
	PoolPrepare = "prepare"
	// PoolClean removes what is not kept, and then waits to be stopped. It runs next to the job.
	PoolClean = "clean"
	// PoolChown carries out each PVC's Chown, and prints an empty object.
	PoolChown = "chown"
	// PoolFinish removes what is not kept for a limited time, and prints a PoolUsage for each PVC.
	PoolFinish = "finish"
)

// PoolPVC is a pooled PVC. Its root directory has one directory for each volume.
type PoolPVC struct {
	Root string `json:"root"`
	// Keep names those directories. Everything else in Root is removed.
	Keep []string `json:"keep,omitempty"`
	// Create names the directories that PoolPrepare creates.
	Create []string `json:"create,omitempty"`
	// Wipe has PoolPrepare finish the removal, or fail.
	Wipe  bool        `json:"wipe,omitempty"`
	Chown []PoolOwner `json:"chown,omitempty"`
	// Measure names the directories whose sizes PoolFinish reports.
	Measure []string `json:"measure,omitempty"`
}

// PoolOwner gives a volume's directory to a user.
type PoolOwner struct {
	Dir string `json:"dir"`
	UID int    `json:"uid"`
	GID int    `json:"gid"`
	// From, if set, limits that to this user's files, since the others may be a service's.
	From *int `json:"from,omitempty"`
}

// PoolUsage is the state of a pooled PVC after a job.
type PoolUsage struct {
	Sizes map[string]DirSize `json:"sizes,omitempty"`
	// Empty is set if the PVC has no files at all.
	Empty bool `json:"empty,omitempty"`
	// FileSystemBytes is the size of the PVC's file system, and NearlyFull is set if that has
	// little space or few inodes left.
	FileSystemBytes int64 `json:"fileSystemBytes"`
	NearlyFull      bool  `json:"nearlyFull,omitempty"`
	// StorageError is why the PVC cannot be written, if it cannot.
	StorageError string `json:"storageError,omitempty"`
}

// PoolFullPercent is the use from which a pooled PVC counts as nearly full.
const PoolFullPercent = 90
