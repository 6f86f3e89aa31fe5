package lint

import (
	"regexp"
	"slices"
	"strings"

	"hpad/internal/text"
)

var plainSigns = map[string]string{"×": "*", "÷": "/", "≥": ">=", "≤": "<=", "≠": "!=", "＝": "=", "，": ",", "（": "(", "）": ")"}

// encoding finds garbled letters, in names and in strings.
func (c *checker) encoding() {
	for i, t := range c.tokens {
		// A garbled letter can end a word and go on as a stray character.
		searched, report := t.text, c.suspect
		if t.kind == word && c.at(i+1).kind == stray {
			searched, report = c.text[t.offset:], c.fail
		}
		if at, advice := text.FindGarbled(searched); 0 <= at && at < len(t.text) {
			report(t.offset+at, "this is %s", advice)
		}
	}
}

func (c *checker) characters() {
	if len(c.tokens) == 0 {
		c.fail(noOffset, "has no expression: write one, or leave the query out")
	}
	for _, t := range c.tokens {
		switch {
		// VictoriaMetrics takes these for the query's step, which hpad does not set.
		case t.text == "$__interval" || t.text == "$__rate_interval":
			c.fail(t.offset, "%s is Grafana's, and hpad does not fill it in: write a duration, such as 1m", t.text)
		case t.kind == placeholder:
			c.fail(t.offset, "%.64s is a placeholder, and hpad fills in none: write its value", t.text)
		case t.kind == stray:
			c.strayCharacter(t)
		}
	}
}

