package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/worker"
)

const privateFilesJob = `
container: {image: DEBIAN, options: --user USER}
steps:
  - name: make
    shell: bash
    run: |
      test -O .; rm -rf a ci; test -d .git || git init -q .; HOME=/ git status --short
      umask 077; mkdir -p a/b ci; printf same > a/b/app.lock; touch a/key
      echo 'runs: {using: composite, steps: [{run: echo local, shell: bash}]}' > ci/action.yml
  - {name: look, shell: bash, run: "echo ${{ hashFiles('**/*.lock') }}; stat -c '%a %u' a a/b a/b/app.lock a/key; test -G a/b/app.lock"}
  - {uses: ./ci}
`

// The jobs take turns on one runner, so each finds what the one before has left.
func TestPrivateFilesUnderGitHubsRunner(t *testing.T) {
	t.Parallel()
	r := startRealRunner(t, harness.Options{Storage: harness.Affinity, Config: "version: 1\nallow: {users: [any]}"})
	file := sha256.Sum256([]byte("same"))
	for _, user := range []string{"8001", "0"} {
		j := r.runWorker(t, worker.Request{Job: withImages(t, strings.Replace(privateFilesJob, "USER", user, 1))}, nil)
		equal(t, "its steps", j.unsuccessful(), map[string]string{})
		equal(t, "the hash, and the modes", j.output(t, "look"),
			[]string{fmt.Sprintf("%x", sha256.Sum256(file[:])), "700 " + user, "700 " + user, "600 " + user, "600 " + user})
	}
}
