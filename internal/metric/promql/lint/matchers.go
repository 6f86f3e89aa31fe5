package lint

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"hpad/internal/text"
)

var foreignMatchers = map[string]string{"==": "=", "===": "=", "!==": "!=", "<>": "!=", "~": "=~", "~=": "=~", "==~": "=~", "!=~": "!~", "=!": "!="}

// matchers checks what is between a selector's braces.
func (c *checker) matchers() {
	for i, t := range c.tokens {
		next := c.at(i + 1)
		switch {
		case t.within != "{":
		case t.is("=", "!=", "=~", "!~"):
			c.matcherValue(t, next, c.at(i+2))
		case t.kind == symbol && foreignMatchers[t.text] != "":
			c.fail(t.offset, "%s does not match a label: write %s", t.text, foreignMatchers[t.text])
		case t.is("<", ">", "<=", ">="):
			c.fail(t.offset, "a label is matched only with =, !=, =~ or !~: compare the value after the braces")
		case t.is("-", "/") && c.at(i-1).kind == word:
			c.fail(t.offset, "a label's name has no %s: write _ as Prometheus stores it, or put the name in quotes", t.text)
		case t.kind == word && next.kind == quoted && t.lower() != "or" && t.lower() != "and":
			c.fail(t.offset, `the label has no operator: write %.64s=%.64s`, strings.TrimSuffix(t.text, ":"), next.text)
		case t.kind == quoted && (next.kind == word || next.is("&&", "||")) && next.lower() != "or":
			c.fail(next.offset, "a comma must come between two labels, and nothing else")
		}
	}
}

func (c *checker) matcherValue(operator, value, after token) {
	if value.kind != quoted {
		if !c.hasTemplates {
			c.fail(value.offset, `a label's value must be in quotes, as in job%s"api"`, operator.text)
		}
		return
	}
	if at, advice := text.FindPasted(value.text); at >= 0 {
		c.suspect(value.offset+at, "the label's value has %s", advice)
	}
	isPattern := operator.is("=~", "!~")
	// In a pattern $ is the end, so that nothing can follow it.
	if found := quotedPlaceholder.FindStringSubmatch(value.text); found != nil {
		report := c.suspect
		if isPattern && found[1][0] == '$' && !strings.Contains(value.text, `\Q`) {
			report = c.fail
		}
		report(value.offset, "%.64s looks like a placeholder, and hpad fills in none: write its value", found[1])
	}
	content, ok := unquote(value.text)
	switch {
	case !ok:
		c.fail(value.offset, "this string has an unknown escape or a line break: double each backslash, or put the string in `backticks`")
	// MetricsQL joins strings with +.
	case isPattern && !after.is("+"):
		c.pattern(value, content)
	case !isPattern && (strings.Contains(content, ".*") || strings.Contains(content, ".+")):
		c.suspect(operator.offset, "%s takes the value letter for letter: for a regular expression write %c~", operator.text, operator.text[0])
	}
}

// quotedPlaceholder passes over a $ that is escaped, or that is in a class of characters.
var quotedPlaceholder = regexp.MustCompile(`^(?:[^\\\[]|\\+[^\\]|\[[^\]]*\])*?(` + placeholders + `)`)

var flagsWithFolding = regexp.MustCompile(`\(\?[msU-]*i[imsU-]*`)

func (c *checker) pattern(value token, pattern string) {
	// Unicode's classes, and folding the case of a wide class, take the parser up to a millisecond each.
	if strings.Contains(strings.ToLower(pattern), `\p`) {
		return
	}
	_, err := syntax.Parse(flagsWithFolding.ReplaceAllString(pattern, "(?s"), syntax.Perl)
	if failure, ok := errors.AsType[*syntax.Error](err); ok {
		fix := "it must be RE2, where a plain ( [ * + or ? needs two backslashes before it"
		switch {
		case strings.HasPrefix(pattern, "*"):
			fix = "write .* for any text"
		case strings.Contains(pattern, "(?!"):
			fix = "RE2 cannot look ahead, so leave values out with !~"
		}
		c.fail(value.offset, "the regular expression is wrong (%s: %.64s): %s", failure.Code, failure.Expr, fix)
	}
}

// unquote reads a string in any of PromQL's three quotes.
func unquote(literal string) (string, bool) {
	quote := literal[0]
	rest := literal[1 : len(literal)-1]
	if quote == '`' {
		return rest, true
	}
	var content strings.Builder
	for rest != "" {
		r, _, tail, err := strconv.UnquoteChar(rest, quote)
		if err != nil || rest[0] == '\n' {
			return "", false
		}
		content.WriteRune(r)
		rest = tail
	}
	return content.String(), true
}
