package prometheus

import (
	"slices"
	"time"

	backend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/promql"
)

const (
	// maxRuleDepth is how many recording rules in a row are followed.
	maxRuleDepth = 4
	// maxInputs is how many selectors an audit may have for one more rule to be followed. Many rules can record one name.
	maxInputs = 20
	// unknownRange stands for the range of a recorded rate whose rule the server does not tell.
	unknownRange = 5 * time.Minute
)

// inputs is what a query reads, both itself and through recording rules.
type inputs struct {
	selectors []promql.Selector
	addends   []string
}

// add takes in a query whose result may be as old as delay. Path has the names of the rules that led to it.
func (in *inputs) add(query promql.Query, rules backend.RecordingRules, delay time.Duration, path []string) {
	for _, addend := range query.Addends() {
		if !slices.Contains(in.addends, addend) {
			in.addends = append(in.addends, addend)
		}
	}
	for _, selector := range query.Selectors() {
		isKnown := in.follow(selector, rules, delay, path)
		if !isKnown && !selector.Sparse && selector.IsNamedAsRate() {
			// What left a gap in the recorded series has most likely left one in its inputs.
			selector.Accumulates = true
			selector.Range += unknownRange
		}
		if selector.Accumulates {
			selector.Range += delay // a low result stands until its rule is next evaluated
		}
		if !slices.Contains(in.selectors, selector) {
			in.selectors = append(in.selectors, selector)
		}
	}
}

// follow takes in the rules that record a selector's series, and reports whether there was one.
func (in *inputs) follow(selector promql.Selector, rules backend.RecordingRules, delay time.Duration, path []string) (isKnown bool) {
	if selector.Sparse || len(path) == maxRuleDepth || slices.Contains(path, selector.Name) {
		return false
	}
	for _, rule := range rules[selector.Name] {
		if len(in.selectors) >= maxInputs {
			break
		}
		query, err := promql.Parse(rule.Query)
		if err != nil {
			continue
		}
		if behind, records := selector.Behind(query, rule.Labels); records {
			in.add(behind, rules, delay+rule.Interval, append(slices.Clip(path), selector.Name))
			isKnown = true
		}
	}
	return isKnown
}
