package build

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job/build/registry"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/kube"
)

// OpenRepository returns actions.build.registry with its credentials. ca is the content of
// actions.build.caFile, if that is set.
func OpenRepository(ctx context.Context, settings config.Build, client *kube.Client, ca []byte) (*registry.Client, error) {
	options := registry.Options{Repository: string(settings.Registry), PlainHTTP: settings.PlainHTTP, CA: ca}
	if name := settings.PushSecret; name != "" {
		secret, err := client.Secrets().Get(ctx, name)
		switch {
		case apierrors.IsNotFound(err):
			return nil, fmt.Errorf("actions.build.pushSecret: %w: create it in namespace %s with `kubectl create secret docker-registry`", err, client.Namespace())
		case err != nil:
			return nil, fmt.Errorf("reading actions.build.pushSecret: %w", fault.WithAdvice(err))
		}
		if options.DockerConfig = secret.Data[corev1.DockerConfigJsonKey]; options.DockerConfig == nil {
			return nil, fmt.Errorf("actions.build.pushSecret: Secret %s has no key %s: create it with `kubectl create secret docker-registry`", name, corev1.DockerConfigJsonKey)
		}
	}
	repository, err := registry.New(options)
	if err != nil {
		return nil, fmt.Errorf("actions.build: %w: correct its pushSecret or caFile", err)
	}
	return repository, nil
}

// WithAdvice adds the setting to check to the error of a request to the registry.
func WithAdvice(err error) error {
	failure, ok := errors.AsType[*registry.Error](err)
	switch {
	case !ok:
		return err
	case registry.IsDenied(err):
		return fmt.Errorf("%w: actions.build.pushSecret must have credentials that can pull from and push to this repository", err)
	case failure.Status == http.StatusNotFound:
		return fmt.Errorf("%w: check actions.build.registry, and create that repository if the registry does not create one on a push", err)
	case failure.Untrusted:
		return fmt.Errorf("%w: put the registry's CA certificate in actions.build.caFile", err)
	case failure.NotTLS:
		return fmt.Errorf("%w: if the registry has no TLS, set actions.build.plainHTTP", err)
	}
	return fmt.Errorf("%w: check actions.build.registry, and that the runner can reach it", err)
}
