package gitlab

import (
	"cmp"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/podhook/podhook/hook/trust"
)

const mergeRequestRefs = "refs/merge-requests/"

// identity returns what GitLab itself says of the job's origin.
func (r response) identity() trust.Identity {
	host, project := r.repository()
	id := trust.Identity{
		Host:       host,
		Repository: cmp.Or(r.JobInfo.ProjectPath, project),
		Ref:        r.GitInfo.Ref,
		Event:      r.predefined("CI_PIPELINE_SOURCE"),
		Protected:  ptr.Deref(r.GitInfo.Protected, r.predefined("CI_COMMIT_REF_PROTECTED") == "true"),
	}
	if r.JobInfo.ProjectID > 0 {
		id.RepositoryID = strconv.FormatInt(r.JobInfo.ProjectID, 10)
	}
	switch {
	case id.Ref == "":
	case r.GitInfo.RefType == "tag":
		id.Ref = "refs/tags/" + id.Ref
	case strings.HasPrefix(id.Ref, mergeRequestRefs):
		id.Protected = false // its code may be from a fork
	default:
		id.Ref = "refs/heads/" + id.Ref
	}
	return id
}

// predefined returns the value of a variable that GitLab always sends, or "" if the
// pipeline has set it to another. Their order is not relied on, because GitLab sorts
// variables by their references to each other, which the pipeline's author writes.
func (r response) predefined(name string) string {
	value, _ := r.declared(name)
	for _, v := range r.Variables {
		if v.Key == name && v.Value != value {
			return ""
		}
	}
	return value
}
