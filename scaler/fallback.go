package scaler

import (
	"cmp"
	"slices"
	"time"
)

// Fallback is a count that is safe whatever the load, for when the load is unknown.
type Fallback struct {
	Replicas int
	// After is how long some metric must have had no data.
	After time.Duration
}

// fallBack only ever raises the count, and heeds no rate limit.
func (d *Decision) fallBack(f Fallback, noDataSince time.Time, ceiling edge) {
	// With no replica, or none to be, there is nothing amiss in a replica's metric having no data.
	isBlind := func(p Proposal) bool {
		return p.Error != "" && (!p.Metric.Type.PerReplica() || min(d.Current, d.Desired) > 0)
	}
	if !slices.ContainsFunc(d.Proposals, isBlind) {
		return
	}
	d.memory.NoDataSince = cmp.Or(noDataSince, d.now)
	switch safe, due := min(f.Replicas, ceiling.count), d.memory.NoDataSince.Add(f.After).In(d.now.Location()); {
	case safe <= d.Desired:
	case d.now.Before(due):
		d.explain("if data is still missing at %s, the fallback raises the count to %d", due.Format(time.TimeOnly), safe)
	default:
		d.Desired = safe
		d.exempt = true
		d.holds = true
		d.memory.Conditions.ScalingLimited = Condition{false, DesiredWithinRange, "no rate limit applies to the fallback"}
		d.explain("data has been missing for %.0f s or more, so the fallback raises the count to %d", f.After.Seconds(), safe)
	}
}
