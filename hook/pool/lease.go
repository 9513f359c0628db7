package pool

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/placement"
)

// maxFailures is the number of jobs in a row that a PVC may fail before it is deleted.
const maxFailures = 2

// Lease is one job's use of a PVC. It is stored with the job's state.
type Lease struct {
	Pool  string `json:"pool"`
	PVC   string `json:"pvc"`
	Index int    `json:"index"`
	// Bytes is the PVC's capacity.
	Bytes   int64    `json:"bytes"`
	Volumes []Leased `json:"volumes"`
	// Bound is set if the PVC had a volume when it was taken. Node can mount that, if it is set.
	Bound bool   `json:"bound,omitempty"`
	Node  string `json:"node,omitempty"`
	// Prepare is set if the pod must run wire.PoolPrepare, and Wipe is for that.
	Prepare bool `json:"prepare,omitempty"`
	Wipe    bool `json:"wipe,omitempty"`
	// Record and Version are as this job last wrote them.
	Record  Record `json:"record"`
	Version string `json:"version"`
}

// Leased is a volume on a leased PVC.
type Leased struct {
	Volume
	Content
	// Hit is set if the content is an earlier job's.
	Hit bool `json:"hit,omitempty"`
}

// Dirs returns the PVC's directories that are worth keeping: those of other jobs, and those
// of this job's volumes that include selects.
func (l *Lease) Dirs(include func(Leased) bool) (dirs []string) {
	for _, key := range slices.Sorted(maps.Keys(l.Record.Volumes)) {
		dirs = append(dirs, l.Record.Volumes[key].Dir)
	}
	for _, v := range l.Volumes {
		if include(v) {
			dirs = append(dirs, v.Dir)
		}
	}
	return dirs
}

// Renew extends the reservation if it is not recent. Call it before each attempt to create the pod.
func (l *Lease) Renew(ctx context.Context, client *kube.Client) error {
	if time.Since(l.Record.LastUsed) < reservation/10 {
		return nil
	}
	record := l.Record
	record.LastUsed = time.Now()
	return l.write(ctx, client, record)
}

// Confirm checks that the PVC is still the job's, once the pod exists. After an error the job
// must not use that pod.
func (l *Lease) Confirm(ctx context.Context, client *kube.Client) error {
	if l.Bound {
		return l.EndReservation(ctx, client)
	}
	// A write would conflict with those of the scheduler and the provisioner, which then back off.
	pvc, err := client.PVCs().Get(ctx, l.PVC)
	if err == nil && pvc.Annotations[versionAnnotation] != l.Version {
		return errTaken
	}
	return explain("get", err)
}

// EndReservation does what Confirm has left undone. Call it once the pod runs.
func (l *Lease) EndReservation(ctx context.Context, client *kube.Client) error {
	if !l.Record.Reserved {
		return nil
	}
	record := l.Record
	record.Reserved = false
	return l.write(ctx, client, record)
}

// Cancel gives back a PVC on which no step has run, with the content that it had. If the PVC
// is to blame, jobs avoid it for a while, and after maxFailures it is deleted.
func (l *Lease) Cancel(ctx context.Context, client *kube.Client, blamed bool) error {
	record := l.recordWith(func(v Leased) bool { return v.Hit })
	if blamed {
		record.Failures++
	} else if !l.Prepare {
		record.State = Ready
	}
	return l.release(ctx, client, record)
}

// Outcome is how a job has left its PVC.
type Outcome struct {
	// Node ran the pod, which had Placement.
	Node      string
	Placement placement.Constraints
	// Killed is set if a step may have been stopped while it was writing.
	Killed bool
	// Usage is nil if the PVC could not be inspected.
	Usage *wire.PoolUsage
}

// Return gives back the PVC after a job. It is free once the pod is gone. The error says why
// the job's content is not kept.
func (l *Lease) Return(ctx context.Context, client *kube.Client, outcome Outcome) error {
	record, discarded := l.recordAfter(outcome)
	return cmp.Or(discarded, l.release(ctx, client, record))
}

