// Package lint finds the slips that people make in a query.
//
// Prometheus, VictoriaMetrics, Mimir and Thanos each have a grammar of their own, and keep extending it. So a slip is marked
// NeverWorks only if it breaks a rule that all of them share. A query that hpad merely cannot parse is only suspect.
package lint

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/prometheus/common/model"

	"hpad/internal/tree"
)

// MaxSize is the longest query that is checked, and the longest that VictoriaMetrics takes by default.
const MaxSize = 16 << 10

// Query returns the first slip that can never work, or else the first that is suspect.
// If the query must give a value for each replica, replicaLabels are the labels that may name one.
func Query(text string, replicaLabels ...model.LabelName) (slip tree.Slip, found bool) {
	if len(text) > MaxSize {
		return tree.Slip{Message: fmt.Sprintf("was not checked, since it is longer than the limit of %d KiB", MaxSize>>10)}, true
	}
	c := checker{text: text, tokens: tokenize(text), replicaLabels: replicaLabels}
	c.hasTemplates = c.calls("with") > 0
	for _, check := range []func(){c.encoding, c.characters, c.brackets, c.matchers, c.operators, c.hyphens, c.numbers, c.functions, c.result, c.grammar} {
		check()
		if c.slip.NeverWorks {
			break
		}
	}
	return c.slip, c.slip.Message != ""
}

// checker holds one query. Each check may assume that the earlier ones found no slip that can never work.
type checker struct {
	text          string
	tokens        []token
	replicaLabels []model.LabelName
	// hasTemplates is set for MetricsQL's WITH, after which any word may be a value, a range or a function.
	hasTemplates bool
	slip         tree.Slip
}

// at returns the token at an index, or an empty token for an index past either end.
func (c *checker) at(i int) token {
	if i < 0 || i >= len(c.tokens) {
		return token{offset: len(c.text)}
	}
	return c.tokens[i]
}

func (c *checker) isCall(i int) bool { return c.at(i).kind == word && c.at(i+1).is("(") }

func (c *checker) calls(functions ...string) (count int) {
	for i, t := range c.tokens {
		if c.isCall(i) && slices.Contains(functions, t.lower()) {
			count++
		}
	}
	return count
}

func (c *checker) fail(offset int, format string, args ...any) {
	if !c.slip.NeverWorks {
		c.slip = tree.Slip{Message: c.place(offset) + fmt.Sprintf(format, args...), NeverWorks: true}
	}
}

func (c *checker) suspect(offset int, format string, args ...any) {
	if c.slip.Message == "" {
		c.slip.Message = c.place(offset) + fmt.Sprintf(format, args...)
	}
}

// noOffset marks a slip that concerns the whole query.
const noOffset = -1

func (c *checker) place(offset int) string {
	if offset == noOffset {
		return ""
	}
	return fmt.Sprintf("at character %d, ", utf8.RuneCountInString(c.text[:offset])+1)
}
