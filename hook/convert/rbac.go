package convert

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/podhook/podhook/hook/convert/yamledit"
)

// readOnlyRule lets podhook report the errors of a provisioner or a kubelet.
const readOnlyRule = `{apiGroups: [""], resources: [events, persistentvolumeclaims], verbs: [get, list]}`

// poolRules are the rules of examples/pools/rbac.yaml.
var poolRules = []string{
	`{apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, create, patch, delete]}`,
	`{apiGroups: [""], resources: [events], verbs: [get, list]}`,
}

// roleManifest takes a name, rules, a ServiceAccount in the RoleBinding's namespace, and a purpose.
const roleManifest = `# Lets podhook %[4]s. Apply it in the scale set's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: %[1]q
rules:
  - %[2]s
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: %[1]q
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]q}
subjects:
  - {kind: ServiceAccount, name: %[3]q}
`

// chartRole says how a chart gives the runner its RBAC permissions.
type chartRole struct {
	// serviceAccount is the ServiceAccount that the values name. Without one, the chart creates
	// its own, whose name is the scale set's and suffix.
	serviceAccount, suffix string
	// rules extend the Role of the chart's own ServiceAccount. It is nil if there is no Role.
	rules *yamledit.Value
}

// grant adds the read-only rule if that is asked for, and the rules for any pools in the
// configuration that this or an earlier conversion has embedded in pod.
func (s *scaleSet) grant(pod *yamledit.Value, role chartRole) {
	hasRole := role.serviceAccount == "" && role.rules != nil
	if s.Rules && !hasRole {
		s.values.Failf("--rbac: the chart creates no Role for these values: use --rbac-file instead")
	} else if s.Rules {
		appendRules(role.rules, readOnlyRule)
	}
	settings, err := loadConfig(configFile, pod.Get("metadata", "annotations", configAnnotation).Text())
	pools := err == nil && len(settings.Pools) > 0
	if pools && settings.Namespace != "" {
		s.warnf("unless the scale set is in namespace %s too, pools need examples/pools/rbac.yaml applied there", settings.Namespace)
	}
	switch {
	case s.Role:
		s.writeRoles(role, pools)
	case pools && hasRole:
		appendRules(role.rules, poolRules...)
		s.warnf("for pools, %s lets the runner create and delete PVCs. Charts before 0.13.1 ignore it: for those, use --rbac-file", role.rules.Path)
	case pools:
		s.warnf("pools need more RBAC permissions, and the chart creates no Role for these values: add --rbac-file, and apply that file")
	}
}

func (s *scaleSet) writeRoles(role chartRole, pools bool) {
	name := cmp.Or(s.values.Get("runnerScaleSetName").Text(), s.Release)
	if role.serviceAccount == "" && name == "" {
		s.values.Failf("--rbac-file: the ServiceAccount is named after the Helm release: add --release")
	}
	serviceAccount := cmp.Or(role.serviceAccount, strings.ReplaceAll(name, "_", "-")+role.suffix)
	s.RBAC = fmt.Sprintf(roleManifest, serviceAccount+"-podhook-explain", readOnlyRule, serviceAccount, "explain why a job's pod is Pending")
	if pools {
		s.RBAC += "---\n" + fmt.Sprintf(roleManifest, serviceAccount+"-podhook-pools", strings.Join(poolRules, "\n  - "), serviceAccount, "use volume pools")
	}
}

// appendRules adds those rules that a list lacks.
func appendRules(list *yamledit.Value, rules ...string) {
	for _, text := range rules {
		if rule := yamledit.Literal(text); !list.Contains(rule) {
			list.Append(rule)
		}
	}
}
