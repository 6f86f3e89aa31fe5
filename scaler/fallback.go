package scaler

import (
	"cmp"
	"slices"
	"time"
)

// Fallback raises the count to a safe number when the load is unknown.
type Fallback struct {
	Replicas int
	// After is how long some metric must have had no data.
	After time.Duration
}

// fallBack never lowers the count, and ignores the rate limits.
func (d *Decision) fallBack(f Fallback, noDataSince time.Time, ceiling bound) {
	// A per-replica metric is expected to have no data when the count is 0 or is going to 0.
	lacksData := func(p Proposal) bool {
		return p.Error != "" && (!p.Metric.Type.PerReplica() || min(d.Current, d.Desired) > 0)
	}
	if !slices.ContainsFunc(d.Proposals, lacksData) {
		return
	}
	d.state.NoDataSince = cmp.Or(noDataSince, d.now)
	safe := min(f.Replicas, ceiling.count)
	due := d.state.NoDataSince.Add(f.After).In(d.now.Location())
	switch {
	case safe <= d.Desired:
	case d.now.Before(due):
		d.explain("if data is still missing at %s, the fallback raises the count to %d", due.Format(timeOfDay), safe)
	default:
		d.Desired = safe
		d.exempt = true
		d.startsWindow = true
		d.state.Conditions.ScalingLimited = Condition{false, DesiredWithinRange, "no rate limit applies to the fallback"}
		d.explain("data has been missing for %.0f s or more, so the fallback raises the count to %d", f.After.Seconds(), safe)
	}
}
