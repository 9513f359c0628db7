package github

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/podhook/podhook/hook/spec"
	"github.com/podhook/podhook/workspace/workflow"
)

// The runner does not send service names to a hook, but it logs the job message
// (Worker.cs), which has them as keys. That log is not a stable interface and contains
// sensitive data, so nothing from it is kept, even in errors, except the names of services
// and actions, and calls of hashFiles().

const (
	// maxWorkerLog is twice the size at which the runner rotates its log.
	maxWorkerLog  = 16 << 20
	messageMarker = " INFO Worker] Job message:"
	// JSON strings cannot contain newlines, so this matches only a top-level key.
	servicesMarker = "\n  \"jobServiceContainers\":"
)

var errOtherServices = errors.New("the job message in the runner's log describes other services")

// runnerRoots returns candidates for the runner's installation directory, derived from
// the Node.js binary that launched the hook, the externals mount and the work
// directory.
func runnerRoots(ctr *container, getenv func(string) string) []string {
	var roots []string
	node, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", os.Getppid()))
	if root, _, ok := strings.Cut(node, "/externals"); ok {
		roots = append(roots, root)
	}
	if ctr != nil {
		if dir, ok := ctr.sourceOf(externals); ok {
			roots = append(roots, path.Dir(dir))
		}
	}
	if temp := getenv("RUNNER_TEMP"); path.IsAbs(temp) {
		roots = append(roots, path.Join(temp, "../.."))
	}
	return roots
}

// latestJobMessage returns the newest worker log, starting at its last job message.
func latestJobMessage(roots []string) (string, error) {
	for _, root := range roots {
		dir := path.Join(root, "_diag")
		entries, _ := os.ReadDir(dir) // sorted by name, which contains a timestamp
		logs := slices.DeleteFunc(entries, func(e os.DirEntry) bool {
			return !e.Type().IsRegular() || !strings.HasPrefix(e.Name(), "Worker_") || !strings.HasSuffix(e.Name(), "-utc.log")
		})
		// The runner may have rotated the log since it wrote the message.
		for _, log := range slices.Backward(logs[max(len(logs)-2, 0):]) {
			text, _ := readRegular(path.Join(dir, log.Name()), maxWorkerLog)
			if at := strings.LastIndex(text, messageMarker); at >= 0 {
				return text[at:], nil
			}
		}
	}
	return "", errors.New("no job message was found in the runner's _diag/Worker_*.log")
}

// token is a workflow template token as serialized by TemplateTokenJsonConverter.cs:
// one line of indented JSON and the more deeply indented lines that follow it.
//
// Tokens are parsed by indentation only. The runner masks each line of a secret
// wherever it occurs, so a multi-line JSON secret masks every brace in the log.
type token []string

// firstToken returns the token at the start of lines.
func firstToken(lines []string) token {
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	end := 1
	for end < len(lines) && indent(lines[end]) > indent(lines[0]) {
		end++
	}
	return lines[:end]
}

// members returns an object's fields or an array's items, and the lines that close them.
func (t token) members() (members []token) {
	for rest := t[min(1, len(t)):]; len(rest) > 0; {
		member := firstToken(rest)
		members, rest = append(members, member), rest[len(member):]
	}
	return members
}

func (t token) field(name string) token {
	for _, member := range t.members() {
		if key, _, _ := strings.Cut(member[0], ":"); strings.EqualFold(strings.TrimSpace(key), `"`+name+`"`) {
			return member
		}
	}
	return nil
}

// pairs returns a mapping's entries, which have the fields key and value.
func (t token) pairs() []token {
	return slices.DeleteFunc(t.field("map").members(), func(pair token) bool { return len(pair) == 1 })
}

// text returns a field's string value, if it is known. A literal is serialized as a
// plain string if it has no source position, and under "lit" otherwise. Expressions and
// masked values are unknown.
func (t token) text() (text string, known bool) {
	if literal := t.field("lit"); literal != nil {
		t = literal
	}
	if len(t) != 1 || strings.Contains(t[0], workflow.Masked) {
		return "", false
	}
	_, value, _ := strings.Cut(strings.TrimSuffix(t[0], ","), ": ")
	known = strings.HasPrefix(value, `"`) && json.Unmarshal([]byte(value), &text) == nil
	return text, known
}

// declaredService is a service as declared in the workflow.
type declaredService struct {
	// name is empty if it is masked, and image if it is masked or an expression.
	name, image string
}

// declaredServices returns the services in a job message. Like the runner, it omits
// those with an empty image.
func declaredServices(message string) ([]declaredService, error) {
	var pairs []token
	if at := strings.Index(message, servicesMarker); at >= 0 {
		pairs = firstToken(strings.Split(message[at+1:], "\n")).pairs()
	}
	if len(pairs) == 0 {
		return nil, errors.New("the job message in the runner's log does not list them in a format that podhook recognizes")
	}
	var services []declaredService
	for _, pair := range pairs {
		image := pair.field("value")
		for _, setting := range image.pairs() {
			if key, _ := setting.field("key").text(); key == "image" {
				image = setting.field("value")
			}
		}
		name, _ := pair.field("key").text()
		text, known := image.text()
		if text = strings.TrimPrefix(text, "docker://"); text != "" || !known {
			services = append(services, declaredService{name, text})
		}
	}
	return services, nil
}

// matchNames returns the candidate service names for each image in the request. An
// image has several only if an expression evaluated to an empty image and the order
// does not show which one. That is harmless, because all of a job's service names
// resolve to the same address.
func matchNames(declared []declaredService, images []string) ([][]string, error) {
	// fits[w][i] reports whether declared[w:] can have produced images[i:].
	fits := make([][]bool, len(declared)+1)
	produces := func(w, i int) bool {
		return i < len(images) && (declared[w].image == "" || declared[w].image == images[i]) && fits[w+1][i+1]
	}
	dropped := func(w, i int) bool { return declared[w].image == "" && fits[w+1][i] }
	for w := len(declared); w >= 0; w-- {
		fits[w] = make([]bool, len(images)+1)
		for i := range fits[w] {
			if w == len(declared) {
				fits[w][i] = i == len(images)
			} else {
				fits[w][i] = produces(w, i) || dropped(w, i)
			}
		}
	}
	if !fits[0][0] {
		return nil, errOtherServices
	}

	names := make([][]string, len(images))
	reached := map[int]bool{0: true}
	for w, service := range declared {
		next := map[int]bool{}
		for i := range reached {
			if produces(w, i) {
				names[i], next[i+1] = append(names[i], service.name), true
			}
			if dropped(w, i) {
				next[i] = true
			}
		}
		reached = next
	}
	return names, nil
}

// serviceNames returns the candidate names for each service in the request.
func serviceNames(roots []string, services []container) ([][]string, error) {
	message, err := latestJobMessage(roots)
	if err != nil {
		return nil, err
	}
	declared, err := declaredServices(message)
	if err != nil {
		return nil, err
	}
	var images []string
	for _, service := range services {
		images = append(images, service.Image)
	}
	if max(len(declared), len(images)) > spec.MaxServices {
		return nil, errors.New("there are too many")
	}
	return matchNames(declared, images)
}
