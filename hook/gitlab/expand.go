package gitlab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/podhook/podhook/hook/pod/meta"
	"github.com/podhook/podhook/hook/spec"
)

// expander expands variables in the administrator's settings, as the Kubernetes executor
// does. Unlike it, it does not let a pipeline's variables select another project's files.
type expander struct {
	// trusted holds the values that no pipeline can choose.
	trusted variables
	// others holds the job's remaining variables, without secrets.
	others variables
	// unset is the value of any other name.
	unset string
}

func newExpander(r response, vars variables, unset string) expander {
	e := expander{trusted: variables{}, others: vars.with(nil), unset: unset}
	for name := range r.Secrets {
		delete(e.others, name)
	}
	for _, v := range r.Variables {
		if v.Masked || v.File {
			delete(e.others, v.Key)
		}
	}
	delete(e.others, authVariable)
	// The runner sets the first three after the job's variables, and the others before.
	for i, name := range []string{"CI_RUNNER_VERSION", "CI_RUNNER_REVISION", "CI_RUNNER_EXECUTABLE_ARCH", "CI_CONCURRENT_ID", "CI_CONCURRENT_PROJECT_ID"} {
		if _, declared := r.declared(name); e.others[name] != "" && (i < 3 || !declared) {
			e.trusted[name] = e.others[name]
		}
	}
	for name, id := range map[string]int64{"CI_JOB_ID": r.ID, "CI_PROJECT_ID": r.JobInfo.ProjectID, "CI_PIPELINE_ID": r.JobInfo.PipelineID} {
		if id > 0 || unset != "" {
			e.trusted[name] = strconv.FormatInt(id, 10)
		}
	}
	_, project := r.repository()
	if own, _ := r.declared("CI_PROJECT_PATH"); strings.HasSuffix(project, "/"+own) {
		project = own // GitLab's URL has a path of its own
	}
	if project = cmp.Or(project, path.Join(unset, unset)); project != "" {
		root, _, _ := strings.Cut(project, "/")
		e.trusted = e.trusted.with(variables{
			"CI_PROJECT_PATH": project, "CI_PROJECT_PATH_SLUG": slug(project), "CI_PROJECT_NAME": path.Base(project),
			"CI_PROJECT_NAMESPACE": path.Dir(project), "CI_PROJECT_ROOT_NAMESPACE": root,
		})
	}
	e.trusted["CI_COMMIT_REF_PROTECTED"] = strconv.FormatBool(r.identity().Protected)
	return e
}

// slug is GitLab's form of a name for use in a host name.
func slug(text string) string {
	text = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(text))
	return strings.Trim(text[:min(len(text), 63)], "-")
}

// expand returns the expanded text, and the variables in it that are not trusted.
func (e expander) expand(text string) (expanded string, untrusted []string) {
	return os.Expand(text, func(name string) string {
		if value, ok := e.trusted[name]; ok {
			return value
		}
		if name == "$" {
			return name
		}
		untrusted = append(untrusted, name)
		return cmp.Or(e.others[name], e.unset)
	}), untrusted
}

// field implements spec.Expander.
func (e expander) field(field spec.Field, text string) (string, error) {
	expanded, untrusted := e.expand(text)
	switch {
	case field == spec.LabelField:
		return meta.LabelValue(expanded), nil
	case field == spec.AnnotationField:
		// An annotation may hold a script or template with variables of its own.
		if slices.ContainsFunc(untrusted, e.foreign) {
			return text, nil
		}
	case len(untrusted) == 0:
	case field == spec.MountPathField:
		literal, _, _ := strings.Cut(text, "$")
		fixed, _ := path.Split(literal)
		if len(fixed) <= len("/") {
			fixed = buildsDir + "/"
		}
		if !strings.HasPrefix(path.Clean(expanded), fixed) {
			return "", spec.AuthorError(fmt.Errorf("with this job's $%s it is not below %s", untrusted[0], fixed))
		}
	case field == spec.SubPathField:
		return expanded, e.checkSubPath(text, untrusted)
	default:
		return "", fmt.Errorf("a pipeline can set $%s: remove it from the template or the job, or use a variable such as $CI_PROJECT_ID", untrusted[0])
	}
	return expanded, nil
}

// foreign reports whether a name is neither the job's variable nor one that GitLab may predefine.
func (e expander) foreign(name string) bool {
	_, defined := e.others[name]
	return !defined && !strings.HasPrefix(name, "CI_") && !strings.HasPrefix(name, "GITLAB_")
}

// checkSubPath allows untrusted variables only below a directory that is the project's own.
// Each must stay within one path segment. Otherwise one job could mount the parent of
// another's subPath and put a symlink there, which the kubelet would follow.
func (e expander) checkSubPath(text string, untrusted []string) error {
	const mark = "\x00"
	marked := os.Expand(text, func(name string) string {
		if slices.Contains(untrusted, name) {
			return mark
		}
		return "${" + name + "}"
	})
	before, _, _ := strings.Cut(marked, mark)
	parent, _ := path.Split(before)
	isProjects := func(name string) bool { return strings.Contains(parent, "${"+name+"}") }
	if !slices.ContainsFunc([]string{"CI_PROJECT_ID", "CI_PROJECT_PATH", "CI_PROJECT_PATH_SLUG", "CI_PIPELINE_ID", "CI_JOB_ID"}, isProjects) {
		return fmt.Errorf("a pipeline can set $%s, and so choose another project's directory: start the subPath with $CI_PROJECT_ID/", untrusted[0])
	}
	var errs []error
	for _, name := range untrusted {
		if value := cmp.Or(e.others[name], e.unset); strings.Trim(value, ".") == "" || strings.ContainsAny(value, `/\`) {
			errs = append(errs, spec.AuthorError(fmt.Errorf("$%s must be one directory name, without slashes, and not masked", name)))
		}
	}
	return errors.Join(errs...)
}
