// Package convert rewrites an existing runner's settings so that its jobs use podhook:
// ARC's Helm values, and GitLab Runner's config.toml or Helm values. It does no I/O.
package convert

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/podhook/podhook/hook/config/yamldoc"
)

// MaxSize is the largest input file.
const MaxSize = yamldoc.MaxSize

// File is an input, and the name by which messages refer to it.
type File struct {
	Name string
	Data []byte
}

// Result is a converted file.
type Result struct {
	Output string
	// RBAC holds Roles and their RoleBindings, if they were requested.
	RBAC string
	// Warnings say what was not converted, and what the user must still do.
	Warnings []string
}

func (r *Result) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}

// text returns the content as UTF-8 with no BOM and with LF line endings, and reports
// whether it had CRLF.
func (f File) text() (text string, crlf bool, err error) {
	if len(f.Data) > MaxSize {
		return "", false, f.problem(0, "the file is larger than the limit of %d MiB", MaxSize>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), f.Data)
	if err != nil {
		return "", false, f.problem(0, "%v", err)
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", false, f.problem(i+1, "this line is not UTF-8: save the file as UTF-8")
		}
	}
	return text, bytes.Contains(data, []byte("\r\n")), nil
}

func (f File) problem(line int, format string, args ...any) error {
	return yamldoc.Problems{{File: f.Name, Line: line, Message: fmt.Sprintf(format, args...)}}
}
