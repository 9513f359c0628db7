// Package doctor checks an installation against its cluster before the first job.
//
// A check that could not be made is reported as such, and never as passed.
package doctor

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/podhook/podhook/hook/pod/template"

	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/workspace"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/podhook/podhook/hook/config"
	"github.com/podhook/podhook/hook/joblog"
	"github.com/podhook/podhook/hook/kube"
)

// checkTimeout shortens the client's retries, since the command is interactive.
const checkTimeout = 45 * time.Second

// Options say what to examine.
type Options struct {
	Cluster clientcmd.ClientConfig
	// Runner names the runner's pod, scale set or Deployment. Inside a runner pod, the default is that pod.
	Runner string
	// GitLab means that the runner is GitLab Runner, whose job pods differ from GitHub's.
	GitLab bool
	// Getenv reads this process's environment.
	Getenv func(string) string
	// ConfigFile, Strategy and AgentImage override the runner's own settings, if set.
	ConfigFile string
	Strategy   workspace.Kind
	AgentImage string
	// Profile, if set, is checked instead of the top-level settings and the other profiles.
	Profile string
	// Image is the sample job's. It is never pulled.
	Image   string
	Storage StorageOptions
	// Timeout limits the start of each probe pod.
	Timeout time.Duration
	// Log receives progress messages while a probe pod starts.
	Log joblog.Log
}

// check is one named check and its preconditions.
type check struct {
	name string
	// needs lists what the check cannot run without.
	needs []precondition
	// reads lists the inputs that must be complete for the check to pass.
	reads []input
	// slow exempts a check that has its own timeouts from checkTimeout.
	slow bool
	run  func(*checker, context.Context) []Result
}

// checks returns the checks in order. Each may use what earlier ones stored in the checker.
func checks() []check {
	both := []input{configuration, podTemplate}
	return []check{
		{name: "cluster", run: (*checker).checkCluster},
		{name: "runner", needs: []precondition{cluster}, run: (*checker).checkRunner},
		{name: "hook", needs: []precondition{onGitHub, runner}, run: (*checker).checkHook},
		{name: "eviction", needs: []precondition{runner}, run: (*checker).checkEviction},
		{name: "proxy", needs: []precondition{hasRunner}, run: (*checker).checkProxy},
		{name: "config", needs: []precondition{settingsKnown}, run: (*checker).checkConfig},
		{name: "template", needs: []precondition{settingsKnown}, reads: []input{configuration}, run: (*checker).checkTemplates},
		{name: "state", needs: []precondition{onGitHub, runner}, reads: []input{configuration}, run: (*checker).checkState},
		{name: "rights", needs: []precondition{cluster, settingsKnown}, reads: []input{configuration}, run: (*checker).checkRBAC},
		{name: "workspace", needs: []precondition{settingsKnown}, reads: both, run: (*checker).checkWorkspace},
		{name: "admission", needs: []precondition{cluster, jobPod}, reads: both, run: (*checker).checkAdmission},
		{name: "spot", needs: []precondition{hasJobPod}, run: (*checker).checkSpot},
		{name: "selinux", needs: []precondition{hasRunner, hasJobPod}, run: (*checker).checkSELinux},
		{name: "privileged", needs: []precondition{hasJobPod}, run: (*checker).checkPrivileged},
		{name: "identity", needs: []precondition{hasIdentity, cluster, jobPod}, reads: both, run: (*checker).checkIdentity},
		{name: "build", needs: []precondition{buildsActions, cluster, jobPod}, reads: both, run: (*checker).checkBuild},
		{name: "pools", needs: []precondition{hasPools, cluster}, reads: []input{configuration}, run: (*checker).checkPools},
		{name: "profile", needs: []precondition{hasProfiles, cluster}, slow: true, run: (*checker).checkProfiles},
		{name: "windows", needs: []precondition{usesWindows, cluster}, run: (*checker).checkWindows},
		{name: "agent", needs: []precondition{cluster, jobPod, supportsProbePods}, reads: []input{configuration}, slow: true, run: (*checker).checkAgent},
		{name: "transport", needs: []precondition{cluster, hasJobPod}, reads: both, run: (*checker).checkTransport},
		{name: "helper", needs: []precondition{hasHelper, cluster, workingAgent}, reads: both, slow: true, run: (*checker).checkHelper},
		{name: "storage", needs: []precondition{storageAsked, onLinux, cluster, workingAgent}, slow: true, run: (*checker).checkStorage},
	}
}

