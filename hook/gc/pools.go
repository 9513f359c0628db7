package gc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/podhook/podhook/hook/pool"
)

// collectPools deletes the pooled PVCs that are past their maxIdle.
func (c *collector) collectPools(ctx context.Context) error {
	pvcs, err := pool.List(ctx, c.scope())
	if errors.As(err, new(pool.DeniedError)) && len(c.Config.Pools) == 0 { // there may be no pools at all
		c.report.Warnings = append(c.report.Warnings, "volume pools were not checked: "+explainPoolError(err).Error())
		return nil
	} else if err != nil {
		return fmt.Errorf("volume pools were not checked: %w", explainPoolError(err))
	}
	for _, pvc := range pvcs {
		// A pool of the same name in another namespace has its own settings.
		if settings, configured := c.Config.Pools[pvc.Pool]; configured && pvc.Object.Namespace == c.client.Namespace() {
			pvc.MaxIdle = settings.MaxIdle
		}
		v := poolVerdict(pvc, time.Now())
		var err error
		if v.remove && !c.DryRun {
			var deleted bool
			if deleted, err = pool.Delete(ctx, c.client, pvc); err == nil && !deleted {
				v = keep("it has just changed, so a job may have taken it")
			}
		}
		c.report.add(Object{Kind: "pvc", Namespace: pvc.Object.Namespace, Name: pvc.Object.Name}, v, explainPoolError(err))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

func poolVerdict(pvc pool.PVC, now time.Time) verdict {
	switch {
	case pvc.Object.DeletionTimestamp != nil:
		return keep("it is already being deleted")
	case pvc.Holder != nil:
		return keep("pod %s holds it", pvc.Holder.Name)
	case !pvc.Free(now):
		return keep("a job is leasing it")
	case pvc.MaxIdle <= 0:
		return keep("its maxIdle is unknown: pass a --config that has pool %s", pvc.Pool)
	}
	idle := max(now.Sub(pvc.LastUsed), 0)
	return verdict{pvc.Expired(now), fmt.Sprintf("last used %s ago, and maxIdle is %s", duration.HumanDuration(idle), duration.HumanDuration(pvc.MaxIdle))}
}

// explainPoolError refers to gc's own Role, which is smaller than a runner's.
func explainPoolError(err error) error {
	if denied, is := errors.AsType[pool.DeniedError](err); is {
		return fmt.Errorf("gc lacks the RBAC permission %s on persistentvolumeclaims: it needs get, list and delete, as in examples/gc/cronjob.yaml", denied.Verb)
	}
	return err
}
