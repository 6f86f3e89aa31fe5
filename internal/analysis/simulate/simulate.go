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
	// OverTargetSeconds is how long some metric was above its target by more than the tolerance.
	OverTargetSeconds float64 `json:"overTargetSeconds"`
	Peak              int     `json:"peak"`
	Changes           int     `json:"changes"`
	// LeftOut names the metrics that the demand has no series for.
	LeftOut []string `json:"leftOut,omitempty"`
	// Used has the index of each series that the policy ran on.
	Used []int `json:"-"`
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
	// Now is at or after times[at], and before the next.
	times []time.Time
	at    int
	now   time.Time
	// tick is the next regular sync, and syncAt the next of any kind.
	tick, syncAt, scrapeAt time.Time
	hurried                bool
	// readings is the work so far, for its limit.
	readings int
}

// Run simulates one policy.
func Run(policy Policy, workload Workload, load demand.Demand) (Result, error) {
	start := load.Times[0]
	r := &run{Result: Result{Policy: policy.Name}, policy: policy, workload: workload, times: load.Times, now: start, tick: start, syncAt: start, scrapeAt: start}
	if err := r.simulate(load.Series); err != nil {
		return Result{}, fmt.Errorf("policy %s: %w", policy.Name, err)
	}
	r.Changes = len(r.Counts) - 1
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
	for _, g := range r.gauges {
		g.measure(r.now, r.at, usage.Window(r.policy.Period, r.hurried), r.fleet.serving())
	}
}

func (r *run) sync() error {
	if r.workload.Scrape == 0 {
		r.measure()
	}
	seen := scaler.Observation{Time: r.now, Count: len(r.fleet.replicas), Replicas: r.fleet.replicas, Period: r.policy.Period}
	if r.now.Equal(r.times[0]) && seen.Count == 0 {
		seen.Zero = scaler.ZeroByAutoscaler // a zero that a person set would stay
	}
	for _, g := range r.gauges {
		seen.Readings = append(seen.Readings, g.reading)
	}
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
	return r.scale(decision.Desired, r.now.Add(r.workload.Startup))
}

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
	next := earlier(r.syncAt, r.times[r.at+1])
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
	r.ReplicaHours += float64(len(r.fleet.replicas)) * span.Hours()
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
