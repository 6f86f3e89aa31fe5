package simulate

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"hpad/internal/analysis/demand"
	"hpad/scaler"
)

// Hour is what happened in one hour of a run. The hours count from the start of the demand, and the last may be shorter.
type Hour struct {
	Start        time.Time
	ReplicaHours float64
	Changes      int
	// Loads has an entry for each metric that the run was judged on, in the same order in every hour.
	Loads []Load
}

// Load is one metric's demand, and the part of it that was not served. Both are in replica-hours of work.
type Load struct {
	Demand, Unserved float64
}

// Hours is a stretch of a run, or any choice of its hours.
type Hours []Hour

// ReplicaHours returns the cost of the hours.
func (h Hours) ReplicaHours() (sum float64) {
	for _, hour := range h {
		sum += hour.ReplicaHours
	}
	return sum
}

// Changes returns how often the count changed.
func (h Hours) Changes() (sum int) {
	for _, hour := range h {
		sum += hour.Changes
	}
	return sum
}

// Worst returns the summed load of the metric that had the largest shortfall.
func (h Hours) Worst() (worst Load) {
	if len(h) == 0 {
		return worst
	}
	for metric := range h[0].Loads {
		var sum Load
		for _, hour := range h {
			sum.Demand += hour.Loads[metric].Demand
			sum.Unserved += hour.Loads[metric].Unserved
		}
		if metric == 0 || sum.Shortfall() > worst.Shortfall() {
			worst = sum
		}
	}
	return worst
}

// Shortfall returns the share of the demand that was not served. With several metrics it is the largest share.
func (h Hours) Shortfall() float64 { return h.Worst().Shortfall() }

// Shortfall returns the share of the demand that was not served, and 0 if there was no demand.
func (l Load) Shortfall() float64 {
	if l.Demand == 0 {
		return 0
	}
	return l.Unserved / l.Demand
}

// Meter holds one series of the demand against what the started replicas can serve.
type Meter struct {
	Metric string
	// Series is the index of the series in the demand.
	Series int
	// Capacity is what one replica can serve.
	Capacity float64

	load []float64
}

// tally adds some hours at one load and count. A gap adds nothing.
func (m *Meter) tally(sum *Load, at, ready int, hours float64) {
	if needed := m.load[at] / m.Capacity; needed > 0 {
		sum.Demand += needed * hours
		sum.Unserved += max(needed-float64(ready), 0) * hours
	}
}

// addOtherMeters also judges the run on each series that has a capacity but no metric in this policy.
// Otherwise a policy would look safer for ignoring a metric.
func (r *run) addOtherMeters(all []demand.Series) {
	for _, name := range slices.Sorted(maps.Keys(r.workload.Capacity)) {
		i := seriesNamed(all, name)
		if i >= 0 && !slices.ContainsFunc(r.Meters, func(m Meter) bool { return m.Series == i }) {
			r.Meters = append(r.Meters, Meter{Metric: name, Series: i, Capacity: r.workload.Capacity[name], load: all[i].Values})
		}
	}
}

func seriesNamed(all []demand.Series, name string) int {
	return slices.IndexFunc(all, func(s demand.Series) bool { return strings.EqualFold(s.Name, name) })
}

// Shared returns the workload with a capacity for every metric of the policies, so that one measure judges them all.
// A metric's capacity defaults to its limit, and then to its request if it is CPU or memory. Failing those, it is
// the highest load that one of the policies takes as on target. guessed names the metrics for which it came to that.
func (w Workload) Shared(policies ...Policy) (shared Workload, guessed []string) {
	capacity := map[string]float64{}
	maps.Copy(capacity, w.Capacity)
	for _, policy := range policies {
		for _, metric := range policy.Metrics {
			name := metric.String()
			known := cmp.Or(w.Capacity[name], w.Limits[name])
			if metric.Type.IsResource() {
				known = cmp.Or(known, w.Requests[name])
			}
			if known == 0 {
				guessed = append(guessed, name)
			}
			capacity[name] = cmp.Or(known, max(capacity[name], policy.tolerated(w.target(metric))))
		}
	}
	w.Capacity = capacity
	slices.Sort(guessed)
	return w, slices.Compact(guessed)
}

// target returns the load of one replica at which a metric is on its target.
func (w Workload) target(metric scaler.Metric) float64 {
	if metric.Target.Type == scaler.UtilizationTarget {
		return w.Requests[metric.String()] * float64(metric.Target.Utilization) / 100
	}
	return float64(metric.Target.Value) / 1000
}

// tolerated returns the highest load that the policy does not scale up for. It is rounded, so that 10 × 1.1 is 11.
func (p Policy) tolerated(target float64) float64 {
	behavior := cmp.Or(p.Behavior, new(scaler.DefaultBehavior()))
	return math.Round(target*(1+behavior.Up.Tolerance)*1e9) / 1e9
}
