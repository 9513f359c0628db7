package e2e

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	mathrand "math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/podhook/podhook/test/harness"
	"github.com/podhook/podhook/test/images"
)

const (
	// baseImage is BusyBox, in a registry that needs no credentials.
	baseImage = "bases.test:5001/busybox:1"
	// basesConfig is a buildkitd.toml for that registry.
	basesConfig = "[registry.\"bases.test:5001\"]\nhttp = true\n"
	// htpasswd has the users push and pull, whose passwords are push-secret and pull-secret.
	htpasswd = "push:$2b$04$rDxQEJWNRN7SO/CH1/eO/.nF75/XVZZV8Q01Q0eS2vAM44TUcoeC2\npull:$2b$04$TPKV/W6n0abxMYbPODJDj.B/oA4UowiccWFVfsavTVC6iIwYhxF92\n"
)

// buildServers is one pod with a registry for built images, another for base images, and
// a BuildKit daemon that requires a client certificate.
type buildServers struct {
	pod *corev1.Pod
	// registry is a loopback address, since containerd pulls over plain HTTP only from those.
	// Each node and each runner forwards it to the pod.
	registry  string
	forwarder corev1.Container
	// certificate is the daemon's, its clients' and its own CA.
	certificate, key string
	rootless         string
}

func loadImage(t *testing.T, image images.Image) string {
	t.Helper()
	ref, err := suite.Cluster.Load(t.Context(), image) // this may compile BuildKit, so it is not bounded by hangGuard
	check(t, err)
	return ref
}

func startBuildServers(t *testing.T) *buildServers {
	t.Helper()
	port := 20000 + mathrand.IntN(10000) // below node ports and ephemeral ones
	s := &buildServers{registry: fmt.Sprint("127.0.0.1:", port)}
	s.certificate, s.key = selfSigned(t, "buildkitd.test")
	s.rootless = loadImage(t, images.RootlessBuildKit().With(images.Text("/home/user/.config/buildkit/buildkitd.toml", basesConfig)))
	daemon := loadImage(t, images.BuildKit())
	registry := loadImage(t, images.Registry().With(images.Text("/etc/htpasswd", htpasswd)))

	namespace := newNamespace(t)
	namespace.createSecret(t, "daemon", corev1.SecretTypeOpaque, map[string]string{"tls.crt": s.certificate, "tls.key": s.key, "buildkitd.toml": basesConfig})
	s.pod = namespace.startServer(t, `
hostAliases: [{ip: 127.0.0.1, hostnames: [bases.test]}]
volumes: [{name: state, emptyDir: {}}, {name: daemon, secret: {secretName: daemon}}]
containers:
  - name: built
    image: %[1]s
    env:
      - {name: REGISTRY_HTTP_ADDR, value: ":5000"}
      - {name: REGISTRY_AUTH, value: "htpasswd: {realm: test, path: /etc/htpasswd}"}
    readinessProbe: {tcpSocket: {port: 5000}, periodSeconds: 1}
  - name: bases
    image: %[1]s
    env: [{name: REGISTRY_HTTP_ADDR, value: ":5001"}]
    readinessProbe: {tcpSocket: {port: 5001}, periodSeconds: 1}
  - name: buildkitd
    image: %[2]s
    args: [--config=/daemon/buildkitd.toml, "--addr=unix:///run/buildkit/buildkitd.sock", "--addr=tcp://0.0.0.0:1234",
      --tlscacert=/daemon/tls.crt, --tlscert=/daemon/tls.crt, --tlskey=/daemon/tls.key]
    securityContext: {privileged: true}
    volumeMounts: [{name: state, mountPath: /var/lib/buildkit}, {name: daemon, mountPath: /daemon}]
    readinessProbe: {tcpSocket: {port: 1234}, periodSeconds: 1}`, registry, daemon)

	s.forwarder = *decode[corev1.Container](t, `{name: forwarder, image: %q, command: [nc, -ll, -p, "%d", -e, nc, %q, "5000"]}`, registry, port, s.pod.Status.PodIP)
	for _, node := range suite.Cluster.Nodes {
		namespace.startServer(t, "{nodeName: %s, hostNetwork: true, containers: [%s]}", node, marshal(t, s.forwarder))
	}
	s.onDaemon(t, `mkdir /tmp/base; cp -a /bin /tmp/base; printf 'FROM scratch\nCOPY bin /bin\n' >/tmp/base/Dockerfile
		buildctl build --frontend dockerfile.v0 --local context=/tmp/base --local dockerfile=/tmp/base --output type=image,push=true,name=`+baseImage)
	return s
}

