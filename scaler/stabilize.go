package scaler

import (
	"slices"
	"time"
)

// stabilize holds a recommendation back by those in its window, then stores it.
func (d *Decision) stabilize(recommended int) int {
	if d.behavior == nil {
		return d.stabilizeWithoutBehavior(recommended)
	}
	up, down := d.behavior.Up.Window, d.behavior.Down.Window
	latest := run{Count: recommended, Last: d.now}
	lowest, highest := latest, latest
	for _, past := range d.memory.Recommendations {
		if d.now.Sub(past.Last) < up && past.Count <= lowest.Count {
			lowest = past
		}
		if past.watched(d.now, d.lag) < down && past.Count >= highest.Count {
			highest = past
		}
	}
	d.remember(recommended)

	stabilized := min(max(d.Current, lowest.Count), highest.Count)
	switch {
	case stabilized == recommended:
		d.notHeld()
	case recommended >= d.Current:
		d.held(ScaleUpStabilized, stabilized, lowest.Last, up)
	default:
		d.heldUp(stabilized, highest, down)
	}
	return stabilized
}

// stabilizeWithoutBehavior is the rule that Kubernetes keeps for a spec with no behavior block.
// Unlike the documented one, it can raise the count to an earlier recommendation.
func (d *Decision) stabilizeWithoutBehavior(recommended int) int {
	d.remember(recommended)
	var highest run
	for _, past := range d.memory.Recommendations {
		// One that is still here only for lack of data may keep replicas, and is too old to add any.
		if d.now.Sub(past.Last) > defaultDownWindow {
			past.Count = min(past.Count, d.Current)
		}
		if past.Count >= highest.Count {
			highest = past
		}
	}
	if highest.Count == recommended {
		d.notHeld()
	} else {
		d.heldUp(highest.Count, highest, defaultDownWindow)
	}
	return highest.Count
}

// remember stores a recommendation, and forgets those that have left every window.
func (d *Decision) remember(count int) {
	runs := slices.DeleteFunc(d.memory.Recommendations, func(r run) bool { return r.watched(d.now, d.lag) > d.longestWindow() })
	if len(runs) > 0 && runs[len(runs)-1].Count == count {
		runs = runs[:len(runs)-1]
	}
	runs = append(runs, run{Count: count, Last: d.now})
	d.memory.Recommendations = runs
}

func (d *Decision) longestWindow() time.Duration {
	if d.behavior == nil {
		return defaultDownWindow
	}
	return max(d.behavior.Up.Window, d.behavior.Down.Window)
}

func (d *Decision) notHeld() {
	d.memory.Conditions.AbleToScale = Condition{true, ReadyForNewScale, "no window holds the recommendation back"}
}

// heldUp explains a scale-down window, which ends later by the time that had no data.
func (d *Decision) heldUp(count int, by run, window time.Duration) {
	d.held(ScaleDownStabilized, count, by.Last.Add(by.Blind+d.lag), window)
	if by.Blind >= time.Second {
		d.explain("%.0f s without data do not count towards that window", by.Blind.Seconds())
	}
	if d.lag >= time.Second {
		d.explain("the oldest sample is %.0f s old, and that window passes only as newer ones arrive", d.lag.Seconds())
	}
}

func (d *Decision) held(reason Reason, count int, since time.Time, window time.Duration) {
	until := since.Add(window).In(d.now.Location())
	format := "the %.0f s window holds %d until %s"
	if reason == ScaleDownStabilized && count > d.Current {
		format = "the %.0f s window has an earlier recommendation of %d, which applies until %s"
	}
	d.memory.Conditions.AbleToScale = Condition{true, reason, d.explain(format, window.Seconds(), count, until.Format(time.TimeOnly))}
}
