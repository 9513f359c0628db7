//go:build parity

package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
	"github.com/podhook/podhook/test/worker"
)

const (
	parityManual = "../../docs/reference/parity.md"
	// onDocker is the way to run a job that is not one of podhook's strategies.
	onDocker = "docker"
	// dockerfileJob is the one job that needs a registry and BuildKit.
	dockerfileJob = "dockerfile"
	// parityJobTimeout is a guard against hangs.
	parityJobTimeout = 15 * time.Minute
)

// parityImages are the images that workflows and actions can name.
func parityImages() map[string]images.Image {
	as := func(img images.Image, user string) images.Image {
		img.User = user
		return img
	}
	tool := images.Busybox()
	tool.Entrypoint, tool.Cmd = []string{"/bin/sh", "-c", `echo "$GREETING from $PWD"; printf '[%s]\n' "$@"`, "tool"}, []string{"default argument"}
	tool.Env, tool.WorkingDir = []string{"GREETING=hello", "PATH=/opt/tool/bin:/bin"}, "/srv"
	web := images.Busybox()
	web.Cmd = []string{"sh", "-c", `mkdir -p /srv; echo "$GREETING" >/srv/greeting; exec httpd -f -p 8080 -h /srv`}
	return map[string]images.Image{
		"test/debian": images.Debian(), "test/busybox": images.Busybox(), "test/redis": images.Redis(), "test/tool": tool, "test/web": web,
		"test/toolchain": images.Toolchain(), "test/builder": as(images.Toolchain(), "builder"), "test/node": as(images.Toolchain(), "node"),
	}
}

var parityImageName = regexp.MustCompile(`\btest/(debian|busybox|redis|toolchain|tool|web|builder|node)\b`)

// TestParity runs each job in testdata/parity under GitHub's runner, with Docker and with each
// strategy, and compares the results. To select cases, use -run TestParity/JOB/CASE.
func TestParity(t *testing.T) {
	jobs, differences := readParityJobs(t), readDifferences(t)
	settings, err := os.ReadFile(parityDir + "/podhook.yaml")
	check(t, err)
	actions := readParityActions(t)
	docker := &parityRunner{startDockerRunner(t), onDocker, map[string]string{}}
	common := []*parityRunner{docker}
	for _, storage := range harness.Strategies() {
		options := harness.Options{Storage: storage, Config: string(settings), Env: map[string]string{"ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER": "false"}}
		common = append(common, &parityRunner{startRealRunner(t, options), string(storage), map[string]string{}})
	}

	for _, job := range jobs {
		t.Run(job.name, func(t *testing.T) {
			runners := common
			if job.name == dockerfileJob {
				runners = append(startBuildingRunners(t), docker)
			}
			var selected []string
			run := sync.OnceValues(func() (map[string]map[string]*caseResult, error) {
				return runEveryWay(t.Context(), runners, job, selected, actions)
			})
			for _, c := range job.cases {
				t.Run(c, func(t *testing.T) {
					selected = append(selected, c)
					t.Parallel() // waits until all are selected
					results, err := run()
					check(t, err)
					compareCase(t, job, c, results, differences[c])
				})
			}
		})
	}
}

// compareCase takes results by way and case, and the strategies under which the case is known to differ.
func compareCase(t *testing.T, job parityJob, c string, results map[string]map[string]*caseResult, known []string) {
	t.Helper()
	want := results[onDocker][c]
	t.Logf("on Docker:\n%s", abridge(want.String()))
	for _, problem := range want.unexpected(true) {
		t.Errorf("on Docker, %s", problem)
	}
	if c != job.name && !slices.ContainsFunc(want.Steps, func(s stepResult) bool { return len(s.Log)+len(s.Outputs)+len(s.Annotations) > 0 }) {
		t.Error("the case has no output to compare")
	}
	reference := onDocker
	if job.failsOnDocker(c) {
		reference = string(harness.Shared)
		want = results[reference][c]
		for _, problem := range want.unexpected(false) {
			t.Errorf("under %s, %s", reference, problem)
		}
	}
	for _, storage := range harness.Strategies() {
		diff := lineDiff(want.String(), results[string(storage)][c].String())
		switch documented := slices.Contains(known, string(storage)); {
		case diff != "" && !documented:
			t.Errorf("an undocumented difference (-%s +%s):\n%s", reference, storage, abridge(diff))
		case diff == "" && documented:
			t.Errorf("%s lists a difference under %s, and there is none", parityManual, storage)
		case documented:
			t.Logf("a documented difference (-%s +%s):\n%s", reference, storage, abridge(diff))
		}
	}
}

// parityRunner runs jobs one after another, in one of the four ways.
type parityRunner struct {
	*testRunner
	way string
	// refs has the references of the parityImages that it can pull so far.
	refs map[string]string
}

