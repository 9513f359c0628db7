package github

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// externals is where the runner expects its Node.js runtimes in the job container.
const externals = "/__e"

// argv returns the step's command. The runner splits the command line at every space
// and leaves the quotes in, so the line is rejoined and parsed.
func (a scriptArgs) argv() []string {
	argv := []string{a.EntryPoint}
	if !a.isJavaScript() {
		return append(argv, splitCommandLine(strings.Join(a.EntryPointArgs, " "))...)
	}
	// Node's own flags are followed by one script path, which the runner has unquoted.
	pieces := a.EntryPointArgs
	for len(pieces) > 0 && strings.HasPrefix(pieces[0], "--") {
		argv, pieces = append(argv, pieces[0]), pieces[1:]
	}
	if script := strings.Join(pieces, " "); path.IsAbs(script) {
		return append(argv, script)
	}
	return append(argv, splitCommandLine(strings.Join(pieces, " "))...)
}

func (a scriptArgs) isJavaScript() bool {
	match, _ := path.Match(externals+"/node*/bin/node", a.EntryPoint)
	return match
}

// splitCommandLine parses line as .NET does when the runner starts Docker: only
// double quotes group, and a backslash is special only in front of one.
func splitCommandLine(line string) []string {
	var (
		args    []string
		arg     strings.Builder
		started bool // arg is an argument even if it stays empty
		quoted  bool
	)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case (c == ' ' || c == '\t') && !quoted:
			if started {
				args = append(args, arg.String())
				arg.Reset()
			}
			started = false
			continue
		case c == '\\':
			rest := strings.TrimLeft(line[i:], `\`)
			count := len(line) - i - len(rest)
			i += count - 1
			if !strings.HasPrefix(rest, `"`) {
				arg.WriteString(strings.Repeat(`\`, count))
				break
			}
			arg.WriteString(strings.Repeat(`\`, count/2))
			if count%2 == 1 {
				arg.WriteByte('"')
				i++
			}
		case c == '"' && quoted && strings.HasPrefix(line[i+1:], `"`):
			arg.WriteByte('"')
			i++
		case c == '"':
			quoted = !quoted
		default:
			arg.WriteByte(c)
		}
		started = true
	}
	if started {
		args = append(args, arg.String())
	}
	return args
}

// actionArgs returns the arguments that Docker would receive.
//
// The runner splits the command line at every space and trims each piece, which loses
// whitespace. Inputs are sent unmodified, so where the line, an argument or a part of one
// matches an input's value, the original is restored from that input.
func (c container) actionArgs() []string {
	line := strings.Join(c.EntryPointArgs, " ")
	if whole := c.Environment["INPUT_ARGS"]; collapseSpaces(whole) == line {
		return splitCommandLine(whole)
	}
	originals := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Environment)) {
		quoted := `"` + strings.ReplaceAll(c.Environment[name], `"`, `\"`) + `"`
		sent, original := splitCommandLine(collapseSpaces(quoted)), splitCommandLine(quoted)
		if strings.HasPrefix(name, "INPUT_") && len(sent) == 1 && len(original) == 1 && !slices.Contains(originals[sent[0]], original[0]) {
			originals[sent[0]] = append(originals[sent[0]], original[0])
		}
	}
	// The longest match wins. One that several inputs share stays as it is, and a single
	// word is too likely to be a coincidence.
	var pairs []string
	for _, sent := range slices.SortedFunc(maps.Keys(originals), func(a, b string) int { return len(b) - len(a) }) {
		if found := originals[sent]; len(found) > 1 {
			pairs = append(pairs, sent, sent)
		} else if strings.Contains(strings.TrimSpace(sent), " ") {
			pairs = append(pairs, sent, found[0])
		}
	}
	restorer, args := strings.NewReplacer(pairs...), splitCommandLine(line)
	for i, arg := range args {
		if found := originals[arg]; len(found) == 1 {
			args[i] = found[0]
		} else {
			args[i] = restorer.Replace(arg)
		}
	}
	return args
}

// collapseSpaces reproduces how the runner alters a container's command line before it
// sends it to the hook.
func collapseSpaces(line string) string {
	var pieces []string
	for piece := range strings.SplitSeq(line, " ") {
		if piece = strings.TrimSpace(piece); piece != "" {
			pieces = append(pieces, piece)
		}
	}
	return strings.Join(pieces, " ")
}
