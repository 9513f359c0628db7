package state

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/job/usage"
	"github.com/podhook/podhook/hook/version"
	"github.com/podhook/podhook/workspace"
)

// Stats are the counters and failures of one call, or of a whole job.
type Stats struct {
	Steps         int             `json:"steps"`
	BytesSent     int64           `json:"bytesSent"`
	BytesReceived int64           `json:"bytesReceived"`
	Reconnects    int             `json:"reconnects"`
	Findings      []diagnose.Code `json:"findings"`
	// Transport is that of the last connection to an agent, and Fallbacks counts how often a
	// direct path that had worked was given up for exec.
	Transport string `json:"transport,omitempty"`
	Fallbacks int    `json:"fallbacks,omitempty"`
	// Fault is empty unless something failed.
	Fault     diagnose.Fault `json:"fault,omitempty"`
	Cancelled bool           `json:"cancelled,omitempty"`
	// PodFailed is set if the pod never became ready, or it or its container was lost.
	PodFailed bool `json:"podFailed,omitempty"`
	// StepKilled is set if a step's process was killed, or stopped after its call was lost.
	StepKilled bool `json:"stepKilled,omitempty"`
	// Usage is replaced by its summary in a Record.
	Usage usage.Totals `json:"usage,omitzero"`
}

// Fail counts a failure. A nil error stands for a command that exited non-zero.
func (s *Stats) Fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		s.Cancelled = true
		return
	}
	failure := Stats{Fault: fault.Of(err)}
	if finding, ok := fault.Finding(err); ok {
		failure.Findings = []diagnose.Code{finding.Code}
	}
	s.add(failure)
}

func (s *Stats) add(other Stats) {
	s.Steps += other.Steps
	s.BytesSent += other.BytesSent
	s.BytesReceived += other.BytesReceived
	s.Reconnects += other.Reconnects
	s.Transport = cmp.Or(other.Transport, s.Transport)
	s.Fallbacks += other.Fallbacks
	for _, code := range other.Findings {
		if !slices.Contains(s.Findings, code) {
			s.Findings = append(s.Findings, code)
		}
	}
	s.Fault = cmp.Or(s.Fault, other.Fault) // later failures tend to follow from the first
	s.Cancelled = s.Cancelled || other.Cancelled
	s.PodFailed = s.PodFailed || other.PodFailed
	s.StepKilled = s.StepKilled || other.StepKilled
	s.Usage.Add(other.Usage)
}

func (d Dir) statsFile() string { return d.Path("tally.jsonl") }

// AddStats needs no lock, since an append is atomic. It ignores errors, so that no job
// fails over statistics.
func (d Dir) AddStats(stats Stats) { _ = appendJSON(d.statsFile(), stats) }

// Stats returns the sum of all that AddStats was given.
func (d Dir) Stats() (total Stats) {
	data, _ := os.ReadFile(d.statsFile())
	for line := range bytes.Lines(data) {
		var stats Stats
		if json.Unmarshal(line, &stats) == nil {
			total.add(stats)
		}
	}
	return total
}

// Record is the line of JSON that operators get for each job. Its keys do not change.
type Record struct {
	Time         time.Time                  `json:"time"`
	Message      string                     `json:"msg"`
	Version      string                     `json:"version"`
	Namespace    string                     `json:"namespace"`
	Pod          string                     `json:"pod"`
	Node         string                     `json:"node,omitempty"`
	Trace        map[string]string          `json:"trace,omitempty"`
	Strategy     workspace.Kind             `json:"strategy"`
	FellBackFrom workspace.Kind             `json:"fellBackFrom,omitempty"`
	Seconds      float64                    `json:"seconds"`
	PhaseSeconds map[diagnose.Phase]float64 `json:"phaseSeconds"`
	// Action marks the record of one action, in a job that has no pod of its own.
	Action bool `json:"action,omitempty"`
	// Volumes lists those that are configured to come from a pool.
	Volumes []Volume `json:"volumes,omitempty"`
	// Usage is nil for a job that had no pod.
	Usage *usage.Summary `json:"usage,omitempty"`
	Stats
}

// NewRecord returns the record of a job that ends now.
func NewRecord(namespace string, job *Job, stats Stats) Record {
	stats.Findings = append([]diagnose.Code{}, stats.Findings...) // [] rather than null
	phases := map[diagnose.Phase]float64{}
	maps.Copy(phases, job.Phases)
	var summary *usage.Summary
	if job.Pod != "" {
		summary = new(stats.Usage.Summary(job.WaitSeconds()))
	}
	return Record{
		Time: time.Now().UTC(), Message: "podhook job", Version: version.String(),
		Namespace: namespace, Pod: job.Pod, Node: job.Node, Trace: job.Trace,
		Strategy: job.Plan.Kind, FellBackFrom: job.FellBackFrom, Volumes: job.Volumes,
		Seconds: math.Round(time.Since(job.Began).Seconds()*1000) / 1000, PhaseSeconds: phases, Usage: summary, Stats: stats,
	}
}

// AppendTo adds the record to a file.
func (r Record) AppendTo(path string) error { return appendJSON(path, r) }

func appendJSON[T Stats | Record](path string, value T) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(value), file.Close())
}
