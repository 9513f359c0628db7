package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CheckNamespace returns an error if the client's namespace is known not to exist. A list
// cannot show that, since it succeeds in any namespace. Without permission to get the
// Namespace, the result is nil.
func (c *Client) CheckNamespace(ctx context.Context) error {
	if c.load().namespace == "" {
		return nil
	}
	namespaces := Resource[metav1.PartialObjectMetadata]{client: c, prefix: "/api/v1", plural: "namespaces"}
	if _, err := namespaces.Get(ctx, c.load().namespace); apierrors.IsNotFound(err) {
		return fmt.Errorf("namespace %q does not exist; check --namespace and --context", c.load().namespace)
	}
	return nil
}
