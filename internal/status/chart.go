package status

import (
	"math"
	"slices"
	"time"

	"hpad/scaler"
)

// Point is one sync on a chart. A value that the sync did not have is nil.
type Point struct {
	Time     time.Time `json:"time"`
	Current  *int      `json:"current,omitempty"`
	Wanted   *int      `json:"wanted,omitempty"`
	Allowed  *int      `json:"allowed,omitempty"`
	ScaledTo *int      `json:"scaledTo,omitempty"`
	// Values has an entry for each metric of the History.
	Values []*float64 `json:"values"`
}

// History is what a policy's charts show.
type History struct {
	Metrics []Axis  `json:"metrics"`
	Points  []Point `json:"points"`
}

// Axis is a metric, and the level that it is kept at.
type Axis struct {
	Name   string  `json:"name"`
	Unit   string  `json:"unit"`
	Target float64 `json:"target"`
}

// ChartLength returns how many points each policy keeps, given the number of policies.
// All charts together stay near 6 MB for up to 3,000 policies.
func ChartLength(policies int) int { return min(max(180_000/max(policies, 1), 60), 360) }

// chart stores a History in a quarter of the memory, and has no pointers per point for the garbage collector to follow.
type chart struct {
	axes   []Axis
	points []chartPoint
	// values has a column for each axis, with NaN for a gap.
	values [][]float64
}

type chartPoint struct {
	unixMilli int64
	counts    counts
}

type counts struct{ current, wanted, allowed, scaledTo int32 }

// noCount marks a count that the sync did not have.
const noCount = math.MinInt32

func (c *chart) add(at time.Time, decision *scaler.Decision, outcome scaler.Outcome, length int) {
	m := chartPoint{at.UnixMilli(), counts{noCount, noCount, noCount, noCount}}
	values := slices.Repeat([]float64{math.NaN()}, len(c.axes))
	if decision != nil {
		m.counts.current = int32(decision.Current)
		m.counts.allowed = int32(decision.Desired)
		if decision.Recommended != nil {
			m.counts.wanted = int32(*decision.Recommended)
		}
		for i, proposal := range decision.Proposals {
			if value := Measured(proposal); value != nil {
				values[i] = *value
			}
		}
	}
	if outcome.Result == scaler.Written {
		m.counts.scaledTo = int32(outcome.Reached)
	}

	// A steady stretch needs only its two ends.
	if last := len(c.points) - 1; last > 0 && c.matches(last, m.counts, values) && c.matches(last-1, m.counts, values) {
		c.points[last] = m
		return
	}
	c.points = appendBounded(c.points, m, length)
	for i, value := range values {
		c.values[i] = appendBounded(c.values[i], value, length)
	}
}

func (c *chart) matches(at int, counts counts, values []float64) bool {
	return c.points[at].counts == counts && slices.EqualFunc(c.values, values, func(column []float64, value float64) bool {
		return math.Float64bits(column[at]) == math.Float64bits(value)
	})
}

// setMetrics updates the axes after an edit of the policy, and keeps the values of the metrics that remain.
func (c *chart) setMetrics(metrics []scaler.Metric) {
	if slices.EqualFunc(c.axes, metrics, func(axis Axis, metric scaler.Metric) bool { return axis == AxisOf(metric) }) {
		return
	}
	axes := make([]Axis, len(metrics))
	values := make([][]float64, len(metrics))
	for i, metric := range metrics {
		axes[i] = AxisOf(metric)
		values[i] = slices.Repeat([]float64{math.NaN()}, len(c.points))
		if was := slices.IndexFunc(c.axes, func(old Axis) bool { return old.Name == axes[i].Name && old.Unit == axes[i].Unit }); was >= 0 {
			copy(values[i], c.values[was])
		}
	}
	c.axes = axes
	c.values = values
}

func (c *chart) history() History {
	count := func(n int32) *int {
		if n == noCount {
			return nil
		}
		return new(int(n))
	}
	h := History{append([]Axis{}, c.axes...), make([]Point, len(c.points))}
	for at, m := range c.points {
		n := m.counts
		h.Points[at] = Point{time.UnixMilli(m.unixMilli), count(n.current), count(n.wanted), count(n.allowed), count(n.scaledTo), make([]*float64, len(c.axes))}
		for i, column := range c.values {
			if !math.IsNaN(column[at]) {
				h.Points[at].Values[i] = new(column[at])
			}
		}
	}
	return h
}

// AxisOf returns a metric's target, in the unit that Measured has its value in.
func AxisOf(metric scaler.Metric) Axis {
	axis := Axis{Name: metric.String(), Target: float64(metric.Target.Value) / 1000}
	if metric.Target.Type == scaler.UtilizationTarget {
		axis.Unit = "percent"
		axis.Target = float64(metric.Target.Utilization)
	} else if metric.Type.IsResource() {
		axis.Unit = map[scaler.Resource]string{scaler.CPU: "cores", scaler.Memory: "bytes"}[scaler.Resource(metric.Name)]
	}
	return axis
}

// Measured returns the value that a proposal compared with its target, and nil if it had none.
func Measured(p scaler.Proposal) *float64 {
	switch {
	case p.Error != "":
		return nil
	case p.Metric.Target.Type == scaler.UtilizationTarget:
		return new(float64(p.Utilization))
	}
	return new(float64(p.Value) / 1000)
}
