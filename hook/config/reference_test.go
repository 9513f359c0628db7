package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const referenceIntro = "<!-- Generated from the comments in hook/config by `go generate ./hook/config`. Do not edit. -->\n" + `
# Configuration reference

Every key of the [configuration file](../operating/configuration.md). Editors can use the [JSON Schema](../config.schema.json).

` + "A duration is written `30s`, `10m` or `1h30m`, and a quantity as in Kubernetes: `64Mi`, `10G`. A relative path in the\n" +
	"file starts at the file's directory. A key with no value keeps its default, except that `allow.images` and `allowedFor` need one.\n"

const tableHeader = "\n| Key | Type | Default | Environment variable | Description |\n|---|---|---|---|---|\n"

// reference returns the Markdown page: one table for the top-level values, and one for each section.
func (g generator) reference() string {
	page, sections := referenceIntro+tableHeader, ""
	for _, f := range fieldsOf(reflect.ValueOf(Default()).Elem(), "") {
		var fields []field
		switch _, isMappings := f.value.Interface().(Mappings); {
		case isMappings:
			fields = fieldsOf(reflect.ValueOf(&Mapping{}).Elem(), f.key+".*")
		case f.value.Type() == reflect.TypeFor[Pools]():
			fields = fieldsOf(reflect.ValueOf(new(defaultPool())).Elem(), f.key+".*")
		case f.isSection():
			fields = allFields(f.value, f.key)
		default:
			page += g.row(f)
			continue
		}
		sections += fmt.Sprintf("\n## %s\n\n%s\n%s", f.key, g.docs[f.key].description, tableHeader)
		for _, f := range fields {
			sections += g.row(f)
		}
	}
	return page + sections
}

// row is empty for a section that has no description.
func (g generator) row(f field) string {
	doc, ok := g.docs[f.key]
	if !ok {
		return ""
	}
	if doc.defaultText != "" && !f.value.IsZero() && f.key != "version" {
		g.t.Errorf("%s has a value in Default: remove the default from its comment", f.key)
	}
	variable := f.tag.Get("env")
	if variable != "" {
		variable = "`" + variable + "`"
	}
	return fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", strings.Replace(f.key, "*", "NAME", 1), typeName(f), cmp.Or(doc.defaultText, defaultText(f)), variable, doc.description)
}

func typeName(f field) string {
	switch f.value.Interface().(type) {
	case time.Duration:
		return "duration"
	case resource.Quantity:
		return "quantity"
	case *bool:
		return "boolean"
	case Expression:
		return "regexp"
	}
	switch rule := f.tag.Get("rule"); f.value.Kind() {
	case reflect.Bool:
		return "boolean"
	case reflect.Int:
		return "integer"
	case reflect.Slice:
		return "list"
	case reflect.Map:
		return "map"
	case reflect.String:
		var values []string
		for _, value := range choices(f) {
			if value != "" {
				values = append(values, fmt.Sprintf("`%s`", value))
			}
		}
		if rule == "path" || rule == "image" {
			return rule
		}
		return cmp.Or(strings.Join(values, ", "), "string")
	}
	return "object"
}

func defaultText(f field) string {
	switch value := f.value.Interface().(type) {
	case bool, int:
		return fmt.Sprintf("`%v`", value)
	case time.Duration:
		if value == 0 {
			return "`0s`"
		}
	case corev1.ResourceRequirements:
		list := func(amounts corev1.ResourceList) string {
			var entries []string
			for name, amount := range amounts {
				entries = append(entries, fmt.Sprintf("%s: %s", name, &amount))
			}
			slices.Sort(entries)
			return "`{" + strings.Join(entries, ", ") + "}`"
		}
		return "requests " + list(value.Requests) + ", limits " + list(value.Limits)
	}
	switch {
	case f.isSection():
		return ""
	case f.value.IsZero():
		return "none"
	}
	return "`" + strings.Trim(string(defaultOf(f)), `"`) + "`"
}
