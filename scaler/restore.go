package scaler

import (
	"slices"
	"time"
)

// More than maxResets resets within resetWindow mean that another controller sets the count.
// A GitOps tool does so every few minutes, and people seldom deploy that often.
const (
	maxResets   = 3
	resetWindow = 20 * time.Minute
)

// Reset is a deploy that lowered the count to the number in its file. The caller reports it until the count is restored.
type Reset struct {
	// From is the count before the deploy.
	From int
	// New is set on the first observation that has this reset.
	New bool
}

// restore sets the count back to what it was before a reset. The metrics understate the load at that point,
// because one replica that replaces eight cannot use eight times its CPU.
func (d *Decision) restore(reset *Reset, floor, ceiling bound) {
	resets := slices.DeleteFunc(slices.Clone(d.state.Resets), func(at time.Time) bool { return d.now.Sub(at) >= resetWindow })
	if reset != nil && reset.New {
		resets = append(resets[max(len(resets)-maxResets, 0):], d.now)
	}
	d.state.Resets = resets
	d.ResetsRepeat = len(resets) > maxResets
	if reset == nil {
		return
	}
	switch restored := min(max(reset.From, floor.count), ceiling.count); {
	case restored <= d.Current:
	case d.ResetsRepeat:
		d.explain("a deploy reset the count from %d, which is not restored: that makes %d resets in %.0f minutes", reset.From, len(resets), resetWindow.Minutes())
	case restored < d.Desired:
		d.Restores = true
		d.explain("a deploy reset the count from %d, and this step makes up for it", reset.From)
	default:
		// The rollout may have outlasted the window, and the new replicas have yet to be measured.
		d.Desired = restored
		d.Restores = true
		d.exempt = true
		d.startsWindow = true
		d.state.Conditions.ScalingLimited = Condition{false, DesiredWithinRange, "no rate limit applies to a restore"}
		d.explain("but a deploy reset the count from %d, so it goes back to %d, whatever the rate limit", reset.From, restored)
	}
}
