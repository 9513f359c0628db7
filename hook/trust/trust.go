// Package trust holds a job's identity: its repository, ref and event, as the CI system
// states them. Decisions about what a job may access use it, and never a workflow's or
// pipeline's variables.
package trust

import "strings"

// Identity says where a job comes from. An empty field is unknown.
type Identity struct {
	// Host is that of the GitHub or GitLab server.
	Host string
	// Repository is owner/name, or the full path of a GitLab project.
	Repository string
	// RepositoryID is its number on Host, which a new repository of the same name does not get.
	RepositoryID string
	// Ref is a full name, such as refs/heads/main or refs/pull/7/merge.
	Ref string
	// Event is GitHub's event name or GitLab's pipeline source.
	Event string
	// Protected is set if the CI system protects Ref.
	Protected bool
	// ExternalInput is set if someone who cannot write to Ref may have caused the job and
	// supplied its input. Ref and Protected are then no reason to trust it.
	ExternalInput bool
}

// Scope names the jobs that may share files with this one: those on its repository's
// protected refs if it is one of them, and otherwise those on its own ref. It is empty for a
// job that may share with none, since its origin is unknown or it has ExternalInput: one
// fork's pull_request_target looks like another's.
func (id Identity) Scope() string {
	if id.Host == "" || id.Repository == "" || id.RepositoryID == "" || id.Ref == "" || id.ExternalInput {
		return ""
	}
	level := id.Ref
	// A merge queue's branch has changes that may yet be rejected.
	if id.Protected && id.Event != "merge_group" && (strings.HasPrefix(id.Ref, "refs/heads/") || strings.HasPrefix(id.Ref, "refs/tags/")) {
		level = "protected"
	}
	// None of the parts can contain a space.
	return strings.Join([]string{id.Host, id.RepositoryID, id.Repository, level}, " ")
}

// GitHub returns the identity in a container hook's own environment.
//
// The runner starts every hook call with its own environment, and sets these variables
// from the github context (ContainerHookManager.cs, ScriptHandler.cs). A workflow's env
// and GITHUB_ENV reach only the request on standard input.
func GitHub(getenv func(string) string) Identity {
	_, host, _ := strings.Cut(getenv("GITHUB_SERVER_URL"), "://")
	id := Identity{
		Host:         strings.ToLower(strings.TrimSuffix(host, "/")),
		RepositoryID: getenv("GITHUB_REPOSITORY_ID"),
		Repository:   getenv("GITHUB_REPOSITORY"),
		Ref:          getenv("GITHUB_REF"),
		Event:        getenv("GITHUB_EVENT_NAME"),
	}
	// A pull request's own ref claims no trust: its code may be from a fork.
	pullRequest := strings.HasPrefix(id.Ref, "refs/pull/")
	id.Protected = getenv("GITHUB_REF_PROTECTED") == "true" && !pullRequest
	switch id.Event {
	case "push", "create", "delete", "release", "schedule", "workflow_dispatch", "repository_dispatch", "merge_group", "deployment", "deployment_status":
		// These need write access to the repository.
	default:
		// Such as pull_request_target, workflow_run and issue_comment, which run on the base or
		// default branch.
		id.ExternalInput = !pullRequest
	}
	return id
}
