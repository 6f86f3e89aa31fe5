package lint

import (
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metricsql"
	"github.com/prometheus/common/model"
)

// contradictions finds a selector that no series can match.
func (c *checker) contradictions(series *metricsql.MetricExpr) {
	for _, filters := range series.LabelFilterss {
		required := map[string]string{}
		for _, f := range slices.Backward(filters) {
			if !f.IsRegexp && !f.IsNegative {
				required[f.Label] = f.Value
			}
		}
		for _, f := range filters {
			switch value, isRequired := required[f.Label]; {
			case !isRequired || f.IsRegexp:
			case f.IsNegative && f.Value == value:
				c.fail(noOffset, "the label %.64s cannot both be %.64q and not be it: remove one of the two", f.Label, value)
			case !f.IsNegative && f.Value != value:
				c.fail(noOffset, `the label %.64s cannot be both %.64q and %.64q: for either, write %.64[1]s=~"%.64[2]s|%.64[3]s"`, f.Label, value, f.Value)
			}
		}
	}
}

// quantile finds a percentile in the place of a quantile, which makes the result infinite.
func (c *checker) quantile(function string, args []metricsql.Expr) {
	if !slices.Contains([]string{"histogram_quantile", "quantile", "quantile_over_time"}, function) || len(args) == 0 {
		return
	}
	if share, ok := args[0].(*metricsql.NumberExpr); ok && (share.N < 0 || share.N > 1) {
		c.fail(noOffset, "%s takes a share from 0 to 1, and gives no number for %g: for the 95th percentile, write 0.95", function, share.N)
	}
}

// buckets finds a histogram that has lost its bounds. That is only suspect, since a native histogram needs none and may have any name.
func (c *checker) buckets(call *metricsql.FuncExpr) {
	if call.Name != "histogram_quantile" || len(call.Args) < 2 || mayHave(call.Args[1], model.BucketLabel) {
		return
	}
	// VictoriaMetrics' own histograms have their bounds in vmrange.
	if strings.Contains(c.text, "_bucket") && !strings.Contains(c.text, "vmrange") {
		c.suspect(noOffset, "histogram_quantile needs the label le, and the aggregation inside it drops that: keep it, as in sum by (le) (…)")
	}
}

// replicas finds a result that cannot be matched to the replicas.
func (c *checker) replicas(root metricsql.Expr) {
	if len(c.replicaLabels) > 0 && !slices.ContainsFunc(c.replicaLabels, func(label model.LabelName) bool { return mayHave(root, string(label)) }) {
		c.fail(noOffset, "a Pods metric needs a series for each replica, and this keeps no label that names one (%.200s): "+
			"keep one, as in sum by (%.64s) (…), name another with replicaLabel, or for a total use an External metric", model.LabelNames(c.replicaLabels), c.replicaLabels[0])
	}
}

// mergingAggregations keep only the labels that they group by, unlike topk.
var mergingAggregations = strings.Fields("sum avg min max count group stddev stdvar quantile median")

// mayHave is false only if no series of an expression's result can have the label.
func mayHave(expr metricsql.Expr, label string) bool {
	inAny := func(operands ...metricsql.Expr) bool {
		return slices.ContainsFunc(operands, func(operand metricsql.Expr) bool { return mayHave(operand, label) })
	}
	switch e := expr.(type) {
	case *metricsql.NumberExpr:
		return false
	case *metricsql.RollupExpr:
		return mayHave(e.Expr, label)
	case *metricsql.BinaryOpExpr:
		return e.JoinModifierPrefix != nil || inAny(e.Left, e.Right)
	case *metricsql.FuncExpr:
		// A string among the arguments counts as having the label, since label_replace and its like can make any.
		return e.Name != "scalar" && inAny(e.Args...)
	case *metricsql.AggrFuncExpr:
		isListed := slices.Contains(e.Modifier.Args, label)
		isKept := isListed != strings.EqualFold(e.Modifier.Op, "without")
		return !slices.Contains(mergingAggregations, e.Name) || isKept && inAny(e.Args...)
	}
	return true
}
