package e2e

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/worker"
)

const hashFilesJob = `
container: {image: DEBIAN, env: {PODHOOK_COPY_EXCLUDE: /logs/}}
steps:
  - name: build
    run: |
      git init -q 2>/dev/null; echo build/ >.gitignore; mkdir -p build/libs build/test-results build/deep/er build/ci logs
      truncate -s 70M build/libs/big.war
      for file in build/libs/app.jar build/test-results/a.xml build/test-results/skip.xml build/deep/er/x.lock build/one build/two build/linked logs/a.log; do printf same >$file; done
      ln -s ../linked build/libs/link; ln -s ../logs build/dir
      printf '%s\n' 'runs: {using: composite, steps: [{if: "hashFiles(@build/one@)", run: echo local, shell: bash}]}' | tr @ "'" >build/ci/action.yml
  - {name: report, if: "success() && hashFiles('build/test-results/*.xml') != ''", run: "true"}
  - name: hashes
    run: |
      echo ${{ hashFiles('build/libs/*.jar') }}; echo ${{ hashFiles('**/*.lock') }}; echo ${{ hashFiles('build/libs/l?nk') }}
      echo ${{ hashFiles('build/test-results', '!**/skip.*') }}; echo ${{ hashFiles(format('{0}/build/deep/', github.workspace)) }}
      echo ${{ hashFiles('--follow-symbolic-links', 'build/d*/*.log') }}
  - {name: local action, uses: ./build/ci}
  - {name: nested action, uses: acme/outer@v1}
  - {name: clean, run: "rm -r build/test-results"}
  - {name: deleted, if: "success() && hashFiles('build/test-results/*.xml') != ''", run: "true"}
  - {name: unknown, if: "always() || hashFiles(env.PATTERN)", run: "true"}
`

func TestHashFilesUnderGitHubsRunner(t *testing.T) {
	t.Parallel()
	j := startRealRunner(t, harness.Options{Storage: harness.Copy}).runWorker(t, worker.Request{
		Job:     withImages(t, hashFilesJob),
		Secrets: map[string]string{"key": "{\n  \"kind\": \"account\"\n}"},
		Actions: map[string]map[string]string{
			"acme/outer": {"action.yml": "runs: {using: composite, steps: [{uses: acme/inner@v1}]}"},
			"acme/inner": {"action.yml": `runs: {using: composite, steps: [{if: "hashFiles('build/two')", run: echo nested, shell: bash}]}`},
		},
	}, nil)

	equal(t, "its steps", j.unsuccessful(), map[string]string{"deleted": "skipped"})
	file := sha256.Sum256([]byte("same"))
	hash := fmt.Sprintf("%x", sha256.Sum256(file[:]))
	equal(t, "the hashes", j.output(t, "hashes"), []string{hash, hash, hash, hash, hash, hash})
	wantWords(t, j.step(t, "local action").Log, "\nlocal\n")
	wantWords(t, j.step(t, "nested action").Log, "\nnested\n")
	build := j.step(t, "build")
	wantWords(t, build.Log, `"build" stays in the pod`)
	wantWords(t, fmt.Sprint(build.Annotations), "warning", "hashFiles(env.PATTERN)", "PODHOOK_COPY_EXCLUDE")
}
