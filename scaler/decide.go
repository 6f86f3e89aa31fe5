package scaler

import (
	"fmt"
	"slices"
	"time"
)

// Decision is the count that one sync wants, and the arithmetic that led there.
type Decision struct {
	// Desired differs from Current when the caller should write it.
	Current, Desired int
	// MinReplicas and MaxReplicas are the policy's, or those that its open schedules put in their place.
	MinReplicas, MaxReplicas int
	// Recommended is the largest proposal, before windows and limits. It is nil if there was none to act on.
	Recommended *int
	// Proposals has one entry for each metric, unless scaling is disabled.
	Proposals []Proposal
	// Steps explains the decision in order, one sentence each.
	Steps []string
	// Restores is set if Desired undoes a [Reset].
	Restores bool
	// ResetsRepeat is set while resets come so often that another controller must be making them.
	ResetsRepeat bool
	// Hurry asks for the next sync within [BurstPeriod].
	Hurry bool

	now time.Time
	// lag is how far the readings' samples are behind now.
	lag      time.Duration
	behavior *Behavior
	memory   memory
	// exempt is set if the write uses up no rate limit.
	exempt bool
	// holds is set if the count that is written is to stand for a full window, though no metric asked for it.
	holds bool
}

// Write returns the change that the decision asks for.
func (d Decision) Write() Write { return Write{d.Current, d.Desired, d.now, d.exempt} }

// Decide works out the count that a policy wants. It changes none of its arguments.
func Decide(policy Policy, history History, seen Observation) Decision {
	d := Decision{
		Current:  seen.Count,
		Desired:  seen.Count,
		now:      seen.Time,
		lag:      lagOf(seen.Readings),
		behavior: policy.Behavior,
		memory:   history.memory.shifted(seen.ClockStep),
	}
	d.memory.Conditions.AbleToScale = Condition{true, SucceededGetScale, "the target's count was read"}
	// Other reasons last until they are set again, but this one would claim a pause that has ended.
	if d.memory.Conditions.ScalingActive.Reason == ScalingPaused {
		d.memory.Conditions.ScalingActive = Condition{}
	}
	if seen.Landed != nil {
		d.memory.count(*seen.Landed, d.behavior)
	}
	if len(d.memory.Recommendations) == 0 || seen.Resumed {
		// So a new or resumed policy waits out a full window before it scales down.
		d.remember(d.Current)
	}

	if d.Current > 0 && policy.Activation != nil {
		// Kubernetes clears this only with a write, and so would wake a workload that a person raised and set to 0 again.
		d.memory.ScaledToZero = false
	}
	if d.Current == 0 && (seen.Zero == ZeroByAutoscaler || (seen.Zero == ZeroByDeploy && policy.MinReplicas == 0)) {
		d.memory.ScaledToZero = true
	}
	// Each of these lasts only for as long as its rule renews it.
	idleSince := d.memory.idleSince(seen)
	noDataSince := d.memory.NoDataSince
	burst := d.memory.Burst
	d.memory.IdleSince = time.Time{}
	d.memory.IdleSeen = time.Time{}
	d.memory.NoDataSince = time.Time{}
	d.memory.Burst = burstMemory{}

	floor, ceiling := d.edges(policy, seen.Bounds)
	switch {
	case seen.Disabled != "":
		d.memory.Conditions.ScalingActive = Condition{false, ScalingDisabled, d.explain("%s", seen.Disabled)}
	case d.Current == 0 && !d.memory.ScaledToZero:
		d.memory.Conditions.ScalingActive = Condition{false, ScalingDisabled,
			d.explain("the count is 0, and hpad has no record of setting that, so it stays until someone raises it")}
	// A pause or an edit can leave our own zero below the floor.
	case d.Current > ceiling.count || d.Current < floor.count:
		d.Proposals = proposeAll(policy, seen) // only to be shown
		if d.Desired = min(max(d.Current, floor.count), ceiling.count); d.Desired < d.Current {
			d.explain("the count of %d is too high: %s", d.Current, ceiling)
		} else {
			d.explain("the count of %d is too low: %s", d.Current, floor)
		}
	default:
		if policy.Activation != nil && floor.count == 0 && ceiling.count > 0 {
			d.follow(policy, seen, policy.Activation.floor(d.Current, floor), ceiling)
			d.activate(*policy.Activation, idleSince)
		} else {
			d.follow(policy, seen, floor, ceiling)
		}
		if d.behavior != nil && d.behavior.Burst != nil && d.Current > 0 {
			d.burst(*d.behavior.Burst, burst, ceiling)
		}
		if policy.Fallback != nil {
			d.fallBack(*policy.Fallback, noDataSince, ceiling)
		}
	}
	switch {
	case seen.Disabled != "":
	case seen.Pause != nil:
		d.pause(*seen.Pause, seen.Bounds)
	case d.Current > 0 && !policy.NoRestore:
		d.restore(seen.Reset, floor, ceiling)
	}
	return d
}

// follow is Kubernetes' algorithm for a count within its bounds.
func (d *Decision) follow(policy Policy, seen Observation, floor, ceiling edge) {
	recommended, ok := d.recommend(policy, seen)
	if !ok {
		return
	}
	d.Recommended = &recommended
	d.skipGap(seen.Period)
	stabilized := d.stabilize(recommended)
	if seen.Resumed && stabilized != recommended {
		d.explain("the window began just now, since hpad was not watching before")
	}
	d.limit(stabilized, floor, ceiling)
}

func proposeAll(policy Policy, seen Observation) []Proposal {
	proposals := make([]Proposal, len(policy.Metrics))
	for i, metric := range policy.Metrics {
		var reading Reading
		if i < len(seen.Readings) {
			reading = seen.Readings[i]
		}
		proposals[i] = propose(policy, metric, reading, seen)
	}
	return proposals
}

// recommend returns the largest proposal, unless missing data makes that unsafe to act on.
func (d *Decision) recommend(policy Policy, seen Observation) (count int, ok bool) {
	d.Proposals = proposeAll(policy, seen)
	var winner *Proposal
	for i, p := range d.Proposals {
		d.explain("%s", p)
		if p.Error == "" && (winner == nil || p.Replicas > winner.Replicas) {
			winner = &d.Proposals[i]
		}
	}
	failed := slices.IndexFunc(d.Proposals, func(p Proposal) bool { return p.Error != "" })
	if failed >= 0 && (winner == nil || winner.Replicas < d.Current) {
		// The metric that we cannot see may be the one that needs the replicas.
		failure := d.Proposals[failed]
		d.memory.Conditions.ScalingActive = Condition{false, failure.Metric.Type.FailureReason(), failure.String()}
		d.explain("the count stays at %d while %s has no data", d.Current, failure.Metric)
		return 0, false
	}
	if winner == nil {
		return 0, false
	}
	if len(d.Proposals) > 1 {
		d.explain("%s wants the most, %d", winner.Metric, winner.Replicas)
	}
	d.memory.Conditions.ScalingActive = Condition{true, ValidMetricFound, "the count follows " + winner.Metric.String()}
	return winner.Replicas, true
}

// explain adds a step and returns it.
func (d *Decision) explain(format string, args ...any) string {
	step := fmt.Sprintf(format, args...)
	d.Steps = append(d.Steps, step)
	return step
}
