package config

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/podhook/podhook/hook/config/yamldoc"
)

// Load returns the settings from the file at path, overridden by the environment. An
// empty path means the file that PathVariable names, if any. The error lists every
// problem, each with its file, line and key.
func Load(path string, getenv func(string) string) (*Config, error) {
	return LoadWith(yamldoc.ReadFile, path, getenv)
}

// LoadWith is Load with a custom function to read the file.
func LoadWith(read func(path string) ([]byte, error), path string, getenv func(string) string) (*Config, error) {
	c := Default()
	file := &yamldoc.Report{File: cmp.Or(path, getenv(PathVariable))}
	var data []byte
	if file.File != "" {
		var err error
		if data, err = read(file.File); err != nil {
			return nil, fmt.Errorf("read the configuration: %w; check --config or %s, and that the file is mounted there", err, PathVariable)
		}
	}
	d := c.readFile(file, data)
	environment := &yamldoc.Report{File: "environment"}
	c.readEnvironment(environment, getenv)
	c.readProfiles(d)
	d.checkPoolNames(c.Pools)
	if problems := append(file.Problems(), environment.Problems()...); len(problems) > 0 {
		return nil, fmt.Errorf("invalid configuration: %w", problems)
	}
	return c, nil
}

// readFile reads all but the profiles, which the decoder keeps for readProfiles.
func (c *Config) readFile(report *yamldoc.Report, data []byte) *decoder {
	d := &decoder{report: report, lines: map[string]int{}, poolNames: map[string]string{}}
	if root := yamldoc.Parse(report, data); root != nil && checkVersion(report, root) {
		d.section(root, reflect.ValueOf(c).Elem(), "")
		c.check(d, "")
	}
	return d
}

// checkVersion reports whether the rest of the file should be decoded. A file of a
// newer version is not, so that its new keys are not reported as unknown.
func checkVersion(report *yamldoc.Report, root *yaml.Node) bool {
	node := yamldoc.Field(root, "version")
	if node == nil {
		if len(root.Content) > 0 && root.Kind == yaml.MappingNode {
			report.Addf(root.Line, "version", `missing: start the file with "version: %d"`, Version)
		}
		return true
	}
	version, err := strconv.Atoi(node.Value)
	if err == nil && version > Version {
		report.Addf(node.Line, "version", "this podhook reads version %d, and the file is of version %d: upgrade podhook", Version, version)
		return false
	}
	if err == nil && version < 1 {
		report.Addf(node.Line, "version", `there is no version %d: write "version: %d"`, version, Version)
	}
	return true
}

// check validates the rules that span several keys, for the profile at the key parent.
func (p *Profile) check(d *decoder, parent string) {
	p.choosePoolOrClass(d, parent)
	p.checkIdentity(d, parent)
	p.checkShell(d, parent)
	class := yamldoc.Join(parent, "workspace.copy.volume.storageClass")
	size := yamldoc.Join(parent, "workspace.copy.volume.size")
	switch volume := p.Workspace.Copy.Volume; {
	case volume.StorageClass == "" || !volume.Size.IsZero():
	case d.lines[size] == 0 && d.lines[class] > 0:
		d.report.Addf(d.lines[class], class, "a PVC needs a size: set %s too", size)
	case d.lines[size] > 0 && !d.report.Has(size):
		d.report.Addf(d.lines[size], size, `a PVC needs a size above 0: for an emptyDir, set %s to ""`, class)
	}
	if t := p.Timeouts; t.HeartbeatDeadline <= t.Heartbeat {
		key := yamldoc.Join(parent, "timeouts.heartbeatDeadline")
		if d.lines[key] == 0 {
			key = yamldoc.Join(parent, "timeouts.heartbeat")
		}
		d.report.Addf(d.lines[key], key, "heartbeatDeadline (%s) must be longer than heartbeat (%s)", t.HeartbeatDeadline, t.Heartbeat)
	}
}
