package config

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/workspace"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podhook/podhook/hook/config/yamldoc"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

// load reads text as podhook.yaml in the working directory, which the caller owns.
func load(t *testing.T, text string, e env) (*Config, error) {
	t.Helper()
	write(t, "podhook.yaml", text)
	return Load("podhook.yaml", e.get)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

const everyKey = `version: 1
namespace: ci # naïve comment
stateDir: /state
workspace:
  strategy: copy
  claim: work.1
  fallbackAfter: 2m
  copy:
    exclude: ["*.iso", "!dist/"]
    heavyFiles: 010
    heavySize: 1Gi
    maxFiles: 1_000
    maxSize: 2048
    volume: {size: 20Gi, storageClass: fast}
agent:
  image: example.com/podhook:1
  imagePullPolicy: Never
  windowsImage: example.com/podhook:1-windows
  transport: direct
  postStart: false
  resources:
    requests: &small {cpu: 0.5, memory: 1Gi}
    limits: {<<: *small, cpu: 2}
pod:
  templateFile: /template.yaml
  deadline: off
  os: windows
  virtualNode: azure
  serviceAccount: jobs
  keepFailed: 1h
timeouts: {start: 1s, storage: 2s, storageError: 3s, imagePull: 0, reconnect: 4s, heartbeat: 5ms, heartbeatDeadline: 6s}
`

func setEveryKey(c *Config) {
	q := resource.MustParse
	c.Namespace, c.StateDir = "ci", "/state"
	c.Workspace = Workspace{workspace.Copy, "work.1", 2 * time.Minute,
		Copy{[]string{"*.iso", "!dist/"}, 10, q("1Gi"), 1000, q("2048"), Volume{q("20Gi"), "fast", ""}}, ToolCache{}}
	c.Agent = Agent{"example.com/podhook:1", corev1.PullNever, "example.com/podhook:1-windows", corev1.ResourceRequirements{
		Requests: corev1.ResourceList{"cpu": q("500m"), "memory": q("1Gi")},
		Limits:   corev1.ResourceList{"cpu": q("2"), "memory": q("1Gi")},
	}, false, Direct}
	c.Pod = Pod{OS: Windows, VirtualNode: "azure", TemplateFile: "/template.yaml", ServiceAccount: "jobs", KeepFailed: time.Hour, GPUResource: "nvidia.com/gpu"}
	c.Timeouts = Timeouts{time.Second, 2 * time.Second, 3 * time.Second, 0, 4 * time.Second, 5 * time.Millisecond, 6 * time.Second}
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestLoad(t *testing.T) {
	t.Chdir(t.TempDir())
	const start = "ACTIONS_RUNNER_PREPARE_JOB_TIMEOUT_SECONDS"
	unchanged := func(*Config) {}
	for name, tc := range map[string]struct {
		file string
		env  env
		want func(*Config)
	}{
		"empty":          {"", nil, unchanged},
		"only comments":  {"---\n# nothing yet\n", nil, unchanged},
		"empty values":   {"version: 1\npod:\ntimeouts:\n  start:\n", nil, unchanged},
		"every key":      {everyKey, nil, setEveryKey},
		"BOM and CRLF":   {"\ufeff" + strings.ReplaceAll(everyKey, "\n", "\r\n"), nil, setEveryKey},
		"UTF-16LE":       {asUTF16(everyKey, binary.LittleEndian), nil, setEveryKey},
		"UTF-16BE":       {asUTF16(everyKey, binary.BigEndian), nil, setEveryKey},
		"document marks": {"---\n" + everyKey + "---\n", nil, setEveryKey},
		"JSON":           {"{\n\t\"version\": 1,\n\t\"namespace\": \"a\"\n}", nil, func(c *Config) { c.Namespace = "a" }},
		"Helm's numbers": {"version: 1\nworkspace: {copy: {maxFiles: 3e+06}}", nil, func(c *Config) { c.Workspace.Copy.MaxFiles = 3_000_000 }},
		"no resources":   {"version: 1\nagent: {resources: {}}", nil, func(c *Config) { c.Agent.Resources = corev1.ResourceRequirements{} }},
		"environment overrides file": {everyKey, env{
			"ACTIONS_RUNNER_KUBERNETES_NAMESPACE": "n", "PODHOOK_STATE_DIR": "/s", "PODHOOK_WORKSPACE": "shared",
			"ACTIONS_RUNNER_CLAIM_NAME": "c", "PODHOOK_AGENT_IMAGE": "i", "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE": "t", start: "90",
			"ACTIONS_RUNNER_HEARTBEAT_PERIOD_MS": "100", "ACTIONS_RUNNER_HEARTBEAT_DEADLINE_MS": " +2000 ",
		}, func(c *Config) {
			setEveryKey(c)
			c.Namespace, c.StateDir, c.Workspace.Strategy, c.Workspace.Claim = "n", "/s", workspace.Shared, "c"
			c.Agent.Image, c.Pod.TemplateFile = "i", "t"
			c.Timeouts.Start, c.Timeouts.Heartbeat, c.Timeouts.HeartbeatDeadline = 90*time.Second, 100*time.Millisecond, 2*time.Second
		}},
		"timeout with a suffix": {"", env{start: "10m"}, func(c *Config) {
			c.Timeouts.Start = 10 * time.Second
			c.Warnings = []string{start + `="10m" is read as 10s: only its leading digits count`}
		}},
		"negative timeout": {"", env{start: "-5"}, func(c *Config) {
			c.Warnings = []string{start + `="-5" is ignored: it must be a whole number above 0`}
		}},
		"huge timeout": {"", env{start: strings.Repeat("9", 30)}, func(c *Config) { c.Timeouts.Start = maxDuration }},
		"slow heartbeat": {"", env{"ACTIONS_RUNNER_HEARTBEAT_PERIOD_MS": "60000"}, func(c *Config) {
			c.Timeouts.Heartbeat, c.Timeouts.HeartbeatDeadline = time.Minute, 90*time.Second
		}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := load(t, tc.file, tc.env)
			if err != nil {
				t.Fatal(err)
			}
			want := Default()
			tc.want(want)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestLoadNamesTheProblem(t *testing.T) {
	t.Chdir(t.TempDir())
	const v = "version: 1\n"
	for file, want := range map[string]string{
		"namespace: a":                               `1: version: missing: start the file with "version: 1"`,
		"version: 2\nfuture: true":                   "1: version: this podhook reads version 1, and the file is of version 2: upgrade podhook",
		"version: 0":                                 `1: version: there is no version 0: write "version: 1"`,
		"version: v1":                                `1: version: expected a whole number, found the text "v1"`,
		"- a":                                        "1: expected a mapping, found a list",
		v + "statedir: /a":                           "2: statedir: unknown key: did you mean stateDir?",
		v + "strategy: copy":                         "2: strategy: unknown key: did you mean workspace.strategy?",
		v + "pod: {nodeSelector: {}}":                "2: pod.nodeSelector: unknown key: did you mean pod.template.spec.nodeSelector?",
		v + "pod: {volumes: []}":                     "2: pod.volumes: unknown key: did you mean pod.template.spec.volumes?",
		v + "pod: {labels: {}}":                      "2: pod.labels: unknown key: did you mean pod.template.metadata.labels?",
		v + "pod: {resources: {}}":                   "2: pod.resources: unknown key: did you mean pod.template.spec.containers[name: $job].resources?",
		v + "node_selector: {}":                      "2: node_selector: unknown key: did you mean pod.template.spec.nodeSelector?",
		v + "profiles: {a: {pod: {toleration: []}}}": "2: profiles.a.pod.toleration: unknown key: did you mean profiles.a.pod.template.spec.tolerations?",
		v + "pod.deadline: 1h":                       "2: pod.deadline: unknown key: write it as nested keys, not as a dotted path",
		v + "agent: {colour: red}":                   "2: agent.colour: unknown key: the keys here are image, imagePullPolicy, windowsImage, resources, postStart, transport",
		v + "agent: {transport: tcp}":                `2: agent.transport: "tcp" is not a transport: use auto, exec or direct`,
		v + "workspace: copy":                        `2: workspace: expected a mapping, found the text "copy"`,
		v + "namespace: 12":                          "2: namespace: expected text, found 12: write it in quotes",
		v + "namespace: a.b":                         `2: namespace: "a.b" is not a valid name: use up to 63 lower-case letters, digits and inner hyphens`,
		v + "agent: {image: a b}":                    `2: agent.image: "a b" is not an image reference: write it as registry/name:tag`,
		v + "pod: {deadline: 0}":                     "2: pod.deadline: expected a duration above 0, or off, found 0",
		v + "pod: {keepFailed: -1s}":                 `2: pod.keepFailed: expected a duration of 0 or more, found the text "-1s"`,
		v + "timeouts: {start: off}":                 `2: timeouts.start: expected a duration such as 30s, 10m or 1h30m, found the text "off"`,
		v + "---\nnamespace: a":                      "2: a second document starts here: a file may have only one",
		v + "pod:\n\tdeadline: 1h":                   "3: not valid YAML: this line is indented with a tab: use spaces",
		v + "# caf\xe9":                              "2: not valid YAML: this line is not UTF-8: save the file as UTF-8",
		v + "pod:\u00a0\n  deadline: 1h":             "2: not valid YAML: this line has a no-break space: use a plain one",
		"```yaml\n" + v + "```":                      "1: not valid YAML: this line is a Markdown fence: remove it",
		v + "pod: {<<: 1}":                           "2: pod.<<: expected a mapping to merge, found 1",
		v + "pod: &a {template: *a}":                 " with its aliases expanded, the file exceeds the limit of 100000 values, 4 MiB or 100 levels",
		v + strings.Repeat("#", 1<<20):               " the file is larger than the limit of 1 MiB",

		v + "timeouts: {heartbeat: 1m}":                      "2: timeouts.heartbeat: heartbeatDeadline (30s) must be longer than heartbeat (1m0s)",
		v + "agent: {imagePullPolicy: always}":               `2: agent.imagePullPolicy: "always" is not a pull policy: use Always, IfNotPresent or Never`,
		v + "agent: {resources: {limit: {}}}":                "2: agent.resources.limit: unknown key: did you mean limits?",
		v + "workspace: {copy: {maxFiles: 1.5}}":             "2: workspace.copy.maxFiles: expected a whole number, found 1.5",
		v + "workspace: {copy: {maxFiles: 0}}":               "2: workspace.copy.maxFiles: expected a number above 0, found 0",
		v + "workspace: {copy: {maxSize: 64m}}":              "2: workspace.copy.maxSize: 64m is in thousandths of a byte: write Mi or M",
		v + "workspace: {copy: {maxSize: 9Ei}}":              `2: workspace.copy.maxSize: expected a size of at least 1 byte and below 8Ei, found the text "9Ei"`,
		v + "workspace: {copy: {maxSize: 1e999999999}}":      `2: workspace.copy.maxSize: expected a quantity such as 2, 500m, 64Mi or 10G, found the text "1e999999999"`,
		v + "workspace: {copy: {exclude: a}}":                `2: workspace.copy.exclude: expected a list, found the text "a"`,
		v + "workspace: {copy: {volume: {storageClass: a}}}": "2: workspace.copy.volume.storageClass: a PVC needs a size: set workspace.copy.volume.size too",
		v + "pod: {template: {spec: {volumes: [{}]}}}":       "2: pod.template.spec.volumes[0]: needs a name",

		v + "agent: {resources: {requests: {cpu: 2}, limits: {cpu: 1}}}": "2: agent.resources.requests.cpu: 2 is above its limit of 1",
		v + "workspace:\n copy:\n  exclude:\n  - !dist":                  `5: workspace.copy.exclude[0]: "!dist" reads as a YAML tag: write text that starts with ! in quotes`,
		v + "workspace:\n copy:\n  exclude:\n  - *.iso":                  "5: not valid YAML: did not find expected alphabetic or numeric character (text that starts with *, & or ! needs quotes)",
	} {
		_, err := load(t, file, nil)
		if want = "invalid configuration: podhook.yaml:" + want; err == nil || err.Error() != want {
			t.Errorf("%.80q:\n got %v\nwant %s", file, err, want)
		}
	}
}

func TestLoadReportsProblemsTogether(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := load(t, "version: 1\nworkspace:\n  stratgy: copy\ntimeouts:\n  start: 600\n  start: 1m\n", env{"PODHOOK_WORKSPACE": "nfs"})
	const want = `invalid configuration: 4 problems:
  podhook.yaml:3: workspace.stratgy: unknown key: did you mean strategy?
  podhook.yaml:5: timeouts.start: expected a duration such as 30s, 10m or 1h30m, found 600
  podhook.yaml:6: timeouts.start: already set on line 5: keep one
  environment: PODHOOK_WORKSPACE: "nfs" is not a workspace strategy: use affinity, copy, shared or auto`
	if err == nil || err.Error() != want {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func TestLoadFindsItsFiles(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "podhook.yaml")
	if _, err := Load(path, env{}.get); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if c, err := Load("", env{}.get); err != nil || !cmp.Equal(c, Default()) {
		t.Errorf("no file gave %+v, %v", c, err)
	}
	write(t, path, "version: 1\npod:\n  templateFile: t.yaml\n  template: {spec: {hostname: inline, subdomain: inline}}")
	if _, err := Load(path, env{PathVariable: "/missing"}.get); err != nil {
		t.Errorf("the path must override the variable: %v", err)
	}
	c, err := Load("", env{PathVariable: path}.get)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Pod.Templates(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing template gave %v", err)
	}
	write(t, filepath.Join(dir, "t.yaml"), "spec: {hostname: file}")
	templates, err := c.Pod.Templates()
	if err != nil {
		t.Fatal(err)
	}
	manifest, err := template.Merge(template.Base{Templates: templates})
	if err != nil {
		t.Fatal(err)
	}
	if spec := manifest.Pod.Spec; spec.Hostname != "file" || spec.Subdomain != "inline" {
		t.Errorf("the file must apply after the inline template: %s", manifest.JSON)
	}
}

// A randomly corrupted file is either rejected or gives valid settings.
func TestCorruptedFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"", "", "-", "0", " ", "\n", "[", "{", "*small", "&small ", "<<: ", "!", "~", "\"", "\x00", ": ", "? ", "e99"}
	accepted := 0
	for range 3000 {
		text := everyKey
		for range 1 + random.IntN(2) {
			i := random.IntN(len(text) - 4)
			text = text[:i] + pieces[random.IntN(len(pieces))] + text[i+random.IntN(4):]
		}
		c, report := Default(), &yamldoc.Report{File: "f"}
		if c.readFile(report, []byte(text)); report.Err() != nil {
			continue
		}
		accepted++
		_, err := workspace.ParseKind(string(c.Workspace.Strategy))
		if err != nil || c.Version != Version || c.Timeouts.Start <= 0 || c.Timeouts.HeartbeatDeadline <= c.Timeouts.Heartbeat ||
			c.Workspace.Copy.MaxFiles <= 0 || c.Workspace.Copy.MaxSize.Value() <= 0 || c.Pod.KeepFailed < 0 {
			t.Fatalf("accepted %q as %+v", text, c)
		}
	}
	if accepted == 0 {
		t.Error("no damaged file was accepted, so nothing was checked")
	}
}
