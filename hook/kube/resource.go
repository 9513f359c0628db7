package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// CreationAnnotation holds a random value by which Create recognises its own
// object after a reply was lost.
const CreationAnnotation = "podhook.dev/creation"

// Resource is one kind of object. Its methods retry transient failures for a
// short while, and return the API server's errors unwrapped.
type Resource[T any] struct {
	client     *Client
	prefix     string // "/api/v1" or "/apis/GROUP/VERSION"
	plural     string
	namespaced bool
}

func core[T any](c *Client, plural string) Resource[T] {
	return Resource[T]{client: c, prefix: "/api/v1", plural: plural, namespaced: true}
}

func (r Resource[T]) request(verb string) *rest.Request {
	return r.client.load().rest.Verb(verb).AbsPath(r.prefix).
		NamespaceIfScoped(r.client.load().namespace, r.namespaced && r.client.load().namespace != "").Resource(r.plural)
}

// Selector narrows a list or a watch. Empty fields select everything.
type Selector struct {
	Labels string
	Fields string
}

func (s Selector) apply(req *rest.Request) *rest.Request {
	if s.Labels != "" {
		req = req.Param("labelSelector", s.Labels)
	}
	if s.Fields != "" {
		req = req.Param("fieldSelector", s.Fields)
	}
	return req
}

// Get returns the named object.
func (r Resource[T]) Get(ctx context.Context, name string) (*T, error) {
	return decode[T](do(ctx, func() *rest.Request { return r.request(http.MethodGet).Name(name) }))
}

// GetOnce is Get without retries.
func (r Resource[T]) GetOnce(ctx context.Context, name string) (*T, error) {
	result := r.request(http.MethodGet).Name(name).MaxRetries(0).Do(ctx)
	return decode[T](result, result.Error())
}

// List returns the selected objects.
func (r Resource[T]) List(ctx context.Context, selector Selector) ([]T, error) {
	type list struct {
		Items []T `json:"items"`
	}
	found, err := decode[list](do(ctx, func() *rest.Request { return selector.apply(r.request(http.MethodGet)) }))
	if err != nil {
		return nil, err
	}
	return found.Items, nil
}

// Create posts a JSON manifest, and returns the object with the server's
// warnings, such as those about unknown fields.
//
// An attempt whose response was lost may have succeeded. The retry then fails as a
// duplicate, or on a quota that the first attempt used up. Create detects this by the
// existing object's CreationAnnotation, and returns that object.
func (r Resource[T]) Create(ctx context.Context, manifest []byte) (*T, []string, error) {
	attempts := 0
	result, err := do(ctx, func() *rest.Request {
		attempts++
		return r.post(manifest)
	})
	if err != nil && (attempts > 1 || apierrors.IsAlreadyExists(err)) {
		if own, ok := r.findOwn(ctx, manifest); ok {
			result, err = own, nil
		}
	}
	created, err := decode[T](result, err)
	return created, warnings(result), err
}

// DryRun is Create through validation and admission, with nothing stored.
func (r Resource[T]) DryRun(ctx context.Context, manifest []byte) (*T, []string, error) {
	result, err := do(ctx, func() *rest.Request { return r.post(manifest).Param("dryRun", metav1.DryRunAll) })
	admitted, err := decode[T](result, err)
	return admitted, warnings(result), err
}

func (r Resource[T]) post(manifest []byte) *rest.Request {
	return r.request(http.MethodPost).Param("fieldValidation", metav1.FieldValidationWarn).
		SetHeader("Content-Type", "application/json").Body(manifest)
}

func (r Resource[T]) findOwn(ctx context.Context, manifest []byte) (rest.Result, bool) {
	var want metav1.PartialObjectMetadata
	if json.Unmarshal(manifest, &want) != nil || want.Annotations[CreationAnnotation] == "" {
		return rest.Result{}, false
	}
	result, err := do(ctx, func() *rest.Request { return r.request(http.MethodGet).Name(want.Name) })
	got, err := decode[metav1.PartialObjectMetadata](result, err)
	return result, err == nil && got.DeletionTimestamp == nil &&
		got.Annotations[CreationAnnotation] == want.Annotations[CreationAnnotation]
}

// PatchOperation is one operation of a JSON Patch, on a string.
type PatchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value"`
}

// Patch applies all the operations or none, and returns the object. A "test" that fails
// gives an Invalid error.
func (r Resource[T]) Patch(ctx context.Context, name string, operations []PatchOperation) (*T, error) {
	body, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	return decode[T](do(ctx, func() *rest.Request {
		return r.request(http.MethodPatch).Name(name).SetHeader("Content-Type", "application/json-patch+json").Body(body)
	}))
}

// Delete removes the named object. One that is already gone, or that has been
// replaced by an object with another UID than options require, counts as removed.
func (r Resource[T]) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	body, err := json.Marshal(options)
	if err != nil {
		return err
	}
	_, err = do(ctx, func() *rest.Request {
		return r.request(http.MethodDelete).Name(name).SetHeader("Content-Type", "application/json").Body(body)
	})
	if apierrors.IsNotFound(err) || (options.Preconditions != nil && apierrors.IsConflict(err)) {
		return nil
	}
	return err
}

// Watch calls each with the present state of the selected objects and then with
// every change, until each returns false (the result is then nil) or the watch
// ends. It is not retried.
func (r Resource[T]) Watch(ctx context.Context, selector Selector, each func(watch.EventType, *T) bool) error {
	body, err := selector.apply(r.request(http.MethodGet)).Param("watch", "true").Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	events := json.NewDecoder(body)
	for {
		var event metav1.WatchEvent
		if err := events.Decode(&event); err != nil {
			return fmt.Errorf("watching %s: %w", r.plural, err)
		}
		if watch.EventType(event.Type) == watch.Error {
			var status metav1.Status
			if err := json.Unmarshal(event.Object.Raw, &status); err != nil {
				return fmt.Errorf("watching %s: %w", r.plural, err)
			}
			return &apierrors.StatusError{ErrStatus: status}
		}
		object := new(T)
		if err := json.Unmarshal(event.Object.Raw, object); err != nil {
			return fmt.Errorf("watching %s: %w", r.plural, err)
		}
		if !each(watch.EventType(event.Type), object) {
			return nil
		}
	}
}

func decode[T any](result rest.Result, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	body, err := result.Raw()
	if err != nil {
		return nil, err
	}
	object := new(T)
	if err := json.Unmarshal(body, object); err != nil {
		return nil, fmt.Errorf("reading the API server's reply: %w", err)
	}
	return object, nil
}

func warnings(result rest.Result) []string {
	var texts []string
	for _, warning := range result.Warnings() {
		texts = append(texts, warning.Text)
	}
	return texts
}
