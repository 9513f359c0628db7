package state

// Volume is what a job's record says of a volume that is configured to come from a pool.
type Volume struct {
	Name   string       `json:"name"`
	Pool   string       `json:"pool"`
	PVC    string       `json:"pvc,omitempty"`
	Result VolumeResult `json:"result"`
	// Bytes is the size of its files when the job began.
	Bytes      int64 `json:"bytes"`
	BytesAtEnd int64 `json:"bytesAtEnd"`
	// Kept is set if a later job can get those files.
	Kept bool `json:"kept"`
}

// VolumeResult says what a job got from a pool.
type VolumeResult string

// The results.
const (
	Hit  VolumeResult = "hit"
	Miss VolumeResult = "miss"
	// Empty is a workspace, which never has an earlier job's files.
	Empty VolumeResult = "empty"
	// OnEmptyDir is a volume for which the pool gave no PVC.
	OnEmptyDir VolumeResult = "emptyDir"
)
