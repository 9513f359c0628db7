package trust

import (
	"slices"
	"strings"
	"testing"
)

func TestGitHub(t *testing.T) {
	const main = "refs/heads/main"
	for _, want := range []Identity{
		{Repository: "acme/app", Ref: main, Event: "push", Protected: true},
		{Repository: "acme/app", Ref: "refs/tags/v1", Event: "release"},
		{Repository: "acme/app", Ref: "refs/pull/7/merge", Event: "pull_request"},
		{Repository: "acme/app", Ref: main, Event: "pull_request_target", Protected: true, ExternalInput: true},
		{Repository: "acme/app", Ref: main, Event: "workflow_run", Protected: true, ExternalInput: true},
		{Repository: "acme/app", Ref: main, Event: "issue_comment", Protected: true, ExternalInput: true},
		{Repository: "acme/app", Ref: main, Event: "a_future_event", ExternalInput: true},
		{ExternalInput: true},
	} {
		env := map[string]string{"GITHUB_REPOSITORY": want.Repository, "GITHUB_REF": want.Ref, "GITHUB_EVENT_NAME": want.Event}
		if want.Protected || want.Event == "pull_request" {
			env["GITHUB_REF_PROTECTED"] = "true"
		}
		if got := GitHub(func(name string) string { return env[name] }); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestScope(t *testing.T) {
	scope := func(changes ...string) string {
		env := map[string]string{
			"SERVER_URL": "https://github.com", "REPOSITORY": "acme/app", "REPOSITORY_ID": "1", "REF": "refs/heads/main", "EVENT_NAME": "push", "REF_PROTECTED": "true",
		}
		for pair := range slices.Chunk(changes, 2) {
			env[pair[0]] = pair[1]
		}
		return GitHub(func(name string) string { return env[strings.TrimPrefix(name, "GITHUB_")] }).Scope()
	}
	if trusted, tag := scope(), scope("REF", "refs/tags/v1", "EVENT_NAME", "release"); trusted != tag {
		t.Errorf("protected refs have the scopes %q and %q", trusted, tag)
	}
	seen := map[string]bool{"": true}
	for _, changes := range [][]string{
		{}, {"SERVER_URL", "https://ghe.example"}, {"REPOSITORY", "acme/renamed"}, {"REPOSITORY_ID", "2"},
		{"REF_PROTECTED", "false"}, {"REF_PROTECTED", "false", "REF", "refs/heads/protected"},
		{"EVENT_NAME", "pull_request", "REF", "refs/pull/7/merge"}, {"EVENT_NAME", "pull_request", "REF", "refs/pull/8/merge"},
		{"EVENT_NAME", "merge_group", "REF", "refs/heads/gh-readonly-queue/main/pr-7"},
	} {
		got := scope(changes...)
		if seen[got] {
			t.Errorf("%q has the scope %q, which is not its own", changes, got)
		}
		seen[got] = true
	}
	for _, changes := range [][]string{
		{"SERVER_URL", ""}, {"REPOSITORY", ""}, {"REPOSITORY_ID", ""}, {"REF", ""}, {"EVENT_NAME", ""},
		{"EVENT_NAME", "pull_request_target"}, {"EVENT_NAME", "workflow_run"}, {"EVENT_NAME", "pull_request"},
	} {
		if got := scope(changes...); got != "" {
			t.Errorf("%q has the scope %q, want none", changes, got)
		}
	}
}
