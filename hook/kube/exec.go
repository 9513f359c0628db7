package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/podhook/podhook/hook/joblog"
)

// maxExecStderr bounds how much of a command's standard error is kept.
const maxExecStderr = 2 << 10

// Exec runs argv in a container, and returns its standard input and output as
// one stream, which lives until it is closed. argv travels in a URL and must
// hold no secret.
//
// An exec can end early without an error, so the stream never returns io.EOF: the
// protocol on top must decide whether it was complete. If the API server rejects the
// exec, the read error has an API status.
func (c *Client) Exec(pod, container string, argv ...string) io.ReadWriteCloser {
	request := c.Pods().request(http.MethodPost).Name(pod).SubResource("exec").
		Param("container", container).Param("stdin", "true").Param("stdout", "true").Param("stderr", "true")
	for _, arg := range argv {
		request = request.Param("command", arg)
	}

	ctx, cancel := context.WithCancel(context.Background())
	stdin := newBatchPipe()
	out, stdout := io.Pipe()
	go func() {
		stderr := joblog.Excerpt{Limit: maxExecStderr} // client-go may still write to it after a cancellation
		err := c.stream(ctx, request.URL(), remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: &stderr})
		if err == nil {
			err = errors.New("the exec stream ended")
		}
		if text := strings.TrimSpace(stderr.String()); text != "" {
			err = fmt.Errorf("%w: %s", err, text)
		}
		stdout.CloseWithError(err)
		stdin.close(err)
	}()
	return &execStream{in: stdin, out: out, cancel: cancel}
}

// stream tries WebSocket, and SPDY only if the upgrade itself failed: until
// then nothing has run and nothing has been read from standard input.
func (c *Client) stream(ctx context.Context, target *url.URL, options remotecommand.StreamOptions) error {
	if err := c.load().err; err != nil {
		return err
	}
	websocket, err := remotecommand.NewWebSocketExecutor(c.load().config, http.MethodGet, target.String())
	if err != nil {
		return err
	}
	err = websocket.StreamWithContext(ctx, options)
	var upgrade *httpstream.UpgradeFailureError
	switch {
	case errors.As(err, &upgrade):
		if apierrors.IsTooManyRequests(upgrade.Cause) || apierrors.IsNotFound(upgrade.Cause) {
			return upgrade.Cause // SPDY would get the same answer
		}
	case !httpstream.IsHTTPSProxyError(err):
		return identifyPluginError(c.load().config.ExecProvider, err)
	}
	slog.Debug("using SPDY for the exec", "reason", err)
	// client-go drops the status and Retry-After of a rejected upgrade. Only the SPDY transport exposes both.
	var status, retrySeconds int
	config := rest.CopyConfig(c.load().config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err == nil {
				status, retrySeconds = response.StatusCode, retryAfter(response)
			}
			return response, err
		})
	})
	spdy, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, target)
	if err != nil {
		return err
	}
	switch err = spdy.StreamWithContext(ctx, options); {
	case err == nil || status < http.StatusBadRequest:
		return err
	case retrySeconds > 0:
		return apierrors.NewTooManyRequests(err.Error(), retrySeconds)
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: int32(status), Message: err.Error()}}
}

type execStream struct {
	in     *batchPipe
	out    *io.PipeReader
	cancel context.CancelFunc
}

func (s *execStream) Read(p []byte) (int, error)  { return s.out.Read(p) }
func (s *execStream) Write(p []byte) (int, error) { return s.in.Write(p) }

func (s *execStream) Close() error {
	s.cancel()
	s.in.close(io.ErrClosedPipe)
	return s.out.Close()
}
