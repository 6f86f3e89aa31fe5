// Package simulate runs the scaler against a model of a workload, whose load per replica follows its count.
package simulate

import (
	"fmt"
	"time"

	"hpad/internal/analysis/demand"
	"hpad/internal/metric/usage"
	"hpad/internal/policy/manifest"
	"hpad/scaler"
)

// Policy is a policy to simulate.
type Policy struct {
	Name   string
	Period time.Duration
	scaler.Policy
	// HPA is what the policy was compiled from. The simulator reads its forecast.
	HPA manifest.HPA
}

// NewPolicy compiles a policy. Period applies unless it has one of its own.
func NewPolicy(name string, hpa manifest.HPA, period time.Duration) Policy {
	return Policy{Name: name, Period: hpa.Spec.SyncPeriod(period), Policy: hpa.Spec.Policy(), HPA: hpa}
}

// Result is what a policy would have done.
type Result struct {
	Policy       string  `json:"policy"`
	ReplicaHours float64 `json:"replicaHours"`
	// Shortfall is the share of the demand that found no started replica. With several metrics it is the largest share.
	Shortfall float64 `json:"shortfall"`
	// OverTargetSeconds is how long some metric was above its target by more than the tolerance.
	// It cannot compare policies whose targets differ.
	OverTargetSeconds float64 `json:"overTargetSeconds"`
	Peak              int     `json:"peak"`
	Changes           int     `json:"changes"`
	// LeftOut names the metrics that the demand has no series for.
	LeftOut []string `json:"leftOut,omitempty"`
	// Hours breaks the figures down by the hour.
	Hours Hours `json:"-"`
	// Counts has the start, and each change.
	Counts []Count `json:"counts"`

	// meters has the series that the run was judged on, and started has each change in how many replicas served.
	meters  []*meter
	started []Count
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
	// forecaster is nil for a policy with no forecast.
	forecaster *forecaster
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
	// The deployment of the last scale is open between these times.
	deployedAt, deployedUntil time.Time
	// readings is the work so far, for its limit.
	readings int
}

// Run simulates one policy. To compare the shortfalls of several, give each the same result of [Workload.Shared].
func Run(policy Policy, workload Workload, load demand.Demand) (Result, error) {
	workload = workload.Shared(policy)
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
	r.connectForecast()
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
		r.Hours = append(r.Hours, Hour{Start: r.now, Loads: make([]Load, len(r.meters))})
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
	seen.Floors = r.forecaster.floorsAt(r.now)
	decision := scaler.Decide(r.policy.Policy, r.history, seen)
	r.scheduleSync(decision.Hurry)
	if decision.Desired != decision.Current && r.mustWait(decision.Desired) {
		r.history = scaler.Settle(decision, scaler.Outcome{Result: scaler.Deferred})
		// The agent syncs again as soon as the deployment ends.
		r.syncAt = earlier(r.syncAt, r.deployedUntil)
		return nil
	}
	r.history = scaler.Settle(decision, scaler.Outcome{Result: scaler.Written, Reached: decision.Desired})
	if decision.Desired == decision.Current {
		return nil
	}
	if err := r.scale(decision.Desired, r.now.Add(r.workload.Startup)); err != nil {
		return err
	}
	r.hour().Changes++
	r.openDeployment()
	return nil
}

func (r *run) scheduleSync(hurry bool) {
	if !r.tick.After(r.now) {
		r.tick = r.tick.Add(r.policy.Period)
	}
	r.syncAt = r.tick
	r.hurried = hurry
	if hurry {
		r.syncAt = earlier(r.tick, r.now.Add(scaler.BurstPeriod))
	}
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
	seconds := next.Sub(r.now).Seconds()
	over := 0.0
	for _, g := range r.gauges {
		g.record(next, r.at, r.fleet.ready)
		over = max(over, g.shareOverTarget(r.at, r.fleet.ready, seconds))
	}
	r.OverTargetSeconds += over * seconds
	r.tally(seconds)
	r.now = next
	if !next.Before(r.times[r.at+1]) {
		r.at++
	}
}

// tally adds some seconds at the present demand and count to the hour.
func (r *run) tally(seconds float64) {
	const secondsPerHour = 3600
	hour := r.hour()
	hour.ReplicaHours += float64(len(r.fleet.replicas)) * seconds / secondsPerHour
	for i, m := range r.meters {
		load := &hour.Loads[i]
		demand, capacity := m.demandAt(r.at), m.capacity*float64(r.fleet.ready)
		perReplicaHour := m.capacity * secondsPerHour
		load.Demand += demand * seconds / perReplicaHour
		if m.queue != nil {
			m.queue.pass(seconds, demand, capacity, load, perReplicaHour)
		} else {
			load.Unserved += max(demand-capacity, 0) * seconds / perReplicaHour
		}
	}
	if len(r.started) == 0 || r.started[len(r.started)-1].Replicas != r.fleet.ready {
		r.started = append(r.started, Count{r.now, r.fleet.ready})
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
