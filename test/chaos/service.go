package chaos

import (
	"github.com/podhook/podhook/test/images"
	"github.com/podhook/podhook/test/runner"
)

// A job's service keeps the journal, so a step that cannot reach it fails. That also gives
// container actions, whose pods share no file with the job's, a journal.
const (
	serviceName = "journal"
	journalPort = "7000"
	// echoPort returns what it is sent.
	echoPort = "7001"

	serviceScript = `#!/bin/sh
trap 'exit 0' TERM
: > ` + journalFile + `
nc -ll -p ` + echoPort + ` -e cat &
nc -ll -p ` + journalPort + ` -e sh -c 'read -r line && echo "$line" >> ` + journalFile + ` && echo' &
wait
`
	noteInService = `note() { bash -c 'exec 3<>/dev/tcp/` + serviceName + `/` + journalPort + ` && echo "$0" >&3 && read -r <&3' "$1"; }`
)

func serviceImage() images.Image {
	image := images.Busybox().With(images.Text("/serve", serviceScript).Mode(0o755))
	image.Name, image.Cmd = "chaos-service", []string{"/serve"}
	return image
}

func githubService(image string, ports ...string) []runner.Service {
	const health = `--health-cmd "nc 127.0.0.1 ` + journalPort + ` </dev/null && nc 127.0.0.1 ` + echoPort + ` </dev/null" --health-interval 1s --health-retries 100`
	return []runner.Service{{Name: serviceName, Container: runner.Container{Image: image, Ports: ports, Options: health}}}
}
