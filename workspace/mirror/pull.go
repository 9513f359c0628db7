package mirror

import (
	"context"
	"strconv"
)

// Pull copies back the pod's changes since the last sync. If it is cancelled,
// the next Pull transfers the rest.
func (c *Client) Pull(ctx context.Context, tree Tree) (Report, error) {
	r := c.newReporter()
	return r.finish(c.pull(ctx, r, tree))
}

func (c *Client) pull(ctx context.Context, r *reporter, t Tree) error {
	t, err := t.normalized()
	if err != nil {
		return err
	}
	state := c.statePath(t)
	return withIndex(ctx, state, func(x *index) error {
		root, err := createRoot(t.Local)
		if err != nil {
			return err
		}
		defer root.close()
		repair(root, x)
		if untouched(t, root, x) {
			defer func() { x.setNote(note{topic: noteTop}, topFingerprint(root, x)) }()
		}
		if err := withFetchLogMerged(ctx, state, root, x, func() error { return nil }); err != nil {
			return err
		}
		rc := newReceiver(root, x)
		if rc.linkGuard, err = newLinkGuard(t); err != nil {
			return err
		}
		rc.keepLocal, rc.inPlace, rc.report = t.KeepLocal, t.InPlace, r
		rc.budget, rc.meter = newBudget(c.Limits), r.newMeter()

		if t.KeepLocal {
			defer rc.dropPartial()
		}
		// A link that arrives may add includes, whose matches may be links again.
		for includes := withLinkTargets(x, t.Include); ; {
			if err := c.pullIncluding(ctx, rc, t, includes); err != nil {
				return err
			}
			before := len(includes)
			if includes = withLinkTargets(x, t.Include); len(includes) == before {
				return nil
			}
		}
	})
}

func (c *Client) pullIncluding(ctx context.Context, rc *receiver, t Tree, includes []Include) error {
	x, r, rules := rc.index, rc.report, t.pullRules()
	rules.includes = encodeIncludes(includes)
	rc.filter = newFilter(rules)
	room := maxLinkIncludes - (len(includes) - len(t.Include))
	rc.skipped = func(l Skipped) { // these come after the changes, so the links are in place
		switch {
		case l.Reason == Heavy || l.Reason == GitObjects || !rc.filter.includes.at(l.Path).open():
		case l.Reason != includedLink:
			r.notIncludedOnce(x, l)
		case !validPath(l.Path) || !followLink(x, t.Local, rc.filter.includes, l.Path, &room):
			r.notIncludedOnce(x, Skipped{l.Path, UnfollowedLink})
		}
	}
	resume := rc.cursor()
	return retry(ctx, r, func(progress *checkpoint) error {
		if _, err := c.commitSent(ctx, r, x, t.Remote, progress); err != nil {
			return err
		}
		req, err := newRequest(x, opSend, t.Remote, resume)
		if err != nil {
			return err
		}
		req.rules = rules
		req.since, _ = strconv.ParseUint(x.notes[note{topic: notePulled}], 10, 64)
		err = c.exchange(ctx, func(cn *conn) error { return pullOnce(cn, rc, req) })
		if err != nil && ctx.Err() == nil && x.received.serial == req.serial {
			resume = rc.cursor()
			*progress = checkpoint{progress.changes + resume.count, resume.partial.size}
		}
		return err
	})
}

func pullOnce(cn *conn, rc *receiver, req request) error {
	x := rc.index
	if err := cn.w.request(req); err != nil {
		return err
	}
	var fetched []note
	for n := range x.notes {
		// An excluded path is not rechecked until a Pull is allowed to change it.
		if dir, name := split(n.path); n.topic == noteFetched && !rc.protects(dir, x.get(dir, name)) {
			fetched = append(fetched, n)
			if err := cn.w.recheck(n.path); err != nil {
				return err
			}
		}
	}
	if err := cn.w.done(); err != nil {
		return err
	}
	rc.conn = cn
	err := rc.receive(req.serial)
	if err == nil && x.received.count > 0 {
		// This is only an optimization, because the next request also carries
		// the cursor.
		_ = cn.w.sendCursor(x.received)
	}
	if err == nil {
		for _, n := range fetched {
			x.setNote(n, "")
		}
		x.setNote(note{topic: notePulled}, strconv.FormatUint(req.serial, 10))
	}
	return err
}
