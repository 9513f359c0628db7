package template

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/podhook/podhook/hook/pod/meta"

	"k8s.io/apimachinery/pkg/util/validation"
)

// ServiceNames returns the container names for the images of a job's services.
// Each is its PatchNames entry where that is valid and free, and is otherwise
// derived from it. None is the name of a container of podhook's or of the templates'.
func ServiceNames(images []string, templates []*Template) []string {
	taken := map[string]bool{
		meta.JobContainer: true, meta.InitContainer: true, meta.HelperContainer: true, meta.PoolContainer: true, meta.PoolInitContainer: true,
	}
	for _, t := range templates {
		for _, container := range slices.Concat(items(t.spec, "initContainers"), items(t.spec, "containers")) {
			taken[nameOf(container)] = true
		}
	}
	names := PatchNames(images)
	for i, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			name = labelFrom(name)
		}
		names[i] = name
		for n := 2; taken[names[i]]; n++ {
			names[i] = labelFrom(name) + "-" + strconv.Itoa(n)
		}
		taken[names[i]] = true
	}
	return names
}

// labelFrom returns a DNS label that has room for a number at its end.
func labelFrom(text string) string {
	label := strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	}), "-")
	if label == "" {
		return "service"
	}
	return strings.TrimRight(label[:min(len(label), validation.DNS1123LabelMaxLength-len("-99999"))], "-")
}

// applyAgentOnly applies Base.AgentOnly.
func (b *builder) applyAgentOnly() {
	if !b.base.AgentOnly {
		return
	}
	agent, source := named(b.spec, "containers", meta.JobContainer), named(b.spec, "initContainers", meta.InitContainer)
	for _, key := range []string{"image", "imagePullPolicy", "resources", "securityContext"} {
		if source[key] != nil {
			agent[key] = clone(source[key])
		}
	}
}

// PatchNames returns, for the images of a job's services, the names by which
// GitHub's hook matches them to a template: the last path segment without tag
// or digest, with "-0", "-1" and so on where several share it.
func PatchNames(images []string) []string {
	names := make([]string, len(images))
	total := map[string]int{}
	for i, image := range images {
		image, _, _ = strings.Cut(image, "@")
		names[i], _, _ = strings.Cut(path.Base(image), ":")
		total[names[i]]++
	}
	seen := map[string]int{}
	for i, name := range names {
		if total[name] > 1 {
			names[i] += "-" + strconv.Itoa(seen[name])
			seen[name]++
		}
	}
	return names
}
