package e2e

import (
	"io"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/tools/remotecommand"

	"github.com/podhook/podhook/test/harness"
)

// The agent shares the job's memory limit. The names have 15 MB, and the step's processes need little.
func TestCopyOfALargeDirectory(t *testing.T) {
	t.Parallel()
	r, job := borrowRunner(t, harness.Copy), debianJob()
	job.Hook = r.withTemplate(t, "spec: {containers: [{name: $job, resources: {limits: {memory: 128Mi}}}]}")
	j := r.startJob(t, job)
	agent := func(file, field string) int {
		var out strings.Builder
		command := []string{"sed", "-n", `s/^` + field + `:\s*\([0-9]*\).*/\1/p`, "/proc/1/" + file}
		check(t, suite.Exec(guard(t), j.pod(t), "job", command, remotecommand.StreamOptions{Stdout: &out, Stderr: io.Discard}))
		n, err := strconv.Atoi(strings.TrimSpace(out.String()))
		check(t, err)
		return n
	}

	j.run(t, `mkdir wide; cd wide; seq -f %0250.0f 60000 | xargs touch; echo old > file`)
	equal(t, "files on the runner", j.shell(t, "ls -U wide | wc -l"), "60001")
	j.run(t, "true")
	if peak := agent("status", "VmHWM"); peak > 40<<10 {
		t.Errorf("the agent's memory peaked at %d KiB", peak)
	}

	before := agent("io", "rchar")
	j.run(t, "echo new > wide/file")
	equal(t, "on the runner", j.shell(t, "cat wide/file"), "new")
	if read := agent("io", "rchar") - before; read > 4<<20 {
		t.Errorf("the agent read %d bytes for one change, as it would for a full scan", read)
	}

	j.shell(t, "echo runner > wide/added")
	equal(t, "in the pod", j.run(t, "cat wide/added; rm -r wide"), "runner")
	equal(t, "on the runner", j.shell(t, "ls -A"), "")
}
