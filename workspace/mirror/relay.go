package mirror

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
)

// Relay sends all changes in one pod's directory to another pod's, since the
// last Relay between the two in either direction. No content is written to the
// local disk. It uses the Limits and Progress of from.
//
// Files are changed in place: each keeps its inode unless the sender's got a new one, and
// gets only the attributes that changed. Hard links are kept, and owners as far as the
// receiver may chown. What both sides have appended to a file is merged; otherwise the
// sender wins a conflict.
func Relay(ctx context.Context, from, to Endpoint) (Report, error) {
	r := from.Client.newReporter()
	if !path.IsAbs(from.Path) || !path.IsAbs(to.Path) {
		return r.finish(fmt.Errorf("copy from %q to %q: need absolute paths", from.Path, to.Path))
	}
	from.Path, to.Path = path.Clean(from.Path), path.Clean(to.Path)
	// The servers keep the baselines. This index only numbers the requests.
	return r.finish(withIndex(ctx, relayState(from, to), func(x *index) error {
		rl := relay{from: from, to: to, index: x, report: r, budget: newBudget(from.Client.Limits), meter: r.newMeter()}
		return retry(ctx, r, func(progress *checkpoint) error { return rl.attempt(ctx, progress) })
	}))
}

// relayState is the same for both directions.
func relayState(a, b Endpoint) string {
	key := func(e Endpoint) string { return stateName(filepath.Clean(e.Client.StateDir), e.Path) }
	if key(b) < key(a) {
		a, b = b, a
	}
	return filepath.Join(a.Client.StateDir, stateName("relay", key(a), key(b)))
}

type relay struct {
	from, to Endpoint
	index    *index
	report   *reporter
	budget   *budget
	meter    *meter

	// forwarded holds the changes of transfer serial, which are counted once
	// they arrive.
	serial    uint64
	forwarded []forwarded
}

type forwarded struct {
	kind kind
	size int64
}

func (r *relay) attempt(ctx context.Context, progress *checkpoint) error {
	target, err := r.to.Client.askCursor(ctx, r.index, r.to.Path)
	if err != nil {
		return err
	}
	*progress = checkpoint{progress.changes + r.commitSent(target), target.partial.size}
	source, err := r.from.Client.askCursor(ctx, r.index, r.from.Path)
	if err != nil {
		return err
	}
	send, err := newRequest(r.index, opSend, r.from.Path, target)
	if err != nil {
		return err
	}
	receive := request{op: opReceive, pair: send.pair, serial: send.serial, root: r.to.Path, cursor: source}
	send.rules.inPlace, receive.rules.inPlace = true, true
	r.serial = send.serial

	return r.from.Client.exchange(ctx, func(in *conn) error {
		if err := in.w.request(send); err != nil {
			return err
		}
		if err := in.w.done(); err != nil {
			return err
		}
		return r.to.Client.exchange(ctx, func(out *conn) error {
			cur, err := deliver(out, func() error { return r.forward(in, out, receive) })
			if err != nil {
				return err
			}
			if sent := int64(len(r.forwarded)); r.commitSent(cur) != sent {
				return protocolError("the pod confirmed %d of %d changes", cur.count, sent)
			}
			if cur.count > 0 {
				_ = in.w.sendCursor(cur) // the next request carries it too
			}
			return nil
		})
	})
}

// commitSent adds the changes that have arrived to the report, and returns
// their number.
func (r *relay) commitSent(target cursor) int64 {
	var arrived []forwarded
	if target.serial == r.serial {
		arrived = r.forwarded[:min(target.count, int64(len(r.forwarded)))]
	}
	r.forwarded = nil
	r.report.update(func(report *Report) {
		for _, p := range arrived {
			report.add(p.kind, p.size)
		}
	})
	return int64(len(arrived))
}

// forward relays a transfer frame by frame, still compressed. Each frame is
// sent after all its messages have been validated.
func (r *relay) forward(in, out *conn, receive request) error {
	if err := out.w.request(receive); err != nil {
		return err
	}
	if err := out.w.flush(); err != nil {
		return err
	}
	in.r.afterFrame = out.w.writeFrame
	files := transferReader{conn: in, budget: r.budget, meter: r.meter}
	if err := files.plan(); err != nil {
		return err
	}
	err := files.changes(r.report, r.index, func(h header) error {
		r.forwarded = append(r.forwarded, forwarded{h.kind, h.size})
		if h.kind == kindLink {
			r.meter.moved(1, 0)
		}
		return files.discard(h)
	})
	if err != nil {
		return err
	}
	return out.w.writeFrame(in.r.frame)
}
