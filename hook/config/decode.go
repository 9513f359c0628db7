package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/workspace"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podhook/podhook/hook/config/yamldoc"
	"github.com/podhook/podhook/hook/spec/docker"
)

// decoder applies a file's values on top of existing settings. It sets only the keys
// that are present, and never modifies a list or map in place, so it is safe to run on
// a shallow copy of other settings.
type decoder struct {
	report *yamldoc.Report
	// lines maps each key that the file sets to its line number.
	lines map[string]int
	// profiles is the undecoded profiles section, for readProfiles.
	profiles *yaml.Node
	// poolNames has the value of each key that names a pool, for checkPoolNames.
	poolNames map[string]string
}

func (d *decoder) section(node *yaml.Node, section reflect.Value, key string) {
	if node.Kind != yaml.MappingNode {
		d.report.Expected(node, key, "a mapping")
		return
	}
	fields := fieldsOf(section, key)
	for name, value := range yamldoc.Fields(node) {
		path := yamldoc.Join(key, name.Value)
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == path })
		switch {
		case i < 0:
			d.report.Addf(name.Line, path, "unknown key: %s", suggestKey(name.Value, fields))
		case !yamldoc.IsNull(value):
			d.lines[path] = name.Line
			d.field(value, fields[i])
		case fields[i].tag.Get("rule") == "notNull":
			// A list whose entries were all commented out must not allow everything.
			advice := "write one"
			if fields[i].value.Kind() == reflect.Slice {
				advice = "write a list of patterns, [] for none"
			}
			d.report.Addf(name.Line, path, "has no value: %s, or remove the key", advice)
		}
	}
}

func (d *decoder) field(node *yaml.Node, f field) {
	rule := f.tag.Get("rule")
	switch target := f.value.Addr().Interface().(type) {
	case *int:
		d.count(node, f.key, rule, target)
	case *bool:
		// Decoding also takes YAML 1.1's yes and no, as Kubernetes' own tools do.
		if node.Decode(target) != nil {
			d.report.Expected(node, f.key, "true or false")
		}
	case **bool:
		*target = new(bool)
		d.field(node, field{f.key, f.tag, reflect.ValueOf(*target).Elem()})
	case *ImagePatterns:
		*target = decodeList(d, node, f.key, parseImagePattern)
	case *RepositoryPatterns:
		*target = append(RepositoryPatterns{}, decodeList(d, node, f.key, parseRepositoryPattern)...)
	case *RefPatterns:
		*target = append(RefPatterns{}, decodeList(d, node, f.key, parseRefPattern)...)
	case *Events:
		*target = append(Events{}, decodeList(d, node, f.key, parseEvent)...)
	case *IDs:
		*target = decodeList(d, node, f.key, parseIDRange)
	case *Capabilities:
		*target = decodeList(d, node, f.key, docker.ParseCapability)
	case *PullPolicies:
		*target = decodeList(d, node, f.key, ParsePullPolicy)
	case *Mappings:
		*target = decodeMap(d, node, f.key, *target, parseSource, d.mapping)
	case *Pools:
		*target = decodeMap(d, node, f.key, *target, parsePoolName, d.pool)
	case *map[string]string:
		*target = decodeMap(d, node, f.key, *target, parseAction, d.actionImage)
	case *Identity:
		*target = d.identity(node, f.key)
	case *Profiles:
		d.profiles = node
	case *time.Duration:
		d.duration(node, f.key, rule, target)
	case *resource.Quantity:
		*target = d.quantity(node, f.key, rule)
	case *[]string:
		*target = d.texts(node, f.key)
	case *corev1.ResourceList:
		*target = d.resourceList(node, f.key)
	case *corev1.ResourceRequirements:
		*target = d.resources(node, f.key)
	case **template.Template:
		*target = template.Decode(d.report, f.key, node)
	default:
		if f.isSection() {
			d.section(node, f.value, f.key)
		} else {
			d.text(node, f)
		}
	}
}

func (d *decoder) text(node *yaml.Node, f field) {
	text, ok := d.report.Text(node, f.key)
	if !ok {
		return
	}
	// A relative path starts at the configuration file, since the runner chooses the
	// hook's working directory.
	if f.tag.Get("rule") == "path" && text != "" && !filepath.IsAbs(text) {
		text = filepath.Join(filepath.Dir(d.report.File), text)
	}
	if f.tag.Get("rule") == "pool" && text != "" {
		d.poolNames[f.key] = text
	}
	if err := f.setText(text); err != nil {
		d.report.Addf(node.Line, f.key, "%v", err)
	}
}

