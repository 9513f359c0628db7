package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/meta"
)

// Under deleteAndWait a pod has kubeletTimeout for its kubelet to confirm that it has
// stopped, and then finalizerTimeout for its finalizers.
const (
	kubeletTimeout   = 10 * time.Second
	finalizerTimeout = 2 * time.Minute
)

// forceAfter is how long a kubelet has to stop a pod that it is still starting. It is well
// below cancelGrace.
const forceAfter = 5 * time.Second

// shortGrace is the shortest grace period, in seconds, that does not force a deletion.
const shortGrace = 1

// deleteMode is how a pod is deleted. Only its kubelet knows when it has stopped writing to a PVC.
type deleteMode int

const (
	// deleteNow forces the deletion, as GitHub's hook does.
	deleteNow deleteMode = iota
	// deleteGracefully does not wait, but the pod keeps its name until it has stopped.
	deleteGracefully
	// deleteAndWait is for a pod that another one replaces.
	deleteAndWait
	// deleteWithoutForce is deleteAndWait, but leaves a pod that has not stopped after kubeletTimeout.
	deleteWithoutForce
)

// forPod never force-deletes a pod that holds a checkout or a pooled PVC, which the next job
// would get while it still runs. It reads that from the pod, since a repeated Stop has no state.
func (mode deleteMode) forPod(pod *corev1.Pod) deleteMode {
	switch {
	case pod.Labels[meta.CheckoutGroupLabel] == "":
	case mode == deleteNow:
		return deleteGracefully
	case ptr.Deref(pod.DeletionGracePeriodSeconds, math.MaxInt64) <= shortGrace:
		return deleteGracefully // an earlier job has ended it, and only one that wants its lease need wait
	case mode == deleteAndWait:
		return deleteWithoutForce
	}
	return mode
}

// deleteAtEnd is deleteObjects for a job or an action that is over. st is nil if its
// state cannot be loaded.
//
// A kubelet goes on creating the containers of a pod whose deletion was forced, and creates
// their missing subPaths as root. Once the runner has emptied _temp on its PVC, its next job
// could not write to those. So a pod that may be starting is first deleted gracefully.
func (d Deps) deleteAtEnd(ctx context.Context, st *state.Job) error {
	if mayBeStartingOnRunnerPVC(st) {
		ctx, cancel := context.WithTimeout(ctx, forceAfter)
		defer cancel()
		_ = d.deleteObjects(ctx, deleteWithoutForce) // the forced deletion reports any error
	}
	return d.deleteObjects(ctx, deleteNow)
}

func mayBeStartingOnRunnerPVC(st *state.Job) bool {
	if st == nil { // a call may have been killed between creating the pod and saving the state
		return true
	}
	return st.Instance == "" && st.Plan.PVC != nil && st.Plan.Checkout == nil
}

// deleteObjects deletes the pods and Secrets that have the job's labels.
func (d Deps) deleteObjects(ctx context.Context, mode deleteMode) error {
	if len(d.Labels) == 0 {
		return errors.New("refusing to delete objects without a label to select them by")
	}
	selector := kube.Selector{Labels: labels.Set(d.Labels).String()}
	var deletions errgroup.Group
	deletions.Go(func() error { return d.deleteSecrets(ctx, selector) })
	pods, err := d.Kube.Pods().List(ctx, selector)
	if err != nil {
		err = fmt.Errorf("listing the job's pods: %w", fault.WithAdvice(err))
	}
	for _, pod := range pods {
		if pod.Name != d.Name { // a runner pod may have the label itself
			deletions.Go(func() error { return d.deletePod(ctx, pod.Name, pod.UID, mode.forPod(&pod)) })
		}
	}
	return cmp.Or(err, deletions.Wait())
}

func (d Deps) deleteSecrets(ctx context.Context, selector kube.Selector) error {
	secrets, err := d.Kube.Secrets().List(ctx, selector)
	if apierrors.IsForbidden(err) {
		return nil // a job without registry credentials or services needs no permission for Secrets
	}
	for _, secret := range secrets {
		err = errors.Join(err, d.Kube.Secrets().Delete(ctx, secret.Name, metav1.DeleteOptions{}))
	}
	if err != nil {
		return fmt.Errorf("deleting the job's Secrets: %w", fault.WithAdvice(err))
	}
	return nil
}

func (d Deps) deletePod(ctx context.Context, name string, uid types.UID, mode deleteMode) error {
	request := func(graceSeconds int64) error {
		options := metav1.DeleteOptions{GracePeriodSeconds: &graceSeconds, Preconditions: &metav1.Preconditions{UID: &uid}}
		if err := d.Kube.Pods().Delete(ctx, name, options); err != nil {
			return fmt.Errorf("deleting pod %s: %w", name, fault.WithAdvice(err))
		}
		return nil
	}
	if mode == deleteNow {
		return request(0)
	}
	if mode != deleteGracefully {
		d.waitForTermination(ctx, name, uid)
	}
	if err := request(shortGrace); err != nil || mode == deleteGracefully || d.waitUntilGone(ctx, name, uid, kubeletTimeout) || mode == deleteWithoutForce {
		return err
	}
	if err := request(0); err != nil {
		return err
	}
	d.Log.Infof("waiting for the previous pod %s to terminate", name)
	if !d.waitUntilGone(ctx, name, uid, finalizerTimeout) {
		return fmt.Errorf("the previous pod %s is stuck in Terminating: check its finalizers", name)
	}
	return nil
}

// waitForTermination waits out the grace period of a pod that is terminating already, as
// after an eviction. A shorter one does not reach its containers, and while they run, an
// exec into a new pod of the same name may enter them instead.
func (d Deps) waitForTermination(ctx context.Context, name string, uid types.UID) {
	pod, err := d.Kube.Pods().Get(ctx, name)
	if err != nil || pod.UID != uid || pod.DeletionTimestamp == nil {
		return
	}
	if left := time.Until(pod.DeletionTimestamp.Time); left > 0 {
		d.waitUntilGone(ctx, name, uid, min(left, finalizerTimeout))
	}
}

func (d Deps) waitUntilGone(ctx context.Context, name string, uid types.UID, timeout time.Duration) bool {
	for schedule := kube.NewBackOff(timeout); ; {
		pod, err := d.Kube.Pods().Get(ctx, name)
		if apierrors.IsNotFound(err) || (err == nil && pod.UID != uid) {
			return true
		}
		if !kube.Pause(ctx, schedule, nil) {
			return false
		}
	}
}
