package session

import (
	"context"
	"os"
	"strconv"

	"github.com/podhook/podhook/hook/diagnose"
	"github.com/podhook/podhook/hook/job/fault"
	"github.com/podhook/podhook/workspace"
)

// The kubelet restarts a job's container when it fails, as it does after an OOM
// kill on cgroup v2. The running step fails, and later steps run in the new container.

// restartsFile holds the number of the container's restarts that have been logged.
func (s *Session) restartsFile() string { return s.Path("restarts-" + s.container) }

func (s *Session) loggedRestarts() int {
	text, _ := os.ReadFile(s.restartsFile())
	count, _ := strconv.Atoi(string(text))
	return count
}

// restarts is how often the container had restarted when its agent last answered.
func (s *Session) restarts() int { return max(s.loggedRestarts(), s.Agent.Restarts()) }

func (s *Session) betweenSteps(f diagnose.Finding) diagnose.Finding {
	if plan := s.State.Plan; plan.Kind != workspace.Copy || plan.Checkout != nil {
		return f
	}
	return f.BetweenSteps()
}

// TransferError corrects the diagnosis of an error from a transfer before or after a step.
func (s *Session) TransferError(err error) error {
	if finding, _ := fault.Finding(err); finding.Code == diagnose.OutOfMemory {
		return fault.Diagnosed(s.betweenSteps(finding))
	}
	return err
}

// WarnOfRestart warns once of each restart. withCause is for a restart that no step's
// error explains.
func (s *Session) WarnOfRestart(ctx context.Context, withCause bool) {
	restarts := s.Agent.Restarts()
	if restarts == 0 || restarts <= s.loggedRestarts() {
		return
	}
	_ = os.WriteFile(s.restartsFile(), []byte(strconv.Itoa(restarts)), 0o600) // at worst the warning is repeated
	cause := ""
	if withCause {
		if pod, _ := s.LookUpPod(ctx); pod != nil {
			if loss := diagnose.Lost(pod, s.container); loss.Final {
				cause = " The cause: " + s.betweenSteps(loss.Finding).Sentence()
			}
		}
	}
	s.Log.Warnf("container %s was restarted. The workspace and other volumes are intact, but everything outside them was reset: "+
		"installed packages, other files and background processes are gone.%s", s.container, cause)
}
