package scaler

import (
	"slices"
	"time"
)

// A GitOps tool puts its count back every few minutes, and people seldom deploy that often.
const (
	mostResets  = 3
	resetMemory = 20 * time.Minute
)

// Reset is a deploy that lowered the count to the number in its file. It holds until the count is put back.
type Reset struct {
	// From is the count before the deploy.
	From int
	// New is set on the first observation that has this reset.
	New bool
}

// restore overrules the metrics with the count from before a reset. They say little just then:
// one replica in the place of eight cannot use eight times its CPU.
func (d *Decision) restore(reset *Reset, floor, ceiling edge) {
	resets := slices.DeleteFunc(d.memory.Resets, func(at time.Time) bool { return d.now.Sub(at) >= resetMemory })
	if reset != nil && reset.New {
		resets = append(resets[max(len(resets)-mostResets, 0):], d.now)
	}
	d.memory.Resets = resets
	d.ResetsRepeat = len(resets) > mostResets
	if reset == nil {
		return
	}
	switch restored := min(max(reset.From, floor.count), ceiling.count); {
	case restored <= d.Current:
	case d.ResetsRepeat:
		d.explain("a deploy reset the count from %d, which is not restored: that makes %d resets in %.0f minutes", reset.From, len(resets), resetMemory.Minutes())
	case restored < d.Desired:
		d.Restores = true
		d.explain("a deploy reset the count from %d, and this step makes up for it", reset.From)
	default:
		// The rollout may have outlasted the window, and the new replicas have yet to be measured.
		d.Desired = restored
		d.Restores = true
		d.exempt = true
		d.holds = true
		d.memory.Conditions.ScalingLimited = Condition{false, DesiredWithinRange, "no rate limit applies to a restore"}
		d.explain("but a deploy reset the count from %d, so it goes back to %d, whatever the rate limit", reset.From, restored)
	}
}
