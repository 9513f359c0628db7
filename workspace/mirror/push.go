package mirror

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// Push sends the local changes since the last sync, for all trees concurrently.
// A file in the pod is modified only if its local copy changed. After a tree's
// first Push, a Push with nothing to send opens no stream.
func (c *Client) Push(ctx context.Context, trees ...Tree) (Report, error) {
	r := c.newReporter()
	var pushes errgroup.Group
	for _, t := range trees {
		pushes.Go(func() error { return c.pushTree(ctx, r, t) })
	}
	return r.finish(pushes.Wait())
}

// Put sends the regular file at local, or the one that a link there leads to, unless it was
// sent before and has not changed. Missing parents of the absolute path remote are created.
func (c *Client) Put(ctx context.Context, local, remote string) (Report, error) {
	r := c.newReporter()
	return r.finish(c.putFile(ctx, r, Tree{Local: local, Remote: remote}))
}

// A push is the state of sending one tree or file to the pod.
type push struct {
	client *Client
	report *reporter
	index  *index
	remote string
	// root is nil if the local directory is missing.
	root   *root
	rules  rules
	source string
	// find returns the changes. It runs again after every interruption.
	find func() (*scanResult, error)
}

func (c *Client) pushTree(ctx context.Context, r *reporter, t Tree) error {
	t, err := t.normalized()
	if err != nil {
		return err
	}
	state := c.statePath(t)
	// A separate marker file lets a Once tree skip reading a large index.
	once := marker(state + ".once")
	if t.Layout == Once && once.exists() {
		return nil
	}
	return withIndex(ctx, state, func(x *index) error {
		p := push{client: c, report: r, index: x, remote: t.Remote, rules: t.pushRules()}
		if p.root, err = openRoot(t.Local); errors.Is(err, fs.ErrNotExist) {
			p.find = func() (*scanResult, error) { return planMissingRoot(x, p.rules), nil }
			return p.run(ctx)
		}
		if err != nil {
			return err
		}
		defer p.root.close()
		repair(p.root, x)
		if x.size() > smallTree && untouched(t, p.root, x) {
			return nil
		}
		x.setNote(note{topic: noteTop}, "")
		p.find = func() (found *scanResult, err error) {
			err = withFetchLogMerged(ctx, state, p.root, x, func() error {
				found, err = (&scanner{root: p.root, index: x, rules: p.rules}).scan(ctx, nil)
				return err
			})
			return found, err
		}
		if err := p.run(ctx); err != nil {
			return err
		}
		if t.Exclusive {
			x.setNote(note{topic: noteTop}, topFingerprint(p.root, x))
		}
		if t.Layout == Once {
			return once.create()
		}
		return nil
	})
}

// planMissingRoot returns the deletions for a tree whose root is missing.
func planMissingRoot(x *index, r rules) *scanResult {
	f, found := newFilter(r), newScanResult(x)
	plan(found.changes, "", x.children("", ""), nil, func(e entry) bool { return f.excludes("", e.name, e.kind == kindDir) })
	return found
}

func (c *Client) putFile(ctx context.Context, r *reporter, t Tree) error {
	t, err := t.normalized()
	if err != nil {
		return err
	}
	local, err := filepath.EvalSymlinks(t.Local)
	if err != nil {
		return fileError(t.Local, err)
	}
	return withIndex(ctx, filepath.Join(c.StateDir, stateName("file", t.Remote)), func(x *index) error {
		p := push{client: c, report: r, index: x, remote: path.Dir(t.Remote), source: filepath.Base(local)}
		if p.root, err = openRoot(filepath.Dir(local)); err != nil {
			return err
		}
		defer p.root.close()
		p.find = func() (*scanResult, error) {
			e, err := p.root.lstat(p.source)
			if err == nil && e.kind != kindFile {
				err = errors.New("not a regular file")
			}
			e.name = path.Base(t.Remote)
			found := newScanResult(x)
			plan(found.changes, "", x.children("", ""), []entry{e}, func(entry) bool { return true })
			return found, fileError(local, err)
		}
		return p.run(ctx)
	})
}

func (p *push) run(ctx context.Context) error {
	m := p.report.newMeter()
	return retry(ctx, p.report, func(progress *checkpoint) error {
		resume, err := p.client.commitSent(ctx, p.report, p.index, p.remote, progress)
		if err != nil {
			return err
		}
		found, err := p.find()
		if err != nil {
			return err
		}
		s := newSender(p.root, p.index, p.rules, m)
		defer s.close()
		s.source = p.source
		changes, err := s.confirm(ctx, found.changes)
		if err != nil {
			return err
		}
		// Even an empty transfer is needed to create the root, or to remove a
		// partial file.
		pushed := note{topic: notePushed}
		if !changes.empty() || resume.size > 0 || p.root != nil && p.index.notes[pushed] == "" {
			if err := p.transfer(ctx, s, changes, resume); err != nil {
				return err
			}
			p.index.setNote(pushed, "yes")
		}
		for _, n := range found.notes {
			p.index.setNote(n.note, n.value)
		}
		for _, l := range append(found.left, s.left...) {
			p.report.leftOnce(p.index, l)
		}
		return nil
	})
}

// commitSent asks the server how much of an unacknowledged push arrived,
// commits that to the baseline, and returns the partial file that the server
// kept.
func (c *Client) commitSent(ctx context.Context, r *reporter, x *index, remote string, progress *checkpoint) (partial, error) {
	if x.sentSerial == 0 {
		return partial{}, nil
	}
	cur, err := c.askCursor(ctx, x, remote)
	if err != nil {
		return partial{}, err
	}
	*progress = checkpoint{progress.changes + x.commitSent(cur, r), cur.partial.size}
	return cur.partial, nil
}

func (p *push) transfer(ctx context.Context, s *sender, changes *changeList, resume partial) error {
	req, err := newRequest(p.index, opReceive, p.remote, p.index.received)
	if err != nil {
		return err
	}
	req.rules.inPlace, req.rules.oneWay = p.rules.inPlace, p.rules.oneWay
	return p.client.exchange(ctx, func(cn *conn) error {
		cur, err := deliver(cn, func() error {
			if err := cn.w.request(req); err != nil {
				return err
			}
			return s.send(cn.w, req.serial, changes, resume)
		})
		if err != nil {
			return err
		}
		if cur.serial != req.serial || cur.count != p.index.sent {
			return protocolError("the pod confirmed %d of %d changes", cur.count, p.index.sent)
		}
		p.index.commitSent(cur, p.report)
		return nil
	})
}
