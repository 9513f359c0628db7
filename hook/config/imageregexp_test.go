package config

import (
	"regexp"
	"strings"
	"testing"

	"github.com/podhook/podhook/hook/spec/docker"
)

func TestRegexpsAgreeWithMatch(t *testing.T) {
	digest, other := "@sha256:"+strings.Repeat("a", 64), "@sha256:"+strings.Repeat("b", 64)
	patterns := strings.Fields(`** ubuntu Ubuntu ubuntu:24.04 ubuntu:2?.* ubuntu:[12]* ubuntu:[!2]* ub* {ubuntu,node} node:{20,22}* acme/* docker.io/** **/app
		**:1 ghcr.io/** ghcr.io/acme/** ghcr.io/*/app ghcr.io/**/app ghcr.io/acme/*-ok *.acme.io/** localhost:5000/app reg.io*/app ubuntu` + digest + ` ubuntu@sha256:*`)
	names := strings.Fields(`ubuntu ubuntu2 node acme/app acme/deep/app ghcr.io/acme ghcr.io/acme/app ghcr.io/acme/x/app ghcr.io/acme/is-ok ghcr.io/acmex/app
		ghcrxio.io/acme/app a.acme.io/app a.acme.io.evil.io/app localhost:5000/app localhost:5001/app reg.io:443/app REG.io/app evil.io/docker.io/library/ubuntu`)
	for _, pattern := range patterns {
		allowed := ImagePatterns{pattern}
		expression := regexp.MustCompile(allowed.Regexps("docker-image://")[0])
		for _, name := range names {
			image, err := docker.ParseImage(name)
			if err != nil {
				t.Fatal(err)
			}
			for _, version := range []string{":latest", ":1", ":24.04", ":20-slim", ":not-ok", digest, other} {
				want, references := allowed.Match(name+version), []string{image.Name() + version}
				if want && version[0] == ':' {
					references = append(references, references[0]+other) // as BuildKit resolves it
				}
				for _, reference := range references {
					if expression.MatchString("docker-image://"+reference) != want {
						t.Errorf("%s became %s: want a match of %s to be %t", pattern, expression, reference, want)
					}
				}
			}
		}
	}
}