func (l *Lease) recordAfter(outcome Outcome) (_ Record, discarded error) {
	usage := outcome.Usage
	record := l.recordWith(func(v Leased) bool { return v.Keep && !outcome.Killed && usage != nil })
	record.State, record.Failures = Unchecked, 0
	if record.Node, record.Placement = outcome.Node, outcome.Placement; l.Node == outcome.Node {
		record.Placement = l.Record.Placement.Merge(outcome.Placement)
	}
	if outcome.Killed {
		discarded = errors.New("a step was cancelled, killed or lost, and may have left partial files")
	}
	if usage == nil {
		return record, cmp.Or(discarded, errors.New("the PVC could not be inspected"))
	}
	var total int64
	for key, content := range record.Volumes {
		if size, measured := usage.Sizes[content.Dir]; measured {
			content.Bytes = size.Bytes
		}
		record.Volumes[key], total = content, total+content.Bytes
	}
	// A provisioner of directories does not enforce the size, and the file system is the node's.
	ownFileSystem := usage.FileSystemBytes/2 < l.Bytes
	switch {
	case ownFileSystem && usage.NearlyFull, total >= l.Bytes/100*wire.PoolFullPercent:
		record.State, record.Volumes = Unsafe, nil
		discarded = fmt.Errorf("it is over %d%% full, so the next job empties it: cache less, or raise pools.%s.size", wire.PoolFullPercent, l.Pool)
	case usage.StorageError != "":
		record.State, record.Volumes, record.Failures = Unsafe, nil, maxFailures
		discarded = fmt.Errorf("it cannot be written (%.200q), and is deleted", usage.StorageError)
	case usage.Empty:
		record.State = Empty
	default:
		record.State = Ready
	}
	return record, discarded
}

// recordWith returns the Record for the end of the lease, with those of the job's volumes that keep selects.
func (l *Lease) recordWith(keep func(Leased) bool) Record {
	record := l.Record
	record.Reserved, record.LastUsed, record.Volumes = false, time.Now(), map[string]Content{}
	maps.Copy(record.Volumes, l.Record.Volumes)
	for _, v := range l.Volumes {
		if keep(v) {
			record.Volumes[v.Key] = v.Content
		}
	}
	return record
}

// release writes the last Record of a lease, or deletes a PVC that has failed too often.
func (l *Lease) release(ctx context.Context, client *kube.Client, record Record) error {
	if record.Failures >= maxFailures {
		if pvc, err := client.PVCs().Get(ctx, l.PVC); err == nil && pvc.Annotations[versionAnnotation] == l.Version {
			if deleted, _ := deleteUnchanged(ctx, client, pvc); deleted { // otherwise the Record keeps jobs away
				return nil
			}
		}
	}
	return l.write(ctx, client, record)
}

// write replaces the PVC's Record, if that is still the one with l.Version.
func (l *Lease) write(ctx context.Context, client *kube.Client, record Record) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	path := func(key string) string { return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1") }
	version := rand.Text()
	pvc, err := client.PVCs().Patch(ctx, l.PVC, []kube.PatchOperation{
		{Op: "test", Path: path(versionAnnotation), Value: l.Version},
		{Op: "add", Path: path(versionAnnotation), Value: version},
		{Op: "add", Path: path(recordAnnotation), Value: string(text)},
	})
	verb := "patch"
	if refusal := err; apierrors.IsInvalid(refusal) { // the test fails too if an earlier attempt's reply was lost
		verb = "get"
		if pvc, err = client.PVCs().Get(ctx, l.PVC); err == nil && pvc.Annotations[versionAnnotation] == l.Version {
			return explain("patch", refusal) // by an admission policy
		}
	}
	switch {
	case apierrors.IsNotFound(err), err == nil && (pvc.Annotations[versionAnnotation] != version || pvc.DeletionTimestamp != nil):
		return errTaken
	case err != nil:
		return explain(verb, err)
	}
	l.Record, l.Version = record, version
	return nil
}
