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
	// The audit follows no more rules once it has maxInputs selectors. Many rules can record the same name.
	maxInputs = 20
	// unknownRange is the range assumed for a recorded rate whose rule the server does not list.
	unknownRange = 5 * time.Minute
)

// inputs is what a query reads, both itself and through recording rules.
type inputs struct {
	selectors []promql.Selector
	addends   []string
}

// add adds the inputs of a query whose result may be as old as delay. Path names the recording rules that led to the query.
func (in *inputs) add(query promql.Query, rules backend.RecordingRules, delay time.Duration, path []string) {
	for _, addend := range query.Addends() {
		if !slices.Contains(in.addends, addend) {
			in.addends = append(in.addends, addend)
		}
	}
	for _, selector := range query.Selectors() {
		isKnown := in.follow(selector, rules, delay, path)
		if !isKnown && !selector.Sparse && selector.IsNamedAsRate() {
			// An outage that left a gap in the recorded series has most likely left one in its inputs too.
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

// follow adds the inputs of the rules that record a selector's series, and reports whether it found such a rule.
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
