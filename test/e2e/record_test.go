package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/runner/relay"
)

// jobRecord has the keys that operators are promised.
type jobRecord struct {
	Time         time.Time          `json:"time"`
	Message      string             `json:"msg"`
	Version      string             `json:"version"`
	Namespace    string             `json:"namespace"`
	Pod          string             `json:"pod"`
	Node         string             `json:"node"`
	Trace        map[string]string  `json:"trace"`
	Strategy     string             `json:"strategy"`
	FellBackFrom string             `json:"fellBackFrom"`
	Seconds      float64            `json:"seconds"`
	PhaseSeconds map[string]float64 `json:"phaseSeconds"`

	Steps         int      `json:"steps"`
	BytesSent     int64    `json:"bytesSent"`
	BytesReceived int64    `json:"bytesReceived"`
	Reconnects    int      `json:"reconnects"`
	Transport     string   `json:"transport"`
	Fallbacks     int      `json:"fallbacks"`
	Findings      []string `json:"findings"`
	Fault         string   `json:"fault"`
	PodFailed     bool     `json:"podFailed"`
	Action        bool     `json:"action"`

	Usage   usageRecord    `json:"usage"`
	Volumes []volumeRecord `json:"volumes"`
}

type volumeRecord struct {
	Name       string `json:"name"`
	Pool       string `json:"pool"`
	PVC        string `json:"pvc"`
	Result     string `json:"result"`
	Bytes      int64  `json:"bytes"`
	BytesAtEnd int64  `json:"bytesAtEnd"`
	Kept       bool   `json:"kept"`
}

type usageRecord struct {
	PeakMemoryBytes  int64   `json:"peakMemoryBytes"`
	MemoryLimitBytes int64   `json:"memoryLimitBytes"`
	CPUSeconds       float64 `json:"cpuSeconds"`
	CPULimit         float64 `json:"cpuLimit"`
	ThrottledSeconds float64 `json:"throttledSeconds"`
	ThrottledPercent float64 `json:"throttledPercent"`
	WorkspaceBytes   int64   `json:"workspaceBytes"`
	WorkspaceFiles   int64   `json:"workspaceFiles"`
	WaitSeconds      float64 `json:"waitSeconds"`
	CopySeconds      float64 `json:"copySeconds"`
	Incomplete       bool    `json:"incomplete"`
}

func (r jobRecord) lastFinding() string {
	if len(r.Findings) == 0 {
		return ""
	}
	return r.Findings[len(r.Findings)-1]
}

// lastRecord reads the runner container's log, as a log collector does. It wants one record for each job so far.
func (r *testRunner) lastRecord(t *testing.T, jobs int) jobRecord {
	t.Helper()
	var records []jobRecord
	eventually(t, "the runner's log has the record", func(ctx context.Context) (bool, error) {
		log, err := r.Pods.GetLogs(r.Pod.Name, &corev1.PodLogOptions{Container: "runner"}).DoRaw(ctx)
		records = nil
		for line := range bytes.Lines(log) {
			var record jobRecord
			if bytes.Contains(line, []byte(`"msg":"podhook job"`)) {
				check(t, json.Unmarshal(line, &record))
				records = append(records, record)
			}
		}
		return len(records) >= jobs, err
	})
	equal(t, "records", len(records), jobs)
	return records[len(records)-1]
}

func TestRecord(t *testing.T) {
	t.Parallel()
	r := startRunner(t, harness.Options{Storage: harness.Copy})
	const size = 1 << 20

	job := debianJob()
	job.Hook = r.throughRelay(t)
	j := r.startJob(t, job)
	node := j.pod(t).Spec.NodeName
	j.shell(t, "head -c 1M /dev/urandom > in")
	j.run(t, "test -s in; head -c 1M /dev/urandom > out")
	block, open := j.gate(t)
	call := j.start(t, "echo ready; "+block)
	check(t, call.WaitFor("ready"))
	_, err := r.Cut(guard(t), relay.Drop)
	check(t, err)
	open()
	pass(t, call)
	wantAbsent(t, j.finish(t).Output(), "podhook job")

	got := r.lastRecord(t, 1)
	equal(t, "the record", got, jobRecord{
		Message: "podhook job", Namespace: r.Namespace, Pod: jobPod, Node: node, Strategy: "copy", Steps: 2, Reconnects: 1, Transport: "exec",
		// These vary, and are checked below. A busy node may add a finding.
		Time: got.Time, Version: got.Version, Trace: got.Trace, Seconds: got.Seconds, PhaseSeconds: got.PhaseSeconds,
		BytesSent: got.BytesSent, BytesReceived: got.BytesReceived, Findings: got.Findings, Usage: got.Usage,
	})
	equal(t, "repository", got.Trace["repository"], "acme/app")
	var phases float64
	for _, seconds := range got.PhaseSeconds {
		phases += seconds
	}
	if got.Time.IsZero() || got.Version == "" || got.Findings == nil || got.PhaseSeconds["pulling"] == 0 || phases > got.Seconds {
		t.Errorf("the record's time, version, findings or phases are wrong: %+v", got)
	}
	if min(got.BytesSent, got.BytesReceived) < size || max(got.BytesSent, got.BytesReceived) > 2*size {
		t.Errorf("%d bytes sent and %d received, want about %d each", got.BytesSent, got.BytesReceived, size)
	}

	j = r.startJob(t, debianJob())
	wantExit(t, outcome(t, j.start(t, "exit 3")), 3)
	j.finish(t)
	got = r.lastRecord(t, 2)
	equal(t, "a failed step's fault", got.Fault, "job")
	equal(t, "its steps and reconnects", []int{got.Steps, got.Reconnects}, []int{1, 0})

	r.failedStart(t, r.configured(t, debianJob(), "%s", podSpec("%s", withPVC("nowhere"))), "[claim-missing]")
	got = r.lastRecord(t, 3)
	equal(t, "a failed start's finding and fault", []string{got.lastFinding(), got.Fault}, []string{"claim-missing", "infrastructure"})

	job = debianJob()
	job.Hook = r.withFile(t, "PODHOOK_CONFIG", "{version: 1, allow: {images: []}}")
	r.failedStart(t, job, "allow.images")
	got = r.lastRecord(t, 4)
	equal(t, "a refused job's pod, fault and repository", []string{got.Pod, got.Fault, got.Trace["repository"]}, []string{"", "job", "acme/app"})
}
