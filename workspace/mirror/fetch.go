package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
)

// Fetch copies regular files from the pod, ignoring the tree's exclusion rules.
// A file that is missing, too large or not regular is listed in Report.Skipped,
// and its local copy is unchanged. Push does not send a fetched file back.
func (c *Client) Fetch(ctx context.Context, wants ...FetchRequest) (Report, error) {
	r := c.newReporter()
	return r.finish(c.fetch(ctx, r, wants))
}

// A fetch is the state of one Fetch.
type fetch struct {
	transferReader
	client *Client
	report *reporter
	// wants are the remaining files. temp may hold part of the first one.
	wants   []FetchRequest
	temp    string
	partial partial
}

// maxWants bounds the files of one request, which the server holds in memory.
const maxWants = 1024

func (c *Client) fetch(ctx context.Context, r *reporter, wants []FetchRequest) error {
	f := fetch{client: c, report: r, temp: stagingName(rand.Uint64(), "fetch")}
	f.budget, f.meter = newBudget(c.Limits), r.newMeter()
	for _, w := range wants {
		var err error
		if w.Tree, err = w.Tree.normalized(); err != nil {
			return err
		}
		if !validPath(w.Name) || !validOnThisOS(w.Name) {
			return fmt.Errorf("fetch %q: not a clean path inside %q", w.Name, w.Tree.Remote)
		}
		w.MaxBytes = cmp.Or(max(w.MaxBytes, 0), math.MaxInt64)
		f.wants = append(f.wants, w)
	}
	defer f.dropPartial()
	return retry(ctx, r, func(progress *checkpoint) (err error) {
		for len(f.wants) > 0 && err == nil {
			err = c.exchange(ctx, func(cn *conn) error { return f.batch(ctx, cn) })
		}
		*progress = checkpoint{int64(len(wants) - len(f.wants)), f.partial.size}
		return err
	})
}

func (f *fetch) batch(ctx context.Context, cn *conn) error {
	f.conn = cn
	batch := f.wants[:min(len(f.wants), maxWants)]
	if err := cn.w.request(request{op: opFetch}); err != nil {
		return err
	}
	for i, w := range batch {
		v := want{w.Tree.Remote, w.MaxBytes, w.Follow, partial{path: w.Name}}
		if i == 0 && f.partial.size > 0 {
			v.partial = f.partial
		}
		if err := cn.w.want(v); err != nil {
			return err
		}
	}
	if err := cn.w.done(); err != nil {
		return err
	}
	for _, w := range batch {
		if err := f.receive(ctx, w); err != nil {
			return retryVanished(err)
		}
		f.dropPartial()
		f.wants = f.wants[1:]
	}
	return nil
}

func (f *fetch) receive(ctx context.Context, w FetchRequest) error {
	m, err := f.conn.next()
	if err != nil {
		return err
	}
	if m.typ == msgLeft {
		l, err := m.left()
		if err == nil {
			f.reportSkipped(w, l.Reason)
		}
		return err
	}
	h, err := f.header(&m)
	if err != nil {
		return err
	}
	if h.kind != kindFile || h.path() != w.Name || h.size > w.MaxBytes {
		return protocolError("the pod sent %q, of %d bytes, instead of %q", h.path(), h.size, w.Name)
	}
	h.mode |= 0o600
	f.meter.planned(totals(slices.Values([]change{h.change}), 1))

	r, err := createRoot(w.Tree.Local)
	if err != nil {
		return err
	}
	defer r.close()
	parents := f.parents(ctx, r, w.Tree)
	defer parents.close()
	dir, err := parents.enter(h.dir)
	if err != nil && !replaced(err) {
		return r.fail(h.dir, err)
	}
	old := entry{kind: kindDir} // a parent that is not a directory is also NotRegular
	if err == nil {
		old, _ = dir.lstat(h.name)
	}
	switch {
	case old.kind == kindDir:
		f.reportSkipped(w, NotRegular)
		return f.discard(h)
	case old.kind == kindFile && old.size == 0 && h.size == 0: // most command files
		if err = f.discard(h); err == nil {
			f.report.count(h.change)
		}
		return err
	}
	return f.write(ctx, r, dir, w.Tree, h)
}

// reportSkipped lists a file that was not fetched. There is no limit, because
// the caller assumes that unlisted files were written.
func (f *fetch) reportSkipped(w FetchRequest, reason Reason) {
	f.report.update(func(r *Report) { r.Skipped = append(r.Skipped, Skipped{w.Name, reason}) })
}

