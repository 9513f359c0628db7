package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/client-go/rest"
)

// ProxyFor returns the proxy through which podhook reaches server in the given
// environment, or nil.
//
// ARC's proxy values set https_proxy for the whole runner, and its no_proxy seldom has
// the kubernetes Service. No proxy outside the cluster can reach that, so it is never
// proxied. A DNS name in KUBERNETES_SERVICE_HOST, as AKS may set, can need the proxy.
func ProxyFor(server *url.URL, getenv func(string) string) (*url.URL, error) {
	host := server.Hostname()
	if host == getenv("KUBERNETES_SERVICE_HOST") && net.ParseIP(host) != nil ||
		host == "kubernetes.default" || strings.HasPrefix(host+".", "kubernetes.default.svc.") {
		return nil, nil
	}
	variable := func(name string) string { return cmp.Or(getenv(strings.ToUpper(name)), getenv(name)) }
	settings := httpproxy.Config{HTTPProxy: variable("http_proxy"), HTTPSProxy: variable("https_proxy"), NoProxy: variable("no_proxy")}
	return settings.ProxyFunc()(server)
}

// chooseRoute sets config's proxy for requests and execs alike, and returns it.
func chooseRoute(config *rest.Config) (*Route, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	fromKubeconfig := config.Proxy != nil
	if !fromKubeconfig {
		config.Proxy = func(*http.Request) (*url.URL, error) { return ProxyFor(server, os.Getenv) }
	}
	proxy, err := config.Proxy(&http.Request{URL: server})
	if err != nil || proxy == nil {
		return nil, err
	}
	return &Route{Proxy: proxy.Host, Server: server.Hostname(), FromKubeconfig: fromKubeconfig}, nil
}

// Route is a path to the API server through a proxy.
type Route struct {
	// Proxy is its host and port, without its credentials.
	Proxy string
	// Server is the API server's host.
	Server string
	// FromKubeconfig is set if proxy-url names the proxy, and not https_proxy.
	FromKubeconfig bool
}

// Advice says how to stop using the proxy.
func (r *Route) Advice() string {
	if r.FromKubeconfig {
		return "Check the proxy, or remove proxy-url from the kubeconfig."
	}
	return fmt.Sprintf("Add %s to no_proxy (proxy.noProxy in ARC's values), or let the proxy connect to it.", r.Server)
}

// Route returns the client's proxy, or nil if it connects directly.
func (c *Client) Route() *Route { return c.load().auth.route }

// ProxyError is a request through a proxy that got no response from the API server.
type ProxyError struct {
	*Route
	Err error
}

func (e *ProxyError) Error() string { return fmt.Sprintf("through proxy %s: %v", e.Proxy, e.Err) }
func (e *ProxyError) Unwrap() error { return e.Err }

// Refused reports whether the proxy's policy refused CONNECT. Of that response, net/http
// keeps only the reason phrase.
func (e *ProxyError) Refused() bool {
	return slices.ContainsFunc([]int{http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusProxyAuthRequired}, func(status int) bool {
		return strings.EqualFold(e.Err.Error(), http.StatusText(status))
	})
}

func refusedByProxy(err error) bool {
	proxied, ok := errors.AsType[*ProxyError](err)
	return ok && proxied.Refused()
}

// wrap attributes a transport's error to the route, which may be nil.
func (r *Route) wrap(err error) error {
	if r == nil || err == nil || errors.Is(err, context.Canceled) || IsCredentialPluginError(err) {
		return err
	}
	return &ProxyError{r, err}
}
