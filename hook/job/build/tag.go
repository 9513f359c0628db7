package build

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/podhook/podhook/hook/config"
)

// inputs are all that an image is built from, apart from what its Dockerfile downloads.
type inputs struct {
	// Context is the archive's digest.
	Context  string
	Platform string
	// Policy is in the tag, or a job could run what was built under another profile's allow.images.
	Policy []byte
}

func (in inputs) digest() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", in.Context, in.Platform, in.Policy))
}

// tag is the digest of the inputs and, if images are rebuilt, the start of the present
// period. The digest shifts the periods, so that not all actions are rebuilt at once.
func (in inputs) tag(now time.Time, period time.Duration) string {
	sum := in.digest()
	if period == 0 {
		return fmt.Sprintf("%x", sum)
	}
	shift := time.Duration(binary.BigEndian.Uint64(sum[:]) % uint64(period))
	return fmt.Sprintf("%x-%s", sum, now.Add(shift).Truncate(period).Add(-shift).UTC().Format("20060102T150405"))
}

// sourcePolicy has BuildKit refuse the images that are not allowed, wherever a Dockerfile
// names them. It is nil if all are allowed.
func sourcePolicy(allowed config.ImagePatterns) []byte {
	if slices.Contains(allowed, "**") {
		return nil
	}
	type selector struct {
		Identifier string `json:"identifier"`
		MatchType  string `json:"match_type"`
	}
	type rule struct {
		Action   string   `json:"action"`
		Selector selector `json:"selector"`
	}
	rules := []rule{{"DENY", selector{"^docker-image", "REGEX"}}} // the last rule that matches wins
	for _, expression := range allowed.Regexps("docker-image://") {
		rules = append(rules, rule{"ALLOW", selector{expression, "REGEX"}})
	}
	policy, _ := json.Marshal(map[string][]rule{"rules": rules}) // strings always encode
	return policy
}
