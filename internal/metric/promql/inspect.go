package promql

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/VictoriaMetrics/metricsql"
	"github.com/prometheus/common/model"
)

// Lookback is how long Prometheus goes on returning a series' last sample, unless it is told that the series has ended.
const Lookback = 5 * time.Minute

// longestSmoothing is the longest range of a gauge that is taken to be about the present load.
const longestSmoothing = 15 * time.Minute

// These lists group functions by what they do with the samples of their range.
var (
	// These count over the range, so that a stretch without samples lowers them.
	counterFunctions = []string{"rate", "increase", "delta", "changes", "resets"}
	summingFunctions = []string{"sum_over_time", "count_over_time"}
	// These pick one sample, which with a long range is meant to be an old one.
	pickingFunctions = []string{"last_over_time", "max_over_time", "min_over_time", "present_over_time", "absent_over_time"}
	// With these, one low sample is the result for as long as the range has it.
	holdingFunctions = []string{"last_over_time", "min_over_time"}
	// These are negative whenever a gauge falls.
	slopeFunctions = []string{"deriv", "delta", "idelta", "predict_linear"}
)

// Query is a parsed query.
type Query struct {
	text string
	root metricsql.Expr
	// outer is set only for a recording rule's query. It holds the range and offset with which the rule's result is read.
	outer Selector
}

// Parse reads PromQL, and VictoriaMetrics' dialect of it.
func Parse(text string) (Query, error) {
	root, err := metricsql.Parse(disguiseCalls(text))
	return Query{text: text, root: root}, err
}

// Selector is one place where a query reads current samples of some series.
type Selector struct {
	// Name is empty if the series may have several.
	Name string
	// Range is how far back the query reads, and 0 for only the latest sample.
	Range  time.Duration
	Offset time.Duration
	// Accumulates is set if the result is low while the range has a gap, as that of rate() is.
	Accumulates bool
	// Sparse is set if one sample can decide the result for a range longer than the lookback, so that samples may be as rare as that.
	Sparse bool

	matchers string
}

// Series returns a selector for the same series, narrowed by any further matchers.
func (s Selector) Series(more ...Matcher) string {
	matchers := s.matchers
	if len(more) > 0 {
		matchers = strings.TrimPrefix(matchers+","+Matchers(more).String(), ",")
	}
	if matchers == "" {
		return s.Name
	}
	if IsPlainName(s.Name) {
		return s.Name + "{" + matchers + "}"
	}
	return "{" + matchers + "}"
}

// String names the selector in messages. It leaves out the matchers where it can, since those of an adapter rule list every replica.
func (s Selector) String() string { return cmp.Or(s.Name, s.Series()) }

// Selectors lists each of the query's selectors once. It leaves out those that read the past on purpose, with @, a long offset or a long range.
func (q Query) Selectors() []Selector {
	var found []Selector
	for _, selector := range selectorsIn(q.root, q.outer, "") {
		if selector.Offset >= 0 && selector.Offset < Lookback && !slices.Contains(found, selector) {
			found = append(found, selector)
		}
	}
	return found
}

// selectorsIn descends an expression. Outer has what the enclosing expressions add, and function names the one that takes this as its argument.
func selectorsIn(expr metricsql.Expr, outer Selector, function string) []Selector {
	var operands []metricsql.Expr
	switch e := expr.(type) {
	case *metricsql.MetricExpr:
		if len(e.LabelFilterss) != 1 {
			return nil
		}
		outer.Name, outer.matchers = formatFilters(e.LabelFilterss[0])
		return []Selector{outer}
	case *metricsql.RollupExpr:
		inner, isPresent := outer.within(e, function)
		if !isPresent {
			return nil
		}
		return selectorsIn(e.Expr, inner, "")
	case *metricsql.FuncExpr:
		operands = e.Args
		function = e.Name
	case *metricsql.AggrFuncExpr:
		operands = e.Args
	case *metricsql.BinaryOpExpr:
		operands = []metricsql.Expr{e.Left, e.Right}
	}
	var found []Selector
	for _, operand := range operands {
		found = append(found, selectorsIn(operand, outer, function)...)
	}
	return found
}

// within adds a range or an offset that the function is applied to, and reports whether that is still about the present.
func (s Selector) within(rollup *metricsql.RollupExpr, function string) (Selector, bool) {
	window := time.Duration(rollup.Window.Duration(0)) * time.Millisecond
	s.Offset += time.Duration(rollup.Offset.Duration(0)) * time.Millisecond
	isPicking := slices.Contains(pickingFunctions, function)
	switch {
	case rollup.At != nil:
		return s, false
	case slices.Contains(counterFunctions, function):
		s.Accumulates = window > 0
	case isPicking && rollup.ForSubquery():
		return s, true // the subquery's latest step is about the present
	case slices.Contains(holdingFunctions, function) && window > Lookback:
		s.Sparse = true
		s.Accumulates = false
	case isPicking && window > Lookback, window > longestSmoothing:
		return s, false
	case slices.Contains(summingFunctions, function):
		s.Accumulates = window > 0
	}
	s.Range += window
	return s, true
}

// formatFilters writes filters as Prometheus reads them. The parser's own spelling of unusual names is VictoriaMetrics' alone.
func formatFilters(filters []metricsql.LabelFilter) (name, matchers string) {
	var parts []string
	for _, filter := range filters {
		if isName(filter) {
			if name = filter.Value; IsPlainName(name) {
				continue
			}
		}
		parts = append(parts, formatLabel(model.LabelName(filter.Label))+operator(filter.IsRegexp, filter.IsNegative)+strconv.Quote(filter.Value))
	}
	return name, strings.Join(parts, ",")
}

// DropLongPatterns removes regular expressions that are as long as a list of many replicas, so that the query can be repeated within another.
func (q Query) DropLongPatterns() {
	const longest = 500
	metricsql.VisitAll(q.root, func(expr metricsql.Expr) {
		if series, ok := expr.(*metricsql.MetricExpr); ok && len(series.LabelFilterss) == 1 {
			series.LabelFilterss[0] = slices.DeleteFunc(series.LabelFilterss[0], func(filter metricsql.LabelFilter) bool {
				return filter.IsRegexp && len(filter.Value) > longest
			})
		}
	})
}
