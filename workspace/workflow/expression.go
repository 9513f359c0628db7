package workflow

import (
	"strconv"
	"strings"
)

// hashFiles is in lower case. Names in expressions are case-insensitive.
const hashFiles = "hashfiles"

// FindCalls returns the text of each call of hashFiles() in an expression.
func FindCalls(expression string) (calls []string) {
	quoted := false
	for i := 0; i < len(expression); i++ {
		if quoted = quoted != (expression[i] == '\''); quoted || expression[i]|0x20 != hashFiles[0] {
			continue
		}
		if _, end, ok := parseCall(expression[i:], hashFiles); ok {
			calls = append(calls, expression[i:i+end])
			i += end - 1
		}
	}
	return calls
}

// embeddedCalls is FindCalls for text that has expressions between "${{" and "}}".
func embeddedCalls(text string) (calls []string) {
	for {
		_, rest, found := strings.Cut(text, "${{")
		if !found {
			return calls
		}
		end := 0
		for quoted := false; end < len(rest) && (quoted || !strings.HasPrefix(rest[end:], "}}")); end++ {
			quoted = quoted != (rest[end] == '\'')
		}
		calls, text = append(calls, FindCalls(rest[:end])...), rest[end:]
	}
}

// parseCall returns the arguments and the length of the call of function with which text begins.
// A call that is not closed takes all of text, and has an empty last argument.
func parseCall(text, function string) (arguments []string, end int, ok bool) {
	if len(text) < len(function) || !strings.EqualFold(text[:len(function)], function) {
		return nil, 0, false
	}
	rest, ok := strings.CutPrefix(strings.TrimLeft(text[len(function):], " \t\r\n"), "(")
	if !ok {
		return nil, 0, false
	}
	start, depth, quoted := len(text)-len(rest), 0, false
	for i := start; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\'':
			quoted = !quoted
		case quoted:
		case c == '(' || c == '[':
			depth++
		case depth > 0 && (c == ')' || c == ']'):
			depth--
		case depth == 0 && (c == ',' || c == ')'):
			if arguments, start = append(arguments, strings.TrimSpace(text[start:i])), i+1; c == ')' {
				return arguments, i + 1, true
			}
		}
	}
	return append(arguments, ""), len(text), true
}

// These stand for parts of an evaluated argument. No path has a NUL byte.
const (
	unknownText   = "\x00?"
	workspaceText = "\x00w"
)

// maxNesting bounds calls of format() within each other.
const maxNesting = 3

// evaluate returns as much of an argument's value as does not depend on the job's contexts.
func evaluate(argument string, depth int) string {
	if inner, ok := strings.CutPrefix(argument, "'"); ok && strings.HasSuffix(inner, "'") {
		if inner = inner[:len(inner)-1]; !strings.Contains(strings.ReplaceAll(inner, "''", ""), "'") {
			return strings.NewReplacer("''", "'", Masked, unknownText).Replace(inner)
		}
	}
	if strings.EqualFold(argument, "github.workspace") {
		return workspaceText
	}
	arguments, end, ok := parseCall(argument, "format")
	if !ok || end < len(argument) || depth == maxNesting {
		return unknownText
	}
	pairs := []string{"{{", "{", "}}", "}"}
	layout, longest := evaluate(arguments[0], depth+1), 0
	for i, value := range arguments[1:] {
		value = evaluate(value, depth+1)
		pairs, longest = append(pairs, "{"+strconv.Itoa(i)+"}", value), max(longest, len(value))
	}
	if strings.Count(layout, "{")*longest > maxPatternBytes {
		return unknownText
	}
	return strings.NewReplacer(pairs...).Replace(layout)
}
