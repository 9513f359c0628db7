package compat

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const agentImage = "registry.example.com/podhook:1"

// podCase is one call that creates a pod. The first element of its name is the
// front end: github, gitlab, or cli for any other command.
type podCase struct {
	// Config is podhook's configuration file, without its version.
	Config object
	// Files are written to the runner, and Env is added to its environment.
	Files, Env map[string]string
	// Runner names a file in examples/arc. The default is affinity.
	Runner string
	// RunnerPod is merged into the runner pod.
	RunnerPod object
	// PVC is the access mode of the PVC "builds", if that exists.
	PVC corev1.PersistentVolumeAccessMode
	// PostStart is set if the namespace admits a postStart hook in place of the init container.
	PostStart bool

	// Container, Services and Action are parts of GitHub's request.
	Container    object
	Services     []object
	ServicesOnly bool
	Action       object
	// During names the job in testdata/77a6a09/jobs that Action is a step of.
	During string

	// Job and Variables describe GitLab's job.
	Job       object
	Variables map[string]string

	// Args follow the command.
	Args []string
}

// run returns the case's outcome.
func (c podCase) run(s *sandbox, frontEnd string) string {
	s.t.Helper()
	runner := gitlabRunner()
	switch {
	case c.During != "":
		runner = s.arcRunner(cmp.Or(c.Runner, "affinity"))
		s.restoreJob(c.During)
	case frontEnd == "github":
		runner = s.arcRunner(cmp.Or(c.Runner, "affinity"))
		s.useGitHub(runner.Name)
	case frontEnd == "gitlab":
		s.useGitLab(c.Job, c.Variables)
		fallthrough
	default:
		s.env["PODHOOK_AGENT_IMAGE"] = agentImage
	}
	s.api.addPod(parse[corev1.Pod](s.t, s.localize(toJSON(s.t, merge(parse[object](s.t, toJSON(s.t, runner)), c.RunnerPod)))))
	s.api.postStart = c.PostStart
	if c.PVC != "" {
		s.api.setPVC("builds", c.PVC)
	}
	if c.Config != nil {
		s.env["PODHOOK_CONFIG"] = s.write("/podhook.yaml", toJSON(s.t, merge(object{"version": 1}, c.Config)))
	}
	for name, content := range c.Files {
		s.write(name, content)
	}
	for name, value := range c.Env {
		s.env[name] = s.localize(value)
	}

	began := time.Now()
	switch {
	case frontEnd == "gitlab":
		return s.outcome(s.podhook("", append([]string{"gitlab", "prepare"}, c.Args...)...), began)
	case frontEnd == "cli" && c.Args[0] == "render":
		r := s.podhook("", c.Args...)
		equal(s.t, "exit code", r.code, 0)
		return fmt.Sprintf("warnings: %d\n---\n%s", r.warnings(), s.normalize(toJSON(s.t, parse[object](s.t, r.stdout)), began))
	case frontEnd == "cli":
		return s.outcome(s.podhook("", c.Args...), began)
	case c.Action != nil:
		return s.outcome(s.runContainerStep(c.Action, c.During != ""), began)
	case c.ServicesOnly:
		return s.outcome(s.prepareJob(nil, c.Services), began)
	}
	return s.outcome(s.prepareJob(merge(c.Container, nil), c.Services), began)
}

// merge returns base with the keys of patch. Maps merge, and other values replace.
func merge(base, patch object) object {
	merged := object{}
	maps.Copy(merged, base)
	for key, value := range patch {
		if inner, ok := value.(object); ok {
			old, _ := merged[key].(object)
			value = merge(old, inner)
		}
		merged[key] = value
	}
	return merged
}

