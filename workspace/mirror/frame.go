package mirror

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"
)

// A stream is a series of frames, each with its own checksums and compression:
//
//	length and compression bit (4) | checksum of the payload (4) | checksum of these 8 bytes (4) | payload
//
// A payload holds whole messages: type (1) | length (4) | body.
const (
	frameHeader   = 12
	messageHeader = 5
	compressedBit = 1 << 31

	// Frames start small and double in size, so that even a stream that is
	// interrupted early makes progress.
	firstFrame = 2 << 10
	fullFrame  = 256 << 10
	// maxFrame bounds a payload, before and after decompression.
	maxFrame = 1 << 20
	// Below minCompressed, setting up zstd costs more than it saves.
	minCompressed = 16 << 10
)

// errInterrupted marks failures that may succeed on a new stream.
var errInterrupted = errors.New("stream interrupted")

func interrupted(err error) error { return fmt.Errorf("%w: %w", errInterrupted, err) }

func protocolError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrProtocol, fmt.Sprintf(format, args...))
}

func checksum(b []byte) uint32 { return uint32(xxhash.Sum64(b)) }

type frameWriter struct {
	encoder // space for the header, then the messages so far
	out     io.Writer
	// before, if set, is called before every write to out.
	before func() error
	target int
	start  int // of the open message
	zstd   *zstd.Encoder
	packed []byte
	// link is nil if everything is compressed.
	link *linkSpeed
}

func newFrameWriter(out io.Writer) *frameWriter {
	return &frameWriter{encoder: encoder{make([]byte, frameHeader, 1024)}, out: out, target: firstFrame}
}

// begin opens a message. The encoder's methods fill it and end closes it.
func (w *frameWriter) begin(t messageType) {
	w.start = len(w.buf)
	w.buf = append(w.buf, byte(t), 0, 0, 0, 0)
}

func (w *frameWriter) end() error {
	binary.LittleEndian.PutUint32(w.buf[w.start+1:], uint32(len(w.buf)-w.start-messageHeader))
	if len(w.buf) < w.target {
		return nil
	}
	return w.flush()
}

// reserve returns a buffer of up to limit bytes. Fill it and then call data.
func (w *frameWriter) reserve(limit int64) []byte {
	n := int(min(limit, int64(max(w.target-len(w.buf), firstFrame))))
	w.buf = slices.Grow(w.buf, messageHeader+n)
	start := len(w.buf) + messageHeader
	return w.buf[start : start+n]
}

// data sends the first n bytes of the last reserved buffer, without copying them.
func (w *frameWriter) data(n int) error {
	w.begin(msgData)
	w.buf = w.buf[:len(w.buf)+n]
	return w.end()
}

func (w *frameWriter) flush() error {
	frame, size := w.buf, len(w.buf)-frameHeader
	if size == 0 {
		return nil
	}
	w.buf, w.target = w.buf[:frameHeader], min(2*w.target, fullFrame)
	if size > maxFrame {
		return fmt.Errorf("a copy request of %d bytes is over the limit of %d: use fewer patterns", size, maxFrame)
	}
	word := uint32(size)
	plain := w.link.beatsCompression()
	if size >= minCompressed && !plain {
		if err := w.compress(frame[frameHeader:]); err != nil {
			return err
		}
		if len(w.packed) < len(frame) {
			frame, word = w.packed, uint32(len(w.packed)-frameHeader)|compressedBit
		}
	}
	setFrameHeader(frame, word)
	if w.before != nil {
		if err := w.before(); err != nil {
			return err
		}
	}
	began := time.Now()
	err := w.writeFrame(frame)
	if plain {
		w.link.bytes, w.link.blocked = w.link.bytes+len(frame), w.link.blocked+time.Since(began)
	}
	return err
}

func setFrameHeader(frame []byte, word uint32) {
	binary.LittleEndian.PutUint32(frame, word)
	binary.LittleEndian.PutUint32(frame[4:], checksum(frame[frameHeader:]))
	binary.LittleEndian.PutUint32(frame[8:], checksum(frame[:8]))
}

func (w *frameWriter) writeFrame(frame []byte) error {
	if _, err := w.out.Write(frame); err != nil {
		return interrupted(err)
	}
	return nil
}

func (w *frameWriter) compress(payload []byte) (err error) {
	if w.zstd == nil {
		w.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(2*fullFrame), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		if err != nil {
			return fmt.Errorf("set up zstd: %w", err)
		}
		w.packed = make([]byte, frameHeader)
	}
	w.packed = w.zstd.EncodeAll(payload, w.packed[:frameHeader])
	return nil
}

type frameReader struct {
	in       io.Reader
	frame    []byte // the current frame as it arrived
	rest     []byte // its unread messages
	zstd     *zstd.Decoder
	unpacked []byte
	// afterFrame, if set, is called with each frame before the next is read.
	afterFrame func(frame []byte) error
}

// A message's body is valid until the next one is read.
type message struct {
	typ messageType
	decoder
}

func (r *frameReader) next() (message, error) {
	if len(r.rest) == 0 {
		if err := r.readFrame(); err != nil {
			return message{}, err
		}
	}
	if len(r.rest) < messageHeader {
		return message{}, protocolError("short message")
	}
	t, size, rest := messageType(r.rest[0]), binary.LittleEndian.Uint32(r.rest[1:]), r.rest[messageHeader:]
	if uint64(size) > uint64(len(rest)) {
		return message{}, protocolError("message overruns its frame")
	}
	r.rest = rest[size:]
	return message{t, decoder{buf: rest[:size]}}, nil
}

func (r *frameReader) readFrame() error {
	if r.afterFrame != nil && len(r.frame) > 0 {
		if err := r.afterFrame(r.frame); err != nil {
			return err
		}
	}
	r.frame = slices.Grow(r.frame[:0], frameHeader)[:frameHeader]
	if _, err := io.ReadFull(r.in, r.frame); err != nil {
		return interrupted(err)
	}
	le := binary.LittleEndian
	if le.Uint32(r.frame[8:]) != checksum(r.frame[:8]) {
		return interrupted(errors.New("corrupt frame header"))
	}
	word := le.Uint32(r.frame)
	size := int(word &^ compressedBit)
	if size > maxFrame {
		return protocolError("frame of %d bytes", size)
	}
	r.frame = slices.Grow(r.frame, size)[:frameHeader+size]
	payload := r.frame[frameHeader:]
	if _, err := io.ReadFull(r.in, payload); err != nil {
		return interrupted(err)
	}
	if le.Uint32(r.frame[4:]) != checksum(payload) {
		return interrupted(errors.New("corrupt frame"))
	}
	if word&compressedBit != 0 {
		return r.decompress(payload)
	}
	r.rest = payload
	return nil
}

func (r *frameReader) decompress(payload []byte) (err error) {
	if r.zstd == nil {
		r.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxMemory(maxFrame), zstd.WithDecoderMaxWindow(maxFrame))
		if err != nil {
			return fmt.Errorf("set up zstd: %w", err)
		}
	}
	if r.unpacked, err = r.zstd.DecodeAll(payload, r.unpacked[:0]); err != nil {
		return protocolError("decompress frame: %v", err)
	}
	r.rest = r.unpacked
	return nil
}
