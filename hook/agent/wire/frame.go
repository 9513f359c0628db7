// Package wire is the protocol between the hook and the agent in a job pod.
//
// It runs over any byte stream. Each side first sends a Hello line; the rest is a
// yamux session, which provides flow control and heartbeats. The hook opens one yamux
// stream for each request, and every stream carries frames:
//
//	kind (1 byte) | payload length (4 bytes, big-endian) | payload
//
// EOF on a stream never means success: only a frame reports a result.
package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Kind is the type of a frame. The values are part of the protocol.
type Kind byte

// Requests. Each is the first frame of a stream, and is idempotent.
const (
	KindSetup      Kind = 1  // Setup, answered with ContainerInfo
	KindRun        Kind = 2  // Run, answered with output frames and then KindExit
	KindStop       Kind = 3  // Stop
	KindMirror     Kind = 4  // no payload; the rest of the stream belongs to package mirror
	KindInstall    Kind = 6  // Install, answered with Installed
	KindRevalidate Kind = 7  // Revalidate
	KindChanges    Kind = 8  // ListChanges, answered with Changes
	KindWriteTest  Kind = 9  // WriteTest, answered with WriteResult
	KindRelease    Kind = 20 // no payload; makes an agent in an init container exit
)

// Frames that follow a request.
const (
	KindReply  Kind = 64 // the request's result
	KindError  Kind = 65 // why the request failed, as text
	KindStdout Kind = 66
	KindStderr Kind = 67
	KindExit   Kind = 68 // Exit
	KindAck    Kind = 69 // Ack
)

const (
	// HeaderSize is the length of a frame without its payload.
	HeaderSize = 5
	// MaxRequest bounds a payload that the agent accepts.
	MaxRequest = 32 << 20
	// MaxReply bounds a payload that the hook accepts from the untrusted pod.
	MaxReply = 256 << 10
)

// ErrProtocol marks data that is invalid in this protocol version.
var ErrProtocol = errors.New("protocol violation")

// Frame is one message.
type Frame struct {
	Kind    Kind
	Payload []byte
}

// Size is the frame's length on the wire.
func (f Frame) Size() int64 { return HeaderSize + int64(len(f.Payload)) }

// Decode reads the payload as JSON.
func (f Frame) Decode(into any) error {
	if err := json.Unmarshal(f.Payload, into); err != nil {
		return fmt.Errorf("%w: frame of kind %d: %w", ErrProtocol, f.Kind, err)
	}
	return nil
}

// Append adds the encoded frame to buf.
func (f Frame) Append(buf []byte) []byte {
	buf = append(buf, byte(f.Kind))
	buf = binary.BigEndian.AppendUint32(buf, uint32(len(f.Payload)))
	return append(buf, f.Payload...)
}

// Send writes message as one frame with a JSON payload.
func Send(w io.Writer, kind Kind, message any) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(Frame{Kind: kind, Payload: payload}.Append(nil))
	return err
}

// Reader decodes frames. It never reads past the frame that it returns.
type Reader struct {
	in    io.Reader
	limit uint32
	buf   []byte
}

// NewReader returns a Reader that rejects payloads over limit bytes.
func NewReader(in io.Reader, limit uint32) *Reader { return &Reader{in: in, limit: limit} }

// Next returns the next frame, whose payload is valid until the following call.
func (r *Reader) Next() (Frame, error) {
	var header [HeaderSize]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return Frame{}, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > r.limit {
		return Frame{}, fmt.Errorf("%w: a frame of %d bytes, over the limit of %d", ErrProtocol, size, r.limit)
	}
	if int(size) > cap(r.buf) {
		r.buf = make([]byte, size)
	}
	frame := Frame{Kind: Kind(header[0]), Payload: r.buf[:size]}
	if _, err := io.ReadFull(r.in, frame.Payload); err != nil {
		return Frame{}, err
	}
	return frame, nil
}
