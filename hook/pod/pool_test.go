package pod

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/ptr"

	"github.com/podhook/podhook/hook/agent/wire"
	"github.com/podhook/podhook/hook/spec"
)

const pooled = `pools: {fast: {size: 1Gi}}
workspace: {copy: {volume: {pool: fast}}}
volumes: {go: {pool: fast}, unused: {pool: fast}, layers: {volume: data, pool: fast}}
`

func TestOnlyPodhookMountsAWholePooledPVC(t *testing.T) {
	in := inputFor(t, pooled, `volumes: [{name: data, emptyDir: {}}], containers: [{name: side, image: side, volumeMounts: [
		{name: data, mountPath: /data}, {name: work, mountPath: /w, subPath: sub}, {name: work, mountPath: /x, subPathExpr: $(X)}]}]`,
		spec.Job{Container: asking(t, "app", "", "go:/go"), Dirs: dirsIn(t.TempDir())})
	in.Leases = []LeasedPVC{{
		Pool: "fast", Name: "pvc", Prepare: true, Agent: wire.PoolPVC{Root: PoolRoot("fast")},
		Dirs: map[string]string{"$workspace": "W", "go": "G", "layers": "L"},
	}}
	out, err := Build(in)
	if err != nil {
		t.Fatal(err)
	}
	var names, mounted []string
	for _, v := range out.Pooled.Volumes {
		names = append(names, v.Name)
	}
	for _, c := range allContainers(&out.Pod.Spec) {
		for _, m := range c.VolumeMounts {
			if m.Name == poolVolume("fast") {
				mounted = append(mounted, c.Name+" "+m.MountPath+" "+m.SubPath+m.SubPathExpr)
			}
		}
	}
	if diff := cmp.Diff([][]string{{"$workspace", "go", "layers"}, {
		"podhook-pool-init /__podhook/pools/fast ", "job /__w W", "job /go G", "podhook-pool /__podhook/pools/fast ",
		"side /data L", "side /w W/sub", "side /x W/$(X)",
	}}, [][]string{names, mounted}); diff != "" {
		t.Error(diff)
	}
}

func TestServicesCannotPassForPoolContainers(t *testing.T) {
	in := inputFor(t, pooled, "securityContext: {runAsUser: 1000}", spec.Job{Container: asking(t, "app", "", "go:/go"), Dirs: dirsIn(t.TempDir()), Services: []spec.Service{
		{Container: spec.Container{Image: "example.com/podhook-pool-init"}}, {Container: spec.Container{Image: "example.com/podhook-pool"}},
	}})
	in.Leases = []LeasedPVC{{Pool: "fast", Name: "pvc", Agent: wire.PoolPVC{Root: PoolRoot("fast")}, Dirs: map[string]string{"go": "G"}}}
	out, err := Build(in)
	if err != nil {
		t.Fatal(err)
	}
	var root []string
	for _, c := range allContainers(&out.Pod.Spec) {
		if c.SecurityContext != nil && ptr.Deref(c.SecurityContext.RunAsUser, 1000) == 0 {
			root = append(root, c.Name+" "+c.Image)
		}
	}
	if diff := cmp.Diff([]string{"podhook-pool " + out.Pod.Spec.InitContainers[0].Image}, root); diff != "" {
		t.Error(diff)
	}
}

func TestPodsWithoutPools(t *testing.T) {
	for name, tc := range map[string]struct {
		settings, template, warning string
		action                      *spec.Action
	}{
		"a container action": {settings: pooled, action: &spec.Action{Entrypoint: "sh"}},
		"Fargate":            {settings: pooled + fargate + "}", warning: "pools need ordinary Linux nodes"},
		"a volume that is no emptyDir": {
			settings: "pools: {fast: {size: 1Gi}}\nvolumes: {go: {volume: data, pool: fast}}", template: "volumes: [{name: data, hostPath: {path: /data}}]",
			warning: "volumes.go.pool is ignored",
		},
	} {
		out, err := podFor(t, tc.settings, tc.template, spec.Job{Container: asking(t, "app", "", "go:/go"), Action: tc.action})
		if err != nil || len(out.Pooled.Volumes) > 0 || !strings.Contains(strings.Join(out.Warnings, "\n"), tc.warning) {
			t.Errorf("%s: got %+v, %q, %v", name, out.Pooled, out.Warnings, err)
		}
	}
}
