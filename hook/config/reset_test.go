package config

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/podhook/podhook/hook/pod/template"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// Every key of a profile is either reset here, or listed as having no zero value.
func TestProfileResetsEachKeyToZero(t *testing.T) {
	t.Chdir(t.TempDir())
	text, list, boolean, size := [2]string{"a", `""`}, [2]string{"[a]", "[]"}, [2]string{"true", "false"}, [2]string{"1Gi", "0"}
	duration, ids := [2]string{"1h", "0"}, [2]string{"[0]", "[]"}
	setAndReset := map[string][2]string{
		"workspace.claim": text, "workspace.copy.exclude": list, "workspace.copy.volume.size": size,
		"pod.deadline": {"1h", "off"}, "pod.serviceAccount": text, "pod.keepFailed": duration,
		"pod.inherit.nodeSelector": boolean, "pod.inherit.imagePullSecrets": boolean,
		"timeouts.imagePull": duration, "allowedFor.protected": boolean,
		"allow.images": list, "allow.privilegedImages": list, "allow.cpu": {"2", "0"}, "allow.memory": size, "allow.gpus": {"2", "0"},
		"allow.holdOnFailure": duration, "allow.users": ids, "allow.groups": ids, "allow.capabilities": {"[SYS_PTRACE]", "[]"},
		"volumes": {"{/a: {volume: v}}", "{/a/: null}"}, "actions.images": {"{a/b: image}", "{A/b: null}"},
		"actions.build.registry": {"a.b/c", `""`}, "actions.build.pushSecret": text, "actions.build.pullSecret": text, "actions.build.tlsSecret": text,
		"actions.build.caFile": text, "actions.build.plainHTTP": boolean, "actions.build.address": {`"tcp://a:1"`, `""`}, "actions.build.rebuildEvery": {"1h", "off"},
		"gitlab.image": text, "gitlab.shell": {"sh", `""`}, "gitlab.serviceWait": duration, "gitlab.pullPolicies": {"[never]", "[]"},
		"gitlab.helper.image": text, "gitlab.helper.imagePullPolicy": {"Never", `""`}, "gitlab.helper.resources": {"{limits: {cpu: 1}}", "{}"},
		"gitlab.cache.dir": {"/a", `""`}, "gitlab.cache.size": size, "gitlab.cache.pvcSize": size, "gitlab.writableCheckout": boolean,
		"workspace.copy.volume.pool": text, "workspace.toolCache.pool": text, "gitlab.cache.pool": text, "gitlab.checkout.pool": text,
		"gitlab.overwrites.nodeSelector": text, "gitlab.overwrites.tolerations": text, "gitlab.overwrites.serviceAccount": text,
		"gitlab.overwrites.podLabels": text, "gitlab.overwrites.podAnnotations": text, "gitlab.overwrites.ephemeralStorage": size,
	}
	// These need a value, or have a test of their own.
	exempt := strings.Fields(`workspace.strategy workspace.fallbackAfter workspace.copy.heavyFiles workspace.copy.heavySize
		workspace.copy.maxFiles workspace.copy.maxSize workspace.copy.volume.storageClass
		pod.inherit.tolerations pod.os pod.virtualNode pod.gpuResource pod.template pod.templateFile identity.provider identity.serviceAccount identity.services
		allowedFor.repositories allowedFor.refs allowedFor.events actions.build.image actions.build.template actions.build.maxContext
		timeouts.start timeouts.storage timeouts.storageError timeouts.reconnect timeouts.heartbeat timeouts.heartbeatDeadline gitlab.cancelGracePeriod`)
	for i, f := range allFields(reflect.ValueOf(Profile{}), "") {
		values, listed := setAndReset[f.key]
		if !listed {
			if !f.isSection() && !slices.Contains(exempt, f.key) {
				t.Errorf("%s is not covered: add it to this test", f.key)
			}
			continue
		}
		setting := func(value string) string {
			return strings.ReplaceAll(f.key, ".", ": {") + ": " + value + strings.Repeat("}", strings.Count(f.key, "."))
		}
		c, err := load(t, "version: 1\npools: {a: {size: 1Gi}}\n"+setting(values[0])+"\nprofiles: {p: {"+setting(values[1])+"}}", nil)
		if err != nil {
			t.Errorf("%s: %v", f.key, err)
			continue
		}
		isZero := func(p Profile) bool {
			return cmp.Equal(allFields(reflect.ValueOf(p), "")[i].value.Interface(), f.value.Interface(), cmpopts.EquateEmpty())
		}
		if isZero(c.Profile) || !isZero(c.Profiles["p"]) {
			t.Errorf("%s: zero at the top level is %t, and in the profile %t", f.key, isZero(c.Profile), isZero(c.Profiles["p"]))
		}
	}
}

func TestProfileResetsTheCopyVolume(t *testing.T) {
	t.Chdir(t.TempDir())
	const top = "version: 1\nworkspace: {copy: {volume: {size: 20Gi, storageClass: fast}}}\n"
	c, err := load(t, top+`profiles: {p: {workspace: {copy: {volume: {size: 0, storageClass: ""}}}}}`, nil)
	if err != nil || !cmp.Equal(c.Profiles["p"].Workspace.Copy.Volume, Volume{}) {
		t.Errorf("got %+v, %v, want an emptyDir with no limit", c, err)
	}
	_, err = load(t, top+"profiles: {p: {workspace: {copy: {volume: {size: 0}}}}}", nil)
	if want := ":3: profiles.p.workspace.copy.volume.size: a PVC needs a size"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestProfileTemplateResetsFields(t *testing.T) {
	t.Chdir(t.TempDir())
	c, err := load(t, `version: 1
pod: {template: {spec: {hostNetwork: true, priorityClassName: high, securityContext: {runAsUser: 1000, runAsNonRoot: true}}}}
profiles:
  p: {pod: {template: {spec: {hostNetwork: false, priorityClassName: "", securityContext: {runAsUser: 0, runAsNonRoot: false}}}}}
`, nil)
	if err != nil {
		t.Fatal(err)
	}
	templates, _ := c.Profiles["p"].Pod.Templates()
	manifest, err := template.Merge(template.Base{Templates: templates})
	if err != nil {
		t.Fatal(err)
	}
	if s := manifest.Pod.Spec; s.HostNetwork || s.PriorityClassName != "" || *s.SecurityContext.RunAsUser != 0 || *s.SecurityContext.RunAsNonRoot {
		t.Errorf("got %s", manifest.JSON)
	}
}
