package github

import (
	"strings"
	"testing"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job"
	"github.com/podhook/podhook/workspace"
)

func TestPrebuiltImageIsNamed(t *testing.T) {
	dirs := workspace.Dirs{Root: "/work", Workspace: "/work/app/app"}
	settings := config.Default()
	settings.Actions.Images = map[string]string{"acme/app/ci": "own", "acme/app": "root", "./ci": "any", "acme/lint": "lint"}
	for _, test := range []struct{ repository, dir, image, words string }{
		{"Acme/App", "app/app/ci", "own", "./ci runs the prebuilt image own"},
		{"acme/app", "app/app", "root", "image root"},
		{"other/app", "app/app/ci", "any", `every repository: "other/app/ci"`},
		{"acme/app", "_actions/acme/lint/v1", "lint", "acme/lint@v1 runs the prebuilt image lint"},
		{"acme/app", "app/app/other", "", `"acme/app/other": registry`},
	} {
		var log strings.Builder
		c := &call{Hook: Hook{Getenv: func(string) string { return test.repository }}, log: NewLog(&log), deps: job.Deps{Config: settings}}
		image, _, err := c.actionImage(container{Dockerfile: "/work/" + test.dir + "/Dockerfile"}, dirs)
		if err != nil {
			log.WriteString(err.Error())
		}
		if image != test.image || !strings.Contains(log.String(), test.words) {
			t.Errorf("%+v: got %q and %q", test, image, &log)
		}
	}
}
