package mirror

import (
	"cmp"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	maxListed            = 1000
	defaultProgressEvery = 2 * time.Second
)

// A reporter collects the [Report] and [Progress] of one operation. It is safe
// for concurrent use. Receivers on the server use a nil reporter.
type reporter struct {
	stop     func()
	finished func(Report, error)

	mu     sync.Mutex
	report Report
	meters []*meter
}

func (c *Client) newReporter() *reporter {
	r := &reporter{stop: func() {}, finished: c.Finished}
	if c.Progress == nil {
		return r
	}
	var ticking sync.WaitGroup
	done := make(chan struct{})
	ticking.Go(func() {
		ticker := time.NewTicker(cmp.Or(max(c.ProgressEvery, 0), defaultProgressEvery))
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				c.Progress(r.progress())
			}
		}
	})
	r.stop = func() { close(done); ticking.Wait() }
	return r
}

// finish is called once, when no more work is running.
func (r *reporter) finish(err error) (Report, error) {
	r.stop()
	if r.finished != nil {
		r.finished(r.report, err)
	}
	return r.report, err
}

func (r *reporter) update(change func(*Report)) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		change(&r.report)
	}
}

func (r *reporter) count(c change) {
	r.update(func(report *Report) { report.add(c.kind, c.size) })
}

func (r *Report) add(k kind, size int64) {
	switch k {
	case kindNone:
		r.Deleted++
	case kindLink:
		r.Files++
	case kindFile:
		r.Files++
		r.Bytes += size
	}
}

// left adds l to the report, and returns false if the list is full.
func (r *reporter) left(l Skipped) (listed bool) {
	r.update(func(report *Report) {
		if listed = len(report.Skipped) < maxListed; listed {
			report.Skipped = append(report.Skipped, l)
		}
	})
	return listed
}

// leftOnce lists l unless an earlier operation on the index did.
func (r *reporter) leftOnce(x *index, l Skipped) {
	if n, reason := (note{noteReported, l.Path}), strconv.Itoa(int(l.Reason)); x.notes[n] != reason && r.left(l) {
		x.setNote(n, reason)
	}
}

func (r *reporter) notIncludedOnce(x *index, l Skipped) {
	r.update(func(report *Report) {
		if n := (note{noteNotIncluded, l.Path}); x.notes[n] == "" && len(report.NotIncluded) < maxListed {
			report.NotIncluded = append(report.NotIncluded, l)
			x.setNote(n, "yes")
		}
	})
}

func (r *reporter) conflict(path string) {
	r.update(func(report *Report) {
		if len(report.Conflicts) < maxListed && !slices.Contains(report.Conflicts, path) {
			report.Conflicts = append(report.Conflicts, path)
		}
	})
}

func (r *reporter) newMeter() *meter {
	m := new(meter)
	r.update(func(*Report) { r.meters = append(r.meters, m) })
	return m
}

func (r *reporter) progress() Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	var sum Progress
	for _, m := range r.meters {
		m.mu.Lock()
		sum.TotalFiles += m.total.TotalFiles
		sum.TotalBytes += m.total.TotalBytes
		sum.Files += m.total.TotalFiles - max(m.files, 0)
		sum.Bytes += m.total.TotalBytes - max(m.bytes, 0)
		sum.LargestDirs = heaviest(append(sum.LargestDirs, m.total.LargestDirs...))
		m.mu.Unlock()
	}
	return sum
}

// A meter tracks the progress of one tree's transfer across retries. A nil
// meter does nothing.
type meter struct {
	mu    sync.Mutex
	total Progress
	// files and bytes remain to be transferred.
	files int
	bytes int64
}

// planned starts an attempt, whose plan covers only what earlier attempts did
// not transfer.
func (m *meter) planned(p Progress) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files, m.bytes = p.TotalFiles, p.TotalBytes
	m.total.TotalFiles, m.total.TotalBytes = max(m.total.TotalFiles, m.files), max(m.total.TotalBytes, m.bytes)
	if m.total.LargestDirs == nil {
		m.total.LargestDirs = p.LargestDirs
	}
}

func (m *meter) moved(files int, bytes int64) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files -= files
	m.bytes -= bytes
}
