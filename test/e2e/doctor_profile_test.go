package e2e

import "testing"

func TestDoctorFlagsReachProfiles(t *testing.T) {
	t.Parallel()
	s := newNamespace(t)
	config := tempFile(t, `version: 1
pod: {template: {spec: {hostname: Not_A_Host}}}
profiles:
  fixed: {workspace: {strategy: shared}, pod: {template: {spec: {hostname: host}}}}
  plain:
`)
	s.doctor(t, 1, "--config", config, "--workspace", "copy").want(t, "profile", "ok failure", "fixed: ", "plain: ")
	c := s.doctor(t, 0, "--config", config, "--profile", "fixed")
	c.want(t, "admission", "ok")
	c.want(t, "profile", "")
	s.doctor(t, 1, "--config", config, "--profile", "plain").want(t, "admission", "failure", "spec.hostname")
	s.doctor(t, 1, "--config", config, "--profile", "absent").want(t, "config", "ok failure", "fixed, plain")
}

func TestDoctorWarnsOfOpenPrivilege(t *testing.T) {
	t.Parallel()
	s := newNamespace(t)
	config := tempFile(t, `version: 1
workspace: {strategy: copy}
profiles:
  closed: {allow: {privilegedImages: [docker]}, allowedFor: {repositories: [acme/*]}}
  images: {allow: {privilegedImages: [docker]}}
  service: {pod: {template: {spec: {containers: [{name: $docker, securityContext: {privileged: true}}]}}}}
  sidecar: {pod: {template: {spec: {containers: [{name: engine, image: docker, securityContext: {privileged: true}}]}}}}
`)
	c := s.doctor(t, 0, "--config", config)
	c.want(t, "privileged", "")
	c.want(t, "profile", "ok ok warning ok warning ok warning", "profiles.images.allowedFor", "container $docker is privileged", "container engine is privileged")
}

func TestDoctorFindsAMissingPVC(t *testing.T) {
	t.Parallel()
	config := tempFile(t, "version: 1\nworkspace: {claim: nowhere}\n")
	newNamespace(t).doctor(t, 1, "--gitlab", "--config", config).want(t, "workspace", "failure", "claim-missing", "nowhere")
}
