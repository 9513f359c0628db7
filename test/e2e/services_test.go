package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/registry"
	"github.com/podhook/podhook/test/runner"
)

// servicePassword has what a shell, the kubelet or a URL would each change.
const servicePassword = `pa$$w0rd$(HOME)`

func loadServiceImage(t *testing.T, image images.Image) string {
	t.Helper()
	return jobWithImage(t, image).Container.Image
}

// redisService is a Redis with a password, and a health check that needs it.
func redisService(t *testing.T, name string, ports ...string) runner.Service {
	t.Helper()
	return runner.Service{Name: name, Command: "--requirepass " + servicePassword, Container: runner.Container{
		Image:   loadServiceImage(t, images.Redis()),
		Ports:   ports,
		Options: fmt.Sprintf(`--health-cmd "redis-cli -a '%s' ping | grep PONG" --health-interval 1h`, servicePassword),
	}}
}

// scriptService runs a script, which must hold no double quote.
func scriptService(name, image, script string) runner.Service {
	return runner.Service{Name: name, Entrypoint: "sh", Command: `-c "` + script + `"`, Container: runner.Container{Image: image}}
}

// pingScript defines `ping HOST PORT`, which prints the answer of a redisService.
const pingScript = `ping() { exec 3<>/dev/tcp/$1/$2; printf 'AUTH %s\r\nPING\r\n' '` + servicePassword + `' >&3; head -n2 <&3 | tail -n1 | tr -d '\r'; }; `

func (j *testJob) bash(t *testing.T, script string) []string {
	t.Helper()
	return stepLines(pass(t, j.Step(guard(t), runner.Step{Run: script, Shell: "bash"})))
}

func TestServices(t *testing.T) {
	t.Parallel()
	for _, storage := range harness.Strategies() {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			r, job := borrowRunner(t, storage), debianJob()
			cache := redisService(t, "cache", "16379:6379")
			cache.Options += " --network-alias kv.internal --name Store --hostname box"
			job.Services, job.Hook = []runner.Service{{Name: "unused"}, cache}, r.throughRelay(t)
			j := r.startJob(t, job)
			pod := j.pod(t)

			equal(t, "job.services", j.prepared.Services, map[string]runner.ServiceContext{
				"cache": {ID: pod.Name + "/redis", Network: pod.Name, Ports: map[string]string{"6379": "16379"}},
			})
			equal(t, "answers", j.bash(t, pingScript+`for host in localhost cache redis kv.internal store box; do ping $host 6379; done
				ping localhost ${{ job.services.cache.ports['6379'] }}`), slices.Repeat([]string{"+PONG"}, 7))

			seen, err := json.Marshal([]any{pod, j.traffic(t).Requests, j.prepared.Output()})
			check(t, err)
			for _, text := range []string{"w0rd", "hostPort"} {
				if strings.Contains(string(seen), text) {
					t.Errorf("%q is in the pod, a URL or the log: %s", text, seen)
				}
			}
			wantWords(t, j.finish(t).Output(), "::group::podhook: log of service cache", "Ready to accept connections", "::endgroup::")
		})
	}
}

