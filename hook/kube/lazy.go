package kube

import (
	"errors"
	"net/http"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Lazy is FromClientConfig for a caller that seldom needs the API server, as a step with a
// direct connection does. The credentials are read on first use, and if that fails, so does
// every request.
func Lazy(loader clientcmd.ClientConfig) *Client {
	return &Client{sync.OnceValue(func() *loadedClient {
		client, err := FromClientConfig(loader)
		if err != nil {
			return failingClient(loadError{err})
		}
		return client.load()
	})}
}

func failingClient(err error) *loadedClient {
	fail := roundTripperFunc(func(*http.Request) (*http.Response, error) { return nil, err })
	client, _ := New(&rest.Config{Host: "kubernetes.default.svc", Transport: fail}, "default") // this configuration is valid
	client.load().err = err
	return client.load()
}

type loadError struct{ error }

// IsLoadError reports whether err is from a Lazy client that could not be set up. It is never retried.
func IsLoadError(err error) bool { return errors.As(err, &loadError{}) }
