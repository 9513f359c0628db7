// Package kube is podhook's access to the Kubernetes API: a few resources,
// bounded retries, and exec as a byte stream.
//
// It uses client-go's REST layer rather than its clientset. The hook starts
// once for every step, and the clientset registers every API group at start-up.
// Raw bodies also let fields newer than this client reach the server.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Client accesses one namespace, and cluster-scoped resources.
type Client struct {
	load func() *loadedClient
}

// loadedClient is a Client whose credentials have been read.
type loadedClient struct {
	config    *rest.Config
	rest      *rest.RESTClient
	auth      *authRetrier
	namespace string
	// err, if set, is the result of every request.
	err error
}

func (l loadedClient) client() *Client { return &Client{func() *loadedClient { return &l }} }

// DefaultConfig finds credentials as kubectl does: in KUBECONFIG, then ~/.kube/config, then the
// pod's own. An empty namespace means that of the credentials.
func DefaultConfig(namespace string) clientcmd.ClientConfig {
	overrides := &clientcmd.ConfigOverrides{}
	overrides.Context.Namespace = namespace
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), overrides)
}

// FromClientConfig loads the credentials, and makes no request.
func FromClientConfig(loader clientcmd.ClientConfig) (*Client, error) {
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes credentials: run in a pod that has a ServiceAccount token, or set KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("loading Kubernetes credentials: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("finding the namespace: %w", err)
	}
	return New(config, namespace)
}

// New returns a client for namespace.
func New(config *rest.Config, namespace string) (*Client, error) {
	// Status is the only type that the REST layer has to decode by itself.
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)

	config = rest.CopyConfig(config)
	config.UserAgent = "podhook"
	config.APIPath = "/api"
	config.GroupVersion = &corev1.SchemeGroupVersion
	config.ContentType = runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.WarningHandler = rest.NoWarnings{} // Create returns them to its caller
	config.QPS = -1                           // callers pace themselves
	config.Wrap(withDebugLog)
	config.Wrap(new(throttle).wrap) // one for all requests, execs included
	route, err := chooseRoute(config)
	if err != nil {
		return nil, fmt.Errorf("finding the path to the API server: %w", err)
	}
	auth, err := newAuthRetrier(config)
	if err != nil {
		return nil, fmt.Errorf("setting up the Kubernetes client: %w", err)
	}
	auth.route = route
	client, err := rest.RESTClientForConfigAndClient(config, &http.Client{Transport: auth, Timeout: config.Timeout})
	if err != nil {
		return nil, fmt.Errorf("setting up the Kubernetes client: %w", err)
	}
	return loadedClient{config: config, rest: client, auth: auth, namespace: namespace}.client(), nil
}

// Server is the API server's address.
func (c *Client) Server() string { return c.load().config.Host }

// Namespace is the namespace of every namespaced request.
func (c *Client) Namespace() string { return c.load().namespace }

// In returns a client for another namespace; "" lists across all of them.
func (c *Client) In(namespace string) *Client {
	other := *c.load()
	other.namespace = namespace
	return other.client()
}

// Pods gives access to the namespace's pods.
func (c *Client) Pods() Resource[corev1.Pod] { return core[corev1.Pod](c, "pods") }

// Secrets gives access to the namespace's secrets.
func (c *Client) Secrets() Resource[corev1.Secret] { return core[corev1.Secret](c, "secrets") }

// PVCs gives access to the namespace's PVCs.
func (c *Client) PVCs() Resource[corev1.PersistentVolumeClaim] {
	return core[corev1.PersistentVolumeClaim](c, "persistentvolumeclaims")
}

// Log returns the last lines that a container wrote, at most limit bytes. With
// previous, they are those from before its last restart.
func (c *Client) Log(ctx context.Context, pod, container string, lines, limit int64, previous bool) ([]byte, error) {
	result, err := do(ctx, func() *rest.Request {
		return c.Pods().request("GET").Name(pod).SubResource("log").Param("container", container).
			Param("tailLines", fmt.Sprint(lines)).Param("limitBytes", fmt.Sprint(limit)).Param("previous", fmt.Sprint(previous))
	})
	if err != nil {
		return nil, err
	}
	return result.Raw()
}
