package github

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/podhook/podhook/workspace/workflow"
)

func TestWorkflowFromTheJobMessage(t *testing.T) {
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(`{"contextData": {"k": "expr", "v": "hashFiles('title')"}, "steps": [
		{"reference": {"type": "script"}, "condition": "success() && hashFiles('a\nb') != ''",
		 "inputs": {"map": [{"key": {"lit": "hashFiles('text')"}, "value": {"expr": "format('private {0}', hashFiles('c'))"}}]}},
		{"reference": {"name": "o/r", "ref": "v1", "repositoryType": "GitHub", "path": "sub"}, "condition": "hashFiles('c')"},
		{"reference": {"repositoryType": "self", "path": "./ci"}},
		{"reference": {"repositoryType": "selfRepository", "path": "x"}}]}`), "", "  "); err != nil {
		t.Fatal(err)
	}
	message := messageMarker + "\n " + indented.String() + "\n[2026-01-02 03:04:06Z INFO JobRunner] hashFiles('log')\n"
	want := &workflow.Job{Calls: []string{"hashFiles('a\nb')", "hashFiles('c')"}, Uses: []string{"o/r/sub@v1", "./ci", "$/x"}}
	for _, secret := range []string{"", "{\n  \"a\": [\n    3\n  ],\n}", "expr"} {
		if diff := cmp.Diff(want, parseWorkflow(maskLines(message, secret))); diff != "" {
			t.Errorf("with the secret %q:\n%s", secret, diff)
		}
	}
	for _, unreadable := range []string{messageMarker, message[:len(message)/2], strings.ReplaceAll(message, "\n  ", "")} {
		if parseWorkflow(unreadable).Unreadable == "" {
			t.Errorf("%q counts as readable", unreadable)
		}
	}
}
