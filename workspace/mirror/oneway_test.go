//go:build linux

package mirror

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
)

func TestRandomOneWayPushesSurviveInterruptions(t *testing.T) {
	forSeeds(t, 3, func(r *fixture, e editor) {
		r.tree.Layout = Actions // none has a marker, so all are scanned
		for range 8 {
			e.edit(r.local, "", 12)
			for _, name := range r.local.files() {
				if r.local.stat(name).Mode().Type() != 0 { // a link would count as a cached action
					r.local.chmod(filepath.Dir(name), 0o755)
					r.local.remove(name)
				}
			}
			e.interrupt(r, func(ctx context.Context) (Report, error) { return r.Push(ctx, r.tree) })
			r.interruptAfter(e.interruptions())
			r.push()
			equal(r, r.pod.snapshot(), r.local.snapshot())
		}
	})
}

func TestOneWayPushResumesAfterAFullDisk(t *testing.T) {
	if !withOwnMounts(t) {
		return
	}
	r := newFixture(t)
	r.tree.Layout = Once
	r.pod.mount("tmpfs", "size=2m")
	r.pod.write("ballast", randomBytes(1, 1<<20))
	r.local.populate(200, 8000)
	if _, err := r.Push(t.Context(), r.tree); !errors.Is(err, ErrNoSpace) {
		t.Fatalf("got %v", err)
	}
	r.pod.remove("ballast")
	r.push()
	equal(t, r.pod.snapshot(), r.local.snapshot())
}
