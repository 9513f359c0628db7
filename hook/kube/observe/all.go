package observe

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/meta"
)

// GatherAll returns a snapshot of each pod, with its runner if that is running. For
// several pods it lists each resource that they need once, or once in each of their
// namespaces, since RBAC permissions differ between those.
func GatherAll(ctx context.Context, client *kube.Client, pods []corev1.Pod) []diagnose.Snapshot {
	// Each Observer gets a copy of these fetchers, which share their lists.
	cluster, several := New(client), len(pods) > 1
	if several {
		cluster.volumes = listed(client.PersistentVolumes(), kube.Selector{}, (*corev1.PersistentVolume).GetName, cluster.volumes)
		cluster.nodes = listed(client.Nodes(), kube.Selector{}, (*corev1.Node).GetName, cluster.nodes)
		everyClass := func(*storagev1.StorageClass) kube.Selector { return kube.Selector{} }
		cluster.storageClasses = listed(client.StorageClasses(), kube.Selector{}, everyClass, nil)
	}
	observers, runners := map[string]*Observer{}, map[string]fetcher[string, corev1.Pod]{}
	snapshots := make([]diagnose.Snapshot, len(pods))
	now := time.Now() // the lists are no newer, however long the loop takes
	for i := range pods {
		pod, namespace := &pods[i], pods[i].Namespace
		if observers[namespace] == nil {
			client := client.In(namespace)
			o, runner := New(client), each(client.Pods())
			o.execs = nil // these snapshots only read
			if o.volumes, o.nodes, o.storageClasses = cluster.volumes, cluster.nodes, cluster.storageClasses; several {
				o.pvcs = listed(client.PVCs(), kube.Selector{}, (*corev1.PersistentVolumeClaim).GetName, o.pvcs)
				o.events = listed(client.Events(), kube.Selector{}, subjectOf, nil)
				runner = listed(client.Pods(), kube.Selector{Fields: "status.phase=Running"}, (*corev1.Pod).GetName, runner)
			}
			observers[namespace], runners[namespace] = o, runner
		}
		snapshots[i] = observers[namespace].Gather(ctx, pod)
		snapshots[i].Now = now
		if name := pod.Labels[meta.RunnerLabel]; name != "" && name != pod.Name {
			// The runner only adds detail, so a failure to read it does not matter.
			if found, _ := runners[namespace](ctx, name); len(found) > 0 && found[0].Status.Phase == corev1.PodRunning {
				snapshots[i].Runner = &found[0]
			}
		}
	}
	return snapshots
}

func subjectOf(event *corev1.Event) subject {
	if event.InvolvedObject.Kind == pvcKind {
		return subject{pvc: event.InvolvedObject.Name}
	}
	return subject{uid: event.InvolvedObject.UID}
}

// listed returns a fetcher that lists a resource at its first call, and answers every call
// from that list or with its error. If the list is forbidden it uses get, unless that is nil.
func listed[K comparable, T any](resource kube.Resource[T], selector kube.Selector, keyOf func(*T) K, get fetcher[K, T]) fetcher[K, T] {
	var byKey map[K][]T
	var err error
	return func(ctx context.Context, key K) ([]T, error) {
		if byKey == nil {
			var all []T
			all, err = resource.List(ctx, selector)
			byKey = map[K][]T{}
			for i := range all {
				byKey[keyOf(&all[i])] = append(byKey[keyOf(&all[i])], all[i])
			}
		}
		if get != nil && apierrors.IsForbidden(err) {
			return get(ctx, key)
		}
		return byKey[key], err
	}
}
