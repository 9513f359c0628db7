// Package observe reads a pod's related objects, as far as RBAC permissions allow.
package observe

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/meta"
)

// timeout bounds one Gather, so that diagnostics do not delay a job.
const timeout = 10 * time.Second

// Observer gathers snapshots in one namespace, and does not request a resource again
// after a 403. It is not safe for concurrent use.
type Observer struct {
	forbidden []diagnose.Source

	pvcs           fetcher[string, corev1.PersistentVolumeClaim]
	events         fetcher[subject, corev1.Event]
	volumes        fetcher[string, corev1.PersistentVolume]
	storageClasses fetcher[kube.Selector, storagev1.StorageClass]
	nodes          fetcher[string, corev1.Node]
	execs          fetcher[*corev1.Pod, bool]
}

// fetcher returns the objects that have a key. It is no error if there are none.
type fetcher[K, T any] func(context.Context, K) ([]T, error)

// subject is what an event is about: a PVC by its name, or anything else by its UID.
type subject struct {
	pvc string
	uid types.UID
}

const pvcKind = "PersistentVolumeClaim"

func (s subject) selector() kube.Selector {
	if s.pvc != "" {
		return kube.Selector{Fields: fields.Set{"involvedObject.kind": pvcKind, "involvedObject.name": s.pvc}.String()}
	}
	return kube.Selector{Fields: fields.OneTermEqualSelector("involvedObject.uid", string(s.uid)).String()}
}

// New returns an Observer for the client's namespace.
func New(client *kube.Client) *Observer {
	return &Observer{
		pvcs: each(client.PVCs()), volumes: each(client.PersistentVolumes()), nodes: each(client.Nodes()),
		storageClasses: client.StorageClasses().List,
		execs: func(ctx context.Context, pod *corev1.Pod) ([]bool, error) {
			return firstContainerRuns(ctx, client, pod)
		},
		events: func(ctx context.Context, s subject) ([]corev1.Event, error) {
			return client.Events().List(ctx, s.selector())
		},
	}
}

// Gather returns a snapshot of pod with its PVCs, StorageClasses, volumes, node and
// events. It cannot fail: the snapshot's Access says what is missing.
func (o *Observer) Gather(ctx context.Context, pod *corev1.Pod) diagnose.Snapshot {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	s := diagnose.Snapshot{Now: time.Now(), Pod: pod, Access: map[diagnose.Source]diagnose.Access{}}

	unbound := diagnose.PVCNames(pod)
	s.PVCs = read(ctx, o, s.Access, diagnose.PVCs, unbound, o.pvcs)
	var volumes []string
	for _, pvc := range s.PVCs {
		if pvc.Status.Phase == corev1.ClaimBound {
			volumes = append(volumes, pvc.Spec.VolumeName)
			unbound = slices.DeleteFunc(unbound, func(name string) bool { return name == pvc.Name })
		}
	}

	subjects := []subject{{uid: pod.UID}}
	for _, name := range unbound {
		subjects = append(subjects, subject{pvc: name})
	}
	s.Events = read(ctx, o, s.Access, diagnose.Events, subjects, o.events)
	s.Volumes = read(ctx, o, s.Access, diagnose.Volumes, volumes, o.volumes)
	if len(unbound) > 0 {
		s.StorageClasses = read(ctx, o, s.Access, diagnose.StorageClasses, []kube.Selector{{}}, o.storageClasses)
	}
	if pod.Spec.NodeName != "" {
		if nodes := read(ctx, o, s.Access, diagnose.Nodes, []string{pod.Spec.NodeName}, o.nodes); len(nodes) > 0 {
			s.Node = &nodes[0]
		}
		// Without events, nothing else tells a slow mount from a slow pull.
		if o.execs != nil && s.Access[diagnose.Events] != diagnose.Read && len(diagnose.PVCNames(pod)) > 0 && meta.CopiesAgentInPostStart(&pod.Spec) &&
			pod.Status.Phase == corev1.PodPending && pod.Status.PodIP == "" {
			s.AgentCopied = slices.Contains(read(ctx, o, s.Access, diagnose.Execs, []*corev1.Pod{pod}, o.execs), true)
		}
	}
	return s
}

// firstContainerRuns has an exec ask the agent's image for its version.
func firstContainerRuns(ctx context.Context, client *kube.Client, pod *corev1.Pod) ([]bool, error) {
	first := meta.Container(&pod.Spec, meta.InitContainer)
	if len(first.Command) == 0 {
		return nil, errors.New("the container has no command")
	}
	stream := client.Exec(pod.Name, first.Name, first.Command[0], "version")
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { stream.Close() })()
	_, err := stream.Read(make([]byte, 1))
	if err == nil || strings.Contains(err.Error(), "container not found") {
		return []bool{err == nil}, nil
	}
	return nil, err
}

// read returns the objects for all keys, or none after any error, so that a failed
// request is never mistaken for a missing object. It records the outcome in access.
func read[K, T any](ctx context.Context, o *Observer, access map[diagnose.Source]diagnose.Access,
	source diagnose.Source, keys []K, fetch fetcher[K, T],
) []T {
	if slices.Contains(o.forbidden, source) {
		access[source] = diagnose.Forbidden
		return nil
	}
	var all []T
	for _, key := range keys {
		found, err := fetch(ctx, key)
		if apierrors.IsForbidden(err) {
			o.forbidden = append(o.forbidden, source)
			access[source] = diagnose.Forbidden
		}
		if err != nil {
			return nil
		}
		all = append(all, found...)
	}
	access[source] = diagnose.Read
	return all
}

// each fetches objects by name, with one request for each.
func each[T any](resource kube.Resource[T]) fetcher[string, T] {
	return func(ctx context.Context, name string) ([]T, error) {
		object, err := resource.Get(ctx, name)
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return []T{*object}, nil
	}
}
