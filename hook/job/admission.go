package job

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod"
)

// Submit calls post, which creates the pod or tries it in a dry run, with the plan as
// the namespace needs it, and again with other sizings if its resources are refused.
// ARC's Role cannot read ServiceAccounts, LimitRanges or quotas, so all that it knows of
// them comes from the API server's responses.
func (p Plan) Submit(ctx context.Context, client *kube.Client, post func(Plan) error) error {
	p, err := p.withAdmittedPostStart(ctx, client)
	if err != nil {
		return err
	}
	submit := func(plan Plan) error {
		plan, err := plan.withServiceAccountSecrets(ctx, client)
		if err != nil {
			return err
		}
		return post(plan)
	}
	refusal, refused := submit(p), p
	tried := [][]byte{p.JSON}
	for _, sizing := range p.otherSizings(refusal) {
		in := p.input
		in.Sizing, in.TryPostStart = sizing, false
		other, err := p.rebuild(in)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(tried, func(manifest []byte) bool { return bytes.Equal(manifest, other.JSON) }) {
			continue
		}
		tried = append(tried, other.JSON)
		switch err := submit(other); {
		case !diagnose.RefusedResources(err):
			return err
		// Report the attempt that came closest. Quotas are checked after LimitRanges, and a full one may free up.
		case diagnose.Refused(err).Verdict == diagnose.Wait, diagnose.RefusingQuota(err) != "" && diagnose.RefusingQuota(refusal) == "":
			refusal, refused = err, other
		}
	}
	return refused.blameDeadline(ctx, client, refusal)
}

// otherSizings returns those to try after err, the best first.
func (p Plan) otherSizings(err error) []pod.Sizing {
	switch {
	case !diagnose.RefusedResources(err):
		return nil
	case diagnose.RefusingQuota(err) != "":
		return []pod.Sizing{pod.BuiltIn}
	case p.Guaranteed:
		return []pod.Sizing{pod.AsJob, pod.BuiltIn, pod.Unset}
	}
	return []pod.Sizing{pod.BuiltIn, pod.Unset, pod.AsJob}
}

// withAdmittedPostStart returns the plan with an init container, unless a dry run shows
// that the namespace accepts the postStart hook in its place.
func (p Plan) withAdmittedPostStart(ctx context.Context, client *kube.Client) (Plan, error) {
	if !p.PostStart {
		return p, nil
	}
	admitted, err := p.dryRun(ctx, client, func(*corev1.PodSpec) {})
	if kube.Transient(err) || ctx.Err() != nil || err == nil && pod.KeepsPostStart(&p.Pod.Spec, &admitted.Spec) {
		return p, err
	}
	slog.Debug("an init container copies the agent", "reason", "admission refuses or changes the postStart container", "error", err)
	in := p.input
	in.TryPostStart = false
	return p.rebuild(in)
}

// withServiceAccountSecrets returns a plan in which podhook's pull Secrets do not displace
// the ServiceAccount's, which admission adds only to a pod that has none.
func (p Plan) withServiceAccountSecrets(ctx context.Context, client *kube.Client) (Plan, error) {
	if !p.DisplacesPullSecrets {
		return p, nil
	}
	admitted, err := p.dryRun(ctx, client, func(spec *corev1.PodSpec) { spec.ImagePullSecrets = nil })
	if err != nil {
		if diagnose.Refused(err).Verdict != diagnose.FailNow {
			return p, err
		}
		return p, nil // if the real pod is refused too, its error is the one to report
	}
	in := p.input
	in.ServiceAccountSecrets = admitted.Spec.ImagePullSecrets
	return p.rebuild(in)
}

// blameDeadline marks a quota's refusal if only the pod's deadline puts it in that quota's scope.
func (p Plan) blameDeadline(ctx context.Context, client *kube.Client, refusal error) error {
	if diagnose.RefusingQuota(refusal) == "" || p.Pod.Spec.ActiveDeadlineSeconds == nil {
		return refusal
	}
	if _, err := p.dryRun(ctx, client, func(spec *corev1.PodSpec) { spec.ActiveDeadlineSeconds = nil }); err != nil {
		return refusal
	}
	// Another pod may just have ended, and freed a quota of any scope.
	if _, err := p.dryRun(ctx, client, func(*corev1.PodSpec) {}); diagnose.RefusingQuota(err) == "" {
		return refusal
	}
	return &diagnose.TerminatingScopeError{Err: refusal}
}

// fitsQuotaOnlyWithoutPools reports whether refusal is from a quota that has room for the
// pod, but not for meta.PoolContainer too. It may never have more.
func (p Plan) fitsQuotaOnlyWithoutPools(ctx context.Context, client *kube.Client, refusal error) bool {
	if diagnose.RefusingQuota(refusal) == "" {
		return false
	}
	admit := func(plan Plan) error {
		_, err := plan.dryRun(ctx, client, func(*corev1.PodSpec) {})
		return err
	}
	in := p.input
	in.Leases = nil
	without, err := p.rebuild(in)
	// The second attempt is in case another pod has just ended.
	return err == nil && without.Submit(ctx, client, admit) == nil && p.Submit(ctx, client, admit) != nil
}

// dryRun returns what admission makes of the plan's pod with a change.
func (p Plan) dryRun(ctx context.Context, client *kube.Client, change func(*corev1.PodSpec)) (*corev1.Pod, error) {
	changed := p.Pod.DeepCopy()
	changed.Name, changed.GenerateName = "", changed.Name+"-" // the name may be in use
	change(&changed.Spec)
	manifest, err := json.Marshal(changed)
	if err != nil {
		return nil, err
	}
	admitted, _, err := client.Pods().DryRun(ctx, manifest)
	return admitted, err
}

// Resized returns a notice for the log if Submit changed the plan's sizing, and otherwise "".
func (p Plan) Resized() string {
	if p.input.Sizing == pod.KeepQoS {
		return ""
	}
	return "a LimitRange or quota refused the resources of podhook's own containers, so they were changed to fit; " +
		"agent.resources and gitlab.helper.resources set them"
}
