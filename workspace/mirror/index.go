package mirror

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// An index is one side's persistent state for one tree and one peer. Each
// method journals its change, and opening an index replays the journal. The
// caller must ensure exclusive access.
type index struct {
	baseline
	path string
	log  *journal
	// records counts the journal records that compaction would merge into the
	// listings.
	records int

	// pair identifies this client and server pair, and is part of staged file
	// names. The client sends it, and the next serial, in its requests.
	pair, serial uint64
	notes        map[note]string

	// sent holds the changes of transfer sentSerial until the peer reports how
	// many arrived. sentSerial is zero if no changes are unacknowledged.
	sentSerial uint64
	sent       []change
	// received is the cursor to report to the peer, without the partial file.
	received cursor
	// intent is a change that may have been partially applied.
	intent *change
}

const (
	recPair      recordType = iota + 1 // pair, serial
	recListing                         // directory, listing
	recSet                             // change
	recNote                            // topic, path, value
	recSending                         // serial
	recSent                            // change
	recCommitted                       // count
	recReceived                        // cursor
	recIntent                          // change
	recCounted                         // nothing
	recApplied                         // change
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
	x := &index{baseline: newBaseline(), path: path, notes: map[note]string{}}
	var err error
	if x.log, err = openJournal(path, x.replay); err != nil {
		return nil, err
	}
	if x.pair == 0 {
		x.pair = rand.Uint64() | 1
		x.setSerial(0)
	}
	return x, nil
}

func (x *index) replay(t recordType, d *decoder) {
	switch t {
	case recListing:
		dir := d.string()
		x.listings[dir] = d.buf
	case recPair:
		x.pair = d.uint()
		x.setSerial(d.uint())
	case recSet:
		x.set(d.change())
	case recNote:
		x.setNote(note{topic(d.uint()), d.string()}, d.string())
	case recSending:
		x.beginSend(d.uint(), nil)
	case recSent:
		x.addSent(d.change())
	case recCommitted:
		x.commitSent(cursor{serial: x.sentSerial, count: d.int()})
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
	if x.log != nil {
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

// beginSend starts a transfer, and reuses buf to hold its changes.
func (x *index) beginSend(serial uint64, buf []change) {
	x.record(recSending, func(j *journal) { j.uint(serial) })
	x.sentSerial, x.sent = serial, buf[:0]
}

// addSent journals c. The record must be written before the peer receives all of c.
func (x *index) addSent(c change) {
	x.record(recSent, func(j *journal) { j.change(c) })
	x.sent = append(x.sent, c)
}

// commitSent moves the changes that the peer has received into the baseline,
// and returns them. The next scan finds the others again.
func (x *index) commitSent(peer cursor) []change {
	if x.sentSerial == 0 {
		return nil
	}
	var arrived []change
	if peer.serial == x.sentSerial {
		arrived = x.sent[:min(peer.count, int64(len(x.sent)))]
	}
	x.record(recCommitted, func(j *journal) { j.int(int64(len(arrived))) })
	for _, c := range arrived {
		x.put(c)
	}
	x.sentSerial, x.sent = 0, nil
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

// close compacts the journal if replaying it would take a significant fraction
// of a scan.
func (x *index) close() error {
	if err := x.log.close(); err != nil {
		return err
	}
	if x.sentSerial == 0 && x.intent == nil && x.records > 256+len(x.notes)+len(x.listings)/4 {
		// If this fails the journal is still correct, only slower to read.
		temp := x.path + ".new"
		if x.snapshot(temp) != nil || os.Rename(temp, x.path) != nil {
			_ = os.Remove(temp)
		}
	}
	return nil
}

func (x *index) snapshot(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	x.log = &journal{file: file}
	x.merge()
	for dir, l := range x.listings {
		x.record(recListing, func(j *journal) { j.string(dir); j.buf = append(j.buf, l...) })
	}
	for n, value := range x.notes {
		x.recordNote(n, value)
	}
	x.setSerial(x.serial)
	x.setReceived(x.received)
	return x.log.close()
}
