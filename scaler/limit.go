package scaler

import (
	"fmt"
	"math"
	"time"
)

// edge is a count that the decision may not pass, and what sets it.
type edge struct {
	count  int
	reason Reason
	origin string
	// until is when a rate limit next allows more, and zero for an edge that does not move.
	until time.Time
}

func (e edge) String() string {
	text := fmt.Sprintf("%s allows no more than %d", e.origin, e.count)
	if e.reason == TooFewReplicas || e.reason == ScaleDownLimit {
		text = fmt.Sprintf("%s allows no fewer than %d", e.origin, e.count)
	}
	if !e.until.IsZero() {
		text += " until " + e.until.Format(time.TimeOnly)
	}
	return text
}

// edges returns the bounds of the open schedules or else of the policy, moved inside the backend's.
func (d *Decision) edges(policy Policy, backend *Bounds) (floor, ceiling edge) {
	floor = edge{count: policy.MinReplicas, reason: TooFewReplicas, origin: "minReplicas"}
	ceiling = edge{count: policy.MaxReplicas, reason: TooManyReplicas, origin: "maxReplicas"}
	floor, ceiling = d.schedule(policy.Schedules, floor, ceiling)
	d.MinReplicas, d.MaxReplicas = floor.count, ceiling.count
	if backend == nil {
		return floor, ceiling
	}
	switch {
	case floor.count < backend.Min:
		floor.count, floor.origin = backend.Min, backend.Origin
	case floor.count > backend.Max:
		floor.count = backend.Max
		floor.origin = floor.origin + ", as lowered by " + backend.Origin + ","
	}
	switch {
	case ceiling.count > backend.Max:
		ceiling.count = backend.Max
		ceiling.origin = backend.Origin
	case ceiling.count < backend.Min:
		ceiling.count = backend.Min
		ceiling.origin = ceiling.origin + ", as raised by " + backend.Origin + ","
	}
	return floor, ceiling
}

// limit sets Desired to the count nearest to wanted that the rate limits and bounds allow.
func (d *Decision) limit(wanted int, floor, ceiling edge) {
	if up := d.upLimit(); up.count < ceiling.count {
		ceiling = up
	}
	if down := d.downLimit(); down.count > floor.count {
		floor = down
	}
	switch {
	case wanted < floor.count:
		d.stopAt(floor)
	case wanted > ceiling.count:
		d.stopAt(ceiling)
	default:
		d.Desired = wanted
		d.memory.Conditions.ScalingLimited = Condition{false, DesiredWithinRange, "no bound or rate limit applies"}
	}
}

func (d *Decision) stopAt(e edge) {
	d.Desired = e.count
	d.memory.Conditions.ScalingLimited = Condition{true, e.reason, d.explain("%s", e)}
}

func (d *Decision) upLimit() edge {
	if d.behavior == nil {
		return edge{count: max(2*d.Current, 4), reason: ScaleUpLimit, origin: "the limit for a policy without behavior (double, or 4)"}
	}
	step, origin, until := d.allowedStep(d.behavior.Up, d.memory.Added, func(l RateLimit, start int) int { return l.highest(start) - d.Current })
	return edge{d.Current + step, ScaleUpLimit, "scaleUp " + origin, until}
}

func (d *Decision) downLimit() edge {
	if d.behavior == nil {
		return edge{}
	}
	step, origin, until := d.allowedStep(d.behavior.Down, d.memory.Removed, func(l RateLimit, start int) int { return d.Current - l.lowest(start) })
	return edge{d.Current - step, ScaleDownLimit, "scaleDown " + origin, until}
}

// allowedStep returns how many replicas the selected limit still allows, that limit's name, and when
// the oldest of this direction's changes leaves its period.
func (d *Decision) allowedStep(rules Rules, changes []change, stepOf func(limit RateLimit, start int) int) (int, string, time.Time) {
	if rules.Select == SelectDisabled {
		return 0, "selectPolicy Disabled", time.Time{}
	}
	var step int
	var chosen RateLimit
	for i, limit := range rules.Limits {
		since := d.now.Add(-limit.Period)
		start := d.Current - changedSince(d.memory.Added, since) + changedSince(d.memory.Removed, since)
		allowed := stepOf(limit, start)
		if i == 0 || (rules.Select == SelectMin) == (allowed < step) {
			step, chosen = allowed, limit
		}
	}
	oldest := d.now
	for _, c := range changes {
		if c.Time.Before(oldest) && d.now.Sub(c.Time) < chosen.Period {
			oldest = c.Time
		}
	}
	name := fmt.Sprintf("policy %s %d per %.0f s", chosen.Unit, chosen.Value, chosen.Period.Seconds())
	return max(step, 0), name, oldest.Add(chosen.Period).In(d.now.Location())
}

func (l RateLimit) highest(start int) int {
	if l.Unit == PodsUnit {
		return start + l.Value
	}
	return int(math.Ceil(float64(start) * (1 + float64(l.Value)/100)))
}

func (l RateLimit) lowest(start int) int {
	if l.Unit == PodsUnit {
		return start - l.Value
	}
	return int(float64(start) * (1 - float64(l.Value)/100))
}
