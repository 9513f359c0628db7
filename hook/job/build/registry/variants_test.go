package registry

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// TestRegistryVariants pushes to mocks that each depart from the specification in one way.
func TestRegistryVariants(t *testing.T) {
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("%s %s was redirected with the credentials", r.Method, r.URL)
		}
		if strings.Contains(r.URL.Path, "/v2/") {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer storage.Close()
	type variant struct {
		// before answers in place of the registry if it returns a status.
		before func(r *http.Request, header http.Header, exists bool) int
		want   string
	}
	reads := func(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }
	statusIf := func(applies bool, status int) int { return map[bool]int{true: status}[applies] }
	for name, test := range map[string]variant{
		"403 for what is missing": {func(r *http.Request, _ http.Header, exists bool) int {
			return statusIf(reads(r) && !exists, http.StatusForbidden)
		}, "pushed"},
		"401 for what is missing": {func(r *http.Request, _ http.Header, exists bool) int {
			return statusIf(reads(r) && !exists, http.StatusUnauthorized)
		}, "pushed"},
		"credentials that cannot pull": {func(r *http.Request, _ http.Header, _ bool) int {
			return statusIf(reads(r), http.StatusForbidden)
		}, "Tag: 403"},
		"credentials that cannot push": {func(r *http.Request, _ http.Header, _ bool) int {
			return statusIf(!reads(r), http.StatusForbidden)
		}, "Resolve: 403"},
		"a repository that must be created": {func(*http.Request, http.Header, bool) int { return http.StatusNotFound }, "Resolve: 404"},
		"an upload location without TLS": {func(r *http.Request, header http.Header, _ bool) int {
			header.Set("Location", "http://"+r.Host+"/upload")
			return 0
		}, "pushed"},
		"reads that are redirected to another port": {func(r *http.Request, header http.Header, exists bool) int {
			if !reads(r) || exists {
				return 0
			}
			header.Set("Location", storage.URL+r.URL.Path)
			return http.StatusTemporaryRedirect
		}, "pushed"},
		"an upload that is redirected to a page": {func(r *http.Request, header http.Header, _ bool) int {
			if r.URL.Path != "/upload" {
				return 0
			}
			header.Set("Location", storage.URL+"/login")
			return http.StatusFound
		}, "Upload: 302"},
	} {
		t.Run(name, func(t *testing.T) {
			var stored sync.Map
			server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				content, exists := stored.Load(r.URL.Path)
				w.Header().Set("Location", "/upload")
				w.Header().Set("WWW-Authenticate", "Basic")
				switch status := test.before(r, w.Header(), exists); {
				case r.Header.Get("Authorization") != "Basic c2VjcmV0":
					w.WriteHeader(http.StatusUnauthorized)
				case status != 0:
					w.WriteHeader(status)
				case r.Method == http.MethodPut:
					stored.Store(r.URL.Path, string(body))
				case exists:
					fmt.Fprint(w, content)
				case reads(r):
					w.WriteHeader(http.StatusNotFound)
				}
			}))
			defer server.Close()
			host := server.Listener.Addr().String()
			c, err := New(Options{
				Repository: host + "/actions", DockerConfig: fmt.Appendf(nil, `{"auths": {%q: {"auth": "c2VjcmV0"}}}`, host),
				CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			})
			if err != nil {
				t.Fatal(err)
			}
			got, err := push(t, c)
			if layer, _ := stored.Load("/upload"); got != test.want || got == "pushed" && layer != "layer" {
				t.Errorf("got %q (%v) and the layer %v, want %q", got, err, layer, test.want)
			}
		})
	}
}

// push makes the calls of a build, and names the one that fails and its status.
func push(t *testing.T, c *Client) (string, error) {
	t.Helper()
	call := "Resolve"
	_, err := c.Resolve(t.Context(), "tag")
	if err == nil {
		open := func() io.ReadCloser { return io.NopCloser(strings.NewReader("layer")) }
		call, err = "Upload", c.Upload(t.Context(), Blob{Digest: Digest([]byte("layer")), Size: 5, Open: open})
	}
	if err == nil {
		call = "Tag"
		_, err = c.Tag(t.Context(), "tag", []byte("{}"))
	}
	if failure, ok := errors.AsType[*Error](err); ok {
		return fmt.Sprintf("%s: %d", call, failure.Status), err
	}
	return "pushed", err
}
