package meta

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	maxName    = validation.DNS1123LabelMaxLength
	hashLength = 12
)

// JobPodName returns the name of a runner's job pod.
func JobPodName(runner string) string { return PodName(runner, "workflow") }

// StepPodName returns the name of a container action's pod. Distinct ids give
// distinct names.
func StepPodName(runner string, id uint32) string {
	return PodName(runner, fmt.Sprintf("step-%08x", id))
}

// BuildPodName returns the name of the pod that builds a container action's image.
func BuildPodName(runner string, id uint32) string {
	return PodName(runner, fmt.Sprintf("build-%08x", id))
}

// SecretName returns the name of one of a runner's secrets. Distinct ids give
// distinct names.
func SecretName(runner string, id uint32) string {
	return PodName(runner, fmt.Sprintf("secret-%08x", id))
}

// PodName returns "<runner>-<suffix>" if that is a valid name of at most 63
// characters. Otherwise the runner's part is cleaned, cut and followed by its
// hash, so that runners which differ only at the end keep apart. The suffix
// must be a DNS label of at most 40 characters.
func PodName(runner, suffix string) string {
	name := runner + "-" + suffix
	if len(name) <= maxName && len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	return shorten(runner, strings.ToLower(runner), "", maxName-len("-"+suffix)) + "-" + suffix
}

// LabelValue returns text if it is a valid label value, and otherwise a valid
// one made of its readable part and its hash.
func LabelValue(text string) string {
	if len(validation.IsValidLabelValue(text)) == 0 {
		return text
	}
	return shorten(text, text, "._", validation.LabelValueMaxLength)
}

// shorten returns at most limit characters: the letters, digits and extra
// characters of readable, with hyphens for the rest, and a hash of identity.
func shorten(identity, readable, extra string, limit int) string {
	sum := sha256.Sum256([]byte(identity))
	hash := hex.EncodeToString(sum[:])[:hashLength]
	words := strings.FieldsFunc(readable, func(r rune) bool {
		kept := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(extra, r)
		return !kept
	})
	stem := strings.TrimLeft(strings.Join(words, "-"), "-._")
	stem = strings.TrimRight(stem[:min(len(stem), max(limit-hashLength-1, 0))], "-._")
	if stem == "" {
		return hash
	}
	return stem + "-" + hash
}

// Literal escapes text for a container's command, arguments or variable value,
// where the kubelet would otherwise expand "$(NAME)" and halve "$$".
func Literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }
