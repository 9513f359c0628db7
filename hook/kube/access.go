package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
)

const authorizationAPI = "/apis/authorization.k8s.io/v1"

// ServiceAccount identifies a ServiceAccount.
type ServiceAccount struct{ Namespace, Name string }

// User returns the ServiceAccount's user name.
func (a ServiceAccount) User() string { return "system:serviceaccount:" + a.Namespace + ":" + a.Name }

// Permission is an RBAC verb on a resource, such as "pods" or "pods/exec".
type Permission struct {
	Verb, Group, Resource string
	// ClusterWide marks a cluster-scoped resource.
	ClusterWide bool
}

// User returns the client's user name, from a SelfSubjectReview. Before Kubernetes
// 1.28 the error is NotFound.
func (c *Client) User(ctx context.Context) (string, error) {
	reviews := Resource[authenticationv1.SelfSubjectReview]{client: c, prefix: "/apis/authentication.k8s.io/v1", plural: "selfsubjectreviews"}
	answer, _, err := reviews.Create(ctx, []byte("{}"))
	if err != nil {
		return "", err
	}
	return answer.Status.UserInfo.Username, nil
}

// As returns a client that impersonates serviceAccount. It makes no request. It fails if c
// already impersonates someone, since the new client would use the original user's
// permissions.
func (c *Client) As(serviceAccount ServiceAccount) (*Client, error) {
	if name := c.load().config.Impersonate.UserName; name != "" {
		return nil, fmt.Errorf("already impersonating %s", name)
	}
	config := rest.CopyConfig(c.load().config)
	config.Impersonate = rest.ImpersonationConfig{UserName: serviceAccount.User()}
	return New(config, c.load().namespace)
}

// Review reports whether serviceAccount, or the client itself if serviceAccount is nil, has a
// permission in the client's namespace. An error means that the answer is unknown.
func (c *Client) Review(ctx context.Context, serviceAccount *ServiceAccount, permission Permission) (bool, error) {
	attributes := &authorizationv1.ResourceAttributes{Verb: permission.Verb, Group: permission.Group}
	attributes.Resource, attributes.Subresource, _ = strings.Cut(permission.Resource, "/")
	if !permission.ClusterWide {
		attributes.Namespace = c.load().namespace
	}
	// The three kinds of review differ only in their path, and in naming a user.
	review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: attributes}}
	reviews := Resource[authorizationv1.SubjectAccessReview]{client: c, prefix: authorizationAPI, plural: "selfsubjectaccessreviews"}
	if serviceAccount != nil {
		review.Spec.User = serviceAccount.User()
		review.Spec.Groups = []string{"system:serviceaccounts", "system:serviceaccounts:" + serviceAccount.Namespace, "system:authenticated"}
		if reviews.plural = "subjectaccessreviews"; !permission.ClusterWide { // a namespace admin may create only the local kind
			reviews.plural, reviews.namespaced = "localsubjectaccessreviews", true
		}
	}
	body, err := json.Marshal(review)
	if err != nil {
		return false, err
	}
	answer, _, err := reviews.Create(ctx, body)
	if err != nil {
		return false, err
	}
	// RBAC also sets EvaluationError for a binding to a missing Role; that denial is still valid.
	if status := answer.Status; !status.Allowed && !status.Denied && status.EvaluationError != "" && !strings.Contains(status.EvaluationError, "not found") {
		return false, errors.New(status.EvaluationError)
	}
	if !answer.Status.Allowed && c.load().auth.warmingUp() {
		return false, errors.New("the API server has just restarted, and may not have loaded its Roles yet")
	}
	return answer.Status.Allowed, nil
}
