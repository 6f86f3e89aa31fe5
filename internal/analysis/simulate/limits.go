package simulate

import "fmt"

const (
	// maxReplicas keeps a wrong unit from using up the machine's memory.
	maxReplicas = 10_000
	// maxSteps limits the number of syncs, and also that of scrapes. A year at 15 s has 2.1 million.
	maxSteps = 3_000_000
	// maxReadings limits the time of a run, which grows with steps × replicas × metrics.
	maxReadings = 100_000_000
)

var errTooManyReadings = fmt.Errorf("the simulation would take more than %d readings (syncs × replicas × metrics), which is the limit: "+
	"check the unit of the demand, or use a shorter stretch of it", maxReadings)

// checkLimits refuses at once a run that is sure to pass a limit, or nearly so.
func (r *run) checkLimits() error {
	step := r.policy.Period
	if r.workload.Scrape > 0 {
		step = min(step, r.workload.Scrape)
	}
	if steps := r.times[len(r.times)-1].Sub(r.times[0]) / step; steps > maxSteps {
		return fmt.Errorf("the demand lasts %d steps of %s, and the limit is %d: use a shorter stretch of it, or a longer period", int64(steps), step, maxSteps)
	}
	readings := 0.0
	for i, until := range r.times[1:] {
		steps := float64(until.Sub(r.times[i])) / float64(step)
		readings += steps * float64(min(r.neededAt(i), maxReplicas)*len(r.gauges))
	}
	if readings > maxReadings {
		return errTooManyReadings
	}
	return nil
}

// neededAt is the count that would put the load of one time on target, within the policy's bounds.
func (r *run) neededAt(at int) int {
	count := float64(max(r.policy.MinReplicas, 1))
	for _, g := range r.gauges {
		if needed := g.needed(at); needed > count {
			count = needed
		}
	}
	return int(min(count, float64(r.policy.MaxReplicas)))
}

// countReadings catches what checkLimits cannot foresee, such as a count that a schedule or a long window keeps high.
func (r *run) countReadings() error {
	// A step also walks the scaler's history and the CPU history, at about an eighth of the cost of a reading per entry.
	remembered := r.history.Len()
	for _, g := range r.gauges {
		remembered += len(g.past)
	}
	r.readings += len(r.fleet.replicas)*len(r.gauges) + remembered/8
	if r.readings > maxReadings {
		return errTooManyReadings
	}
	return nil
}
