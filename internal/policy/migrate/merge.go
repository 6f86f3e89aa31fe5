package migrate

import (
	"math"
	"slices"

	"hpad/internal/tree"
)

// check is a check that became a metric, with the settings that an HPA has only once for all of its metrics.
type check struct {
	name  string
	group string
	// onError is empty unless the check sets it.
	onError   string
	threshold float64
	// maxUp and maxDown are infinite where the check sets no limit.
	maxUp, maxDown float64
}

// mergeChecks gives the HPA the threshold and the steps that allow the most change, and reports the checks that lose theirs.
func (c *converter) mergeChecks() {
	c.threshold = math.Inf(1)
	for _, check := range c.checks {
		c.threshold = min(c.threshold, check.threshold)
		c.maxUp = max(c.maxUp, check.maxUp)
		c.maxDown = max(c.maxDown, check.maxDown)
	}
	const lost = "%s of check %q: an HPA has one for all its metrics, and takes the one that allows the most change"
	for _, check := range c.checks {
		if check.threshold > max(c.threshold, defaultThreshold) {
			c.reportLoss(lost, "threshold", check.name)
		} else if check.threshold > c.threshold {
			c.reportDifference("an HPA has one tolerance for all its metrics, so check %q gets %v in place of %v", check.name, c.threshold, check.threshold)
		}
		if check.maxUp < c.maxUp {
			c.reportLoss(lost, "max_scale_up", check.name)
		}
		if check.maxDown < c.maxDown {
			c.reportLoss(lost, "max_scale_down", check.name)
		}
	}
}

// reportGroups reports the check groups that change a count. In a group, a check that wants no change does not keep
// another from scaling down. So a check that is alone in its group acts as one with none.
func (c *converter) reportGroups() {
	for i, first := range c.checks {
		inGroup := func(other check) bool { return other.group == first.group }
		if first.group != "" && !slices.ContainsFunc(c.checks[:i], inGroup) && slices.ContainsFunc(c.checks[i+1:], inGroup) {
			c.reportLoss("the group %q: the metric that wants the most replicas always wins, so the count may be higher than it was", first.group)
		}
	}
}

// reportErrorHandling reports what the policy asks for when a check fails. A lone check that fails changes nothing, whatever it asks.
func (c *converter) reportErrorHandling(policy *tree.Node) {
	if len(c.checks) < 2 {
		return
	}
	const rule = "while one metric has no data, the others can scale up but not down"
	before := len(c.Lost)
	if policy.Get("on_check_error").String() != "" {
		c.reportLoss("on_check_error: %s", rule)
	}
	for _, check := range c.checks {
		if check.onError != "" {
			c.reportLoss("on_error of check %q: %s", check.name, rule)
		}
	}
	if len(c.Lost) == before {
		c.reportDifference(rule)
	}
}