// checker holds what the checks have found so far.
type checker struct {
	Options
	// client has the caller's credentials, and user is their user name if known. After the
	// config check, client uses the job pods' namespace.
	client *kube.Client
	user   string
	// inside is whether this process runs in the runner's container.
	inside bool
	// runner is nil if none was named, or it could not be read.
	runner *spec.Runner
	// fromTemplate means that the runner's pod does not exist, and is only a template's.
	fromTemplate bool
	// getenv and readFile see what the hook would see.
	getenv   func(string) string
	readFile func(ctx context.Context, path string) ([]byte, error)

	settings *config.Config
	// templates are the settings' own, as far as they could be read.
	templates []*template.Template
	// missing marks the inputs that were unreadable or invalid, wholly or in part.
	missing map[input]bool

	actor  actor
	sample sample
	probes *probes
	// agentWorks is set once a probe pod's agent has answered. agentPod is then that pod, which
	// stays connected until the transport check.
	agentWorks bool
	agentPod   probe
	storage    *Storage
}

// input is a file that the administrator provides.
type input = string

const (
	configuration input = "configuration"
	podTemplate   input = "pod template"
)

// precondition returns whether it is met and, if not, the reason to report. An empty
// reason means that the check does not apply, and is omitted.
type precondition func(*checker) (met bool, reason string)

func cluster(e *checker) (bool, string) { return e.client != nil, "the cluster cannot be reached" }

func runner(e *checker) (bool, string) {
	if e.Runner == "" {
		return false, ""
	}
	return e.runner != nil, "the runner's pod could not be read"
}

func onGitHub(e *checker) (bool, string) { return !e.GitLab, "" }

// settingsKnown prevents the local settings from being checked in place of an unreadable runner's.
func settingsKnown(e *checker) (bool, string) {
	return e.Runner == "" || e.inside || e.runner != nil, "the runner's pod could not be read"
}

func jobPod(e *checker) (bool, string) { return e.sample.copyPod != nil, "no job pod could be built" }

// hasRunner and hasJobPod are for checks that apply to few clusters, and are otherwise omitted.
func hasRunner(e *checker) (bool, string) { return e.runner != nil, "" }
func hasJobPod(e *checker) (bool, string) { return e.sample.copyPod != nil, "" }

func hasProfiles(e *checker) (bool, string) {
	return e.settings != nil && len(e.settings.Profiles) > 0 && e.Profile == "", ""
}

func storageAsked(e *checker) (bool, string) { return e.Storage.Class != "", "" }

func workingAgent(e *checker) (bool, string) {
	return e.agentWorks, "the probe needs a working agent image"
}

// Run runs every check, and deletes the pods that it created even if ctx has ended.
func Run(ctx context.Context, options Options) Report {
	e := &checker{Options: options, getenv: options.Getenv, readFile: readLocal, missing: map[input]bool{}, probes: newProbes()}
	e.detectRunner()
	var report Report
	for _, c := range checks() {
		results := e.apply(ctx, c)
		if ctx.Err() != nil { // the results of an interrupted check are not reliable
			report.add(c.name, failure("interrupted; this check and the later ones did not run").withAdvice("Run podhook doctor again."))
			break
		}
		report.add(c.name, results...)
	}
	report.Storage = e.storage
	report.add("cleanup", e.probes.finish(ctx)...)
	return report
}

func (e *checker) apply(ctx context.Context, c check) []Result {
	for _, precondition := range c.needs {
		if met, reason := precondition(e); !met && reason == "" {
			return nil
		} else if !met {
			return []Result{unchecked("%s", reason)}
		}
	}
	if !c.slow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, checkTimeout)
		defer cancel()
	}
	results := c.run(e, ctx)
	return downgrade(results, e.missingOf(c.reads...))
}

// missingOf returns those of the inputs that are missing.
func (e *checker) missingOf(inputs ...input) []input {
	return slices.DeleteFunc(slices.Clone(inputs), func(i input) bool { return !e.missing[i] })
}

// downgrade turns OK results into Unchecked if some of their inputs were missing.
func downgrade(results []Result, missing []input) []Result {
	if len(missing) == 0 {
		return results
	}
	for i := range results {
		r := &results[i]
		if r.Status == OK {
			r.Status = Unchecked
		}
		if r.Status != Note {
			r.Summary += " (checked without the complete " + strings.Join(missing, " and ") + ")"
		}
	}
	return results
}
