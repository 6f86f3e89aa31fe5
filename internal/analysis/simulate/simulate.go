// Package simulate runs the scaler against a model of a workload, whose load per replica follows its count.
package simulate

import (
	"fmt"
	"time"

	"hpad/internal/analysis/demand"
	"hpad/internal/metric/usage"
	"hpad/scaler"
)

// Workload is what the model assumes.
type Workload struct {
	// Startup is the time from a scale-up until its replicas serve.
	Startup time.Duration
	// Scrape is how often metrics are collected, and zero if each sync measures them itself.
	Scrape time.Duration
	// Requests and Limits are one replica's, by the metric's name. A metric cannot rise above its limit.
	Requests, Limits map[string]float64
	// Capacity is what one replica can serve, by the metric's name. [Workload.Shared] fills in what is missing.
	Capacity map[string]float64
	// Count is the count to start at. If it is nil, the run starts at the count that the first load needs.
	Count *int
}

// Policy is a policy to simulate.
type Policy struct {
	Name   string
	Period time.Duration
	scaler.Policy
}

// Result is what a policy would have done.
type Result struct {
	Policy       string  `json:"policy"`
	ReplicaHours float64 `json:"replicaHours"`
	// Shortfall is the share of the demand that found no started replica. With several metrics it is the largest share.
	Shortfall float64 `json:"shortfall"`
	// OverTargetSeconds is how long some metric was above its target by more than the tolerance.
	OverTargetSeconds float64 `json:"overTargetSeconds"`
	Peak              int     `json:"peak"`
	Changes           int     `json:"changes"`
	// LeftOut names the metrics that the demand has no series for.
	LeftOut []string `json:"leftOut,omitempty"`
	// Meters has the series that the run was judged on.
	Meters []Meter `json:"-"`
	// Hours breaks the figures down by the hour.
	Hours Hours `json:"-"`
	// Counts has the start, and each change.
	Counts []Count `json:"counts"`
}

// Count holds from its time until the next one's.
type Count struct {
	Time     time.Time `json:"time"`
	Replicas int       `json:"replicas"`
}

// run is one simulation. Its time moves from event to event, so that no result depends on a step size.
type run struct {
	Result
	policy   Policy
	workload Workload
	gauges   []*gauge
	fleet    fleet
	history  scaler.History
	// latest has the readings of the last sync, and is reused by the next.
	latest []scaler.Reading
	// Now is at or after times[at], and before the next.
	times []time.Time
	at    int
	now   time.Time
	// tick is the next regular sync, and syncAt the next of any kind.
	tick, syncAt, scrapeAt time.Time
	hurried                bool
	// hourEnd is when the last of the Hours ends.
	hourEnd time.Time
	// readings is the work so far, for its limit.
	readings int
}

// Run simulates one policy. To compare the shortfalls of several, give each the same result of [Workload.Shared].
func Run(policy Policy, workload Workload, load demand.Demand) (Result, error) {
	workload, _ = workload.Shared(policy)
	start := load.Times[0]
	r := &run{Result: Result{Policy: policy.Name}, policy: policy, workload: workload, times: load.Times, now: start, tick: start, syncAt: start, scrapeAt: start, hourEnd: start}
	if err := r.simulate(load.Series); err != nil {
		return Result{}, fmt.Errorf("policy %s: %w", policy.Name, err)
	}
	r.ReplicaHours = r.Hours.ReplicaHours()
	r.Shortfall = r.Hours.Shortfall()
	r.Changes = r.Hours.Changes()
	return r.Result, nil
}

func (r *run) simulate(series []demand.Series) error {
	if err := r.connect(series); err != nil {
		return err
	}
	if err := r.checkLimits(); err != nil {
		return err
	}
	if err := r.scale(r.firstCount(), r.now.Add(-time.Hour)); err != nil {
		return err
	}
	for end := r.times[len(r.times)-1]; r.now.Before(end); r.advance() {
		if err := r.step(); err != nil {
			return err
		}
	}
	return nil
}

