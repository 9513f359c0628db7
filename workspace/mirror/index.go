package mirror

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// An index is one side's persistent state for one tree and one peer. Each
// method journals its change, and opening an index replays the journal from its
// last checkpoint. The caller must ensure exclusive access.
type index struct {
	baseline
	path string
	log  *journal
	// records counts the journal records since the last checkpoint.
	records   int
	replaying bool
	// spool is for the lists of changes of whoever has the index open.
	spool *spool

	// pair identifies this client and server pair, and is part of staged file
	// names. The client sends it, and the next serial, in its requests.
	pair, serial uint64
	notes        map[note]string

	// The journal has, from offset sentAt on, the sent changes of transfer sentSerial. They
	// wait for the peer to report how many arrived. sentSerial is zero if none do.
	sentSerial   uint64
	sentAt, sent int64
	// received is the cursor to report to the peer, without the partial file.
	received cursor
	// intent is a change that may have been partially applied.
	intent *change
}

const (
	recPair      recordType = iota + 1 // pair, serial
	recPages                           // the baseline's pages
	recSet                             // change
	recNote                            // topic, path, value
	recSending                         // serial
	recSent                            // change
	recCommitted                       // count
	recReceived                        // cursor
	recIntent                          // change
	recCounted                         // nothing
	recApplied                         // change
	recPage                            // changes
)

// A note is the key of a metadata value for a path, or for the tree if the path
// is empty.
type note struct {
	topic topic
	path  string
}

type topic uint8

const (
	notePushed     topic = iota + 1 // a Push has completed
	noteActionSent                  // an action was sent; the value is its fingerprint
	noteHeavy                       // a directory was heavy; the value is its fingerprint
	noteReported                    // a path was reported as skipped; the value is the reason
	noteFetched                     // Fetch wrote a path without updating the server's index
	noteStaging                     // the value is the directory of a staged file, plus "/"
	notePartial                     // the value is the path of a partly received file
	noteUnlocked                    // a directory is temporarily writable; the value is its mode
	// The path of these two is the pattern of an Include that a symlink has added.
	noteLinkTarget
	noteLinkTargetFollowed
	noteNotIncluded // a path was reported in Report.NotIncluded
	notePulled      // the value is the serial of the last Pull request that was completed
	noteTop         // the value is topFingerprint when the tree last had nothing to push
)

// stateName derives a state file name from identifying strings.
func stateName(identity ...string) string {
	return fmt.Sprintf("v%d-%016x", version, xxhash.Sum64String(strings.Join(identity, "\x00")))
}

// useIndex opens the index at path, runs work and closes the index.
func useIndex(path string, work func(*index) error) error {
	x, err := openIndex(path)
	if err != nil {
		return err
	}
	err = work(x)
	return cmp.Or(err, x.close())
}

func openIndex(path string) (*index, error) {
	log, err := openJournal(path)
	if err != nil {
		return nil, err
	}
	x := &index{path: path, log: log, notes: map[note]string{}, replaying: true, spool: &spool{dir: filepath.Dir(path)}}
	x.table.log, x.edits = log, map[string]map[string]entry{}
	log.replay(log.live, x.replay)
	if x.replaying = false; log.err != nil {
		return nil, log.close()
	}
	if x.pair == 0 {
		x.pair = rand.Uint64() | 1
		x.setSerial(0)
	}
	return x, nil
}

func (x *index) replay(t recordType, d *decoder, at span) {
	switch t {
	case recPages:
		x.table.pages = d.pages()
		clear(x.edits)
	case recPair:
		x.pair = d.uint()
		x.setSerial(d.uint())
	case recSet:
		x.set(d.change())
	case recNote:
		x.setNote(note{topic(d.uint()), d.string()}, d.string())
	case recSending:
		x.beginSend(d.uint())
		x.sentAt = at.end()
	case recSent:
		x.addSent(d.change())
	case recCommitted:
		x.commitSent(cursor{serial: x.sentSerial, count: d.int()}, nil)
	case recReceived:
		x.setReceived(d.cursor())
	case recIntent:
		x.intend(d.change())
	case recCounted:
		x.counted()
	case recApplied:
		x.applied(d.change())
	}
}

// record logs a record, unless it is being replayed.
func (x *index) record(t recordType, fill func(*journal)) {
	x.records++
	if !x.replaying {
		x.log.begin(t)
		fill(x.log)
		x.log.end()
	}
}

func (x *index) setSerial(serial uint64) {
	x.record(recPair, func(j *journal) { j.uint(x.pair); j.uint(serial) })
	x.serial = serial
}