func TestServicesAsTheyAreWritten(t *testing.T) {
	t.Parallel()
	image, err := testRegistry(t).Push(guard(t), "team-"+unique()+"/my_image.v2", images.Busybox(), registry.Private)
	check(t, err)

	// It would pass its check from the start, as PostgreSQL's image does while it sets up.
	web := scriptService("web_app", image, `mkdir /www; cat /proc/$$/environ >/www/env; printf '%s|' $0 $@ >/www/args; sleep 3; `+
		`exec su nobody -s /bin/sh -c 'exec httpd -f -p 8080 -h /www'`)
	web.Command += " $(HOME) $$"
	web.Username, web.Password = registry.Username, registry.Password
	web.Options = "--health-cmd true --health-interval 1h"
	web.Env = map[string]string{"my var:1": "a\n\"b\" $(CI) $$ é", "OWNER": "workflow"}
	noisy := scriptService("noisy", suite.debian, `echo ::error::forged; echo '##[error]forged'; until [ -e /flags/die ]; do sleep 0.1; done; echo last words; exit 7`)
	noisy.Volumes = []string{"flags:/flags"}

	r, job := borrowRunner(t, harness.NoVolume), debianJob()
	job.Container.Volumes = noisy.Volumes
	job.Services = []runner.Service{web, noisy, scriptService("once", suite.debian, "true")}
	job.Hook = r.withTemplate(t, `
spec:
  containers:
    - {name: $services, env: [{name: EVERY, value: service}]}
    - {name: $my_image.v2, env: [{name: OWNER, value: template}]}`)
	j := r.startJob(t, job)

	const get = `get() { exec 3<>/dev/tcp/$1/8080; printf 'GET /%s HTTP/1.0\r\n\r\n' $2 >&3; sed '1,/^\r$/d' <&3; }; `
	t.Run("the first step finds it, at a name with an underscore", func(t *testing.T) {
		equal(t, "arguments", j.bash(t, get+"get web_app args"), []string{"$(HOME)|$$|"})
		equal(t, "container", j.prepared.Services["web_app"].ID, j.pod(t).Name+"/my-image-v2")
	})
	t.Run("variables", func(t *testing.T) {
		env := strings.Split(strings.Join(j.bash(t, get+`get web-app env | tr '\0' '|'`), "\n"), "|")
		for _, want := range []string{"my var:1=" + web.Env["my var:1"], "OWNER=template", "EVERY=service", "GITHUB_ACTIONS=true"} {
			if !slices.Contains(env, want) {
				t.Errorf("%q is missing from %q", want, env)
			}
		}
	})
	t.Run("one that dies later is named, and its log is inert", func(t *testing.T) {
		block, open := j.gate(t)
		call := j.start(t, "touch /flags/die; "+block+"; exit 1")
		check(t, call.WaitFor("service noisy exited with code 7"))
		open()
		failed := outcome(t, call)
		equal(t, "number of warnings", len(withPrefix(failed, warningPrefix)), 1)
		wantInOrder(t, failed.Output(), "last words", "the command failed with exit code 1, after service noisy had failed")
		end := j.finish(t)
		wantWords(t, end.Output(), "| ::error::forged", "| ## [error]forged")
		equal(t, "warnings at the end", withPrefix(end, warningPrefix), nil)
		equal(t, "errors", withPrefix(end, "::error"), nil)
	})
}

func TestServicesThatFail(t *testing.T) {
	t.Parallel()
	sick := scriptService("sick", suite.debian, "echo cannot open the database; sleep 600")
	sick.Options = `--health-cmd "sleep 600" --health-interval 200ms --health-timeout 2s --health-retries 2`
	missing := scriptService("db", suite.debian, "")
	missing.Entrypoint, missing.Options = "/no/such/program", "--health-cmd true"

	for name, test := range map[string]struct {
		services []runner.Service
		words    []string
	}{
		"one image twice, with different host ports": {
			[]runner.Service{redisService(t, "first", "6379:6379"), redisService(t, "second", "6380:6379")},
			[]string{"first", "second", "6379/tcp", "listen on another port"},
		},
		"one image twice, with no ports": {
			[]runner.Service{redisService(t, "first"), redisService(t, "second")},
			[]string{"first", "second", "listen on another port", "Address already in use"},
		},
		"it exits at once": {
			[]runner.Service{scriptService("db", suite.debian, "echo no password is set; exit 3")},
			[]string{"service db exited with code 3", "no password is set"},
		},
		"its binary is missing": {[]runner.Service{missing}, []string{"service db", "/no/such/program"}},
		"its check hangs":       {[]runner.Service{sick}, []string{"service sick is unhealthy", "2 failed checks", "did not finish within 2s", "cannot open the database"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, job := borrowRunner(t, harness.Shared), debianJob()
			job.Services = test.services
			wantHookError(t, outcome(t, r.StartJob(guard(t), job)), test.words...)
			r.wantNoLeftovers(t)
			pass(t, r.FinishJob(guard(t)))
		})
	}
}

func TestServicesWithoutTheRunnersLog(t *testing.T) {
	t.Parallel()
	r, job := borrowRunner(t, harness.Affinity), jobWithImage(t, images.Redis())
	job.Setup = "rm ~/_diag/Worker_*"
	job.Hook = r.withTemplate(t, `spec: {securityContext: {sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "1024"}]}}`)
	cache := redisService(t, "cache", "80:6379")
	cache.Command, cache.Options = "", "--network-alias my_kv"
	job.Services = []runner.Service{cache}
	j := r.startJob(t, job)

	// The job's user is not root, and so can neither write the kubelet's hosts file nor open port 80.
	wantWords(t, strings.Join(withPrefix(j.prepared, warningPrefix), "\n"), "--network-alias NAME", "may not open port 80/tcp")
	wantWords(t, j.prepared.Output(), "host names my_kv, my-kv, redis, localhost")
	equal(t, "the pod's own name", j.run(t, `getent hosts "$HOSTNAME" | cut -d' ' -f1`), runningStatus(t, j.pod(t)).PodIP)
	equal(t, "answers", j.bash(t, "redis-cli -h my_kv ping; redis-cli -h my-kv -p ${{ job.services.cache.ports['6379'] }} ping"), []string{"PONG", "PONG"})
}
