// Package state stores a job on the runner's disk between calls, each of which is a
// new process. Its only secrets are the runner's keys for direct connections to the job's
// pods, and no job may be able to read or write it.
package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/pod/placement"
	"github.com/podhook/podhook/hook/pool"
	"github.com/podhook/podhook/hook/version"
	"github.com/podhook/podhook/workspace"
)

// format changes when this release and the previous one would misread each other's
// state. podhook can be upgraded or downgraded while a job runs.
const format = 1

// ErrNoJob reports a step of a job that has not been started.
var ErrNoJob = errors.New("this job has no pod, because its set-up did not succeed: see the log of that step")

// Job is what a start saves. Later calls only read it.
type Job struct {
	Format  int       `json:"format"`
	Version string    `json:"version"`
	Began   time.Time `json:"began"`

	Pod string `json:"pod"`
	// UID is set once the pod has been created.
	UID  types.UID `json:"uid,omitempty"`
	Node string    `json:"node,omitempty"`
	IP   string    `json:"ip,omitempty"`
	// Services listen at IP.
	Services     []Service `json:"services,omitempty"`
	ServicesOnly bool      `json:"servicesOnly,omitempty"`
	// Sidecars names the containers that are neither podhook's nor services.
	Sidecars []string `json:"sidecars,omitempty"`
	// Container is read through AgentContainer.
	Container string `json:"container,omitempty"`
	// WindowsPaths and TerminalExec are the platform.Features of those names.
	WindowsPaths bool `json:"windows,omitempty"`
	TerminalExec bool `json:"terminal,omitempty"`
	NoHelper     bool `json:"noHelper,omitempty"`
	// RootHelper is set if the helper has root's access to the checkout.
	RootHelper bool `json:"rootHelper,omitempty"`
	// User is the one that steps run as.
	User workspace.User `json:"user,omitzero"`
	// Instance identifies the agent. It is set only once the job is ready for steps.
	Instance       string `json:"instance,omitempty"`
	HelperInstance string `json:"helperInstance,omitempty"`
	// Direct is nil for a job that uses only exec.
	Direct *Direct `json:"direct,omitempty"`
	// Musl is set if the C library of the job's image is musl.
	Musl    bool           `json:"musl,omitempty"`
	Plan    workspace.Plan `json:"plan"`
	Profile string         `json:"profile,omitempty"`
	// Leases are the job's pooled PVCs, and Placement is that of the pod which has them.
	Leases    []pool.Lease          `json:"leases,omitempty"`
	Placement placement.Constraints `json:"placement,omitzero"`

	// For the job record.
	Volumes      []Volume                   `json:"volumes,omitempty"`
	Trace        map[string]string          `json:"trace,omitempty"`
	FellBackFrom workspace.Kind             `json:"fellBackFrom,omitempty"`
	Phases       map[diagnose.Phase]float64 `json:"phases,omitempty"`
	Timeline     []string                   `json:"timeline,omitempty"`
}

// AgentContainer is the container whose agent runs the steps.
func (j *Job) AgentContainer() string { return cmp.Or(j.Container, meta.JobContainer) }

// WaitSeconds is how long the job waited for its pod to start.
func (j *Job) WaitSeconds() (total float64) {
	for _, seconds := range j.Phases {
		total += seconds
	}
	return total
}

// Direct holds a job's settings for direct connections.
type Direct struct {
	// IPs are those in the pod's status at its start, if it had any by then.
	IPs        []netip.Addr `json:"ips,omitempty"`
	AvoidPorts []int        `json:"avoidPorts,omitempty"`
	// HostNetwork keeps the agent from choosing its IPs, which would be all of its node's.
	HostNetwork bool `json:"hostNetwork,omitempty"`
}

// Service is a service of a started job.
type Service struct {
	// Label names it in messages, and Container in the pod.
	Label     string `json:"label"`
	Container string `json:"container"`
	// Hosts are the names at which steps in the pod reach it.
	Hosts []string `json:"hosts,omitempty"`
	// Ports gives, for each container port, the port on the steps' localhost.
	Ports map[int]int `json:"ports,omitempty"`
}

// DefaultRoot is the default directory for all jobs' state. It ignores TMPDIR, which
// runners often point into the work directory.
func DefaultRoot() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.TempDir(), "podhook")
	}
	return fmt.Sprintf("/tmp/podhook-%d", os.Geteuid())
}

// Dir is the directory of one job's state.
type Dir string

// Path returns the path of a file in the directory.
func (d Dir) Path(elements ...string) string {
	return filepath.Join(append([]string{string(d)}, elements...)...)
}

// Reset leaves the directory empty.
func (d Dir) Reset() error {
	if err := cmp.Or(os.RemoveAll(string(d)), os.MkdirAll(string(d), 0o700)); err != nil {
		return fmt.Errorf("podhook needs a directory for its state: %w: set PODHOOK_STATE_DIR to a writable directory outside the work directory", err)
	}
	return nil
}

func (d Dir) jobFile() string { return d.Path("job.json") }

// Save replaces the job's state atomically.
func (d Dir) Save(job Job) error {
	job.Format, job.Version = format, version.String()
	data, err := json.Marshal(job)
	if err == nil {
		err = os.WriteFile(d.jobFile()+".new", data, 0o600)
	}
	if err == nil {
		err = os.Rename(d.jobFile()+".new", d.jobFile())
	}
	if err != nil {
		return fmt.Errorf("saving the job's state: %w", err)
	}
	return nil
}

// Load returns what Save wrote, or ErrNoJob.
func (d Dir) Load() (*Job, error) {
	var job Job
	data, err := os.ReadFile(d.jobFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoJob
	}
	if err == nil {
		err = json.Unmarshal(data, &job)
	}
	if job.Format != 0 && job.Format != format {
		return nil, fmt.Errorf("this job was started by podhook %s, whose state podhook %s cannot read: run the job again", job.Version, version.String())
	}
	if err != nil {
		return nil, fmt.Errorf("reading the job's state: %w", err)
	}
	return &job, nil
}

// Forget undoes Save, and leaves the directory's other files.
func (d Dir) Forget() error { return os.RemoveAll(d.jobFile()) }
