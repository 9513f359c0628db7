package kube

import (
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"
)

const (
	// warmupPeriod is how long a restarted API server may wrongly deny requests: it
	// listens before it has loaded its Roles and ServiceAccounts.
	warmupPeriod = 5 * time.Second
	// credentialRetries is how often a 401 is retried with fresh credentials.
	credentialRetries = 2
)

// authRetrier is a transport that retries a 401, since the credentials may have been
// rotated, and a 401 or 403 just after an outage. A denied request has had no effect,
// so the retry is safe for any verb.
type authRetrier struct {
	next http.RoundTripper
	// plugin is the credential plugin that next runs, if any.
	plugin *clientcmdapi.ExecConfig
	// route is the proxy that next uses, if any.
	route *Route

	mu          sync.Mutex
	down        bool
	reached     bool      // whether any request has had a response
	recoveredAt time.Time // when the first response after the last outage arrived
	lastOutage  error     // why the last request was not served, or nil
}

func newAuthRetrier(config *rest.Config) (*authRetrier, error) {
	// By default client-go caches a token file for a minute, even after a 401. It does
	// rerun a credential plugin after a 401.
	if file := config.BearerTokenFile; file != "" {
		token := transport.NewCachedFileTokenSource(file)
		if _, err := token.Token(); err == nil {
			config = rest.CopyConfig(config)
			config.BearerToken, config.BearerTokenFile = "", ""
			config.Wrap(transport.ResettableTokenSourceWrapTransport(token))
		}
	}
	next, err := rest.TransportFor(config)
	return &authRetrier{next: next, plugin: config.ExecProvider}, err
}

func (a *authRetrier) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, schedule, body := request.Context(), NewBackOff(0), request.Body
	for retries := 0; ; retries++ {
		attempt := request.Clone(ctx) // a plugin's transport writes its token into the request
		attempt.Body = body
		response, err := a.next.RoundTrip(attempt)
		// A failed plugin says nothing about the API server.
		if err = a.route.wrap(identifyPluginError(a.plugin, err)); ctx.Err() == nil && !IsCredentialPluginError(err) {
			a.record(request, response, err)
		}
		if err != nil || !a.shouldRetry(response.StatusCode, retries) {
			return response, err
		}
		if request.Body != nil && request.Body != http.NoBody {
			if request.GetBody == nil {
				return response, nil
			}
			body, err = request.GetBody()
		}
		response.Body.Close()
		if err != nil {
			return nil, err
		}
		if !Pause(ctx, schedule, nil) {
			return nil, ctx.Err()
		}
	}
}

func (a *authRetrier) shouldRetry(status, retries int) bool {
	switch status {
	case http.StatusUnauthorized:
		return retries < credentialRetries || a.warmingUp()
	case http.StatusForbidden:
		return a.warmingUp()
	}
	return false
}

func (a *authRetrier) record(request *http.Request, response *http.Response, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.down && err == nil {
		a.recoveredAt = time.Now()
	}
	a.down, a.reached, a.lastOutage = err != nil, a.reached || err == nil, nil
	// A 500 concerns a single request, for example one whose webhook is down.
	if err == nil && (response.StatusCode == http.StatusTooManyRequests || response.StatusCode > http.StatusInternalServerError) {
		err = errors.New(response.Status)
	}
	if err != nil {
		a.lastOutage = &url.Error{Op: request.Method, URL: request.URL.Scheme + "://" + request.URL.Host, Err: err}
	}
}

// LastOutage says why the API server did not serve the last request, or returns nil.
// It lets a log give the cause while a request is still being retried.
func (c *Client) LastOutage() error {
	c.load().auth.mu.Lock()
	defer c.load().auth.mu.Unlock()
	return c.load().auth.lastOutage
}

// Reached reports whether any request has had a response.
func (c *Client) Reached() bool {
	c.load().auth.mu.Lock()
	defer c.load().auth.mu.Unlock()
	return c.load().auth.reached
}

// warmingUp reports whether the API server recovered less than warmupPeriod ago.
func (a *authRetrier) warmingUp() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Since(a.recoveredAt) < warmupPeriod
}
