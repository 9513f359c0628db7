// Package registry looks up and pushes images in one repository, with the few requests of the
// OCI distribution specification that this takes. A client library would slow the start of
// every step.
package registry

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/spec/docker"
)

const (
	// MaxManifest is the size of a manifest that registries must accept.
	MaxManifest = 4 << 20
	// ManifestType is the media type of the manifests that Tag takes.
	ManifestType = "application/vnd.oci.image.manifest.v1+json"
	// acceptedTypes also covers an image that someone has copied to a tag.
	acceptedTypes = ManifestType + ", application/vnd.oci.image.index.v1+json" +
		", application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json"

	connectTimeout = 10 * time.Second
	// requestTimeout bounds a request that has no blob.
	requestTimeout = 30 * time.Second
	// commitTimeout is how long a registry may take to store a blob that it has received.
	commitTimeout = 10 * time.Minute
	maxAttempts   = 5
	maxRedirects  = 10
)

// Options say how to reach a repository.
type Options struct {
	// Repository is an image's name.
	Repository string
	// DockerConfig, if set, is a config.json that has credentials for the registry.
	DockerConfig []byte
	// CA, if set, holds PEM certificates to trust in addition to the system's.
	CA        []byte
	PlainHTTP bool
}

// Client is a repository. It is not safe for concurrent use.
type Client struct {
	http        *http.Client
	base        *url.URL
	repository  string
	credentials *credentials
	// authorization answers the registry's latest challenge.
	authorization string
}

// New returns a Client without making a request.
func New(options Options) (*Client, error) {
	image, err := docker.ParseImage(options.Repository)
	if err != nil {
		return nil, err
	}
	c := &Client{repository: image.Repository, base: &url.URL{Scheme: "https", Host: image.Registry, Path: "/v2/" + image.Repository + "/"}}
	if options.PlainHTTP {
		c.base.Scheme = "http"
	}
	if image.Registry == docker.Hub {
		c.base.Host = "registry-1." + docker.Hub
	}
	if options.DockerConfig != nil {
		if c.credentials, err = findCredentials(options.DockerConfig, image); err != nil {
			return nil, err
		}
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: commitTimeout,
	}
	if options.CA != nil {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(bytes.TrimPrefix(options.CA, []byte("\uFEFF"))) {
			return nil, errors.New("the CA file has no certificate in PEM format")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	c.http = &http.Client{Transport: transport, CheckRedirect: checkRedirect}
	return c, nil
}

// Digest is the name of content in a registry.
func Digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// Resolve returns the digest of a tag's manifest, or "" if there is no such tag and the
// repository accepts a push. Only that tells wrong credentials from a registry that denies
// access to what does not exist yet, as Artifactory does for a virtual repository.
func (c *Client) Resolve(ctx context.Context, tag string) (string, error) {
	digest, err := c.lookUp(ctx, tag)
	if digest != "" || err != nil && !IsDenied(err) {
		return digest, err
	}
	return "", retry(ctx, func() error { return c.CheckPush(ctx) })
}

// lookUp returns "" if the registry says that there is no such tag.
func (c *Client) lookUp(ctx context.Context, tag string) (digest string, err error) {
	err = retry(ctx, func() error {
		reply, err := c.do(ctx, request{method: http.MethodGet, url: c.base.JoinPath("manifests", tag)})
		if isNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
		if !json.Valid(reply.body) {
			return &Error{text: c.base.Host + " answered with something other than a manifest: it may not be a registry"}
		}
		digest = Digest(reply.body)
		return nil
	})
	return digest, err
}

// Blob is a layer or an image's configuration. The registry verifies its digest.
type Blob struct {
	Digest string
	Size   int64
	// Open is called once for each attempt.
	Open func() io.ReadCloser
}

// Upload adds a blob, unless the repository has it.
func (c *Client) Upload(ctx context.Context, blob Blob) error {
	return retry(ctx, func() error {
		if _, err := c.do(ctx, request{method: http.MethodHead, url: c.base.JoinPath("blobs", blob.Digest)}); !isNotFound(err) && !IsDenied(err) {
			return err
		}
		location, err := c.startUpload(ctx)
		if err != nil {
			return err
		}
		location.RawQuery = strings.TrimPrefix(location.RawQuery+"&digest="+url.QueryEscape(blob.Digest), "&")
		_, err = c.do(ctx, request{method: http.MethodPut, url: location, blob: &blob})
		return err
	})
}

func (c *Client) startUpload(ctx context.Context) (*url.URL, error) {
	target := c.base.JoinPath("blobs", "uploads/")
	reply, err := c.do(ctx, request{method: http.MethodPost, url: target})
	if err != nil {
		return nil, err
	}
	location, err := target.Parse(reply.header.Get("Location"))
	if err != nil || reply.header.Get("Location") == "" {
		return nil, &Error{text: c.base.Host + " did not say where to upload a blob: it may not be a registry"}
	}
	// A registry behind a proxy that ends TLS may not know of the scheme.
	if location.Scheme == "http" && location.Host == c.base.Host {
		location.Scheme = c.base.Scheme
	}
	return location, nil
}

// Tag adds a manifest whose blobs have been uploaded, unless the tag exists by now. It
// returns the digest that the tag has afterwards.
func (c *Client) Tag(ctx context.Context, tag string, manifest []byte) (string, error) {
	if digest, _ := c.lookUp(ctx, tag); digest != "" {
		return digest, nil
	}
	putErr := retry(ctx, func() error {
		_, err := c.do(ctx, request{method: http.MethodPut, url: c.base.JoinPath("manifests", tag), manifest: manifest})
		return err
	})
	// A registry with immutable tags refuses the second of two jobs. Credentials that cannot
	// pull are an error, or every job would build.
	digest, err := c.lookUp(ctx, tag)
	if digest != "" {
		return digest, nil
	}
	return Digest(manifest), cmp.Or(putErr, err)
}

// CheckPush starts an upload and abandons it.
func (c *Client) CheckPush(ctx context.Context) error {
	location, err := c.startUpload(ctx)
	if err == nil {
		_, _ = c.do(ctx, request{method: http.MethodDelete, url: location}) // otherwise it expires
	}
	return err
}

// Error is a failed request. It wraps nothing, so it cannot pass for an error of the API server.
type Error struct {
	// Status is the HTTP status, if there was a response.
	Status int
	// Untrusted is set if the registry's certificate was rejected, and NotTLS if it has none.
	Untrusted, NotTLS bool

	text      string
	transient bool
}

func (e *Error) Error() string { return e.text }

// IsDenied reports whether the registry or its token service refused the credentials.
func IsDenied(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && (failure.Status == http.StatusUnauthorized || failure.Status == http.StatusForbidden)
}

func isNotFound(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == http.StatusNotFound
}

func retry(ctx context.Context, attempt func() error) error {
	for attempts, schedule := 1, kube.NewBackOff(0); ; attempts++ {
		err := attempt()
		if failure, ok := errors.AsType[*Error](err); !ok || !failure.transient || attempts == maxAttempts || !kube.Pause(ctx, schedule, err) {
			return err
		}
	}
}
