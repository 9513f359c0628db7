// Package gitindex lists the paths in Git's index file, versions 2 to 4, as
// gitformat-index(5) describes it. Job images need not have git.
package gitindex

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// ErrFormat means that the data is not an index of a known version.
var ErrFormat = errors.New("not a known Git index format")

const (
	headerSize   = 12
	statSize     = 40
	nameMask     = 0x0fff
	maxEntry     = 8 << 10
	extendedFlag = 0x4000
)

// An Index is the set of paths that an index file tracks. It holds only their hashes, to
// save memory, so with a negligible chance it has a path that is not tracked.
type Index struct {
	// hashes is sorted. It has each path, and each directory above one with a slash added.
	// The top directory is "".
	hashes []uint64
	// Shared names the file, in the same directory, that holds the rest of a
	// split index. It is empty otherwise.
	Shared string
}

// Has reports whether a path is tracked or, if it is empty or ends in a slash, anything below it.
func (x Index) Has(path string) bool {
	_, found := slices.BinarySearch(x.hashes, xxhash.Sum64String(path))
	return found
}

func (x *Index) add(path, previous string) {
	for {
		x.hashes = append(x.hashes, xxhash.Sum64String(path))
		if path == "" {
			return
		}
		if path = path[:strings.LastIndexByte(path[:len(path)-1], '/')+1]; previous != "" && strings.HasPrefix(previous, path) {
			return
		}
	}
}

// Parse reads an index file of at most size bytes.
func Parse(file io.ReaderAt, size int64) (Index, error) {
	// The file does not record its hash algorithm, but only one size fits its
	// layout.
	for _, hashSize := range []int{20, 32} {
		if index, ok := parse(bufio.NewReaderSize(io.NewSectionReader(file, 0, size), 8*maxEntry), hashSize); ok {
			slices.Sort(index.hashes)
			return index, nil
		}
	}
	return Index{}, ErrFormat
}

func parse(in *bufio.Reader, hashSize int) (index Index, ok bool) {
	data, err := in.Peek(headerSize)
	if err != nil || string(data[:4]) != "DIRC" {
		return index, false
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 {
		return index, false
	}
	_, _ = in.Discard(headerSize)
	previous := ""
	for range count {
		data, _ = in.Peek(maxEntry) // less at the end of the file
		path, rest, ok := parseEntry(data, version, hashSize, previous)
		if !ok {
			return index, false
		}
		if path != "" { // a split index leaves out the names that it shares
			index.add(path, previous)
		}
		_, _ = in.Discard(len(data) - len(rest))
		previous = path
	}
	for {
		if data, err = in.Peek(8 + hashSize); err != nil {
			return index, errors.Is(err, io.EOF) && len(data) == hashSize
		}
		name, size := string(data[:4]), int(binary.BigEndian.Uint32(data[4:]))
		if name == "link" && size >= hashSize && len(bytes.Trim(data[8:], "\x00")) > 0 {
			index.Shared = "sharedindex." + hex.EncodeToString(data[8:])
		}
		if _, err := in.Discard(8 + size); err != nil {
			return index, false
		}
	}
}

func parseEntry(data []byte, version uint32, hashSize int, previous string) (path string, rest []byte, ok bool) {
	at := statSize + hashSize + 2
	if len(data) < at+3 {
		return "", nil, false
	}
	flags := binary.BigEndian.Uint16(data[at-2:])
	if flags&extendedFlag != 0 {
		at += 2
	}
	if version == 4 {
		// Each name starts with the number of bytes to strip from the previous
		// name, as a Git varint.
		cut := int(data[at] & 0x7f)
		for data[at]&0x80 != 0 {
			if at++; at == len(data) || cut > len(previous) {
				return "", nil, false
			}
			cut = (cut+1)<<7 | int(data[at]&0x7f)
		}
		if at++; cut > len(previous) {
			return "", nil, false
		}
		path = previous[:len(previous)-cut]
	}
	length := bytes.IndexByte(data[at:], 0)
	if length < 0 {
		return "", nil, false
	}
	path += string(data[at : at+length])
	end := at + length + 1
	if version < 4 {
		end = (end + 7) &^ 7
	}
	if end > len(data) || min(len(path), nameMask) != int(flags&nameMask) {
		return "", nil, false
	}
	return path, data[end:], true
}