func (f *fetch) write(ctx context.Context, r *root, dir dirHandle, t Tree, h header) error {
	e, err := f.stage(r, dir, f.temp, h)
	if f.partial = (partial{}); errors.Is(err, errInterrupted) && ctx.Err() == nil {
		if f.partial = statPartial(dir, f.temp, h.path()); f.partial.size > 0 {
			return err
		}
	}
	if err == nil {
		err = withFetchLogged(ctx, f.client.statePath(t), change{h.dir, e}, func() error {
			return r.fail(h.path(), dir.rename(f.temp, h.name))
		})
	}
	if err != nil {
		_ = dir.unlink(f.temp)
		return err
	}
	f.report.count(change{h.dir, e})
	return nil
}

// parents returns a walker that creates missing directories and temporarily
// makes read-only ones writable.
func (f *fetch) parents(ctx context.Context, r *root, t Tree) *walker {
	modes := map[string]uint16{}
	descend := func(parent dirHandle, path, name string) (dirHandle, error) {
		now, err := parent.lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			dir, _ := split(path)
			err = withFetchLogged(ctx, f.client.statePath(t), change{dir, entry{name: name, kind: kindDir}}, func() error {
				return parent.mkdir(name, 0o755)
			})
		} else if now.kind == kindDir && now.mode&ownerAll != ownerAll && parent.chmodDir(name, now.mode|ownerAll) == nil {
			modes[path] = now.mode
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return parent, err
		}
		return parent.sub(name)
	}
	return &walker{root: r.dirHandle, descend: descend, leave: func(parent dirHandle, path, name string) {
		if mode, ok := modes[path]; ok {
			_ = parent.chmodDir(name, mode)
		}
	}}
}

func (f *fetch) dropPartial() {
	if f.partial.size == 0 {
		return
	}
	dir, _ := split(f.partial.path)
	f.partial = partial{}
	r, err := openRoot(f.wants[0].Tree.Local)
	if err != nil {
		return
	}
	defer r.close()
	w := walker{root: r.dirHandle, descend: descendPlain}
	defer w.close()
	if in, err := w.enter(dir); err == nil {
		_ = in.unlink(f.temp)
	}
}

// serveFetch is the server's half of Fetch. It touches no index.
func serveFetch(cn *conn) error {
	var wants []want
	err := cn.readList(func(m *message) error {
		w, err := m.want()
		if wants = append(wants, w); err == nil && (len(wants) > maxWants || !validPath(w.partial.path)) {
			return protocolError("bad list of files")
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, w := range wants {
		reason, err := sendWanted(cn.w, w)
		if reason != 0 {
			err = cn.w.left(Skipped{w.partial.path, reason})
		}
		if err != nil {
			return err
		}
	}
	return cn.w.flush()
}

// sendWanted sends a file, or returns the reason for skipping it.
func sendWanted(out *frameWriter, w want) (Reason, error) {
	root, source := w.root, w.partial.path
	if w.follow {
		if target, err := filepath.EvalSymlinks(filepath.Join(root, source)); err == nil {
			root, source = filepath.Dir(target), filepath.Base(target)
		}
	}
	r, err := openRoot(root)
	if err != nil {
		return skipReason(err)
	}
	defer r.close()
	parents := walker{root: r.dirHandle, descend: descendLinks}
	defer parents.close()
	dir, name := split(source)
	in, err := parents.enter(dir)
	if err != nil {
		return skipReason(r.fail(dir, err))
	}
	if e, err := in.lstat(name); err == nil && e.kind != kindFile {
		return NotRegular, nil
	}
	f, e, err := in.open(name, false)
	if err != nil {
		return skipReason(r.fail(source, err))
	}
	defer func() { _ = f.close() }()
	if e.size > w.maxBytes {
		return TooLarge, nil
	}
	dir, e.name = split(w.partial.path)
	digest, err := sendContent(out, r, f, header{change: change{dir, e}}, w.partial, nil)
	if err != nil {
		return 0, err
	}
	return 0, out.sum(digest)
}

func skipReason(err error) (Reason, error) {
	switch {
	case replaced(err):
		return Missing, nil
	case errors.Is(err, fs.ErrPermission):
		return Unreadable, nil
	}
	return 0, err
}
