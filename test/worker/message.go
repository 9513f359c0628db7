package worker

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"go.yaml.in/yaml/v3"
)

// workflowJob is the part of a workflow's syntax that an Order may use.
type workflowJob struct {
	Container, Services, Env, Outputs, Defaults *token
	Steps                                       []workflowStep
}

type workflowStep struct {
	ID, Name, Uses string
	// If must call a status function, such as success().
	If                    string
	Run, Shell, With, Env *token
	WorkingDirectory      *token `yaml:"working-directory"`
	ContinueOnError       *token `yaml:"continue-on-error"`
}

// jobMessage is the runner's AgentJobRequestMessage, which ignores the case of keys.
type jobMessage struct {
	MessageType, JobID, JobDisplayName, JobName string

	Plan      struct{ PlanID string }
	Timeline  struct{ ID string }
	Resources struct{ Endpoints []endpoint }

	JobContainer         *token   `json:",omitempty"`
	JobServiceContainers *token   `json:",omitempty"`
	JobOutputs           *token   `json:",omitempty"`
	EnvironmentVariables []*token `json:",omitempty"`
	Defaults             []*token `json:",omitempty"`

	Variables   map[string]variable
	ContextData map[string]dictionary
	Steps       []actionStep
}

type endpoint struct {
	Name, URL     string
	Authorization struct {
		Scheme     string
		Parameters struct{ AccessToken string }
	}
}

type variable struct {
	Value    string
	IsSecret bool
}

type actionStep struct {
	Type, ID, Name, ContextName, Condition string

	Reference                                              reference
	DisplayNameToken, Inputs, Environment, ContinueOnError *token `json:",omitempty"`
}

type reference struct {
	Type                                   string
	Image, RepositoryType, Name, Ref, Path string `json:",omitempty"`
}

// newMessage does for an order what GitHub does for a workflow. The service is at url.
func newMessage(order Request, url string) (jobMessage, error) {
	var job workflowJob
	decoder := yaml.NewDecoder(strings.NewReader(order.Job))
	decoder.KnownFields(true)
	if err := decoder.Decode(&job); err != nil {
		return jobMessage{}, fmt.Errorf("reading the job: %w", err)
	}
	m := jobMessage{
		MessageType: "RunnerJobRequest", JobID: uuid.NewString(), JobDisplayName: "build", JobName: "__default",
		JobContainer: job.Container, JobServiceContainers: job.Services, JobOutputs: job.Outputs,
		Variables: map[string]variable{
			"DistributedTask.AllowRunnerContainerHooks": {Value: "true"},
			"system.culture":                 {Value: "en-US"},
			"system.github.job":              {Value: "build"},
			"system.github.launch_endpoint":  {Value: url},
			"system.github.results_endpoint": {Value: url},
			"system.github.token":            {Value: uuid.NewString(), IsSecret: true},
		},
		ContextData: map[string]dictionary{"github": newDictionary(
			entry{"repository", "acme/app"}, entry{"repository_owner", "acme"}, entry{"ref", "refs/heads/main"},
			entry{"workflow", "CI"}, entry{"run_id", "4242"}, entry{"run_attempt", "1"},
			entry{"server_url", url}, entry{"api_url", url}, entry{"graphql_url", url},
			entry{"event_name", "push"}, entry{"event", newDictionary(entry{"ref", "refs/heads/main"})},
		)},
	}
	// Without these the runner leaves the expressions in an action's defaults as they are.
	for _, name := range []string{"strategy", "matrix", "needs", "inputs", "vars"} {
		m.ContextData[name] = newDictionary()
	}
	m.Plan.PlanID, m.Timeline.ID = uuid.NewString(), uuid.NewString()
	system := endpoint{Name: "SystemVssConnection", URL: url}
	system.Authorization.Scheme, system.Authorization.Parameters.AccessToken = "OAuth", uuid.NewString()
	m.Resources.Endpoints = []endpoint{system}
	if job.Env != nil {
		m.EnvironmentVariables = []*token{job.Env}
	}
	if job.Defaults != nil {
		m.Defaults = []*token{job.Defaults}
	}
	for name, value := range order.Secrets {
		m.Variables[name] = variable{Value: value, IsSecret: true}
	}
	for i, step := range job.Steps {
		m.Steps = append(m.Steps, step.action(cmp.Or(step.ID, fmt.Sprintf("__step_%d", i))))
	}
	return m, nil
}

func (s workflowStep) action(name string) actionStep {
	step := actionStep{
		Type: "action", ID: uuid.NewString(), Name: name, ContextName: name, DisplayNameToken: &token{Literal: cmp.Or(s.Name, name)},
		Condition: cmp.Or(s.If, "success()"), Inputs: s.With, Environment: s.Env, ContinueOnError: s.ContinueOnError,
	}
	if s.Run != nil {
		step.Reference, step.Inputs = reference{Type: "script"}, &token{Type: mappingToken}
		step.Inputs.set("script", s.Run)
		step.Inputs.set("shell", s.Shell)
		step.Inputs.set("workingDirectory", s.WorkingDirectory)
	} else if image, ok := strings.CutPrefix(s.Uses, "docker://"); ok {
		step.Reference = reference{Type: "containerRegistry", Image: image}
	} else if repository, ref, ok := strings.Cut(s.Uses, "@"); ok {
		step.Reference = reference{Type: "repository", RepositoryType: "GitHub", Name: repository, Ref: ref}
	} else {
		step.Reference = reference{Type: "repository", RepositoryType: "self", Path: s.Uses}
	}
	return step
}
