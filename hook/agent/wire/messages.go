package wire

import (
	"encoding/json"
	"io/fs"
	"time"
)

// Setup prepares the agent for a job's steps.
type Setup struct {
	// Env is the container's environment, on top of its image's and pod spec's.
	Env Strings `json:"env,omitempty"`
	// Probe names a directory in which to test the file operations that a checkout needs.
	Probe string `json:"probe,omitempty"`
	// Volume names a directory on a PVC, which is tested for storage errors after each step.
	Volume string `json:"volume,omitempty"`
	// DetachTimeout is how long a step keeps running with no hook attached.
	DetachTimeout time.Duration `json:"detachTimeout,omitempty"`
	// RunAs, if set, is the user to switch to before the probe. An agent that is not
	// permitted to switch keeps its user, which its ContainerInfo shows.
	RunAs *Identity `json:"runAs,omitempty"`
	Home  *Home     `json:"home,omitempty"`
}

// ContainerInfo describes the container that the agent runs in.
type ContainerInfo struct {
	UID    int   `json:"uid"`
	GID    int   `json:"gid"`
	Groups []int `json:"groups,omitempty"`
	// FileOwner is the uid of the files that the agent creates in the probed
	// directory. It differs from UID where the storage maps users, as root_squash does.
	FileOwner int `json:"fileOwner"`
	// UserName is the user name. It is set only on Windows, which has no UID or GID.
	UserName string `json:"userName,omitempty"`
	// Privileged reports whether the agent bypasses file permissions (CAP_DAC_OVERRIDE).
	Privileged bool `json:"privileged,omitempty"`
	// CanChown reports whether the agent can chown files in the probed directory. It is set
	// only under Identity.KeepUser.
	CanChown bool `json:"canChown,omitempty"`
	// Musl is whether the image's C library is musl.
	Musl bool `json:"musl,omitempty"`
	// ProbeFailure is set if the probe of Setup.Probe failed.
	ProbeFailure *ProbeFailure `json:"probeFailure,omitempty"`
}

// ProbeFailure is a failed operation in a probed directory, with that directory's owner
// and mode.
type ProbeFailure struct {
	Op    string      `json:"op"` // "write" or "chmod"
	Error string      `json:"error"`
	UID   int         `json:"uid"`
	GID   int         `json:"gid"`
	Mode  fs.FileMode `json:"mode"`
}

// Command is a process to start. It is executed directly, without a shell.
type Command struct {
	Argv Strings `json:"argv"`
	// Env holds NAME=value pairs on top of the container's.
	Env Strings `json:"env,omitempty"`
	// PrependPath is prepended to the container's PATH, and overrides any PATH in Env.
	PrependPath Strings `json:"prependPath,omitempty"`
	Dir         string  `json:"dir,omitempty"`
	// Alternatives are binaries to try in order if the container does not have Argv[0].
	Alternatives []string `json:"alternatives,omitempty"`
	// Script is written before the process starts. Argv must name it.
	Script *Script `json:"script,omitempty"`
	// ScriptScope is not applied. It is for a later command that has Shell set.
	ScriptScope Scope   `json:"scriptScope,omitzero"`
	Console     Console `json:"console,omitzero"`
	// Shell takes the directory, PATH and environment from an earlier step, with Env on
	// top. An empty Argv then stands for the image's shell.
	Shell bool `json:"shell,omitempty"`
	// Internal marks a command of podhook's own, which is not such an earlier step.
	Internal bool `json:"internal,omitempty"`
	// StopGrace, if set, is how long a Stop leaves the processes between SIGTERM and SIGKILL.
	StopGrace time.Duration `json:"stopGrace,omitempty"`
}

// Run starts the step with this ID unless it has been started, and asks for its
// frames from Offset on. Offsets count the bytes of whole frames.
type Run struct {
	ID      string   `json:"id"`
	Command *Command `json:"command,omitempty"` // needed only while Offset is 0
	Offset  int64    `json:"offset,omitempty"`
}

// Ack lets the agent drop a step's frames before Offset.
type Ack struct {
	Offset int64 `json:"offset"`
}

// Exit is a step's last frame.
type Exit struct {
	// Code is the process's exit code; 128 plus the signal number if a signal killed
	// it; or, as in a shell, 127 or 126 if the binary was missing or could not start.
	// On Windows it is any 32-bit value, read as a signed number.
	Code int `json:"code"`
	// NotStarted is the reason that the process did not start.
	NotStarted string `json:"notStarted,omitempty"`
	// Aborted is the reason that the step has no valid result. Code is then meaningless.
	Aborted string `json:"aborted,omitempty"`
	// OutOfMemory is whether the kernel killed a process of the container for
	// lack of memory during the step.
	OutOfMemory bool `json:"outOfMemory,omitempty"`
	// Usage is the container's, as of the step's end.
	Usage Usage `json:"usage,omitzero"`
	// StorageError is set if Setup.Volume was full, read-only or unreachable after the step.
	StorageError string `json:"storageError,omitempty"`
}

// Stop stops a step's processes, and is answered when they have exited. A step that
// has not started yet never will. With no ID it kills the processes of every step.
type Stop struct {
	ID string `json:"id,omitempty"`
	// Interrupt begins with SIGINT rather than SIGTERM.
	Interrupt bool `json:"interrupt,omitempty"`
}

// Strings is encoded in JSON as base64, which preserves every byte. A plain JSON
// string holds only UTF-8.
type Strings []string

// MarshalJSON implements json.Marshaler.
func (s Strings) MarshalJSON() ([]byte, error) {
	raw := make([][]byte, len(s))
	for i, text := range s {
		raw[i] = []byte(text)
	}
	return json.Marshal(raw)
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Strings) UnmarshalJSON(data []byte) error {
	var raw [][]byte
	if err := json.Unmarshal(data, &raw); err != nil {
		return err
	}
	*s = make(Strings, len(raw))
	for i, text := range raw {
		(*s)[i] = string(text)
	}
	return nil
}
