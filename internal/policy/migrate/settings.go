package migrate

import (
	"math"
	"slices"
	"strconv"
	"time"

	"hpad/internal/tree"
)

// reportUnknown reports each setting that the conversion would ignore as lost, since it might change a count.
func (c *converter) reportUnknown(block *tree.Node, where string, known ...string) {
	for _, f := range block.Entries() {
		if !slices.Contains(known, f.Key) {
			c.reportLoss("%s in %s, which hpad does not know", f.Key, where)
		} else if f.Value.Kind == tree.Expression {
			c.reportLoss("%s in %s, which is an expression: write its value", f.Key, where)
		}
	}
}

// isGiven is false for an expression too, which reportUnknown reports.
func isGiven(value *tree.Node) bool {
	return value != nil && value.Kind != tree.Null && value.Kind != tree.Expression
}

func (c *converter) number(block *tree.Node, key string, otherwise float64) float64 {
	if !isGiven(block.Get(key)) {
		return otherwise
	}
	value, err := strconv.ParseFloat(block.Get(key).String(), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		c.reportLoss("%s, which is not a number", key)
		return otherwise
	}
	return value
}

// count reads a number of replicas.
func (c *converter) count(block *tree.Node, key string, otherwise float64) float64 {
	value := c.number(block, key, otherwise)
	if value < 0 || value != math.Trunc(value) {
		c.reportLoss("%s, which is not a count of replicas", key)
		return otherwise
	}
	return value
}

// seconds reads a duration, rounded up. As in the Nomad Autoscaler, 0 stands for the default.
func (c *converter) seconds(block *tree.Node, key string, otherwise time.Duration) int {
	duration := otherwise
	if isGiven(block.Get(key)) {
		given, err := time.ParseDuration(block.Get(key).String())
		if err != nil || given < 0 {
			c.reportLoss("%s, which is not a duration", key)
		} else if given > 0 {
			duration = given
		}
	}
	return int(math.Ceil(duration.Seconds()))
}
