package config

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podhook/podhook/hook/config/yamldoc"
)

// FreshVariable is the environment variable with which a job asks for empty pooled volumes.
const FreshVariable = "PODHOOK_FRESH_VOLUMES"

const (
	// maxPoolName leaves room in the names that contain a pool's.
	maxPoolName = 40
	// maxPoolVolumes bounds the list of PVCs that every start reads.
	maxPoolVolumes = 1000
)

// Pools holds the pools by name.
type Pools map[string]Pool

// Pool is a set of PVCs that jobs lease and return.
type Pool struct {
	// StorageClass is that of the pool's PVCs.
	// Default: the cluster's default.
	StorageClass string `yaml:"storageClass" rule:"subdomain"`
	// Size is the size of each PVC, which holds all of one job's volumes from this pool. It is
	// required.
	Size resource.Quantity `yaml:"size" rule:"bytes"`
	// MaxVolumes is the most PVCs that the pool has in a namespace, up to 1000.
	MaxVolumes int `yaml:"maxVolumes" rule:"positive"`
	// MaxIdle is how long a PVC may be unused before `podhook gc` deletes it.
	MaxIdle time.Duration `yaml:"maxIdle" rule:"positive"`
}

func defaultPool() Pool { return Pool{MaxVolumes: 10, MaxIdle: 7 * 24 * time.Hour} }

// ToolCache configures GitHub's tool cache.
type ToolCache struct {
	// Pool keeps the tool cache between jobs, on a PVC of this pool.
	Pool string `yaml:"pool" rule:"pool"`
}

// Checkout configures the checkout of a GitLab job.
type Checkout struct {
	// Pool keeps the checkout between jobs under `copy`, on a PVC of this pool.
	Pool string `yaml:"pool" rule:"pool"`
}

// PodVolume returns the name of the pod's volume for the mapping with this key.
func (m Mapping) PodVolume(key string) string {
	if m.Volume != "" {
		return m.Volume
	}
	return fmt.Sprintf("podhook-pooled-%.8x", sha256.Sum256([]byte(key)))
}

func parsePoolName(name string) (string, error) {
	if len(name) > maxPoolName || len(validation.IsDNS1123Label(name)) > 0 {
		return "", fmt.Errorf("%.60q is not a valid name: use up to %d lower-case letters, digits and inner hyphens", name, maxPoolName)
	}
	return name, nil
}

func (d *decoder) pool(node *yaml.Node, key string) Pool {
	pool := defaultPool()
	d.section(node, reflect.ValueOf(&pool).Elem(), key)
	if node.Kind == yaml.MappingNode && d.lines[key+".size"] == 0 {
		d.report.Addf(node.Line, key, "needs a size, such as 50Gi")
	}
	if limit := key + ".maxVolumes"; pool.MaxVolumes > maxPoolVolumes {
		d.report.Addf(d.lines[limit], limit, "%d is above the limit of %d: use several pools", pool.MaxVolumes, maxPoolVolumes)
	}
	return pool
}

// checkPoolNames rejects the names of unknown pools, once the whole file has been read.
func (d *decoder) checkPoolNames(pools Pools) {
	advice := "add it under pools"
	if len(pools) > 0 {
		advice += ", or use one of " + strings.Join(slices.Sorted(maps.Keys(pools)), ", ")
	}
	for _, key := range slices.Sorted(maps.Keys(d.poolNames)) {
		if _, known := pools[d.poolNames[key]]; !known && !d.report.Has(key) {
			d.report.Addf(d.lines[key], key, "there is no pool %.60s: %s", d.poolNames[key], advice)
		}
	}
}

// choosePoolOrClass leaves the workspace of the profile at the key parent with one of the two.
func (p *Profile) choosePoolOrClass(d *decoder, parent string) {
	// A profile's choice of one replaces the other, if that is inherited.
	volume, pool, class := &p.Workspace.Copy.Volume, yamldoc.Join(parent, "workspace.copy.volume.pool"), yamldoc.Join(parent, "workspace.copy.volume.storageClass")
	switch {
	case volume.Pool == "" || volume.StorageClass == "":
	case d.lines[pool] == 0:
		volume.Pool = ""
	case d.lines[class] == 0:
		volume.StorageClass = ""
	default:
		d.report.Addf(d.lines[class], class, "a pool has its own StorageClass: remove this key, or %s", pool)
	}
}
