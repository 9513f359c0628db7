package job

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/hook/pod/meta"
)

func TestDeleteModeForPod(t *testing.T) {
	leased := map[string]string{meta.CheckoutGroupLabel: "group"}
	for name, tc := range map[string]struct {
		labels     map[string]string
		grace      *int64
		mode, want deleteMode
	}{
		"no lease":                    {nil, nil, deleteNow, deleteNow},
		"a name that the next needs":  {nil, new(int64(1)), deleteAndWait, deleteAndWait},
		"the end of a job":            {leased, nil, deleteNow, deleteGracefully},
		"a killed job's pod":          {leased, nil, deleteAndWait, deleteWithoutForce},
		"an evicted pod":              {leased, new(int64(30)), deleteAndWait, deleteWithoutForce},
		"the previous job's, deleted": {leased, new(int64(1)), deleteAndWait, deleteGracefully},
		"one that a finalizer holds":  {leased, new(int64(0)), deleteAndWait, deleteGracefully},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: tc.labels, DeletionGracePeriodSeconds: tc.grace}}
		if got := tc.mode.forPod(pod); got != tc.want {
			t.Errorf("%s: got mode %d, want %d", name, got, tc.want)
		}
	}
}
