package placement

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// Constraints summarises where a pod may run, so that it can be compared with an earlier
// pod whose node is known but cannot be read.
type Constraints struct {
	// Node is set if the pod can run only there.
	Node     string            `json:"node,omitempty"`
	Selector map[string]string `json:"selector,omitempty"`
	// Affinity and Tolerations are hashes. Each is empty if the pod has none.
	Affinity    string `json:"affinity,omitempty"`
	Tolerations string `json:"tolerations,omitempty"`
}

// ConstraintsOf returns those of a pod. pinned is the node that podhook has put it on, if any.
func ConstraintsOf(pod *corev1.PodSpec, pinned string) Constraints {
	hash := func(parts ...any) string {
		data, _ := json.Marshal(parts) // API types always encode
		return fmt.Sprintf("%.8x", sha256.Sum256(data))
	}
	c := Constraints{Node: pinned, Selector: pod.NodeSelector}
	if pinned == "" {
		c.Node = pod.NodeName
	}
	var podAffinity *corev1.PodAffinity
	if pod.Affinity != nil {
		podAffinity = pod.Affinity.PodAffinity
	}
	if required := requiredAffinity(pod); required != nil || podAffinity != nil || pod.RuntimeClassName != nil {
		c.Affinity = hash(required, podAffinity, pod.RuntimeClassName)
	}
	if len(pod.Tolerations) > 0 {
		c.Tolerations = hash(pod.Tolerations)
	}
	return c
}

// Allows reports whether a pod with these constraints can run on the node where one with
// the earlier constraints has run. It is false if that is not known.
func (c Constraints) Allows(node string, earlier Constraints) bool {
	if c.Node != "" {
		return c.Node == node
	}
	for key, want := range c.Selector {
		if earlier.Selector[key] != want && (key != corev1.LabelHostname || want != node) {
			return false
		}
	}
	return (c.Affinity == "" || c.Affinity == earlier.Affinity) && (earlier.Tolerations == "" || c.Tolerations == earlier.Tolerations)
}

// Merge returns what is known of a node on which pods with c and with later have both run.
func (c Constraints) Merge(later Constraints) Constraints {
	selector := map[string]string{}
	maps.Copy(selector, c.Selector)
	maps.Copy(selector, later.Selector)
	if later.Selector = selector; later.Affinity == "" {
		later.Affinity = c.Affinity
	}
	if c.Tolerations == "" {
		later.Tolerations = ""
	}
	return later
}
