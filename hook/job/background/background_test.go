package background

import (
	"os"
	"testing"

	"github.com/podhook/podhook/hook/job/state"
)

func TestRegisterFailsOnceTheJobHasEnded(t *testing.T) {
	for name, c := range map[string]struct {
		before func(state.Dir)
		want   bool
	}{
		"a running job":   {func(state.Dir) {}, true},
		"Stop came first": {Stop, false},
		"the next job":    {func(dir state.Dir) { _ = dir.Reset() }, false},
	} {
		dir := state.Dir(t.TempDir())
		if err := savePID(dir, os.Getpid()); err != nil {
			t.Fatal(err)
		}
		c.before(dir)
		registration, err := Register(dir)
		if (err == nil) != c.want {
			t.Errorf("%s: the error is %v", name, err)
		}
		if err == nil {
			registration.Close()
		}
	}
}