// startBuildingRunners returns a runner for each strategy that builds Dockerfile actions on test/busybox.
func startBuildingRunners(t *testing.T) (runners []*parityRunner) {
	t.Helper()
	servers, image := startBuildServers(t), loadImage(t, images.WithGitHubRunner(suite.RunnerRecipe))
	for _, storage := range harness.Strategies() {
		r := servers.startRunner(t, harness.Options{Storage: storage, Config: servers.config(string(storage), throughDaemon)}, image)
		runners = append(runners, &parityRunner{r, string(storage), map[string]string{"test/busybox": baseImage}})
	}
	return runners
}

func runEveryWay(ctx context.Context, runners []*parityRunner, job parityJob, cases []string, actions map[string]map[string]string) (map[string]map[string]*caseResult, error) {
	ctx, cancel := context.WithTimeout(ctx, parityJobTimeout)
	defer cancel()
	message, err := job.message(cases)
	if err != nil {
		return nil, err
	}
	var (
		group   sync.WaitGroup
		mu      sync.Mutex
		results = map[string]map[string]*caseResult{}
	)
	for _, r := range runners {
		group.Go(func() {
			report, runErr := r.run(ctx, message, actions)
			mu.Lock()
			defer mu.Unlock()
			if runErr == nil {
				results[r.way], runErr = job.results(report)
			}
			if runErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", r.way, runErr))
			}
		})
	}
	group.Wait()
	return results, err
}

// run runs a job in an empty work directory.
func (r *parityRunner) run(ctx context.Context, job string, actions map[string]map[string]string) (report worker.Report, err error) {
	withImages := func(text string) string {
		return parityImageName.ReplaceAllStringFunc(text, func(name string) string {
			ref, imageErr := r.image(ctx, name)
			err = errors.Join(err, imageErr)
			return ref
		})
	}
	order := worker.Request{Job: withImages(job), Actions: map[string]map[string]string{}, Secrets: map[string]string{"token": "hush-hush"}}
	for name, files := range actions {
		if strings.Contains(job, name+"@") {
			order.Actions[name] = maps.Clone(files)
			for file, text := range files {
				order.Actions[name][file] = withImages(text)
			}
		}
	}
	if err != nil {
		return report, err
	}
	if report, err = r.RunWorker(ctx, order, nil); err != nil {
		return report, err
	}
	// Docker leaves files that only root can remove, and podhook must not.
	container := "runner"
	if r.way == onDocker {
		container = "dockerd"
	}
	return report, r.execIn(ctx, container, nil, "sh", "-c", `chmod -R u+rwX "$0"/* 2>/dev/null; find "$0" -mindepth 1 -delete`, runner.Work)
}

func (r *parityRunner) image(ctx context.Context, name string) (ref string, err error) {
	if ref, ok := r.refs[name]; ok {
		return ref, nil
	}
	if r.way != onDocker {
		ref, err = suite.Cluster.Load(ctx, parityImages()[name])
	} else {
		ref, err = r.pushForDocker(ctx, parityImages()[name])
	}
	if err == nil {
		r.refs[name] = ref
	}
	return ref, err
}

var differenceRow = regexp.MustCompile("(?m)^\\| `([a-z0-9-]+)` \\| ([^|]+) \\|")

// readDifferences returns, by case, the strategies for which the manual lists a difference.
func readDifferences(t *testing.T) map[string][]string {
	t.Helper()
	manual, err := os.ReadFile(parityManual)
	check(t, err)
	_, section, _ := strings.Cut(string(manual), "\n## Differences\n")
	differences := map[string][]string{}
	for _, row := range differenceRow.FindAllStringSubmatch(section, -1) {
		for _, storage := range harness.Strategies() {
			if row[2] == "all" || strings.Contains(row[2], string(storage)) {
				differences[row[1]] = append(differences[row[1]], string(storage))
			}
		}
	}
	return differences
}

// TestParityScore checks that the manual's score follows from the cases and its list of differences.
func TestParityScore(t *testing.T) {
	jobs, differences := readParityJobs(t), readDifferences(t)
	manual, err := os.ReadFile(parityManual)
	check(t, err)
	for c := range differences {
		if !slices.ContainsFunc(jobs, func(j parityJob) bool { return slices.Contains(j.cases, c) }) {
			t.Errorf("%s lists %s, which is not a case", parityManual, c)
		}
	}
	for _, storage := range harness.Strategies() {
		var same, more, different int
		for _, job := range jobs {
			for _, c := range job.cases {
				switch {
				case slices.Contains(differences[c], string(storage)):
					different++
				case job.failsOnDocker(c):
					more++
				default:
					same++
				}
			}
		}
		row := fmt.Sprintf("| `%s` | %d | %d | %d | %d |", storage, same+more+different, same, more, different)
		if !strings.Contains(string(manual), row) {
			t.Errorf("%s lacks the row %s", parityManual, row)
		}
	}
}
