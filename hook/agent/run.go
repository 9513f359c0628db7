package agent

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/podhook/podhook/hook/agent/wire"
)

// ackInterval is how many bytes of output are received between acknowledgements.
const ackInterval = 256 << 10

// Run starts a step, unless one with this ID has been started, and copies its output
// until its exit record arrives. Each byte is written exactly once, however often the
// connection is lost. Cancelling ctx does not stop the step; Stop does.
func (c *Client) Run(ctx context.Context, id string, command wire.Command, stdout, stderr io.Writer) (wire.Exit, error) {
	f := follower{request: wire.Run{ID: id, Command: &command}, stdout: stdout, stderr: stderr}
	var first *session
	err := c.retry(ctx, func(session *session) (bool, error) {
		// A restarted agent does not know the ID, and would run the step again.
		if first = cmp.Or(first, session); session.process != first.process {
			return false, ErrRestarted
		}
		stream, err := open(session, wire.KindRun, f.request)
		if err != nil {
			return false, err
		}
		defer stream.Close()
		defer context.AfterFunc(ctx, func() { stream.Close() })()
		defer context.AfterFunc(session.replaced, func() { stream.Close() })()
		before := f.request.Offset
		err = f.follow(stream)
		return f.request.Offset > before, err
	})
	return f.exit, err
}

// follower tracks the offset in a step's output across connections.
type follower struct {
	request        wire.Run // what to send on the next connection
	stdout, stderr io.Writer
	exit           wire.Exit
}

func (f *follower) follow(stream io.ReadWriter) error {
	frames := wire.NewReader(stream, wire.MaxReply)
	for acked := f.request.Offset; ; {
		frame, err := next(frames)
		if err != nil {
			return err
		}
		if err := f.handle(frame); err != nil {
			return err
		}
		f.request.Offset += frame.Size()
		f.request.Command = nil

		last := frame.Kind == wire.KindExit
		if last || f.request.Offset-acked >= ackInterval {
			acked = f.request.Offset
			// If this is lost, the next read fails too, and the retried Run carries
			// the offset.
			_ = wire.Send(stream, wire.KindAck, wire.Ack{Offset: acked})
		}
		if last {
			return nil
		}
	}
}

func (f *follower) handle(frame wire.Frame) error {
	out := f.stdout
	switch frame.Kind {
	case wire.KindStdout:
	case wire.KindStderr:
		out = f.stderr
	case wire.KindExit:
		return frame.Decode(&f.exit)
	default:
		return unexpected(frame)
	}
	if _, err := out.Write(frame.Payload); err != nil {
		return fmt.Errorf("writing the step's output: %w", err)
	}
	return nil
}
