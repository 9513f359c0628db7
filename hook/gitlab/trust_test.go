package gitlab

import (
	"encoding/json"
	"testing"

	"github.com/podhook/podhook/hook/trust"
)

func TestTrustedIdentity(t *testing.T) {
	const (
		push      = `{"key": "CI_PIPELINE_SOURCE", "value": "push"}`
		trigger   = `{"key": "CI_PIPELINE_SOURCE", "value": "trigger"}`
		protected = `{"key": "CI_COMMIT_REF_PROTECTED", "value": "true"}`
		open      = `{"key": "CI_COMMIT_REF_PROTECTED", "value": "false"}`
	)
	for fields, want := range map[string]trust.Identity{
		`"git_info": {"repo_url": "https://u:p@host/acme/sub/app.git", "ref": "main", "ref_type": "branch", "protected": true}, "variables": [` + push + `]`: {
			Host: "host", Repository: "acme/sub/app", Ref: "refs/heads/main", Event: "push", Protected: true,
		},
		`"job_info": {"project_id": 7, "project_full_path": "acme/app"}, "git_info": {"repo_url": "https://host/gitlab/acme/app.git"}`: {Host: "host", Repository: "acme/app", RepositoryID: "7"},

		`"git_info": {"ref": "main", "ref_type": "tag"}`:                       {Ref: "refs/tags/main"},
		`"git_info": {"ref": "refs/tags/v1", "ref_type": "branch"}`:            {Ref: "refs/heads/refs/tags/v1"},
		`"git_info": {"ref": "refs/merge-requests/7/head", "protected": true}`: {Ref: "refs/merge-requests/7/head"},
		`"git_info": {"protected": false}, "variables": [` + protected + `]`:   {},

		`"variables": [` + protected + `,` + push + `,` + push + `]`:                 {Event: "push", Protected: true},
		`"variables": [` + open + `,` + protected + `,` + trigger + `,` + push + `]`: {},
		`"variables": [` + protected + `,` + open + `,` + push + `,` + trigger + `]`: {},
		`"variables": [{"key": "CI_PROJECT_PATH", "value": "acme/app"}]`:             {},
	} {
		var r response
		if err := json.Unmarshal([]byte("{"+fields+"}"), &r); err != nil {
			t.Fatal(err)
		}
		assertEqual(t, fields, r.identity(), want)
	}
}