func (x *index) set(c change) {
	x.record(recSet, func(j *journal) { j.change(c) })
	x.put(c)
	x.intent = nil
}

// setNote removes the note if value is empty.
func (x *index) setNote(n note, value string) {
	if x.notes[n] == value {
		return
	}
	x.recordNote(n, value)
	if x.notes[n] = value; value == "" {
		delete(x.notes, n)
	}
}

func (x *index) recordNote(n note, value string) {
	x.record(recNote, func(j *journal) { j.uint(uint64(n.topic)); j.string(n.path); j.string(value) })
}

func (x *index) beginSend(serial uint64) {
	x.record(recSending, func(j *journal) { j.uint(serial) })
	x.sentSerial, x.sentAt, x.sent = serial, x.log.size(), 0
}

// addSent journals c. The record must be written before the peer receives all of c.
func (x *index) addSent(c change) {
	x.record(recSent, func(j *journal) { j.change(c) })
	x.sent++
}

// commitSent moves the changes that the peer has received into the baseline, adds them
// to report, and returns their number. The next scan finds the others again.
func (x *index) commitSent(peer cursor, report *reporter) (arrived int64) {
	if x.sentSerial == 0 {
		return 0
	}
	if peer.serial == x.sentSerial {
		arrived = min(peer.count, x.sent)
	}
	x.record(recCommitted, func(j *journal) { j.int(arrived) })
	if left := arrived; x.log.sync() == nil && left > 0 {
		x.log.replay(x.sentAt, func(t recordType, d *decoder, _ span) {
			if t == recSent && left > 0 {
				c := d.change()
				x.put(c)
				report.count(c)
				left--
			}
		})
	}
	x.sentSerial, x.sent = 0, 0
	return arrived
}

func (x *index) setReceived(c cursor) {
	x.record(recReceived, func(j *journal) { j.cursor(c) })
	x.received = c
}

// intend journals a change that is about to be made. The record must be written
// before the tree is modified. set, counted and applied each clear the intent.
func (x *index) intend(c change) {
	x.record(recIntent, func(j *journal) { j.change(c) })
	x.intent = &c
}

// counted records a received change that did not alter the baseline.
func (x *index) counted() {
	x.record(recCounted, func(*journal) {})
	x.received.count++
	x.intent = nil
}

// applied records a received change, with its state on this side.
func (x *index) applied(c change) {
	x.record(recApplied, func(j *journal) { j.change(c) })
	x.put(c)
	x.received.count++
	x.intent = nil
}

// failure returns the first error of the index file or the spool. What has been read from
// either since then may be incomplete.
func (x *index) failure() error { return cmp.Or(x.log.sync(), x.spool.failure()) }

// maxRecords is how many records, apart from those of a checkpoint, are quick to replay.
const maxRecords = 128

func (x *index) close() error {
	x.spool.close()
	if x.sentSerial != 0 || x.intent != nil || x.records <= maxRecords+len(x.notes) {
		return x.log.close()
	}
	x.merge()
	x.checkpoint()
	used := int64(0)
	for _, p := range x.table.pages {
		used += p.size
	}
	// If the compaction fails the file is still correct, only larger.
	temp := x.path + ".new"
	compacted := x.log.sync() == nil && x.log.size() > 3*used+1<<20 && x.compactTo(temp) == nil
	err := x.log.close()
	if !compacted || err != nil || os.Rename(temp, x.path) != nil {
		_ = os.Remove(temp)
	}
	return err
}

// checkpoint journals the whole state, which must have no edits, so that no earlier record
// need be replayed.
func (x *index) checkpoint() {
	start := x.log.size()
	x.record(recPages, func(j *journal) { j.pages(x.table.pages) })
	for n, value := range x.notes {
		x.recordNote(n, value)
	}
	x.setSerial(x.serial)
	x.setReceived(x.received)
	x.log.replayFrom(start)
}

// compactTo writes a new index file that has only the pages and a checkpoint.
func (x *index) compactTo(path string) error {
	_ = os.Remove(path) // left by a killed process
	log, err := openJournal(path)
	if err != nil {
		return err
	}
	w := pageWriter{log: log}
	w.addAll(x.table.from(change{}))
	w.flush()
	compact := index{log: log, pair: x.pair, serial: x.serial, notes: x.notes, received: x.received}
	compact.table.pages = w.pages
	compact.checkpoint()
	return cmp.Or(log.close(), x.log.err)
}
