package job

import (
	"context"
	"io"
	"log/slog"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/job/background"
	"github.com/podhook/podhook/hook/job/session"
	"github.com/podhook/podhook/hook/job/state"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/kube"
)

// PrefetchCommand is the argument on which the running binary must call Prefetch.
const PrefetchCommand = "prefetch"

type prefetchRequest struct {
	Namespace string
	Dir       state.Dir
	Timeouts  config.Timeouts
	Runtimes  []string
}

// StartPrefetch has a background process copy runtimes to the pod while earlier steps run.
// They are only a guess, so it does nothing if they would pass through the API server. A
// step copies whatever it finds missing.
func (j *Job) StartPrefetch(runtimes []string) {
	if len(runtimes) == 0 || !j.IsDirect() {
		return
	}
	_, stdout, err := background.Start(j.Dir, PrefetchCommand, prefetchRequest{j.Kube.Namespace(), j.Dir, j.Timeouts, runtimes})
	if err == nil {
		stdout.Close()
	}
	slog.Debug("copying runtimes in the background", "runtimes", runtimes, "error", err)
}

// Prefetch is that process's main function.
func Prefetch(ctx context.Context, in io.Reader) error {
	var request prefetchRequest
	if err := background.ReadRequest(in, &request); err != nil {
		return err
	}
	registration, err := background.Register(request.Dir)
	if err != nil {
		return err
	}
	defer registration.Close()
	st, err := request.Dir.Load()
	if err != nil {
		return err
	}
	log := joblog.NewPlain(io.Discard)
	j := newJob(Deps{Log: log}, session.Open(session.Deps{
		Kube: kube.Lazy(kube.DefaultConfig(request.Namespace)), Log: log, Timeouts: request.Timeouts, Transport: config.AutoTransport, Dir: request.Dir,
	}, st))
	defer j.Close()
	for _, runtime := range request.Runtimes {
		if err := st.Plan.SendRuntime(ctx, j.WorkspaceStateDir(), log, j.Files(), runtime); err != nil {
			return err
		}
	}
	return nil
}