func (c *checker) strayCharacter(t token) {
	isQuote := strings.ContainsAny(t.text, "\"'`")
	// The string may have been closed by a curly quote.
	switch at, advice := text.FindPasted(c.text[t.offset:]); {
	case at == 0, at > 0 && isQuote:
		c.fail(t.offset+at, "this is %s", advice)
	case isQuote:
		c.fail(t.offset, "this %s is never closed: a quote is missing here or before", t.text)
	case t.text == `\`:
		c.fail(t.offset, "this backslash is left over from JSON or a shell: remove it")
	case plainSigns[t.text] != "":
		c.fail(t.offset, "%s is not PromQL: write %s", t.text, plainSigns[t.text])
	default:
		c.fail(t.offset, "%q is not PromQL outside a string: remove it", t.text)
	}
}

func (c *checker) brackets() {
	var open []token
	for _, t := range c.tokens {
		switch {
		case t.is("(", "[", "{"):
			open = append(open, t)
		case !t.is(")", "]", "}"):
		case len(open) == 0:
			c.fail(t.offset, "this %s closes nothing: remove it, or add the bracket that opens it", t.text)
		case t.text != closers[t.within]:
			c.fail(t.offset, "this %s comes while a %s is open: add a %s", t.text, t.within, closers[t.within])
		default:
			open = open[:len(open)-1]
		}
	}
	if len(open) > 0 {
		last := open[len(open)-1]
		c.fail(last.offset, "this %s is never closed: add a %s", last.text, closers[last.text])
	}
}

var (
	binaryOperators = []string{"+", "-", "*", "/", "%", "^", "==", "!=", "<", ">", "<=", ">="}
	// foreignOperators maps the operators of other languages to those of PromQL.
	foreignOperators = map[string]string{"=": "==", "===": "==", "!==": "!=", "<>": "!=", "=>": ">=", "=<": "<=", "&&": "and", "||": "or"}
)

// operators checks those outside a selector's braces.
func (c *checker) operators() {
	for i, t := range c.tokens {
		next := c.at(i + 1)
		switch {
		case t.kind != symbol, t.within == "{", t.is("=") && c.hasTemplates:
		case foreignOperators[t.text] != "":
			c.fail(t.offset, "%s is no operator here: write %s, or put a label's condition in {braces}", t.text, foreignOperators[t.text])
		case t.is("=~", "!~"):
			c.fail(t.offset, "%s applies only to a label: put it in {braces} after the series' name", t.text)
		// MetricsQL has group_left(*).
		case t.is(binaryOperators...) && (next.kind == 0 || next.is(")", ",")) && !c.at(i-1).is("("):
			c.fail(t.offset, "this %s has nothing on its right: add that, or remove it", t.text)
		}
	}
}

// hyphens finds a name such as jobs-waiting. It passes over mem_total-mem_free, since each half of that looks like a whole name.
func (c *checker) hyphens() {
	for i, t := range c.tokens {
		left, right := c.at(i-1), c.at(i+1)
		switch {
		case !t.is("-") || left.kind != word || right.kind != word || left.offset+len(left.text)+1 != right.offset:
		case c.hasTemplates || c.isCall(i+1) || slices.Contains(keywords, left.lower()):
		case !strings.ContainsAny(left.text, "_:") || !strings.ContainsAny(right.text, "_:"):
			c.suspect(t.offset, "this - subtracts %.64s from %.64s: in a name write _ as Prometheus stores it, and to subtract put spaces around it", right.text, left.text)
		}
	}
}

var (
	// Both patterns accept the forms of every dialect: 1_000, 0x1f, and MetricsQL's 2Ki, 1.5h and 5i.
	validNumber   = regexp.MustCompile(`^(?i:0x[\da-f_.p]+|0[ob][\d_]+|[\d_]*\.?[\d_]*(?:e[-+]?[\d_]+)?(?:[kmgt]i?b?)?)$`)
	validDuration = regexp.MustCompile(`^(?i:(?:\d*\.?\d*(?:ms|[smhdwyi]))+)$`)
)

const durationAdvice = "write a duration such as 30s, 5m or 1h30m"

// numbers checks each number and duration, and that a range has one.
func (c *checker) numbers() {
	for i, t := range c.tokens {
		next := c.at(i + 1)
		inRange := t.within == "["
		switch {
		case t.is("[") && next.is("]"):
			c.fail(t.offset, "this range is empty: %s", durationAdvice)
		case t.kind == word && inRange && !c.hasTemplates && !c.isCall(i):
			c.fail(t.offset, "%.64q is not a range: %s, with no space", t.text, durationAdvice)
		case t.kind != number:
		case !validNumber.MatchString(t.text) && !validDuration.MatchString(t.text):
			c.fail(t.offset, "%.64q is neither a number nor a duration: %s", t.text, durationAdvice)
		case inRange && strings.ContainsAny(t.text, "SMHDWY"):
			c.suspect(t.offset, "Prometheus takes no capitals in a duration, and M is not minutes anywhere: write %.64s", t.lower())
		}
	}
}

// result finds a query whose value is of a kind that no metric can have.
func (c *checker) result() {
	tokens := c.tokens
	top := outermost(tokens)
	if len(top) == 2 && top[0].is("(") {
		tokens = tokens[1 : len(tokens)-1]
		top = outermost(tokens)
	}
	if len(tokens) == 1 && tokens[0].kind == quoted {
		c.fail(noOffset, "is a string, and a metric needs a number: remove the quotes around the whole query")
	}
	isOperator := func(t token) bool { return t.is(binaryOperators...) || slices.Contains(wordOperators, t.lower()) }
	if i := slices.IndexFunc(top, func(t token) bool { return t.is("[") }); i >= 0 && !slices.ContainsFunc(top, isOperator) {
		c.fail(top[i].offset, "this range makes the result a list of samples, and a metric needs one: put it inside a function such as rate() or avg_over_time()")
	}
}

var wordOperators = []string{"and", "or", "unless", "atan2", "default", "if", "ifnot"}

// outermost returns the tokens that are inside no bracket, with the outer brackets themselves.
func outermost(tokens []token) (top []token) {
	depth := 0
	for _, t := range tokens {
		if t.is(")", "]", "}") {
			depth--
		}
		if depth == 0 {
			top = append(top, t)
		}
		if t.is("(", "[", "{") {
			depth++
		}
	}
	return top
}
