package mirror

import (
	"testing"
	"testing/synctest"
	"time"
)

// slowLink takes the time that a link of this speed would, and counts the bytes.
type slowLink struct {
	bytesPerSecond, bytes int
	direct                bool
}

func (l *slowLink) Write(p []byte) (int, error) {
	l.bytes += len(p)
	time.Sleep(time.Duration(len(p)) * time.Second / time.Duration(l.bytesPerSecond))
	return len(p), nil
}
func (*slowLink) Read([]byte) (int, error) { return 0, nil }
func (*slowLink) Close() error             { return nil }
func (l *slowLink) Direct() bool           { return l.direct }

func TestOnlyAFastDirectLinkIsNotCompressed(t *testing.T) {
	const size = 64 << 20
	for name, test := range map[string]struct {
		link        slowLink
		least, most int
	}{
		"fast exec":   {slowLink{bytesPerSecond: 1e9}, 0, 1 << 20},
		"fast direct": {slowLink{bytesPerSecond: 200e6, direct: true}, size, 2 * size},
		"slow direct": {slowLink{bytesPerSecond: 10e6, direct: true}, 0, 4 << 20},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newConn(t.Context(), &test.link)
			defer c.close()
			for sent := 0; sent < size; {
				zeros := c.w.reserve(size)
				clear(zeros)
				if err := c.w.data(len(zeros)); err != nil {
					t.Fatal(err)
				}
				sent += len(zeros)
			}
			if err := c.w.flush(); err != nil || test.link.bytes < test.least || test.link.bytes > test.most {
				t.Errorf("%s: %d bytes were written, with the error %v", name, test.link.bytes, err)
			}
		})
	}
}
