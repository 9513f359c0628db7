package workflow

import (
	"os"
	"path"
	"strings"

	"github.com/podhook/podhook/workspace/mirror"
)

// The runner joins the arguments of hashFiles() as lines, and passes them to @actions/glob,
// which has no braces or extended globs. The last line that matches a path or one of its
// parents decides.

// maxLines bounds the patterns of one call, each of which may have all others as exceptions.
const maxLines = 500

// maxAnyDirs bounds the ways in which an absolute pattern can match the workspace's path.
const maxAnyDirs = 4

// includesOf returns includes for at least the files that a call hashes. If a pattern is
// not known, they cover only its likely values.
func includesOf(call, workspace string) (includes []mirror.Include, known bool) {
	arguments, _, _ := parseCall(call, hashFiles)
	var lines []string
	for _, argument := range arguments {
		lines = append(lines, strings.Split(evaluate(argument, 0), "\n")...)
	}
	known = len(lines) <= maxLines
	follow := len(lines) > 0 && strings.EqualFold(lines[0], "--follow-symbolic-links")
	if follow {
		lines = lines[1:]
	}
	for _, line := range lines[:min(len(lines), maxLines)] {
		guessed := strings.Contains(line, unknownText)
		if known = known && !guessed; strings.TrimSpace(line) == "" || strings.TrimSpace(line)[0] == '#' {
			continue
		}
		negated := false
		for line = strings.TrimSpace(line); strings.HasPrefix(line, "!"); line = strings.TrimSpace(line[1:]) {
			negated = !negated
		}
		if negated {
			if pattern, ok := exception(line); ok {
				for i := range includes {
					includes[i].Except = append(includes[i].Except, pattern)
				}
			}
			continue
		}
		for _, pattern := range relativePatterns(line, workspace) {
			if !guessed || strings.Trim(pattern, "*/") != "" { // all files are no useful guess
				includes = append(includes, mirror.Include{Pattern: pattern, FollowLinks: follow})
			}
		}
	}
	return includes, known
}

// exception returns a pattern that matches no more than a negated line does.
func exception(line string) (string, bool) {
	if line == "" || strings.ContainsAny(line, "?[\\\x00") || line[0] == '/' || line[0] == '~' {
		return "", false
	}
	pattern := path.Join(names(line)...)
	if strings.HasSuffix(line, "/") || path.Base(line) == "**" { // what is in a directory, but not a file of its name
		pattern = path.Join(pattern, "*")
	}
	return pattern, true
}

// relativePatterns returns patterns that match at least what a line does in the workspace.
func relativePatterns(line, workspace string) []string {
	if rest, ok := strings.CutPrefix(line, workspaceText); ok && (rest == "" || rest[0] == '/') {
		line = "." + rest
	}
	line = strings.ReplaceAll(line, workspaceText, workspace)
	if line == "~" || strings.HasPrefix(line, "~/") {
		line = os.Getenv("HOME") + line[1:]
	}
	if !path.IsAbs(line) {
		return []string{path.Join(names(line)...)}
	}
	if strings.Count(line, "**") > maxAnyDirs {
		return []string{""}
	}
	return below(names(line), strings.Split(strings.Trim(workspace, "/"), "/"))
}

// below returns what can remain of a pattern after it has matched the names of dir.
func below(pattern, dir []string) (rests []string) {
	switch {
	case len(pattern) == 0 || len(dir) == 0:
		return []string{path.Join(pattern...)}
	case pattern[0] == "**":
		return append(below(pattern, dir[1:]), below(pattern[1:], dir)...)
	}
	if matched, _ := path.Match(pattern[0], dir[0]); matched || pattern[0] == dir[0] {
		return below(pattern[1:], dir[1:])
	}
	return nil
}

// names splits a line into names whose only wildcard is "*", and that match at least as much.
func names(line string) (names []string) {
	for name := range strings.SplitSeq(line, "/") {
		if name == unknownText {
			name = "**"
		}
		if name != "" && name != "." && (name != "**" || len(names) == 0 || names[len(names)-1] != "**") {
			names = append(names, widen(strings.ReplaceAll(name, unknownText, "*")))
		}
	}
	return names
}

func widen(name string) string {
	var wide []byte
	for i := 0; i < len(name); i++ {
		c := name[i]
		switch end := strings.LastIndexByte(name, ']'); {
		case c == '\\' && i+1 < len(name):
			i++
			c = name[i]
		case c == '[' && end == i+2 && !strings.ContainsAny(name[i+1:end], `!^\`):
			c, i = name[i+1], end
		case c == '[' && end > i:
			c, i = '*', end
		case c == '?':
			c = '*'
		}
		if name == "**" || c != '*' || len(wide) == 0 || wide[len(wide)-1] != '*' {
			wide = append(wide, c)
		}
	}
	return string(wide)
}