// onDaemon runs a script in the daemon's container, and returns its output.
func (s *buildServers) onDaemon(t *testing.T, script string) string {
	t.Helper()
	var out jobLog
	if err := suite.Exec(guard(t), s.pod, "buildkitd", []string{"sh", "-ec", script}, remotecommand.StreamOptions{Stdout: &out, Stderr: &out}); err != nil {
		t.Fatalf("%v: %s", err, &out)
	}
	return out.String()
}

// config returns podhook's configuration for a repository of its own, with further keys of actions.build.
func (s *buildServers) config(repository string, keys ...string) string {
	return fmt.Sprintf(`version: 1
pod: {template: {spec: {hostAliases: [{ip: %s, hostnames: [bases.test, buildkitd.test]}]}}}
actions:
  build: {registry: %s/%s, plainHTTP: true, pushSecret: push, pullSecret: pull, image: %s, %s}
`, s.pod.Status.PodIP, s.registry, repository, s.rootless, strings.Join(keys, ", "))
}

// throughDaemon are the keys of actions.build for the servers' daemon.
const throughDaemon = `address: "tcp://buildkitd.test:1234", tlsSecret: daemon`

// startRunner returns a runner that reaches the registry, in a namespace with the Secrets that config names.
func (s *buildServers) startRunner(t *testing.T, options harness.Options, image string) *testRunner {
	t.Helper()
	options.Env = map[string]string{"ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER": "false"}
	options.Mutate = func(pod *corev1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, s.forwarder)
		pod.Spec.Containers[0].Image = image
	}
	r := startRunner(t, options)
	for _, user := range []string{"push", "pull", "unknown"} {
		r.namespace().createSecret(t, user, corev1.SecretTypeDockerConfigJson, map[string]string{
			corev1.DockerConfigJsonKey: fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": "%[2]s-secret"}}}`, s.registry, user),
		})
	}
	r.namespace().createSecret(t, "daemon", corev1.SecretTypeTLS, map[string]string{"ca.crt": s.certificate, "tls.crt": s.certificate, "tls.key": s.key})
	return r
}

func (s testNamespace) createSecret(t *testing.T, name string, kind corev1.SecretType, data map[string]string) {
	t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{harness.FixtureLabel: ""}}, Type: kind, StringData: data}
	_, err := suite.Cluster.Client.CoreV1().Secrets(string(s)).Create(guard(t), secret, metav1.CreateOptions{})
	check(t, err)
}

// startServer returns a pod with this spec once it is ready.
func (s testNamespace) startServer(t *testing.T, format string, args ...any) *corev1.Pod {
	t.Helper()
	pods := suite.Cluster.Client.CoreV1().Pods(string(s))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "server-"}, Spec: *decode[corev1.PodSpec](t, format, args...)}
	pod, err := pods.Create(guard(t), pod, metav1.CreateOptions{})
	check(t, err)
	eventually(t, pod.Name+" is ready", func(ctx context.Context) (ready bool, err error) {
		if pod, err = pods.Get(ctx, pod.Name, metav1.GetOptions{}); err != nil {
			return false, err
		}
		for _, condition := range pod.Status.Conditions {
			ready = ready || condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
		}
		return ready, nil
	})
	return pod
}

func selfSigned(t *testing.T, host string) (certificate, key string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{host}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = host
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}