// setText validates and sets a string from the file or from an environment variable.
func (f field) setText(text string) error {
	var err error
	switch rule := f.tag.Get("rule"); {
	case f.value.Type() == reflect.TypeFor[workspace.Kind]():
		_, err = workspace.ParseKind(text)
	case rule == "resource" && (!strings.Contains(text, "/") || len(validation.IsQualifiedName(text)) > 0):
		err = fmt.Errorf("%.60q is not an extended resource: write it as nvidia.com/gpu", text)
	case text == "":
	case f.value.Type().Implements(reflect.TypeFor[validator]()):
		err = f.value.Interface().(validator).check(text)
	case rule == "subPath" && (strings.HasPrefix(text, "/") || slices.Contains(strings.Split(text, "/"), "..")):
		err = fmt.Errorf("%.60q is not a directory within the volume: write a relative path that does not go up", text)
	case f.value.Type() == reflect.TypeFor[corev1.PullPolicy]():
		if !slices.Contains([]corev1.PullPolicy{corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, corev1.PullPolicy(text)) {
			err = fmt.Errorf("%.60q is not a pull policy: use Always, IfNotPresent or Never", text)
		}
	case (rule == "label" || rule == "pool") && len(validation.IsDNS1123Label(text)) > 0:
		err = fmt.Errorf("%.60q is not a valid name: use up to 63 lower-case letters, digits and inner hyphens", text)
	case rule == "subdomain" && len(validation.IsDNS1123Subdomain(text)) > 0:
		err = fmt.Errorf("%.60q is not a valid name: use up to 253 lower-case letters, digits, inner hyphens and dots", text)
	case rule == "image" && (strings.ContainsFunc(text, unicode.IsSpace) || strings.Contains(text, "://")):
		err = fmt.Errorf("%.60q is not an image reference: write it as registry/name:tag", text)
	case rule == "path" && strings.ContainsRune(text, 0):
		err = errors.New("a path cannot contain a NUL character")
	}
	if err == nil {
		f.value.SetString(text)
	}
	return err
}

func (d *decoder) count(node *yaml.Node, key, rule string, target *int) {
	// Helm writes 2000000 as 2e+06.
	n, err := strconv.ParseFloat(strings.ReplaceAll(node.Value, "_", ""), 64)
	switch {
	case err != nil || node.ShortTag() == "!!str" || n != math.Trunc(n) || math.Abs(n) > min(1<<53, math.MaxInt):
		d.report.Expected(node, key, "a whole number")
	case rule == "positive" && n <= 0:
		d.report.Expected(node, key, "a number above 0")
	case rule == "natural" && n < 0:
		d.report.Expected(node, key, "a number of 0 or more")
	default:
		*target = int(n)
	}
}

func (d *decoder) duration(node *yaml.Node, key, rule string, target *time.Duration) {
	orOff := ""
	if rule == "positiveOrOff" {
		if orOff = ", or off"; node.Value == "off" {
			*target = 0
			return
		}
	}
	duration, err := time.ParseDuration(node.Value)
	switch {
	case err != nil:
		d.report.Expected(node, key, "a duration such as 30s, 10m or 1h30m"+orOff)
	case rule != "" && duration <= 0:
		d.report.Expected(node, key, "a duration above 0"+orOff)
	case duration < 0:
		d.report.Expected(node, key, "a duration of 0 or more")
	default:
		*target = duration
	}
}

func (d *decoder) quantity(node *yaml.Node, key, rule string) resource.Quantity {
	quantity, ok := d.report.Quantity(node, key)
	if rule == "bytesOrZero" && !quantity.IsZero() {
		rule = "bytes"
	}
	switch {
	case !ok:
	case rule == "bytes" && strings.HasSuffix(node.Value, "m"):
		d.report.Addf(node.Line, key, "%s is in thousandths of a byte: write Mi or M", node.Value)
	case rule == "bytes" && (quantity.CmpInt64(1) < 0 || quantity.CmpInt64(math.MaxInt64) >= 0):
		d.report.Expected(node, key, "a size of at least 1 byte and below 8Ei")
	case quantity.Sign() < 0:
		d.report.Expected(node, key, "a quantity of 0 or more")
	default:
		return quantity
	}
	return resource.Quantity{}
}

func (d *decoder) texts(node *yaml.Node, key string) []string {
	if node.Kind != yaml.SequenceNode {
		d.report.Expected(node, key, "a list")
		return nil
	}
	var texts []string
	for i, item := range node.Content {
		if text, ok := d.report.Text(item, yamldoc.Index(key, i)); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// resources discards the defaults, since a configured request above a default limit
// would make every pod invalid.
func (d *decoder) resources(node *yaml.Node, key string) corev1.ResourceRequirements {
	var r struct {
		Requests corev1.ResourceList `yaml:"requests"`
		Limits   corev1.ResourceList `yaml:"limits"`
	}
	d.section(node, reflect.ValueOf(&r).Elem(), key)
	for _, name := range slices.Sorted(maps.Keys(r.Requests)) {
		if request, limit := r.Requests[name], r.Limits[name]; !limit.IsZero() && request.Cmp(limit) > 0 {
			path := key + ".requests." + string(name)
			d.report.Addf(d.lines[path], path, "%s is above its limit of %s", &request, &limit)
		}
	}
	return corev1.ResourceRequirements{Requests: r.Requests, Limits: r.Limits}
}

func (d *decoder) resourceList(node *yaml.Node, key string) corev1.ResourceList {
	if node.Kind != yaml.MappingNode {
		d.report.Expected(node, key, "a mapping")
		return nil
	}
	list := corev1.ResourceList{}
	for name, value := range yamldoc.Fields(node) {
		path := yamldoc.Join(key, name.Value)
		d.lines[path] = name.Line
		switch name := corev1.ResourceName(name.Value); name {
		case corev1.ResourceCPU:
			list[name] = d.quantity(value, path, "")
		case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
			list[name] = d.quantity(value, path, "bytes")
		default:
			d.report.Addf(d.lines[path], path, "unknown key: the keys here are cpu, memory, ephemeral-storage")
		}
	}
	return list
}
