package wait

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestProber(t *testing.T) {
	ready := &corev1.Pod{Status: corev1.PodStatus{PodIP: "10.0.0.1", Conditions: []corev1.PodCondition{{Type: corev1.PodInitialized, Status: corev1.ConditionTrue}}}}
	postStart := func(node string) corev1.PodSpec {
		return corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "podhook-init"}, {Name: "job"}}}
	}
	for name, c := range map[string]struct {
		pod                   *corev1.Pod
		succeedsAt, maxProbes int
		succeeded, busy       bool
	}{
		"init container still running":      {&corev1.Pod{Status: corev1.PodStatus{PodIP: "10.0.0.1"}}, 1, 0, false, false},
		"not scheduled":                     {&corev1.Pod{Spec: postStart("")}, 1, 0, false, false},
		"scheduled, with no init container": {&corev1.Pod{Spec: postStart("node")}, 3, 3, true, false},
		"containers start":                  {ready, 3, 3, true, false},
		"long pull":                         {ready, 1000, 8, false, false},
		"busy API server":                   {ready, 3, 1, false, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			probes := 0
			early := &prober{probe: func(context.Context) error {
				if probes++; c.busy {
					return apierrors.NewTooManyRequests("later", 1)
				} else if probes < c.succeedsAt {
					return errors.New("container not found")
				}
				return nil
			}}
			for range 2 {
				early.startIfInitialized(t.Context(), c.pod)
				early.wait()
			}
			succeeded := false
			select {
			case <-early.succeeded:
				succeeded = true
			default:
			}
			if succeeded != c.succeeded || probes > c.maxProbes {
				t.Errorf("%s: answered is %t after %d probes", name, succeeded, probes)
			}
		})
	}
}
