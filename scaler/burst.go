package scaler

import "time"

// BurstPeriod is how often to sync while [Decision.Hurry] is set.
const BurstPeriod = time.Second

// Burst takes larger steps, sooner, while one metric is far over its target or saturated.
// A replica that is pinned at 100% of a 70% target asks for 1.43 times the count, whatever the load: 1, 2, 3, 5, 8.
type Burst struct {
	// Metric is the index of the one to watch.
	Metric int
	// Threshold is the ratio to the target from which the metric is far over it.
	Threshold float64
	// Saturation is the level from which the metric hides how much more is wanted: a percentage
	// for a Utilization target. It is nil for a metric that has no such level.
	Saturation *Milli
	// Factor multiplies the count while the metric is saturated.
	Factor int
	// Settle is how long the metric takes to show new replicas, once they serve.
	Settle time.Duration
	// Hold is how long a burst outlasts its cause.
	Hold time.Duration
}

// burstMemory is zero for a policy without a burst.
type burstMemory struct {
	Until time.Time `json:"until,omitzero"`
	// Stepped is the last scale-up, until the metric shows it. Served is when its replicas were first seen serving.
	Stepped time.Time `json:"stepped,omitzero"`
	Served  time.Time `json:"served,omitzero"`
	// Idle is how many replicas were not serving even before that step, and are not waited for.
	Idle int `json:"idle,omitempty"`
}

// level is the measured value in the unit of the target, and its ratio to that.
func (p Proposal) level() (Milli, float64) {
	if target := p.Metric.Target; target.Type == UtilizationTarget {
		return Milli(p.Utilization) * 1000, float64(p.Utilization) / float64(target.Utilization)
	}
	return p.Value, float64(p.Value) / float64(p.Metric.Target.Value)
}

// burst overrules what the algorithm has made of the proposals, and only ever within the ceiling.
func (d *Decision) burst(b Burst, before burstMemory, ceiling edge) {
	m, watched := &d.memory.Burst, d.Proposals[b.Metric]
	*m = before
	if watched.Error == "" {
		m.follow(d.now, b, max(d.Current-watched.serving, 0))
	}

	level, ratio := watched.level()
	saturated := watched.Error == "" && b.Saturation != nil && level >= *b.Saturation
	switch {
	case saturated:
		m.Until = d.now.Add(b.Hold)
		d.explain("%s is saturated, so this is a burst", watched.Metric)
	case watched.Error == "" && ratio >= b.Threshold:
		m.Until = d.now.Add(b.Hold)
		d.explain("%s is far over its target, so this is a burst", watched.Metric)
	case d.now.Before(m.Until):
		d.explain("a burst lasts until %s, with no scale-down", m.Until.In(d.now.Location()).Format(time.TimeOnly))
	default:
		m.Until = time.Time{}
		return
	}

	d.Hurry = d.Current < ceiling.count
	d.Desired = max(d.Desired, d.Current)
	// A queue's length asks for the same count however often it is read, so a stale one does no harm.
	isShared := !watched.Metric.Type.PerReplica() && watched.Metric.Target.Type == AverageValueTarget
	switch {
	case m.Stepped.IsZero() && saturated:
		d.leap(max(watched.Replicas, b.Factor*watched.serving), ceiling)
	case m.Stepped.IsZero(), isShared && !saturated:
		d.leap(watched.Replicas, ceiling)
	default:
		d.await(b.Metric)
	}
}

// follow forgets the last step once the metric must be showing it.
func (m *burstMemory) follow(now time.Time, b Burst, idle int) {
	switch {
	// Replicas that came late, or by someone else's hand, are news to the metric too.
	case m.Stepped.IsZero() && idle < m.Idle:
		m.Stepped, m.Served = now, now
	case m.Stepped.IsZero(), !m.Served.IsZero():
	// Those that never come must not stop the scaling for good.
	case idle <= m.Idle, now.Sub(m.Stepped) >= b.Hold:
		m.Served = now
	}
	if m.Stepped.IsZero() || (!m.Served.IsZero() && now.Sub(m.Served) >= b.Settle) {
		*m = burstMemory{Until: m.Until, Idle: idle}
	}
}

func (d *Decision) leap(wanted int, ceiling edge) {
	if min(wanted, ceiling.count) <= d.Desired {
		return
	}
	d.Desired = wanted
	d.memory.Conditions.ScalingLimited = Condition{false, DesiredWithinRange, "no window or rate limit applies to a burst"}
	d.explain("the burst wants %d, whatever the window and the rate limit", wanted)
	if wanted > ceiling.count {
		d.stopAt(ceiling)
	}
}

// await keeps a stale value from being acted on twice. The other metrics may still raise the count.
func (d *Decision) await(watched int) {
	wanted := d.Current
	for i, p := range d.Proposals {
		if i != watched {
			wanted = max(wanted, p.Replicas)
		}
	}
	d.Desired = min(d.Desired, wanted)
	d.explain("the burst waits for %s to show the replicas of the last step", d.Proposals[watched].Metric)
}
