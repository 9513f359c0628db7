// Package gc removes what podhook created and could not remove itself: the pods and
// Secrets of finished jobs, idle PVCs of pools, and unused reusable checkouts on a PVC.
// Flags and JSON output call such a checkout a slot.
package gc

import (
	"context"
	"fmt"
	"time"

	"github.com/podhook/podhook/hook/pod/meta"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/kube"
)

// Options say where to collect, and what.
type Options struct {
	Cluster       clientcmd.ClientConfig
	AllNamespaces bool
	DryRun        bool
	// Grace is how long an object stays beyond its end, deadline or expiry.
	Grace time.Duration

	// Claim, if set, names the PVC on which checkouts unused for SlotsOlderThan are removed.
	Claim          string
	SlotsOlderThan time.Duration
	// Config is the jobs' configuration. gc builds its own pods from it, and its pools' maxIdle
	// replaces the one that jobs have recorded.
	Config *config.Config
	Log    joblog.Log
}

// collector is one Run.
type collector struct {
	Options
	client *kube.Client
	report Report
}

// Run removes as much as it can, and records errors in the report.
func Run(ctx context.Context, options Options) Report {
	c := &collector{Options: options, report: Report{DryRun: options.DryRun, Objects: []Object{}, Errors: []string{}}}
	var err error
	if c.client, err = kube.FromClientConfig(options.Cluster); err == nil {
		err = c.collectObjects(ctx)
	}
	if err == nil {
		c.report.fail(c.collectPools(ctx))
	}
	if err == nil && c.Claim != "" {
		err = c.collectCheckouts(ctx)
	}
	c.report.fail(err)
	return c.report
}

// scope returns the client with which to list objects.
func (c *collector) scope() *kube.Client {
	if c.AllNamespaces {
		return c.client.In("")
	}
	return c.client
}

func (c *collector) collectObjects(ctx context.Context) error {
	scope, ours := c.scope(), kube.Selector{Labels: meta.ManagedByLabel + "=" + meta.ManagedBy}
	// Secrets are listed first, so that any pod that uses one is in the later list.
	secrets, secretsErr := scope.Secrets().List(ctx, ours)
	pods, err := scope.Pods().List(ctx, ours)
	if err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	if len(pods)+len(secrets) == 0 {
		if err := scope.CheckNamespace(ctx); err != nil {
			return err
		}
	}
	if secretsErr != nil {
		c.report.fail(fmt.Errorf("listing secrets: %w", secretsErr))
	}
	state := clusterState{now: time.Now(), grace: c.Grace, pods: pods, runners: map[types.NamespacedName]lookup{}}
	for i := range secrets {
		c.lookUpRunner(ctx, &secrets[i].ObjectMeta, state.runners)
	}
	for i := range pods {
		c.lookUpRunner(ctx, &pods[i].ObjectMeta, state.runners)
	}

	// Secrets are also deleted first, since a pod may be the only proof that its Secrets are unused.
	for i := range secrets {
		secret := &secrets[i].ObjectMeta
		applyVerdict(ctx, c, "secret", secret, state.secret(secret), (*kube.Client).Secrets)
	}
	for i := range pods {
		applyVerdict(ctx, c, "pod", &pods[i].ObjectMeta, state.pod(&pods[i]), (*kube.Client).Pods)
	}
	return context.Cause(ctx)
}

func (c *collector) lookUpRunner(ctx context.Context, object *metav1.ObjectMeta, runners map[types.NamespacedName]lookup) {
	ref, named := meta.RunnerOf(object)
	if _, asked := runners[ref.NamespacedName]; named && !asked {
		pod, err := c.client.In(ref.Namespace).Pods().Get(ctx, ref.Name)
		runners[ref.NamespacedName] = lookup{pod, err}
	}
}

// applyVerdict deletes an object only if its UID is unchanged. It never force-deletes
// a pod, since the pod's name may be a checkout's lock, which must be held until the
// pod stops writing.
func applyVerdict[T any](ctx context.Context, c *collector, kind string, object *metav1.ObjectMeta, v verdict, resource func(*kube.Client) kube.Resource[T]) {
	var err error
	if v.remove && !c.DryRun {
		options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(1)), Preconditions: &metav1.Preconditions{UID: &object.UID}}
		err = resource(c.client.In(object.Namespace)).Delete(ctx, object.Name, options)
	}
	c.report.add(Object{Kind: kind, Namespace: object.Namespace, Name: object.Name}, v, err)
}
