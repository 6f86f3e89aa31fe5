package promql

import (
	"regexp"

	"github.com/VictoriaMetrics/metricsql"
	"github.com/prometheus/common/model"
)

// Behind returns the part of a recording rule's query that gives the selector's series, and false if the rule records none of them.
// Labels are those that the rule sets. A matcher of another label goes down to each input that passes that label on to the result.
func (s Selector) Behind(rule Query, labels model.LabelSet) (Query, bool) {
	parsed, _ := metricsql.Parse(s.Series()) // a selector that cannot be read again narrows nothing
	var inherited []metricsql.LabelFilter
	if series, ok := parsed.(*metricsql.MetricExpr); ok && len(series.LabelFilterss) == 1 {
		for _, filter := range series.LabelFilterss[0] {
			value, isSet := labels[model.LabelName(filter.Label)]
			if isSet && !filterMatches(filter, string(value)) {
				return Query{}, false
			}
			if !isSet && filter.Label != model.MetricNameLabel {
				inherited = append(inherited, filter)
			}
		}
	}
	outer := Selector{Range: s.Range, Offset: s.Offset, Accumulates: s.Accumulates}
	return Query{text: rule.text, root: metricsql.PushdownBinaryOpFilters(rule.root, inherited), outer: outer}, true
}

func filterMatches(filter metricsql.LabelFilter, value string) bool {
	if !filter.IsRegexp {
		return (filter.Value == value) != filter.IsNegative
	}
	matches, err := regexp.MatchString("^(?s:"+filter.Value+")$", value)
	return err != nil || matches != filter.IsNegative
}

// recordedRate matches the operations in a name of the form level:metric:operations, such as rate5m or sum_rate.
var recordedRate = regexp.MustCompile(`:(\w+_)?(rate|increase)(\d+[smhdw])?(_\w+)?(:\w+)?$`)

// IsNamedAsRate reports whether the series are, by the convention for recording rules' names, a rate of others.
func (s Selector) IsNamedAsRate() bool { return recordedRate.MatchString(s.Name) }
