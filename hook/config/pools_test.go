package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
)

const fastPool = "version: 1\npools: {fast: {size: 50Gi}}\n"

func TestPools(t *testing.T) {
	t.Chdir(t.TempDir())
	c, err := load(t, fastPool+`workspace: {copy: {volume: {pool: fast}}}
volumes: {go: {pool: fast}, /mnt/cache: {pool: fast}}
profiles: {own: {workspace: {copy: {volume: {size: 1Gi, storageClass: gp3}}}}}`, nil)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(Pools{"fast": {Size: resource.MustParse("50Gi"), MaxVolumes: 10, MaxIdle: 168 * time.Hour}}, c.Pools); diff != "" {
		t.Error(diff)
	}
	if got := c.Profiles["own"].Workspace.Copy.Volume; got.Pool != "" {
		t.Errorf("a profile with a StorageClass has inherited the pool: %+v", got)
	}
	named, _ := c.Volumes.Find("go")
	below, _ := c.Volumes.Find("/mnt/cache/npm")
	if named.Volume == below.Volume || below != (Mapping{Volume: Mapping{}.PodVolume("/mnt/cache"), Pool: "fast", SubPath: "npm"}) {
		t.Errorf("found %+v and %+v", named, below)
	}
}

func TestInvalidPools(t *testing.T) {
	t.Chdir(t.TempDir())
	for file, want := range map[string]string{
		"version: 1\npools: {fast: {}}":                                                  "pools.fast: needs a size",
		"version: 1\npools: {fast: }":                                                    "pools.fast",
		"version: 1\npools: {Fast: {size: 1Gi}}":                                         `"Fast" is not a valid name`,
		"version: 1\npools: {fast: {size: 1Gi, maxVolumes: 0}}":                          "a number above 0",
		"version: 1\npools: {fast: {size: 1Gi, maxVolumes: 1001}}":                       "above the limit of 1000",
		"version: 1\ngitlab: {cache: {pool: fast}}":                                      "gitlab.cache.pool: there is no pool fast: add it under pools",
		fastPool + "volumes: {go.mod: {pool: slow}}":                                     "there is no pool slow: add it under pools, or use one of fast",
		fastPool + "volumes: {/mnt/a b/: {pool: slow}}":                                  "there is no pool slow",
		fastPool + "profiles: {a.b: {volumes: {go: {pool: slow}}}}":                      "there is no pool slow",
		fastPool + "profiles: {p: {workspace: {toolCache: {pool: slow}}}}":               "profiles.p.workspace.toolCache.pool: there is no pool slow",
		fastPool + "workspace: {copy: {volume: {pool: fast, storageClass: a, size: 1}}}": "a pool has its own StorageClass",
	} {
		if _, err := load(t, file, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", file, err, want)
		}
	}
}
