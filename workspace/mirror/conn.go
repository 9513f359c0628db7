package mirror

import (
	"context"
	"io"
	"sync"
	"time"
)

// A conn is one stream. One goroutine may read while another writes.
type conn struct {
	r *frameReader
	w *frameWriter
	// close also interrupts any blocked read or write. It is idempotent.
	close func()
}

// DirectStream is a stream that may not pass through the API server.
type DirectStream interface {
	// Direct reports that it does not. What is sent on it is then compressed only if that is quicker.
	Direct() bool
}

// linkSpeed measures writes of uncompressed frames.
type linkSpeed struct {
	bytes   int
	blocked time.Duration
}

// beatsCompression is true until the link has shown itself to be slower than 100 MB/s.
// zstd takes about twice that, and saves two thirds.
func (l *linkSpeed) beatsCompression() bool {
	return l != nil && (l.blocked < 250*time.Millisecond || float64(l.bytes)/l.blocked.Seconds() > 100e6)
}

// newConn owns stream until close is called or ctx is cancelled.
func newConn(ctx context.Context, stream io.ReadWriteCloser) *conn {
	abort := sync.OnceFunc(func() {
		// In some multiplexers, Close only closes the write side.
		if s, ok := stream.(interface{ SetDeadline(time.Time) error }); ok {
			_ = s.SetDeadline(time.Now())
		}
		_ = stream.Close()
	})
	stop := context.AfterFunc(ctx, abort)
	w := newFrameWriter(stream)
	if s, ok := stream.(DirectStream); ok && s.Direct() {
		w.link = new(linkSpeed)
	}
	return &conn{r: &frameReader{in: stream}, w: w, close: func() { stop(); abort() }}
}

// next returns the next message, or the error that the peer sent.
func (c *conn) next() (message, error) {
	m, err := c.r.next()
	if err == nil && m.typ == msgError {
		err = m.remoteError()
	}
	return m, err
}

func (c *conn) readCursor() (cursor, error) {
	m, err := c.next()
	if err != nil {
		return cursor{}, err
	}
	cur := m.cursor()
	return cur, m.expect(msgCursor)
}

// readList calls each for every message up to msgDone.
func (c *conn) readList(each func(*message) error) error {
	for {
		m, err := c.next()
		if err != nil || m.typ == msgDone {
			return err
		}
		if err := each(&m); err != nil {
			return err
		}
	}
}
