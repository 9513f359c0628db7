package storage

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedstoragev1 "k8s.io/client-go/kubernetes/typed/storage/v1"

	"github.com/podhook/podhook/test/cluster"
	"github.com/podhook/podhook/test/cluster/addon"
)

const slowProvisioner = "slow.podhook.test"

// SlowClass is a StorageClass for one PVC, which the calling process provisions.
// It is for the demo: a [Driver] takes a minute or more to compile.
type SlowClass struct {
	Name string

	cluster *cluster.Cluster
	classes typedstoragev1.StorageClassInterface
}

// NewSlowClass makes the class.
func NewSlowClass(ctx context.Context, c *cluster.Cluster) (*SlowClass, error) {
	client, err := typedstoragev1.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{GenerateName: "slow-"}, Provisioner: slowProvisioner}
	if class, err = client.StorageClasses().Create(ctx, class, metav1.CreateOptions{}); err != nil {
		return nil, fmt.Errorf("create a storage class: %w", err)
	}
	return &SlowClass{Name: class.Name, cluster: c, classes: client.StorageClasses()}, nil
}

// Provision waits for the class's PVC, announces its work as external
// provisioners do, and makes the volume after delay.
func (s *SlowClass) Provision(ctx context.Context, namespace string, delay time.Duration) error {
	core := s.cluster.Client.CoreV1()
	pvc, err := s.awaitPVC(ctx, namespace)
	if err != nil {
		return fmt.Errorf("wait for a PVC of StorageClass %s: %w", s.Name, err)
	}
	ref := corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: namespace, Name: pvc.Name, UID: pvc.UID}
	_, err = core.Events(namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: pvc.Name + "."}, InvolvedObject: ref,
		Source: corev1.EventSource{Component: slowProvisioner}, LastTimestamp: metav1.Now(),
		Type: corev1.EventTypeNormal, Reason: "Provisioning",
		Message: fmt.Sprintf("External provisioner is provisioning volume for claim %q", namespace+"/"+pvc.Name),
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return ctx.Err()
	}
	_, err = core.PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: s.Name},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: s.Name, ClaimRef: &ref, AccessModes: pvc.Spec.AccessModes, Capacity: pvc.Spec.Resources.Requests,
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: s.cluster.Nodes[:1]}},
			}}}},
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{
				Path: path.Join("/run", s.Name), Type: new(corev1.HostPathDirectoryOrCreate), // in memory, and gone with the node
			}},
		},
	}, metav1.CreateOptions{})
	return err
}

func (s *SlowClass) awaitPVC(ctx context.Context, namespace string) (pvc corev1.PersistentVolumeClaim, err error) {
	err = addon.Await(ctx, func(ctx context.Context) (bool, error) {
		list, err := s.cluster.Client.CoreV1().PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		i := slices.IndexFunc(list.Items, func(c corev1.PersistentVolumeClaim) bool {
			return c.Spec.StorageClassName != nil && *c.Spec.StorageClassName == s.Name
		})
		if i >= 0 {
			pvc = list.Items[i]
		}
		return i >= 0, nil
	})
	return pvc, err
}

// Close removes the class and its volume.
func (s *SlowClass) Close() error {
	ctx := context.Background()
	err := s.cluster.Client.CoreV1().PersistentVolumes().Delete(ctx, s.Name, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		err = nil
	}
	return errors.Join(err, s.classes.Delete(ctx, s.Name, metav1.DeleteOptions{}))
}
