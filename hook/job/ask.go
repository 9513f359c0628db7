package job

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// maxAgentReply limits what askAgent reads.
const maxAgentReply = 256 << 10

// askAgent runs the agent in a container where it is no server, and returns the JSON that
// it prints. It retries, since the container may be about to start. timeout is for each attempt.
func askAgent[Reply any](ctx context.Context, d Deps, pod, container string, timeout time.Duration, command []string) (Reply, error) {
	const retries = 8
	schedule := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMultiplier(2), backoff.WithMaxInterval(2*time.Second))
	return backoff.RetryWithData(func() (reply Reply, err error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		stream := d.Kube.Exec(pod, container, command...)
		context.AfterFunc(ctx, func() { stream.Close() })
		err = json.NewDecoder(io.LimitReader(stream, maxAgentReply)).Decode(&reply)
		return reply, err
	}, backoff.WithContext(backoff.WithMaxRetries(schedule, retries), ctx))
}
