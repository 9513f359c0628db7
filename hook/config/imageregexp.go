package config

import (
	"regexp"
	"strings"
)

// Regexps returns an anchored regular expression for each pattern, which matches prefix
// and then a normalized reference. Unlike Match they also accept a matching tag that a
// digest follows, since BuildKit adds the digest to each reference that it has resolved.
func (patterns ImagePatterns) Regexps(prefix string) (expressions []string) {
	for _, pattern := range patterns {
		name, version := splitPattern(pattern)
		expression := "^" + regexp.QuoteMeta(prefix) + "(?i:" + globRegexp(name) + ")"
		switch {
		case version == "*":
			expression += "([:@][^/]*)?"
		case version[0] == '@':
			expression += "(:[^/@]*)?" + globRegexp(version)
		default:
			expression += globRegexp(version) + "(@[^/]*)?"
		}
		expressions = append(expressions, expression+"$")
	}
	return expressions
}

// globRegexp translates a valid doublestar pattern.
func globRegexp(glob string) string {
	var out strings.Builder
	for i, braces := 0, 0; i < len(glob); i++ {
		rest, startsElement := glob[i:], i == 0 || glob[i-1] == '/'
		// Only in a host or a digest may a wildcard match a colon, or a tag could pass for a name's end.
		char := "[^/:@]"
		if glob[0] == '@' || i < strings.IndexByte(glob, '/') {
			char = "[^/@]"
		}
		switch c := glob[i]; {
		case startsElement && strings.HasPrefix(rest, "**/"):
			out.WriteString("([^@]*/)?")
			i += 2
		case rest == "/**":
			return out.String() + "(/[^:@]*)?"
		case startsElement && rest == "**":
			return out.String() + "([^@]*/)?[^/:@]*"
		case c == '*':
			out.WriteString(char + "*")
		case c == '?':
			out.WriteString(char)
		case c == '[':
			class, _, _ := strings.Cut(rest, "]")
			out.WriteString(strings.Replace(class, "[!", "[^", 1) + "]")
			i += len(class)
		case c == '{':
			out.WriteString("(")
			braces++
		case c == ',' && braces > 0:
			out.WriteString("|")
		case c == '}' && braces > 0:
			out.WriteString(")")
			braces--
		case c == '\\':
			i++
			fallthrough
		default:
			out.WriteString(regexp.QuoteMeta(glob[i : i+1]))
		}
	}
	return out.String()
}
