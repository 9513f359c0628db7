package chaos

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podhook/podhook/test/chaos/injector"
	"github.com/podhook/podhook/test/gitlab"
	"github.com/podhook/podhook/test/harness"
)

const gitlabInjector = "/usr/local/bin/gitlab"

// gitlabRunner is a frontEnd.
type gitlabRunner struct {
	*harness.GitLabRunner
	project      gitlab.Job
	serviceImage string
	removeVolume func() error
}

func (l *chaosRunner) startGitLab(ctx context.Context, node string) error {
	site, err := l.gitlab.NewNamespace(ctx)
	if err != nil {
		return err
	}
	site.Node = node
	g := &gitlabRunner{GitLabRunner: &harness.GitLabRunner{GitLabNamespace: site}, serviceImage: l.serviceImage}
	l.ci, l.pods = g, site.Pods
	if err := g.start(ctx, l); err != nil {
		return errors.Join(err, g.Close())
	}
	l.runner = g.Pod
	return nil
}

func (g *gitlabRunner) start(ctx context.Context, l *chaosRunner) (err error) {
	commit := gitlab.Commit{Project: "chaos/" + rand.Text(), Files: map[string]string{"README": "chaos\n"}}
	if g.project, err = l.gitlab.NewJob(ctx, 1, commit); err != nil {
		return err
	}
	g.project.Image.Name, g.project.Runner.Timeout = l.image, 3600

	modes := map[harness.Storage]corev1.PersistentVolumeAccessMode{harness.Shared: corev1.ReadWriteMany, harness.Affinity: corev1.ReadWriteOnce}
	if mode, onClaim := modes[l.strategy]; onClaim {
		var class string
		if class, g.removeVolume, err = l.harness.Cluster.Volume(ctx, mode); err != nil {
			return err
		}
		l.pvc = "builds"
		_, err = l.harness.Cluster.Client.CoreV1().PersistentVolumeClaims(g.Namespace).Create(ctx, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: l.pvc},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{mode}, StorageClassName: &class,
				Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
			},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
	}
	started, err := g.StartRunner(ctx)
	if err == nil {
		g.GitLabRunner = started
	}
	return err
}

func (g *gitlabRunner) Close() error {
	err := g.GitLabRunner.Close()
	if g.removeVolume == nil {
		return err
	}
	return errors.Join(err, eventually(context.Background(), func(ctx context.Context) error {
		pods, err := g.Pods.List(ctx, metav1.ListOptions{})
		if err == nil && len(pods.Items) > 0 {
			return errors.New("a pod still uses the volume")
		}
		return err
	}), g.removeVolume())
}

// run gives each step a stage of its own, as the runner does for `release`.
func (g *gitlabRunner) run(ctx context.Context, j *job) error {
	job := g.project
	job.Artifacts = gitlab.Archive("", "result")
	if j.service {
		port, _ := strconv.Atoi(journalPort)
		job.Services = []gitlab.Image{{Name: g.serviceImage, Alias: serviceName, Ports: []gitlab.Port{{Number: port}}}}
	}
	for _, c := range j.steps {
		job.Steps = append(job.Steps, gitlab.Step{Name: c.name, Script: []string{c.script()}})
	}
	running, err := g.Start(ctx, job, harness.GitLabOptions{
		Env: []string{"TMPDIR=" + smallDisk},
		Configure: func(r *gitlab.Runner) {
			c := r.Custom
			for program, args := range map[*string]*[]string{&c.PrepareExec: &c.PrepareArgs, &c.RunExec: &c.RunArgs, &c.CleanupExec: &c.CleanupArgs} {
				*program, *args = gitlabInjector, slices.Concat([]string{"inject", "call", *program}, *args)
			}
		},
	})
	if err != nil {
		return err
	}
	defer running.Close()
	status, err := running.Wait(ctx)
	if err != nil {
		return err
	}
	j.outcome = &outcome{Outcome: status.Outcome}
	files, err := status.Artifacts()
	if content, ok := files["result"]; ok {
		j.outcome.artifact = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	}
	return err
}

// identify is given "podhook gitlab CALL [SCRIPT STAGE]". After a start that
// failed, the runner cleans up and starts again, with no fault this time.
func (g *gitlabRunner) identify(j *job, argv []string) *call {
	planned := map[string]*call{"prepare": j.start, "cleanup": j.cleanup}
	for _, c := range j.steps {
		planned["step_"+c.name] = c
	}
	maps.Copy(planned, j.stages)
	name := argv[len(argv)-1]
	switch c := planned[name]; {
	case c == nil:
		return &call{name: name, phase: inStage, transport: j.transport, service: j.service, offline: j.offline}
	case c.record != nil:
		return &call{name: "another " + c.name, phase: c.phase, transport: j.transport}
	default:
		return c
	}
}

// adapt keeps the job going after a step that fails, so that one pod serves many faults.
// The last step's result is the job's.
func (g *gitlabRunner) adapt(j *job, c *call, instruction *injector.Instruction) {
	c.onGitLab = true
	c.failureHidden = c.phase == inStep && j.stages == nil && c != j.steps[len(j.steps)-1]
	instruction.Injection.Disks, instruction.IgnoreFailure = []string{smallDisk}, c.failureHidden
}
