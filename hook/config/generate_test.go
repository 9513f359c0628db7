package config

// The generators are tests, so that the binaries do not link them.
//go:generate go test -vet=off -run TestGeneratedDocsAreCurrent . -update

import (
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	schemaFile    = "../../docs/config.schema.json"
	referenceFile = "../../docs/reference/configuration.md"
)

var update = flag.Bool("update", false, "rewrite the generated docs")

func TestGeneratedDocsAreCurrent(t *testing.T) {
	g := generator{t, readFieldDocs(t)}
	schema, err := json.MarshalIndent(g.root(), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	for file, generated := range map[string]string{schemaFile: string(schema) + "\n", referenceFile: g.reference()} {
		if *update {
			write(t, file, generated)
		}
		committed, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(committed), generated); diff != "" {
			t.Errorf("%s is stale: run `go generate ./hook/config`\n%s", file, diff)
		}
	}
}

// fieldDoc is what a field's comment tells users.
type fieldDoc struct{ description, defaultText string }

// fieldDocs holds the documented settings by key, with "*" for a name in a map.
type fieldDocs map[string]fieldDoc

// readFieldDocs fails the test for a setting that has no description.
func readFieldDocs(t *testing.T) fieldDocs {
	t.Helper()
	comments, docs := fieldComments(t), fieldDocs{}
	var walk func(section reflect.Type, prefix string)
	walk = func(section reflect.Type, prefix string) {
		for declared := range section.Fields() {
			name := declared.Tag.Get("yaml")
			f := field{prefix + name, declared.Tag, reflect.Zero(declared.Type)}
			switch {
			case name == "-":
				continue
			case name == ",inline":
				walk(declared.Type, prefix)
				continue
			case f.isSection():
				walk(declared.Type, f.key+".")
			case declared.Type == reflect.TypeFor[Mappings](), declared.Type == reflect.TypeFor[Pools]():
				walk(declared.Type.Elem(), f.key+".*.")
			}
			if doc, ok := parseFieldDoc(declared.Name, comments[section.Name()+"."+declared.Name]); ok {
				docs[f.key] = doc
			} else if !f.isSection() {
				t.Errorf("%s has no description: give %s.%s a comment that begins with its name", f.key, section.Name(), declared.Name)
			}
		}
	}
	walk(reflect.TypeFor[Config](), "")
	return docs
}

// parseFieldDoc turns "Dir is the directory. Default: none." into "The directory." and "none".
func parseFieldDoc(name, comment string) (fieldDoc, bool) {
	paragraph, _, _ := strings.Cut(comment, "\n\n")
	form := regexp.MustCompile(`^` + name + ` (?:is )?(\w)(.*?)(?: Default: (.*)\.)?$`)
	match := form.FindStringSubmatch(strings.Join(strings.Fields(paragraph), " "))
	if match == nil {
		return fieldDoc{}, false
	}
	return fieldDoc{strings.ToUpper(match[1]) + match[2], match[3]}, true
}

// fieldComments returns the comments of this package's struct fields, by TYPE.FIELD.
func fieldComments(t *testing.T) map[string]string {
	t.Helper()
	files, _ := filepath.Glob("*.go") // the pattern is valid
	comments := map[string]string{}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.TypeSpec)
			if !ok {
				continue
			}
			if structType, ok := spec.Type.(*ast.StructType); ok {
				for _, declared := range structType.Fields.List {
					for _, ident := range declared.Names {
						comments[spec.Name.Name+"."+ident.Name] = declared.Doc.Text()
					}
				}
			}
		}
	}
	return comments
}
