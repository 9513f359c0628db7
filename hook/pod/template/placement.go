package template

// placementFields say where a pod runs, and how it reaches registries.
var placementFields = [...]string{
	"nodeSelector", "affinity", "tolerations", "schedulerName", "priorityClassName", "runtimeClassName",
	"imagePullSecrets", "dnsPolicy", "dnsConfig", "hostAliases",
}

// Placement returns the part of t that suits a pod which works for a job but runs none of
// its steps: the labels, placementFields and the resources of "$job". It has no volumes,
// variables, sidecars, ServiceAccount or security settings.
func (t *Template) Placement() *Template {
	part := &Template{name: t.name, labels: t.labels, spec: object{}, lint: t.lint}
	for _, field := range placementFields {
		if value, ok := t.spec[field]; ok {
			part.spec[field] = value
		}
	}
	for _, patch := range t.patches(jobPatch) {
		if resources := patch["resources"]; resources != nil {
			add(part.spec, "containers", object{"name": jobPatch, "resources": resources})
		}
	}
	return part
}
