package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

const (
	// attemptTimeout leaves room for an admission webhook, which may take 30 s.
	attemptTimeout = 35 * time.Second
	// retryPeriod covers the restart of an API server.
	retryPeriod = time.Minute
)

// Transient reports whether the request that ended in err may succeed if it is
// simply sent again.
func Transient(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		code := status.Status().Code
		return code == http.StatusTooManyRequests || code == http.StatusRequestTimeout || code >= http.StatusInternalServerError
	}
	var certificate *tls.CertificateVerificationError
	if errors.Is(err, context.Canceled) || errors.As(err, &certificate) || IsCredentialPluginError(err) || IsLoadError(err) || refusedByProxy(err) {
		return false
	}
	var network net.Error
	return errors.As(err, &network) || errors.Is(err, io.ErrUnexpectedEOF) ||
		utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// NewBackOff returns the jittered schedule on which podhook retries the API
// server. It stops after period; zero means never.
func NewBackOff(period time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(100*time.Millisecond),
		backoff.WithMultiplier(2),
		backoff.WithMaxInterval(5*time.Second),
		backoff.WithMaxElapsedTime(period),
	)
}

// Pause sleeps before the retry that follows err: for the schedule's next
// interval, plus whatever the server asked for. It returns false when the
// schedule or ctx has ended instead.
func Pause(ctx context.Context, schedule backoff.BackOff, err error) bool {
	delay := schedule.NextBackOff()
	if delay == backoff.Stop {
		return false
	}
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		delay += retryAfterDelay(seconds)
	}
	if err != nil {
		slog.Debug("retrying", "after", delay, "reason", err)
	}
	return Sleep(ctx, delay)
}

// Sleep pauses for period. It returns false if ctx has ended.
func Sleep(ctx context.Context, period time.Duration) bool {
	select {
	case <-time.After(period):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// do sends the request that build returns until it succeeds, fails permanently or
// retryPeriod ends.
func do(ctx context.Context, build func() *rest.Request) (rest.Result, error) {
	schedule := NewBackOff(retryPeriod)
	for attempts := 1; ; attempts++ {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		result := build().Do(attempt) // honours Retry-After by itself
		cancel()
		err := result.Error()
		if err == nil || !Transient(err) || webhookStaysDown(err, attempts) || !Pause(ctx, schedule, err) {
			return result, err
		}
	}
}

// webhookStaysDown ends the retries for an unreachable webhook early, so that the
// caller can report it while it waits.
func webhookStaysDown(err error, attempts int) bool {
	return attempts > 3 && strings.Contains(err.Error(), "failed calling webhook")
}
