package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/podhook/podhook/hook/spec/docker"
)

// credentials are an entry of Docker's config.json.
type credentials struct {
	// Auth is USERNAME:PASSWORD in base64, and takes precedence.
	Auth               string
	Username, Password string
}

// basic returns the value of an Authorization header, or "" without credentials.
func (c *credentials) basic() string {
	if c == nil {
		return ""
	}
	return "Basic " + cmp.Or(c.Auth, base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password)))
}

// findCredentials picks an entry as the kubelet does: a key may have a scheme, a wildcard in
// its host, and a path, and the most specific one wins.
func findCredentials(config []byte, image docker.Image) (*credentials, error) {
	var file struct{ Auths map[string]credentials }
	if json.Unmarshal(bytes.TrimPrefix(config, []byte("\uFEFF")), &file) != nil {
		return nil, errors.New("the registry credentials are not in the format of Docker's config.json") // the error could quote them
	}
	var found *credentials
	best := -1
	for _, key := range slices.Sorted(maps.Keys(file.Auths)) {
		host, prefix, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
		if host == "index."+docker.Hub || host == "registry-1."+docker.Hub {
			host = docker.Hub
		}
		if prefix = strings.Trim(prefix, "/"); prefix == "v1" || prefix == "v2" {
			prefix = ""
		}
		matched, _ := path.Match(host, image.Registry)
		inPrefix := prefix == "" || strings.HasPrefix(image.Repository+"/", prefix+"/")
		if (matched || host == image.Registry) && inPrefix && len(prefix) >= best {
			found, best = new(file.Auths[key]), len(prefix)
		}
	}
	if found == nil || *found == (credentials{}) {
		return nil, fmt.Errorf("the registry credentials have no user name and password for %s", image.Registry)
	}
	return found, nil
}

// answer returns the Authorization header for a challenge, or "" if it has none to offer.
func (c *Client) answer(ctx context.Context, challenge string) (string, error) {
	if scheme, _, _ := strings.Cut(challenge, " "); !strings.EqualFold(scheme, "Bearer") {
		return c.credentials.basic(), nil
	}
	parameters := map[string]string{}
	for _, match := range regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^\s,]*))`).FindAllStringSubmatch(challenge, -1) {
		parameters[strings.ToLower(match[1])] = match[2] + match[3]
	}
	realm, err := url.Parse(parameters["realm"])
	if err != nil || realm.Scheme != "https" && realm.Scheme != c.base.Scheme {
		return "", &Error{text: fmt.Sprintf("%s names the token service %.200q, which is not an HTTPS URL", c.base.Host, parameters["realm"])}
	}
	query := realm.Query()
	// With pull alone, some registries deny that a repository is missing.
	query.Set("scope", "repository:"+c.repository+":pull,push")
	if service := parameters["service"]; service != "" {
		query.Set("service", service)
	}
	realm.RawQuery = query.Encode()
	reply, err := c.send(ctx, request{method: http.MethodGet, url: realm}, c.credentials.basic())
	if isNotFound(err) {
		return "", &Error{text: err.Error()} // it is not the image that is missing
	} else if err != nil {
		return "", err
	}
	var granted struct {
		Token       string
		AccessToken string `json:"access_token"`
	}
	if json.Unmarshal(reply.body, &granted) != nil || granted.Token+granted.AccessToken == "" {
		return "", &Error{text: "the token service at " + realm.Host + " gave no token"}
	}
	return "Bearer " + cmp.Or(granted.Token, granted.AccessToken), nil
}
