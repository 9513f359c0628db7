package gitlab

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/trust"
)

// maxResponse limits the size of JOB_RESPONSE_FILE.
const maxResponse = 64 << 20

var errNoResponse = errors.New(responseVariable + " is not set: this command is for the Custom executor of gitlab-runner 14.1 or later")

// response is the job as GitLab sent it to the runner. The IDs, repository, ref, its
// protection and the timeout are set by GitLab and trusted; the pipeline author controls
// the rest.
type response struct {
	ID      int64 `json:"id"`
	JobInfo struct {
		Name       string `json:"name"`
		ProjectID  int64  `json:"project_id"`
		PipelineID int64  `json:"pipeline_id"`
		// ProjectPath is absent in 18.3.
		ProjectPath string `json:"project_full_path"`
	} `json:"job_info"`
	GitInfo struct {
		RepoURL string `json:"repo_url"` // holds the job's token
		Ref     string `json:"ref"`
		RefType string `json:"ref_type"`
		// Protected is nil unless both GitLab and the runner are 18.3 or later.
		Protected *bool `json:"protected"`
	} `json:"git_info"`
	RunnerInfo struct {
		Timeout int64 `json:"timeout"` // in seconds
	} `json:"runner_info"`

	Variables   []variable   `json:"variables"`
	Image       image        `json:"image"`
	Services    []image      `json:"services"`
	Credentials []credential `json:"credentials"`
	Cache       []cache      `json:"cache"`
	// Secrets names the variables that the runner fetches from a vault.
	Secrets map[string]json.RawMessage `json:"secrets"`
}

type variable struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Public bool   `json:"public"`
	File   bool   `json:"file"`
	Masked bool   `json:"masked"`
	// Raw disables variable expansion in Value.
	Raw bool `json:"raw"`
}

// image is the job's image or a service.
type image struct {
	Name       string   `json:"name"`
	Alias      string   `json:"alias"`
	Entrypoint []string `json:"entrypoint"`
	Command    []string `json:"command"`
	Ports      []struct {
		Number int `json:"number"`
	} `json:"ports"`
	Variables    []variable `json:"variables"`
	PullPolicies []string   `json:"pull_policy"`
	Options      struct {
		Docker     imageOptions `json:"docker"`
		Kubernetes imageOptions `json:"kubernetes"`
	} `json:"executor_opts"`
}

type imageOptions struct {
	Platform string         `json:"platform"`
	User     stringOrNumber `json:"user"`
}

type stringOrNumber string

func (t *stringOrNumber) UnmarshalJSON(data []byte) error {
	if _, err := strconv.ParseInt(string(data), 10, 64); err == nil {
		*t = stringOrNumber(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(t))
}

type credential struct {
	Type     string `json:"type"`
	URL      string `json:"url"`
	Username string `json:"username"`
	Password string `json:"password"`
}

type cache struct {
	Key          string   `json:"key"`
	FallbackKeys []string `json:"fallback_keys"`
}

func readResponse(file string) (response, error) {
	var r response
	if file == "" {
		return r, errNoResponse
	}
	data, err := readAtMost(file, maxResponse)
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err == nil && (r.ID <= 0 || r.JobInfo.ProjectID <= 0) {
		err = errors.New("it has no job id or project_id")
	}
	if err != nil {
		return r, fmt.Errorf("reading the job from %s: %w", responseVariable, err)
	}
	return r, nil
}

func readAtMost(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, limit>>20)
	}
	return data, err
}

// timeout is the job's time limit, or 0 if it has none.
func (r response) timeout() time.Duration {
	return time.Duration(min(max(r.RunnerInfo.Timeout, 0), int64(maxTimeout/time.Second))) * time.Second
}

// repository returns the host of the job's GitLab and the project's path, if known.
func (r response) repository() (host, project string) {
	parsed, err := url.Parse(r.GitInfo.RepoURL)
	if err != nil {
		return "", ""
	}
	return strings.ToLower(parsed.Host), strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git")
}

// declared returns the first value that GitLab sent for a variable. For one that GitLab
// always predefines, that is GitLab's own, and any later one is the pipeline's.
func (r response) declared(name string) (value string, found bool) {
	if i := slices.IndexFunc(r.Variables, func(v variable) bool { return v.Key == name }); i >= 0 {
		return r.Variables[i].Value, true
	}
	return "", false
}

// checkoutScope returns the subdirectory for checkouts and caches. It isolates projects from each
// other, and protected refs from unprotected ones.
func checkoutScope(id trust.Identity, protected bool) string {
	protection := "unprotected"
	if protected {
		protection = "protected"
	}
	return path.Join(meta.LabelValue(cmp.Or(id.Host, "gitlab")), id.RepositoryID, protection)
}

// trace returns the values that identify the job's origin.
func (r response) trace() map[string]string {
	_, project := r.repository()
	trace := map[string]string{"project": project, "job": r.JobInfo.Name, "ref": r.GitInfo.Ref}
	for key, id := range map[string]int64{"job-id": r.ID, "project-id": r.JobInfo.ProjectID, "pipeline-id": r.JobInfo.PipelineID} {
		if id > 0 {
			trace[key] = strconv.FormatInt(id, 10)
		}
	}
	return trace
}
