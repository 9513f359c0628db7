package service

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job/session"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/kube"
	"github.com/podhook/podhook/hook/pod/meta"
)

// ARC's Role cannot watch pods, so Watch polls. A step shorter than minWatchPause costs
// no request, and a long one costs one in about maxWatchPause.
const (
	minWatchPause = 2 * time.Second
	maxWatchPause = 10 * time.Second
)

// Sidecars names the containers that a template or a webhook runs next to the job's.
func Sidecars(admitted *corev1.PodSpec, services []state.Service) (names []string) {
	for _, c := range admitted.InitContainers {
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			names = append(names, c.Name)
		}
	}
	for _, c := range admitted.Containers {
		own := slices.Contains([]string{meta.JobContainer, meta.InitContainer, meta.HelperContainer, meta.FilesContainer, meta.PoolContainer}, c.Name)
		if !own && !slices.ContainsFunc(services, func(s state.Service) bool { return s.Container == c.Name }) {
			names = append(names, c.Name)
		}
	}
	return names
}

// Watch calls ReportExits periodically, until stop is called.
func Watch(ctx context.Context, s *session.Session) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var polling sync.WaitGroup
	polling.Go(func() {
		for began := time.Now(); ; ReportExits(ctx, s) {
			// The random part keeps the jobs of a matrix from polling in step.
			if !kube.Sleep(ctx, watchPause(time.Since(began))+rand.N(minWatchPause/4)) {
				return
			}
		}
	})
	return func() {
		cancel()
		polling.Wait()
	}
}

func watchPause(elapsed time.Duration) time.Duration {
	return min(minWatchPause+elapsed/20, maxWatchPause)
}

// ReportExits logs each service and sidecar that has ended, once in the job for each
// cause. It returns the names of all that have failed, or "". A job that has neither
// makes no request.
func ReportExits(ctx context.Context, s *session.Session) (failed string) {
	if len(s.State.Services)+len(s.State.Sidecars) == 0 {
		return ""
	}
	current := s.PeekPod(ctx)
	// While the whole pod stops, its containers' exits are not the cause.
	if current == nil || diagnose.Stopping(current) {
		return ""
	}
	var names []string
	for i, service := range s.State.Services {
		switch end := exitOf(current, service.Container); {
		case end == nil:
		case end.ExitCode != 0:
			names = append(names, "service "+service.Label)
			if markReported(s, service.Container, end) { // so the message must be completed, even if the step ends
				s.Log.Warnf("%s%s", describeFailure(current, "service "+service.Label, service.Container), quoteLog(context.WithoutCancel(ctx), s, current, i))
			}
		case markReported(s, service.Container, end):
			s.Log.Infof("service %s exited with code 0", service.Label)
		}
	}
	for _, name := range s.State.Sidecars {
		if end := exitOf(current, name); end != nil && end.ExitCode != 0 {
			names = append(names, "sidecar "+name)
			// Its log is not quoted: it is the administrator's, and may hold secrets that no one masks.
			if markReported(s, name, end) {
				s.Log.Warnf("%s", describeFailure(current, "sidecar "+name, name))
			}
		}
	}
	return strings.Join(names, " and ")
}

// describeFailure is describeExit for a job that goes on.
func describeFailure(current *corev1.Pod, subject, container string) string {
	text := describeExit(current, subject, container)
	if diagnose.Restarts(current, container) {
		text += "; the kubelet restarts it, and its files outside volumes are lost"
	}
	return text
}

// markReported returns false if the container has been reported to end in this way
// before, so that a crash loop is one message.
func markReported(s *session.Session, container string, end *corev1.ContainerStateTerminated) bool {
	return s.FirstTime(fmt.Sprintf("exit-%s-%d-%s", container, end.ExitCode, meta.LabelValue(end.Reason)))
}
