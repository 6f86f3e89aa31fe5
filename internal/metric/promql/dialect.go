package promql

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metricsql"
	"github.com/prometheus/common/model"
)

// The parser is that of VictoriaMetrics, and refuses some functions of Prometheus.
// In its tree, histogram_count(x) is therefore union("promql:histogram_count", x).
const disguisePrefix = "promql:"

var (
	stringLiteral = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`")
	// foreignCall matches strings too, so that a name inside one is passed over.
	foreignCall = regexp.MustCompile(stringLiteral.String() + `|\b(histogram_count|histogram_sum|double_exponential_smoothing)\s*\(`)
)

func disguiseCalls(query string) string {
	return foreignCall.ReplaceAllStringFunc(query, func(token string) string {
		name, isCall := strings.CutSuffix(token, "(")
		if !isCall {
			return token
		}
		return fmt.Sprintf("union(%q,", disguisePrefix+strings.TrimSpace(name))
	})
}

func restoreCall(call *metricsql.FuncExpr) {
	if call.Name != "union" || len(call.Args) == 0 {
		return
	}
	if first, ok := call.Args[0].(*metricsql.StringExpr); ok && strings.HasPrefix(first.S, disguisePrefix) {
		call.Name = strings.TrimPrefix(first.S, disguisePrefix)
		call.Args = call.Args[1:]
	}
}

// format writes a part of the query so that the server which reads the query reads it too.
// Prometheus needs quotes around a name such as service.name, and the parser writes none. So a name that the query
// quotes is given a plain stand-in, which is replaced in the parser's output.
func (q Query) format(expr metricsql.Expr) string {
	unquoted := stringLiteral.ReplaceAllString(q.text, "")
	var replacements []string
	standIn := func(label *string) {
		if spelled := formatLabel(model.LabelName(*label)); spelled != *label && !strings.Contains(unquoted, *label) {
			*label = fmt.Sprintf("hpad_label_%d_", len(replacements))
			replacements = append(replacements, *label, spelled)
		}
	}
	expr = metricsql.Clone(expr)
	metricsql.VisitAll(expr, func(inner metricsql.Expr) {
		switch e := inner.(type) {
		case *metricsql.FuncExpr:
			restoreCall(e)
		case *metricsql.ModifierExpr:
			for i := range e.Args {
				standIn(&e.Args[i])
			}
		case *metricsql.MetricExpr:
			for _, filters := range e.LabelFilterss {
				for i := range filters {
					standIn(&filters[i].Label)
				}
				// Only a name that is matched by a pattern stays between the braces, where it is quoted.
				if i := slices.IndexFunc(filters, isName); i >= 0 && !IsPlainName(filters[i].Value) {
					filters[i].IsRegexp = true
					filters[i].Value = regexp.QuoteMeta(filters[i].Value)
				}
			}
		}
	})
	return strings.NewReplacer(replacements...).Replace(string(expr.AppendString(nil)))
}

func isName(filter metricsql.LabelFilter) bool {
	return filter.Label == model.MetricNameLabel && !filter.IsRegexp && !filter.IsNegative
}