// step does what is due now.
func (r *run) step() error {
	if !r.now.Before(r.hourEnd) {
		r.Hours = append(r.Hours, Hour{Start: r.now, Loads: make([]Load, len(r.Meters))})
		r.hourEnd = r.now.Add(time.Hour)
	}
	r.fleet.start(r.now)
	scrapes := r.workload.Scrape > 0 && !r.now.Before(r.scrapeAt)
	syncs := !r.now.Before(r.syncAt)
	if !scrapes && !syncs {
		return nil
	}
	if scrapes {
		r.measure()
		r.scrapeAt = r.scrapeAt.Add(r.workload.Scrape)
	}
	if err := r.countReadings(); err != nil || !syncs {
		return err
	}
	return r.sync()
}

func (r *run) firstCount() int {
	if r.workload.Count != nil {
		return *r.workload.Count
	}
	return r.neededAt(0)
}

func (r *run) measure() {
	r.fleet.markMeasured()
	for _, g := range r.gauges {
		g.measure(r.now, r.at, usage.Window(r.policy.Period, r.hurried), r.fleet.ready)
	}
}

func (r *run) sync() error {
	if r.workload.Scrape == 0 {
		r.measure()
	}
	seen := scaler.Observation{Time: r.now, Count: len(r.fleet.replicas), Replicas: r.fleet.replicas, Period: r.policy.Period, Quiet: true}
	if r.now.Equal(r.times[0]) && seen.Count == 0 {
		seen.Zero = scaler.ZeroByAutoscaler // a zero that a person set would stay
	}
	r.latest = r.latest[:0]
	for _, g := range r.gauges {
		r.latest = append(r.latest, g.reading)
	}
	seen.Readings = r.latest
	decision := scaler.Decide(r.policy.Policy, r.history, seen)
	r.history = scaler.Settle(decision, scaler.Outcome{Result: scaler.Written, Reached: decision.Desired})

	if !r.tick.After(r.now) {
		r.tick = r.tick.Add(r.policy.Period)
	}
	r.syncAt = r.tick
	r.hurried = decision.Hurry
	if r.hurried {
		r.syncAt = earlier(r.tick, r.now.Add(scaler.BurstPeriod))
	}
	if decision.Desired == decision.Current {
		return nil
	}
	r.hour().Changes++
	return r.scale(decision.Desired, r.now.Add(r.workload.Startup))
}

func (r *run) hour() *Hour { return &r.Hours[len(r.Hours)-1] }

func (r *run) scale(count int, readyAt time.Time) error {
	if count > maxReplicas {
		return fmt.Errorf("the count reaches %d, and a simulation's limit is %d: check the unit of the demand", count, maxReplicas)
	}
	r.fleet.resize(count, readyAt)
	r.fleet.start(r.now)
	r.Counts = append(r.Counts, Count{r.now, count})
	r.Peak = max(r.Peak, count)
	return nil
}

// advance goes to the next event, and adds up what held until then.
func (r *run) advance() {
	next := earlier(earlier(r.syncAt, r.hourEnd), r.times[r.at+1])
	if r.workload.Scrape > 0 {
		next = earlier(next, r.scrapeAt)
	}
	if readyAt, starting := r.fleet.nextReady(); starting {
		next = earlier(next, readyAt)
	}
	span := next.Sub(r.now)
	over := false
	for _, g := range r.gauges {
		g.record(next, r.at, r.fleet.ready)
		over = over || g.isOver(r.at, r.fleet.ready)
	}
	if over {
		r.OverTargetSeconds += span.Seconds()
	}
	hour := r.hour()
	hour.ReplicaHours += float64(len(r.fleet.replicas)) * span.Hours()
	for i := range r.Meters {
		r.Meters[i].tally(&hour.Loads[i], r.at, r.fleet.ready, span.Hours())
	}
	r.now = next
	if !next.Before(r.times[r.at+1]) {
		r.at++
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
