package registry

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/podhook/podhook/hook/spec/docker"
)

// tokenRegistry is a mock with what the tests' real registry lacks: TLS, a token service,
// tokens that expire, uploads to another host, and an outage.
type tokenRegistry struct {
	mu      sync.Mutex
	token   int
	storage string
	failed  bool
	stored  map[string]string
}

func (m *tokenRegistry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	user, password, _ := r.BasicAuth()
	switch query := r.URL.Query(); {
	case r.URL.Path == "/token":
		if user != "ci" || password != "hunter2" || query.Get("service") != "a, b" || query.Get("scope") != "repository:ci/actions:pull,push" {
			http.Error(w, `{"errors": [{"message": "access denied"}]}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token": "%d"}`, m.token)
	case r.Method == http.MethodDelete:
	case r.URL.Path == "/upload" && (r.Header.Get("Authorization") != "" || query.Get("signature") != "s"):
		w.WriteHeader(http.StatusBadRequest)
	case r.URL.Path == "/upload" && !m.failed:
		m.failed = true
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/upload":
		m.stored["/v2/ci/actions/blobs/"+query.Get("digest")] = string(body)
		m.token++
	case r.Header.Get("Authorization") != fmt.Sprint("Bearer ", m.token):
		w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token",service="a, b",error=invalid_token`)
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodPost && r.URL.Path == "/v2/ci/actions/blobs/uploads/":
		w.Header().Set("Location", m.storage+"/upload?signature=s")
		w.WriteHeader(http.StatusAccepted)
	case r.Method == http.MethodPut:
		m.stored[r.URL.Path] = string(body)
	case m.stored[r.URL.Path] == "":
		w.WriteHeader(http.StatusNotFound)
	default:
		fmt.Fprint(w, m.stored[r.URL.Path])
	}
}

func TestTokensAndTLS(t *testing.T) {
	mock := &tokenRegistry{stored: map[string]string{}}
	server, storage := httptest.NewUnstartedServer(mock), httptest.NewTLSServer(mock)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	defer storage.Close()
	mock.storage = storage.URL
	host, ca := server.Listener.Addr().String(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	open := func(password string, ca []byte) *Client {
		c, err := New(Options{Repository: host + "/ci/actions", CA: ca, DockerConfig: fmt.Appendf(nil, `{"auths": {%q: {"username": "ci", "password": %q}}}`, host, password)})
		if err != nil {
			t.Fatal(err)
		}
		return c
	}

	c, opened := open("hunter2", []byte("\uFEFF"+strings.ReplaceAll(string(ca), "\n", "\r\n"))), 0
	blob := Blob{Digest: Digest([]byte("layer")), Size: 5, Open: func() io.ReadCloser {
		opened++
		return io.NopCloser(strings.NewReader("layer"))
	}}
	before, err := c.Resolve(t.Context(), "tag")
	err = errors.Join(err, c.Upload(t.Context(), blob), c.Upload(t.Context(), blob))
	_, firstErr := c.Tag(t.Context(), "tag", []byte("{}"))
	second, secondErr := c.Tag(t.Context(), "tag", []byte("[]"))
	after, resolveErr := c.Resolve(t.Context(), "tag")
	if err = errors.Join(err, firstErr, secondErr, resolveErr); err != nil || before != "" || after != Digest([]byte("{}")) || second != after || opened != 2 {
		t.Errorf("error %v; digests %q, %q and %q; the blob was opened %d times, want one retry", err, before, second, after, opened)
	}
	if diff := cmp.Diff(map[string]string{"/v2/ci/actions/blobs/" + blob.Digest: "layer", "/v2/ci/actions/manifests/tag": "{}"}, mock.stored); diff != "" {
		t.Error(diff)
	}

	_, err = open("wrong-password", ca).Resolve(t.Context(), "tag")
	if failure, ok := errors.AsType[*Error](err); !ok || failure.Status != http.StatusUnauthorized || !strings.HasSuffix(err.Error(), "/token: 401 Unauthorized: access denied") {
		t.Errorf("with a wrong password: %v", err)
	}
	_, err = open("hunter2", nil).Resolve(t.Context(), "tag")
	if failure, ok := errors.AsType[*Error](err); !ok || !failure.Untrusted {
		t.Errorf("without the CA: %v", err)
	}
}

func TestNoCredentialsForAPlainTokenService(t *testing.T) {
	c, _ := New(Options{Repository: "r.test/a"})
	if _, err := c.answer(t.Context(), `Bearer realm="http://127.0.0.1:1/token"`); err == nil || !strings.Contains(err.Error(), "not an HTTPS URL") {
		t.Errorf("got %v", err)
	}
}

func TestFindCredentials(t *testing.T) {
	const config = "\uFEFF" + `{"auths": {"https://index.docker.io/v1/": {"auth": "hub"}, "r.test": {"auth": "host"}, "r.test/ci": {"auth": "path"},
		"https://r.test:5000": {"auth": "port"}, "*.cloud.test": {"auth": "wildcard"}, "empty.test": {}}}`
	for name, want := range map[string]string{
		"docker.io/acme/actions": "hub", "r.test/cix": "host", "r.test/ci/actions": "path", "r.test:5000/ci": "port", "eu.cloud.test/a": "wildcard",
		"other.test/a": "", "empty.test/a": "",
	} {
		image, _ := docker.ParseImage(name)
		found, err := findCredentials([]byte(config), image)
		if (err != nil) != (want == "") || err == nil && found.Auth != want {
			t.Errorf("%s: got %v and %v, want %q", name, found, err, want)
		}
	}
}
