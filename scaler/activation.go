package scaler

import (
	"cmp"
	"time"
)

// Activation scales a workload between zero and one replica when the bounds allow zero.
// It replaces Kubernetes' algorithm for that one step.
type Activation struct {
	// Metric names the metric to watch. If it is empty, every Object and External metric is watched.
	Metric string
	// Value is the threshold. A metric whose total is above it shows that there is work.
	Value Milli
	// Idle is how long there must have been no work before the last replica goes.
	Idle time.Duration
}

// floor returns a lower bound of 1 for a running workload, so that only activation removes the last replica.
func (Activation) floor(current int, zero bound) bound {
	if current == 0 {
		return zero
	}
	return bound{count: 1, reason: TooFewReplicas, origin: "activation, until the workload has been idle,"}
}

// findWork returns the first metric that shows work, and whether every metric that could show work has reliable data.
// It ignores per-replica metrics, because an idle replica still uses memory and a little CPU.
func (a Activation) findWork(proposals []Proposal) (busy *Proposal, known bool) {
	known = true
	for i, p := range proposals {
		if p.Metric.Type.PerReplica() {
			continue
		}
		if p.Error != "" || p.doubted {
			known = false
		}
		if p.Error == "" && busy == nil && p.totalValue > a.Value && cmp.Or(a.Metric, p.Metric.Name) == p.Metric.Name {
			busy = &proposals[i]
		}
	}
	return busy, known
}

// idleSince returns when the workload became idle, moved later by any time without data.
// It returns the zero time if the idle period must start again.
func (m *historyState) idleSince(seen Observation) time.Time {
	if seen.Resumed {
		return time.Time{}
	}
	return m.IdleSince.Add(gapSince(m.IdleSeen, seen.Time, seen.Period))
}

func (d *Decision) activate(a Activation, idleSince time.Time) {
	switch busy, known := a.findWork(d.Proposals); {
	case d.Current == 0 && busy != nil:
		d.explain("%s is %s, above the activation value of %s, so the workload wakes", busy.Metric, busy.Metric.Format(busy.totalValue), busy.Metric.Format(a.Value))
		d.wake()
	case d.Current == 0 && d.floor > 0:
		d.explain("work is expected, so the workload wakes")
		d.wake()
	case d.Current == 0:
		d.Desired = 0
		d.explain("the workload sleeps until a metric is above the activation value of %s", a.Value)
	case busy == nil && known && d.floor == 0:
		d.state.IdleSince = cmp.Or(idleSince, d.now)
		d.state.IdleSeen = d.now
		d.sleep(a)
	}
}

func (d *Decision) wake() {
	if d.Desired <= 1 {
		d.Desired = 1
		d.exempt = true
		d.state.Conditions.ScalingLimited = Condition{false, DesiredWithinRange, "no window or rate limit applies to waking"}
	}
}

// sleep removes the last replica of a workload that has been idle for long enough.
// The idle time takes the place of the scale-down window.
func (d *Decision) sleep(a Activation) {
	due := d.state.IdleSince.Add(a.Idle + d.lag).In(d.now.Location())
	switch down := d.downLimit(); {
	case d.now.Before(due):
		d.explain("the workload is idle, and its last replica can go at %s", due.Format(timeOfDay))
	case d.Current > 1:
		d.explain("the workload is idle, and its last replica goes once the count is down to 1")
	case down.count > 0:
		d.explain("the workload is idle, but %s", down)
	default:
		d.Desired = 0
		d.state.Conditions.ScalingLimited = Condition{false, DesiredWithinRange, "no bound or rate limit applies"}
		d.explain("the workload has been idle for %.0f s, so its last replica goes", a.Idle.Seconds())
	}
}
