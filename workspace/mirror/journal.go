package mirror

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
)

// A journal is a file to which checksummed records are appended:
//
//	length (4) | checksum (4) | type (1) | body
//
// It starts with the offset (8) of the first record that is still to be replayed.
//
// It survives a killed process but not a machine crash. A crash ends the job
// anyway, so the journal never calls fsync.
type journal struct {
	encoder // records not yet written
	file    *os.File
	// live is the offset at which a replay starts, and written the file's size.
	live, written int64
	start         int // of the open record
	err           error
}

type recordType uint8

// A span is a range of a file.
type span struct{ offset, size int64 }

func (s span) end() int64 { return s.offset + s.size }

const (
	journalHeader = 8
	recordHeader  = 8
	journalBuffer = 64 << 10
)

var errDamaged = errors.New("the copy's index is damaged")

// openJournal drops an incomplete record at the end.
func openJournal(path string) (*journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fileError(path, err)
	}
	j := &journal{file: file}
	if err := j.findEnd(); err != nil {
		_ = file.Close()
		return nil, fileError(path, err)
	}
	return j, nil
}

func (j *journal) findEnd() error {
	size, err := j.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	var header [journalHeader]byte
	if _, err := j.file.ReadAt(header[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if j.live = max(int64(binary.LittleEndian.Uint64(header[:])), journalHeader); j.live > max(size, journalHeader) {
		return errDamaged
	}
	j.written = size
	if j.written = j.replay(j.live, func(recordType, *decoder, span) {}); j.written < size && j.err == nil {
		return j.file.Truncate(j.written)
	}
	return j.err
}

// replay passes visit each complete record that has been written from offset on, and
// returns where they end. The record's buffer is reused.
func (j *journal) replay(offset int64, visit func(recordType, *decoder, span)) int64 {
	end := j.written
	if offset >= end {
		return offset
	}
	in := bufio.NewReaderSize(io.NewSectionReader(j.file, offset, end-offset), int(min(end-offset, journalBuffer)))
	var d decoder
	for record := make([]byte, recordHeader, 512); end-offset > recordHeader; {
		_, err := io.ReadFull(in, record[:recordHeader])
		size := recordHeader + int64(binary.LittleEndian.Uint32(record))
		if err == nil && size <= end-offset {
			record = slices.Grow(record[:recordHeader], int(size))[:size]
			_, err = io.ReadFull(in, record[recordHeader:])
		}
		if j.fail(err); err != nil || size > end-offset || !validRecord(record) {
			break
		}
		d = decoder{buf: record[recordHeader+1:]}
		visit(recordType(record[recordHeader]), &d, span{offset, size})
		offset += size
	}
	return offset
}

func validRecord(record []byte) bool {
	return len(record) > recordHeader && checksum(record[recordHeader:]) == binary.LittleEndian.Uint32(record[4:])
}

// readRecord returns the body of a record that has been written, or nil after an error.
func (j *journal) readRecord(at span) []byte {
	record := make([]byte, at.size)
	if _, err := j.file.ReadAt(record, at.offset); err != nil || !validRecord(record) {
		j.fail(cmp.Or(err, errDamaged))
		return nil
	}
	return record[recordHeader+1:]
}

// fail keeps the first error for sync.
func (j *journal) fail(err error) {
	if err != nil && j.err == nil {
		j.err = fileError(j.file.Name(), err)
	}
}

// begin opens a record. The encoder's methods fill it and end closes it.
func (j *journal) begin(t recordType) {
	j.start = len(j.buf)
	j.buf = append(j.buf, 0, 0, 0, 0, 0, 0, 0, 0, byte(t))
}

// end returns the record's place in the file.
func (j *journal) end() span {
	record := j.buf[j.start:]
	at := span{j.written + int64(j.start), int64(len(record))}
	binary.LittleEndian.PutUint32(record, uint32(len(record)-recordHeader))
	binary.LittleEndian.PutUint32(record[4:], checksum(record[recordHeader:]))
	if len(j.buf) >= journalBuffer {
		_ = j.sync() // the next sync returns it
	}
	return at
}

// size returns the offset of the next record.
func (j *journal) size() int64 { return j.written + int64(len(j.buf)) }

// sync writes the buffered records to the file. After an error, it always
// returns that error.
func (j *journal) sync() error {
	if len(j.buf) > 0 && j.err == nil {
		_, err := j.file.WriteAt(j.buf, j.written)
		j.fail(err)
	}
	j.written, j.buf = j.size(), j.buf[:0]
	return j.err
}

// replayFrom makes later replays start at offset.
func (j *journal) replayFrom(offset int64) {
	if j.sync() == nil {
		_, err := j.file.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(offset)), 0)
		j.fail(err)
	}
}

func (j *journal) close() error {
	err := j.sync()
	if closeErr := j.file.Close(); err == nil {
		err = fileError(j.file.Name(), closeErr)
	}
	return err
}
