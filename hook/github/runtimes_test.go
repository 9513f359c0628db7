package github

import (
	"slices"
	"testing"
)

func TestRuntimeNames(t *testing.T) {
	for text, want := range map[string][]string{
		"make test":                   nil,
		"ls /__e /__e/ /__e/../etc":   nil,
		"/__e/node20/bin/node app.js": {"node20"},
		`PATH="/__e/node24_alpine/bin:/__e/node20/bin"; ls /__e/node20`: {"node20", "node24_alpine"},
	} {
		if got := runtimeNames(text); !slices.Equal(got, want) {
			t.Errorf("runtimeNames(%q) = %q, want %q", text, got, want)
		}
	}
}
