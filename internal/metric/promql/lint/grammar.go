package lint

import (
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metricsql"
)

// rangeFunctions are the functions that Prometheus applies only to a range, beside those that end in _over_time.
var rangeFunctions = strings.Fields("rate irate increase delta idelta deriv changes resets predict_linear")

// grammar parses the query as MetricsQL, which takes nearly all of the other dialects.
func (c *checker) grammar() {
	// A few templates or macros can stand for a query of any size.
	const maxMacros = 4
	isBeyond := func(t token) bool { return t.kind == word && slices.Contains(beyondMetricsQL, t.lower()) }
	if c.hasTemplates || c.calls(macros...) > maxMacros || slices.ContainsFunc(c.tokens, isBeyond) {
		return
	}
	root, err := metricsql.Parse(c.withoutPatterns())
	if err != nil {
		c.suspect(noOffset, "hpad cannot parse this, so try it on your server: %s", strings.ReplaceAll(err.Error(), "\n", " "))
		return
	}
	metricsql.VisitAll(root, func(expr metricsql.Expr) {
		switch e := expr.(type) {
		case *metricsql.MetricExpr:
			c.contradictions(e)
		case *metricsql.FuncExpr:
			c.quantile(e.Name, e.Args)
			c.buckets(e)
			needsRange := slices.Contains(rangeFunctions, e.Name) || strings.HasSuffix(e.Name, "_over_time")
			if needsRange && !slices.ContainsFunc(e.Args, isRange) {
				c.suspect(noOffset, "%s has no range, which only VictoriaMetrics allows: add one, as in %[1]s(series[1m])", e.Name)
			}
		case *metricsql.AggrFuncExpr:
			c.quantile(e.Name, e.Args)
			if slices.ContainsFunc(e.Args, isRange) {
				c.suspect(noOffset, "%s is applied to a range, which only VictoriaMetrics allows: put rate() or avg_over_time() around the range", e.Name)
			}
		case *metricsql.RollupExpr:
			if _, isSeries := e.Expr.(*metricsql.MetricExpr); e.Window != nil && !isSeries && !e.ForSubquery() {
				c.suspect(noOffset, "a range follows an expression, which only VictoriaMetrics allows: move it to the series, or end it with a colon, as in [5m:]")
			}
		}
	})
	c.replicas(root)
}

func isRange(expr metricsql.Expr) bool {
	rollup, ok := expr.(*metricsql.RollupExpr)
	return ok && (rollup.Window != nil || rollup.ForSubquery())
}

// withoutPatterns returns the query with its regular expressions emptied. They are already checked, and the parser would compile and cache each one.
func (c *checker) withoutPatterns() string {
	var query strings.Builder
	copied := 0
	for i, t := range c.tokens {
		if t.kind == quoted && c.at(i-1).is("=~", "!~") {
			query.WriteString(c.text[copied:t.offset] + `"…"`)
			copied = t.offset + len(t.text)
		}
	}
	return query.String() + c.text[copied:]
}
