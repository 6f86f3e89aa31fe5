package usage

import (
	"cmp"
	"fmt"
	"math"

	"github.com/prometheus/common/model"
)

// Sum is the total of some series, none of which may hide another's load.
type Sum struct {
	// Total leaves out each part that is negative or not finite: lags of 55 and -300 are at least 55.
	Total float64
	// Doubt names a part that was left out.
	Doubt string
	// HasNumber is false if no part was finite, and the total then means nothing.
	HasNumber bool
}

// Add sums series.
func Add(parts model.Vector) Sum {
	var sum Sum
	for _, part := range parts {
		value := float64(part.Value)
		isFinite := !math.IsNaN(value) && !math.IsInf(value, 0)
		sum.HasNumber = sum.HasNumber || isFinite
		if isFinite && value >= 0 {
			sum.Total += value
		} else {
			sum.Doubt = cmp.Or(sum.Doubt, DoubtOfPart(part))
		}
	}
	return sum
}

// DoubtOfPart is the doubt that a value raises if it is negative or not finite.
func DoubtOfPart(part *model.Sample) string {
	name := "the value"
	if len(part.Metric) > 0 {
		name = part.Metric.String()
	}
	return DoubtOfValue(name, part.Value)
}

// DoubtOfValue is like [DoubtOfPart], for a value that has a name but no labels.
func DoubtOfValue(name string, value fmt.Stringer) string {
	return fmt.Sprintf("%s is %s, which is no measure of load", name, value)
}
