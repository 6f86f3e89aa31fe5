package lint

import (
	"regexp"
	"slices"
	"strings"
)

type kind int

const (
	blank kind = iota + 1
	quoted
	placeholder
	number
	word
	symbol
	// stray is a character that starts no token.
	stray
)

type token struct {
	kind   kind
	text   string
	offset int
	// within is the innermost bracket that is open before the token, if any.
	within string
}

func (t token) is(symbols ...string) bool {
	return t.kind == symbol && slices.Contains(symbols, t.text)
}

func (t token) lower() string { return strings.ToLower(t.text) }

// placeholders matches those of Grafana, the shell, Helm and the Prometheus Adapter.
const placeholders = `\$\{[^}]*\}|\$\w+|\[\[\w+\]\]|\{\{.*?\}\}|<<.*?>>`

// patterns are tried in order. MetricsQL allows any letter, a dot and an escaped character in a word.
var patterns = []struct {
	kind    kind
	pattern *regexp.Regexp
}{
	{blank, regexp.MustCompile(`^(?:[ \t\n\v\f\r]+|#.*)`)},
	{quoted, regexp.MustCompile(`^(?s:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`)")},
	{placeholder, regexp.MustCompile(`^(?:` + placeholders + `)`)},
	{number, regexp.MustCompile(`^\.?\d(?:[eE][-+]\d|[\w.])*`)},
	{word, regexp.MustCompile(`^(?:[\pL_:]|\\[^"'])(?:[\pL\w:.]|\\[^"'])*`)},
	{symbol, regexp.MustCompile(`^(?:[=!~]+|[<>]=|=[<>]|<>|&&|\|\||[<>{\[])`)},
	{stray, regexp.MustCompile(`^(?s:.)`)},
}

var closers = map[string]string{"(": ")", "[": "]", "{": "}"}

// tokenize leaves out spaces and comments. It stops at a stray character, since the query then fails whatever follows.
func tokenize(text string) (tokens []token) {
	open := []string{""}
	for offset := 0; offset < len(text); {
		t := token{offset: offset, within: open[len(open)-1]}
		t.kind, t.text = firstToken(text[offset:], t.within)
		offset += len(t.text)
		switch {
		case t.kind == blank:
			continue
		case t.kind == stray:
			return append(tokens, t)
		case t.is("(", "[", "{"):
			open = append(open, t.text)
		case t.is(closers[t.within]):
			open = open[:len(open)-1]
		}
		tokens = append(tokens, t)
	}
	return tokens
}

func firstToken(text, within string) (kind, string) {
	// In a subquery's range, a colon starts no word.
	if within == "[" && text[0] == ':' {
		return symbol, ":"
	}
	if strings.ContainsRune("()]}+-*/%^@,", rune(text[0])) {
		return symbol, text[:1]
	}
	// Looking for the end of each of many unclosed placeholders would take time by the square of the length.
	const longestPlaceholder = 100
	for _, p := range patterns {
		searched := text
		if p.kind == placeholder {
			searched = text[:min(len(text), longestPlaceholder)]
		}
		if match := p.pattern.FindString(searched); match != "" {
			return p.kind, match
		}
	}
	panic("the last pattern matches any character")
}
