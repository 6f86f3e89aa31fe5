package simulate

import "time"

// Hour is what happened in one hour of a run. The hours count from the start of the demand, and the last may be shorter.
type Hour struct {
	Start        time.Time
	ReplicaHours float64
	Changes      int
	// Loads has an entry for each metric that the run was judged on, in the same order in every hour.
	Loads []Load
}

// Load is one metric's demand, and the part of it that was not served. Both are in replica-hours of work.
// For a queue they are the jobs that arrived, and those of them that waited too long.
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
