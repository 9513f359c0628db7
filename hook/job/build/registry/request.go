package registry

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// request has at most one of manifest and blob as its body.
type request struct {
	method   string
	url      *url.URL
	manifest []byte
	blob     *Blob
}

type response struct {
	header http.Header
	body   []byte
}

// do sends a request, and again if the registry answers with a challenge.
func (c *Client) do(ctx context.Context, r request) (response, error) {
	if !sameOrigin(r.url, c.base) {
		return c.send(ctx, r, "") // an upload to the registry's storage
	}
	reply, err := c.send(ctx, r, c.authorization)
	if failure, ok := errors.AsType[*Error](err); !ok || failure.Status != http.StatusUnauthorized {
		return reply, err
	}
	authorization, challengeErr := c.answer(ctx, reply.header.Get("WWW-Authenticate"))
	switch {
	case challengeErr != nil:
		return reply, challengeErr
	case authorization == "":
		return reply, err
	}
	c.authorization = authorization
	return c.send(ctx, r, authorization)
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(strings.TrimSuffix(a.Host, ":443"), strings.TrimSuffix(b.Host, ":443"))
}

// checkRedirect is stricter than net/http, which repeats the credentials to a subdomain, to
// another port and without TLS, and turns a PUT into a GET that may succeed.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if next.Method != via[0].Method || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	if !sameOrigin(next.URL, via[0].URL) {
		next.Header.Del("Authorization")
	}
	return nil
}

// send returns an *Error unless the status is one of success.
func (c *Client) send(ctx context.Context, r request, authorization string) (response, error) {
	if r.blob == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, requestTimeout)
		defer cancel()
	}
	req, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), bytes.NewReader(r.manifest))
	if err != nil {
		return response{}, err
	}
	req.Header.Set("Accept", acceptedTypes+", application/json")
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	if r.manifest != nil {
		req.Header.Set("Content-Type", ManifestType)
	} else if r.blob != nil {
		req.Header.Set("Content-Type", "application/octet-stream")
		body := r.blob.Open()
		defer body.Close()
		req.Body, req.GetBody, req.ContentLength = io.NopCloser(io.LimitReader(body, r.blob.Size+1)), nil, r.blob.Size
	}

	// The query is left out, since an upload's may be a credential.
	what := fmt.Sprintf("%s %s://%s%s", r.method, r.url.Scheme, r.url.Host, r.url.Path)
	resp, err := c.http.Do(req)
	if err != nil {
		return response{}, unanswered(what, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	reply := response{header: resp.Header}
	if reply.body, err = io.ReadAll(io.LimitReader(resp.Body, MaxManifest)); err != nil {
		return reply, unanswered(what, err)
	}
	if status := resp.StatusCode; status >= http.StatusMultipleChoices {
		return reply, &Error{
			Status: status, transient: status == http.StatusTooManyRequests || status >= http.StatusInternalServerError,
			text: fmt.Sprintf("%s: %d %s%.300s", what, status, http.StatusText(status), messages(reply.body)),
		}
	}
	return reply, nil
}

func unanswered(what string, err error) *Error {
	untrusted, notTLS := errors.As(err, new(*tls.CertificateVerificationError)), errors.Is(err, http.ErrSchemeMismatch)
	return &Error{Untrusted: untrusted, NotTLS: notTLS, transient: !untrusted && !notTLS, text: fmt.Sprintf("%s: %v", what, err)}
}

// messages returns those in the body of an error.
func messages(body []byte) (text string) {
	var reply struct{ Errors []struct{ Message string } }
	_ = json.Unmarshal(body, &reply) // a proxy's page has none
	for _, e := range reply.Errors {
		text += ": " + e.Message
	}
	return text
}
