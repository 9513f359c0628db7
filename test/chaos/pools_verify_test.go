package chaos

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

func TestPoolEvidence(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*poolEvidence)
		want   []invariant
	}{
		"a hit":                      {func(*poolEvidence) {}, nil},
		"killed":                     {func(e *poolEvidence) { e.after, e.ended = nil, false }, nil},
		"another scope on the disk":  {func(e *poolEvidence) { e.onDisk = append(e.onDisk, "marker-2-c") }, []invariant{crossedScopes}},
		"another scope in the cache": {func(e *poolEvidence) { e.before[0], e.after[0] = "cache:marker-0-a", "cache:marker-0-a" }, []invariant{crossedScopes, crossedScopes}},
		"a second writer":            {func(e *poolEvidence) { e.after = append(e.after, "cache:marker-1-c") }, []invariant{heldTwice}},
		"wiped meanwhile":            {func(e *poolEvidence) { e.after = nil }, []invariant{heldTwice}},
		"files on a miss":            {func(e *poolEvidence) { e.hit = false }, []invariant{wrongContent}},
		"a used workspace":           {func(e *poolEvidence) { e.before[0], e.ended = "workspace:marker-1-a", false }, []invariant{wrongContent}},
		"an unreadable disk":         {func(e *poolEvidence) { e.onDisk = []string{} }, []invariant{wrongContent}},
	} {
		e := poolEvidence{
			job: newPoolJob(1, "b"), hit: true, ended: true, before: []string{"cache:marker-1-a"},
			after: []string{"cache:marker-1-a", "cache:marker-1-b", "workspace:marker-1-b"}, onDisk: []string{"marker-1-a", "marker-1-b"},
		}
		if test.change(&e); !slices.Equal(e.verify().invariants(), test.want) {
			t.Errorf("%s: got %v, want %v", name, e.verify().violations, test.want)
		}
	}
}

func TestPVCHolders(t *testing.T) {
	holders := pvcHolders{}
	for i, event := range []struct {
		kind watch.EventType
		uid  types.UID
		want int
	}{{watch.Added, "a", 0}, {watch.Modified, "a", 0}, {watch.Deleted, "a", 0}, {watch.Added, "b", 0}, {watch.Added, "c", 1}} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: event.uid}, Spec: corev1.PodSpec{Volumes: []corev1.Volume{
			{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "pvc"}}},
		}}}
		if got := holders.observe(event.kind, pod).violations; len(got) != event.want {
			t.Errorf("event %d: got %v, want %d", i, got, event.want)
		}
	}
}
