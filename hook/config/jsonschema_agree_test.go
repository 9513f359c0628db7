package config

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"sigs.k8s.io/yaml"

	"github.com/podhook/podhook/hook/config/yamldoc"
)

// committedSchema returns a function that validates a YAML text.
func committedSchema(t *testing.T) func(text string) error {
	t.Helper()
	data, err := os.ReadFile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	var s jsonschema.Schema
	if err := json.Unmarshal(data, &s); err != nil {
		t.Fatal(err)
	}
	resolved, err := s.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		return resolved.Validate(document)
	}
}

// Each key is tried with every value, at the top level and in a profile. Only the key
// itself is decoded, since the schema has no rules that span keys.
func TestSchemaAgreesOnEachKey(t *testing.T) {
	validate := committedSchema(t)
	values := []string{
		`true`, `0`, `1`, `-1`, `1.5`, `5000`, `""`, `"0"`, `"12"`, `ci`, `CI`, `a.b`, `"a b"`, `-a`, strings.Repeat("a", 64),
		`0s`, `30s`, `1h30m`, `1.5h`, `-5s`, `5d`, `"off"`, `500m`, `64Mi`, `0Mi`, `10G`, `10GB`, `-1Gi`, `"1e3"`,
		`auto`, `copy`, `Always`, `always`, `bash`, `pwsh`, `linux`, `azure`, `nvidia.com/gpu`, `ghcr.io/a/b:1`, `ghcr.io/a/b`, `a/b`, `tcp://a:1`, `tcp://a`, `https://a/b`, `/a`, `../a`,
		`[]`, `[a]`, `["a b"]`, `[[]]`, `[null]`, `[any, 5, 1-9]`, `[-1]`, `[SYS_PTRACE]`, `[never, Always]`,
		`{}`, `{a: b}`, `{"a b": {volume: v}}`, `{a/b: image}`, `{a/b: ""}`, `{/a: {volume: v, subPath: s, readOnly: true}}`,
		`{a: {}}`, `{a: {volume: V}}`, `{a: {volume: v, subPath: ../s}}`, `{a: {volume: v, colour: red}}`,
		`{requests: {cpu: 1, memory: 1Gi}, limits: null}`, `{limits: {memory: 1m}}`, `{limits: {pods: 1}}`, `{spec: {}}`, `{spec: []}`,
	}
	for _, f := range allFields(reflect.ValueOf(Default()).Elem(), "") {
		if f.isSection() || f.key == "version" || f.key == "profiles" {
			continue
		}
		top, _, _ := strings.Cut(f.key, ".")
		inProfile := slices.ContainsFunc(fieldsOf(reflect.ValueOf(Profile{}), ""), func(p field) bool { return p.key == top })
		for _, value := range values {
			report := &yamldoc.Report{File: "podhook.yaml"}
			(&decoder{report: report, lines: map[string]int{}, poolNames: map[string]string{}}).field(yamldoc.Field(yamldoc.Parse(report, []byte("key: "+value)), "key"), f)
			setting := strings.ReplaceAll(f.key, ".", ": {") + ": " + value + strings.Repeat("}", strings.Count(f.key, "."))
			texts := []string{"version: 1\n" + setting}
			if inProfile {
				texts = append(texts, "version: 1\nprofiles: {p: {"+setting+"}}")
			}
			for _, text := range texts {
				if err := validate(text); (err == nil) != (report.Err() == nil) {
					t.Errorf("%s\nthe loader says %v, and the schema %v\nrun `go generate ./hook/config`, or else fix jsonschema_test.go", text, report.Err(), err)
				}
			}
		}
	}
}

func TestSchemaAgreesOnFiles(t *testing.T) {
	validate := committedSchema(t)
	t.Chdir(t.TempDir())
	for text, valid := range map[string]bool{
		"":                                      true,
		"{}":                                    true,
		"version: 1":                            true,
		"version: 1\npod:\ntimeouts: {start: }": true,
		"version: 1\nprofiles: {empty: }":       true,
		"version: 1\npod: {template: {x-own: 1, spec: {fieldFromTheFuture: 1}}}": true,
		"[]":                                         false,
		"namespace: ci":                              false,
		"version:":                                   false,
		"version: 0":                                 false,
		fmt.Sprint("version: ", Version+1):           false,
		"version: 1\ncolour: blue":                   false,
		"version: 1\nworkspace: copy":                false,
		"version: 1\nworkspace: {stratgy: copy}":     false,
		"version: 1\nallow: {images: }":              false,
		"version: 1\nprofiles: {'a b': {}}":          false,
		"version: 1\nprofiles: {p: {namespace: ci}}": false,
	} {
		_, loadErr := load(t, text, nil)
		if err := validate(text); (err == nil) != valid || (loadErr == nil) != valid {
			t.Errorf("%q: want valid = %t; the loader says %v, and the schema %v", text, valid, loadErr, err)
		}
	}
}
