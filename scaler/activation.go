package scaler

import (
	"cmp"
	"time"
)

// Activation decides between no replica and one, in the place of the algorithm, wherever the bounds allow zero.
type Activation struct {
	// Metric names the one to watch. With none, that is each Object and External metric.
	Metric string
	// Value is the whole value above which a metric shows work.
	Value Milli
	// Idle is how long there must have been no work before the last replica goes.
	Idle time.Duration
}

// floor keeps the algorithm from taking the last replica itself.
func (Activation) floor(current int, zero edge) edge {
	if current == 0 {
		return zero
	}
	return edge{count: 1, reason: TooFewReplicas, origin: "activation, until the workload has been idle,"}
}

// work returns a metric that shows some, and whether each metric that could has been read.
// A replica's own metrics are left out: an idle one still uses memory and a little CPU.
func (a Activation) work(proposals []Proposal) (busy *Proposal, known bool) {
	known = true
	for i, p := range proposals {
		if p.Metric.Type.PerReplica() {
			continue
		}
		if p.Error != "" || p.doubted {
			known = false
		}
		if p.Error == "" && busy == nil && p.whole > a.Value && cmp.Or(a.Metric, p.Metric.Name) == p.Metric.Name {
			busy = &proposals[i]
		}
	}
	return busy, known
}

// idleSince returns when the idle time began, moved on by any time since that had no data. It is zero to begin again.
func (m memory) idleSince(seen Observation) time.Time {
	if seen.Resumed {
		return time.Time{}
	}
	return m.IdleSince.Add(gapSince(m.IdleSeen, seen.Time, seen.Period))
}

func (d *Decision) activate(a Activation, idleSince time.Time) {
	switch busy, known := a.work(d.Proposals); {
	case d.Current == 0 && busy != nil:
		d.explain("%s is %s, above the activation value of %s, so the workload wakes", busy.Metric, busy.Metric.Format(busy.whole), busy.Metric.Format(a.Value))
		if d.Desired <= 1 {
			d.Desired, d.exempt = 1, true
			d.memory.Conditions.ScalingLimited = Condition{false, DesiredWithinRange, "no window or rate limit applies to waking"}
		}
	case d.Current == 0:
		d.Desired = 0
		d.explain("the workload sleeps until a metric is above the activation value of %s", a.Value)
	case busy == nil && known:
		d.memory.IdleSince = cmp.Or(idleSince, d.now)
		d.memory.IdleSeen = d.now
		d.sleep(a)
	}
}

// sleep takes the last replica of a workload that has been idle for long enough. That time is its window.
func (d *Decision) sleep(a Activation) {
	due := d.memory.IdleSince.Add(a.Idle + d.lag).In(d.now.Location())
	switch down := d.downLimit(); {
	case d.now.Before(due):
		d.explain("the workload is idle, and its last replica can go at %s", due.Format(time.TimeOnly))
	case d.Current > 1:
		d.explain("the workload is idle, and its last replica goes once the count is down to 1")
	case down.count > 0:
		d.explain("the workload is idle, but %s", down)
	default:
		d.Desired = 0
		d.memory.Conditions.ScalingLimited = Condition{false, DesiredWithinRange, "no bound or rate limit applies"}
		d.explain("the workload has been idle for %.0f s, so its last replica goes", a.Idle.Seconds())
	}
}
