package config

import (
	"fmt"
	"slices"
)

// Transport is how the hook reaches the agent.
type Transport string

// The transports.
const (
	AutoTransport Transport = "auto"
	Exec          Transport = "exec"
	Direct        Transport = "direct"
)

func (Transport) check(text string) error {
	if !slices.Contains([]Transport{AutoTransport, Exec, Direct}, Transport(text)) {
		return fmt.Errorf("%.60q is not a transport: use auto, exec or direct", text)
	}
	return nil
}
