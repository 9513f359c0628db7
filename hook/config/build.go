package config

import (
	"fmt"
	"net"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podhook/podhook/hook/pod/template"
	"github.com/podhook/podhook/hook/spec/docker"
)

// Build says how the images of Dockerfile actions are built, and where they are kept.
type Build struct {
	// Registry is the repository that keeps the images, such as `registry.example.com/ci/actions`.
	// Default: none, and nothing is built.
	Registry Repository `yaml:"registry"`
	// PushSecret is a `kubernetes.io/dockerconfigjson` Secret in the job pods' namespace, with
	// which the runner reads and writes that repository. No pod gets it.
	PushSecret string `yaml:"pushSecret" rule:"subdomain"`
	// PullSecret is an image pull Secret for the pods of built actions.
	// Default: none, for nodes or pods that can already pull from the repository.
	PullSecret string `yaml:"pullSecret" rule:"subdomain"`
	// CAFile is a PEM file on the runner with further CA certificates for the registry.
	CAFile string `yaml:"caFile" rule:"path"`
	// PlainHTTP reaches the registry without TLS.
	PlainHTTP bool `yaml:"plainHTTP"`
	// Address is a BuildKit daemon's, as `tcp://HOST:PORT`.
	// Default: none, and the build pod runs its own rootless daemon.
	Address DaemonAddress `yaml:"address"`
	// TLSSecret is a Secret with the `ca.crt`, `tls.crt` and `tls.key` for that address.
	TLSSecret string `yaml:"tlsSecret" rule:"subdomain"`
	// Image is the build pod's image: BuildKit's rootless one, or a copy of it.
	Image string `yaml:"image" rule:"image"`
	// Template is a pod template for the build pod, in which `$job` is BuildKit's container.
	Template *template.Template `yaml:"template"`
	// RebuildEvery is how often an unchanged action is built again, to get its current base image.
	// Default: `off`.
	RebuildEvery time.Duration `yaml:"rebuildEvery" rule:"positiveOrOff"`
	// MaxContext is the maximum size of the files in a build context.
	MaxContext resource.Quantity `yaml:"maxContext" rule:"bytes"`
}

func defaultBuild() Build {
	return Build{Image: "moby/buildkit:v0.35.1-rootless", MaxContext: resource.MustParse("512Mi")}
}

// Repository is an image's name, without a tag or digest.
type Repository string

func (Repository) check(text string) error {
	image, err := docker.ParseImage(text)
	switch {
	case err != nil:
		return fmt.Errorf("%.60q is not a repository: %w", text, err)
	case image.Tag != "" || image.Digest != "" || image.Registry == docker.Hub && !strings.Contains(text, docker.Hub+"/"):
		return fmt.Errorf("%.60q is not a repository: write a host and a path with no tag, as in registry.example.com/ci/actions", text)
	}
	return nil
}

// DaemonAddress is where a BuildKit daemon listens.
type DaemonAddress string

func (DaemonAddress) check(text string) error {
	rest, isTCP := strings.CutPrefix(text, "tcp://")
	if host, port, err := net.SplitHostPort(rest); !isTCP || err != nil || host == "" || port == "" {
		return fmt.Errorf("%.60q is not a BuildKit daemon's address: write it as tcp://buildkitd.ci.svc:1234", text)
	}
	return nil
}
