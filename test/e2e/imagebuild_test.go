package e2e

import (
	"strings"
	"testing"

	"github.com/podhook/podhook/test/gitlab"
	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
)

// buildAndRun builds an image from the working directory, and runs it with that directory
// mounted. It does not wait for the engine.
const buildAndRun = `set -e; mkdir -p context; cp /usr/bin/busybox context/; echo "from the workspace" > context/note
printf '%s\n' 'FROM scratch' 'COPY busybox /' 'RUN ["/busybox", "sh", "-c", "echo built > /made"]' > context/Dockerfile
docker build --quiet --network none --tag example context > /dev/null
docker run --rm --network none --volume "$PWD/context:/context" example /busybox cat /made /context/note`

const buildWithBuildKit = `mkdir context; cp /bin/busybox context/
printf '%s\n' 'FROM scratch' 'COPY busybox /' 'RUN ["/busybox", "sh", "-c", "echo built > /made"]' > context/Dockerfile
buildctl build --progress quiet --frontend dockerfile.v0 --local context=context --local dockerfile=context --output type=local,dest=result
cat result/made`

//nolint:thelper // the cases are subtests
func TestImageBuilds(t *testing.T) {
	t.Parallel()
	load := func(user string) string {
		image := images.Docker()
		image.User = user
		ref, err := suite.Cluster.Load(longGuard(t), image)
		check(t, err)
		return ref
	}
	engine, client := load(""), load("1234:1234")
	settings := adaptedExample(t, "image-builds.yaml", "docker:28-dind", engine, "docker:*dind", engine)
	built := []string{"built", "from the workspace"}

	runConcurrently(t, 3, cases{
		"GitHub, with a sidecar": func(t *testing.T) {
			r := borrowRunner(t, harness.Shared)
			j := r.startJob(t, runner.Job{
				Container: &runner.Container{Image: client, Env: map[string]string{"PODHOOK_PROFILE": "docker"}},
				Hook:      r.withFile(t, "PODHOOK_CONFIG", settings),
			})
			equal(t, "the job's privilege", container(t, j.pod(t).Spec.Containers, "job").SecurityContext, nil)
			equal(t, "a step", strings.Split(j.run(t, buildAndRun), "\n"), built)
			check(t, r.WriteFiles(guard(t), runner.Files{runner.Workspace + "/action.sh": "exec > report\n" + buildAndRun}))
			pass(t, j.Step(guard(t), runner.Step{Uses: "docker://" + client, With: map[string]string{"args": "bash action.sh"}}))
			equal(t, "a container action", strings.Split(j.run(t, "cat report"), "\n"), built)
		},
		"GitLab, with a service": func(t *testing.T) {
			g := testGitLab(t)
			job := scripted(g.project(t), "export HOME=/tmp", buildAndRun)
			job.Image.Name, job.Services, job.Variables = client, []gitlab.Image{{Name: engine}}, variables("PODHOOK_PROFILE=docker-service")
			wantLines(t, g.pass(t, job, harness.GitLabOptions{Settings: settings}), built...)
		},
		"GitHub, with BuildKit": func(t *testing.T) {
			buildctl := images.BuildKit()
			buildctl.User = "1234:1234"
			r := borrowRunner(t, harness.Copy)
			j := r.startJob(t, runner.Job{
				Container: &runner.Container{Image: loadImage(t, buildctl), Env: map[string]string{"PODHOOK_PROFILE": "buildkit"}},
				Hook:      r.withFile(t, "PODHOOK_CONFIG", strings.ReplaceAll(settings, "moby/buildkit:v0.35.1", loadImage(t, images.BuildKit()))),
			})
			equal(t, "the job's privilege", container(t, j.pod(t).Spec.Containers, "job").SecurityContext, nil)
			equal(t, "a step", j.run(t, buildWithBuildKit), "built")
		},
	})
}
