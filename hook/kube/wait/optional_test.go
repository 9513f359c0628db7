package wait

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/diagnose"
)

func TestOptionalPVCs(t *testing.T) {
	for _, c := range []struct {
		pod       *corev1.Pod
		pvc, want string
	}{
		{placed(waiting("ContainerCreating", "")), "work", "1m0s mount-or-pull-slow"},
		{refused("1 Insufficient cpu, 1 node(s) had volume node affinity conflict"), "work", "5s volume-node-conflict"},
		{refused(`persistentvolumeclaim "work" not found`), "work", "5s claim-missing"},
		{refused(`persistentvolumeclaim "work" not found`), "another", "kept"},
		{refused("2 Insufficient cpu"), "work", "5m0s insufficient-resources"},
		{placed(waiting("ImagePullBackOff", "")), "work", "kept"},
	} {
		s, d, got := newState(options(0)), decision{}, "kept"
		s.optional = Optional{PVCs: []string{c.pvc}, Limit: time.Minute}
		for elapsed := time.Duration(0); d.err == nil; elapsed += time.Second { // the start limit ends it
			s, d = s.stepPod(diagnose.Snapshot{Now: time.Time{}.Add(elapsed), Pod: c.pod}, job(), elapsed)
		}
		if blocked, ok := errors.AsType[*OptionalError](d.err); ok {
			got = fmt.Sprint(blocked.Elapsed, " ", blocked.Cause.Code)
		}
		if got != c.want {
			t.Errorf("got %s, want %s: %v", got, c.want, d.err)
		}
	}
}
