package promql

import (
	"slices"

	"github.com/VictoriaMetrics/metricsql"
)

// Addends lists the expressions whose series the query adds up, such as lag in sum(lag). One negative series there would hide the others.
func (q Query) Addends() []string {
	var found []string
	for _, addend := range addendsIn(q.root) {
		found = append(found, q.format(*addend))
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// LowerBound returns the query with 0 in the place of each of its addends' series that is negative or NaN.
func (q Query) LowerBound() string {
	root := metricsql.Clone(q.root)
	for _, addend := range addendsIn(root) {
		zero := &metricsql.NumberExpr{}
		*addend = &metricsql.BinaryOpExpr{
			Op:    "or",
			Left:  &metricsql.BinaryOpExpr{Op: ">=", Left: *addend, Right: zero},
			Right: &metricsql.BinaryOpExpr{Op: ">=", Bool: true, Left: *addend, Right: zero},
		}
	}
	return q.format(root)
}

// addendsIn returns the places of the addends, so that they can be replaced.
func addendsIn(root metricsql.Expr) []*metricsql.Expr {
	var places []*metricsql.Expr
	metricsql.VisitAll(root, func(expr metricsql.Expr) {
		switch e := expr.(type) {
		case *metricsql.AggrFuncExpr:
			if (e.Name == "sum" || e.Name == "avg") && len(e.Args) == 1 && isNegativeOnlyByMistake(e.Args[0]) {
				places = append(places, &e.Args[0])
			}
		case *metricsql.BinaryOpExpr:
			for _, operand := range []*metricsql.Expr{&e.Left, &e.Right} {
				if _, isSeries := (*operand).(*metricsql.MetricExpr); isSeries && e.Op == "+" {
					places = append(places, operand)
				}
			}
		}
	})
	return places
}

// isNegativeOnlyByMistake is true for a level, such as a queue's lag. A rate is never negative, and a slope may rightly be.
func isNegativeOnlyByMistake(expr metricsql.Expr) bool {
	if call, ok := expr.(*metricsql.FuncExpr); ok && slices.Contains([]string{"rate", "irate", "increase"}, call.Name) {
		return false
	}
	isSigned := false
	metricsql.VisitAll(expr, func(inner metricsql.Expr) {
		switch e := inner.(type) {
		case *metricsql.FuncExpr:
			isSigned = isSigned || slices.Contains(slopeFunctions, e.Name)
		case *metricsql.RollupExpr: // x - x offset 1m is a slope too
			isSigned = isSigned || e.Offset != nil && inner != expr
		}
	})
	return !isSigned
}
