package github

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/podhook/podhook/workspace/workflow"
)

// workerLog returns a log whose job message has the given NAME=JSON services.
func workerLog(services ...string) string {
	var pairs []string
	for _, service := range services {
		name, value, _ := strings.Cut(service, "=")
		pairs = append(pairs, fmt.Sprintf(`{"Key": {"type": 0, "line": 3, "lit": %q}, "Value": %s}`, name, value))
	}
	var message bytes.Buffer
	text := `{"private": 1, "jobServiceContainers": {"type": 2, "map": [` + strings.Join(pairs, ",") + `]}, "steps": [{"key": "private"}]}`
	if err := json.Indent(&message, []byte(text), "", "  "); err != nil {
		panic(err)
	}
	return "[2026-01-02 03:04:05Z INFO Worker] Job message:\n " + message.String() + "\n[2026-01-02 03:04:06Z INFO JobRunner] private\n"
}

// maskLines masks a multi-line secret in a log as the runner does.
func maskLines(log, secret string) string {
	for _, line := range lines(secret) {
		log = strings.ReplaceAll(log, line, workflow.Masked)
	}
	return log
}

func TestServiceNamesFromTheWorkerLog(t *testing.T) {
	const (
		redis      = `{"type": 2, "map": [{"key": "ports", "value": {"type": 1, "seq": [6379]}}, {"key": "image", "value": {"type": 0, "lit": "redis"}}]}`
		expression = `{"type": 2, "map": [{"key": "image", "value": {"type": 3, "expr": "matrix.private"}}]}`
	)
	for name, test := range map[string]struct {
		logs    []string
		images  string
		want    [][]string
		wantErr string
	}{
		"every form":        {[]string{workerLog("a="+redis, `b="docker://pg"`, `off=""`, "c="+expression, `d="x/***"`)}, "redis pg any x/y", [][]string{{"a"}, {"b"}, {"c"}, {"d"}}, ""},
		"one turned off":    {[]string{workerLog("off="+expression, "a="+redis, "b="+expression)}, "redis pg", [][]string{{"a"}, {"b"}}, ""},
		"one of two":        {[]string{workerLog("a="+expression, "b="+expression)}, "pg", [][]string{{"a", "b"}}, ""},
		"a masked name":     {[]string{workerLog("***=" + redis)}, "redis", [][]string{{""}}, ""},
		"a secret in JSON":  {[]string{maskLines(workerLog("a="+redis, `b="pg"`), "{\n  \"a\": [\n    3\n  ],\n}")}, "redis pg", [][]string{{"a"}, {"b"}}, ""},
		"the newest job":    {[]string{workerLog("old=" + redis), workerLog("older="+redis) + workerLog("new="+redis)}, "redis", [][]string{{"new"}}, ""},
		"a rotated log":     {[]string{workerLog("a=" + redis), "private"}, "redis", [][]string{{"a"}}, ""},
		"another job's":     {[]string{workerLog("a=" + redis)}, "pg", nil, "other services"},
		"no log":            {nil, "redis", nil, "no job message"},
		"an unknown format": {[]string{strings.ReplaceAll(workerLog("a="+redis), "map", "private")}, "redis", nil, "format that podhook recognizes"},
		"truncated":         {[]string{strings.Split(workerLog("a="+redis, "b="+redis), `"ports"`)[0]}, "redis redis", nil, "other services"},
		"beyond the limit":  {[]string{strings.Repeat(" ", maxWorkerLog) + workerLog("a="+redis)}, "redis", nil, "no job message"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			if err := os.Mkdir(filepath.Join(root, "_diag"), 0o700); err != nil {
				t.Fatal(err)
			}
			for i, log := range test.logs {
				if err := os.WriteFile(fmt.Sprintf("%s/_diag/Worker_20260102-03040%d-utc.log", root, i), []byte(log), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			var args prepareArgs
			for image := range strings.FieldsSeq(test.images) {
				args.Services = append(args.Services, container{Image: image})
			}
			got, err := serviceNames([]string{root + "/elsewhere", root}, args.Services)
			if text := fmt.Sprint(err); (err == nil) != (test.wantErr == "") || !strings.Contains(text, test.wantErr) || strings.Contains(text, "private") {
				t.Errorf("got the error %v, want %q", err, test.wantErr)
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