// matrixCases crosses every platform with every strategy, on both CI systems.
func matrixCases(t *testing.T) map[string]podCase {
	t.Helper()
	platforms := parse[map[string]object](t, `
linux: {}
windows: {pod: {os: windows}, agent: {windowsImage: "registry.example.com/podhook-agent:1-ltsc2022"}}
azure-linux: {pod: {virtualNode: azure}}
azure-windows: {pod: {virtualNode: azure, os: windows}}
fargate: {pod: {virtualNode: fargate}}`)
	strategies := parse[map[string]podCase](t, `
auto-rwx: {runner: shared, pvc: ReadWriteMany}
auto-rwo: {runner: affinity, pvc: ReadWriteOnce}
shared: {runner: shared, pvc: ReadWriteMany, config: {workspace: {strategy: shared}}}
affinity: {runner: affinity, pvc: ReadWriteOnce, config: {workspace: {strategy: affinity}}}
copy: {runner: copy, config: {workspace: {strategy: copy}}}
copy-pvc: {runner: copy, config: {workspace: {strategy: copy, copy: {volume: {size: 20Gi, storageClass: fast}}}}}`)

	cases := map[string]podCase{}
	for platform, config := range platforms {
		for strategy, c := range strategies {
			c.Config = merge(c.Config, config)
			cases["github/matrix/"+platform+"-"+strategy] = c
			if c.PVC != "" {
				c.Config = merge(c.Config, object{"workspace": object{"claim": "builds"}})
			}
			cases["gitlab/matrix/"+platform+"-"+strategy] = c
		}
	}
	return cases
}

// exampleCases has each configuration in examples, and each of its profiles, on both CI systems.
func exampleCases(t *testing.T) map[string]podCase {
	t.Helper()
	examples := os.DirFS(filepath.Join(repository, "examples"))
	cases := map[string]podCase{}
	check(t, fs.WalkDir(examples, ".", func(file string, _ fs.DirEntry, err error) error {
		name, isYAML := strings.CutSuffix(strings.ReplaceAll(file, "/", "-"), ".yaml")
		if err != nil || !isYAML {
			return err
		}
		text := readFile(t, repository, "examples", file)
		values := parse[struct {
			ContainerMode object
			ConfigMaps    map[string]string
		}](t, text)
		if values.ContainerMode != nil {
			cases["github/examples/"+name] = podCase{Runner: strings.TrimPrefix(name, "arc-")}
		}
		text = cmp.Or(values.ConfigMaps["podhook.yaml"], text)
		config := parse[struct {
			Version  int
			Profiles object
		}](t, text)
		if config.Version == 0 {
			return nil // a Kubernetes manifest, or Helm values
		}
		for profile := range merge(config.Profiles, object{"": nil}) {
			c := podCase{
				Files:     map[string]string{"/home/runner/podhook.yaml": text},
				Env:       map[string]string{"PODHOOK_CONFIG": "/home/runner/podhook.yaml"},
				Container: object{"environmentVariables": object{"PODHOOK_PROFILE": profile}},
				Variables: map[string]string{"PODHOOK_PROFILE": profile},
				Job:       object{},
			}
			if strings.Contains(text, "gitlab:\n  image:") {
				c.Job["image"] = object{}
			}
			if strings.Contains(text, "$services") || strings.Contains(profile, "service") {
				c.Services = []object{{"name": "docker", "image": "docker:28-dind"}}
				c.Job["services"] = []object{{"name": "docker:28-dind"}}
			}
			suffix := "/examples/" + strings.TrimSuffix(name+"-"+profile, "-")
			cases["github"+suffix], cases["gitlab"+suffix] = c, c
		}
		return nil
	}))
	return cases
}

func podCases(t *testing.T) map[string]podCase {
	t.Helper()
	var cases map[string]podCase
	check(t, yaml.UnmarshalStrict([]byte(readFile(t, "testdata/cases.yaml")), &cases))
	maps.Copy(cases, matrixCases(t))
	maps.Copy(cases, exampleCases(t))
	return cases
}

func TestGoldenPods(t *testing.T) {
	for name, c := range podCases(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			frontEnd, _, _ := strings.Cut(name, "/")
			s := newSandbox(t)
			s.compareGolden(name, c.run(s, frontEnd))
		})
	}
}

func TestEveryGoldenFileHasACase(t *testing.T) {
	cases := podCases(t)
	check(t, fs.WalkDir(os.DirFS("testdata/pods"), ".", func(file string, entry fs.DirEntry, err error) error {
		name := strings.TrimSuffix(file, ".yaml")
		if _, ok := cases[name]; err != nil || ok || entry.IsDir() {
			return err
		}
		if *update {
			return os.Remove(goldenFile(name))
		}
		t.Errorf("%s has no case: -update removes it", goldenFile(name))
		return nil
	}))
}
