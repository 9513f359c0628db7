package config

import (
	"maps"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/podhook/podhook/hook/config/yamldoc"
)

// decodeList decodes a list of scalars, each with parse.
func decodeList[T any](d *decoder, node *yaml.Node, key string, parse func(string) (T, error)) []T {
	if node.Kind != yaml.SequenceNode {
		d.report.Expected(node, key, "a list")
		return nil
	}
	var list []T
	for i, item := range node.Content {
		if item.Kind != yaml.ScalarNode || yamldoc.IsNull(item) {
			d.report.Expected(item, yamldoc.Index(key, i), "a single value")
		} else if value, err := parse(item.Value); err != nil {
			d.report.Addf(item.Line, yamldoc.Index(key, i), "%v", err)
		} else {
			list = append(list, value)
		}
	}
	return list
}

// decodeMap returns base with the entries of a mapping whose keys the user chooses.
// parseKey returns a key's canonical form. A null value removes an entry of base.
func decodeMap[M ~map[string]V, V any](d *decoder, node *yaml.Node, key string, base M,
	parseKey func(string) (string, error), decode func(node *yaml.Node, key string) V,
) M {
	if node.Kind != yaml.MappingNode {
		d.report.Expected(node, key, "a mapping")
		return base
	}
	entries, lines := M{}, map[string]int{}
	maps.Copy(entries, base)
	for name, value := range yamldoc.Fields(node) {
		path := yamldoc.Join(key, name.Value)
		entry, err := parseKey(name.Value)
		switch _, inherited := base[entry]; {
		case err != nil:
			d.report.Addf(name.Line, key, "%v", err)
		case lines[entry] > 0:
			d.report.Addf(name.Line, path, "already set on line %d: keep one", lines[entry])
		case inherited && yamldoc.IsNull(value):
			delete(entries, entry)
			lines[entry] = name.Line
		default:
			entries[entry], lines[entry] = decode(value, path), name.Line
		}
	}
	return entries
}

func (d *decoder) actionImage(node *yaml.Node, key string) (image string) {
	d.text(node, field{key, `rule:"image"`, reflect.ValueOf(&image).Elem()})
	if node.ShortTag() == "!!str" && node.Value == "" {
		d.report.Expected(node, key, "an image")
	}
	return image
}

func (d *decoder) mapping(node *yaml.Node, key string) (mapping Mapping) {
	d.section(node, reflect.ValueOf(&mapping).Elem(), key)
	unset := func(name string) bool {
		field := yamldoc.Field(node, name)
		return field == nil || field.Value == "" || yamldoc.IsNull(field)
	}
	if node.Kind == yaml.MappingNode && unset("volume") && unset("pool") {
		d.report.Addf(node.Line, key, "needs a volume: name one that the pod template declares, or a pool")
	}
	return mapping
}
