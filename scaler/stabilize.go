package scaler

import "time"

// stabilize holds a recommendation back by those in its window, then stores it.
func (d *Decision) stabilize(recommended int) int {
	if d.behavior == nil {
		return d.stabilizeWithoutBehavior(recommended)
	}
	up, down := d.behavior.Up.Window, d.behavior.Down.Window
	lowest, highest := run{recommended, d.now}, run{recommended, d.now}
	for _, past := range d.memory.Recommendations {
		age := d.now.Sub(past.Last)
		if age < up && past.Count <= lowest.Count {
			lowest = past
		}
		if age < down && past.Count >= highest.Count {
			highest = past
		}
	}
	d.memory.recommend(recommended, d.now, d.longestWindow())

	stabilized := min(max(d.Current, lowest.Count), highest.Count)
	switch {
	case stabilized == recommended:
		d.notHeld()
	case recommended >= d.Current:
		d.held(ScaleUpStabilized, stabilized, lowest, up)
	default:
		d.held(ScaleDownStabilized, stabilized, highest, down)
	}
	return stabilized
}

// stabilizeWithoutBehavior is the rule that Kubernetes keeps for a spec with no behavior block.
// Unlike the documented one, it can raise the count to an earlier recommendation.
func (d *Decision) stabilizeWithoutBehavior(recommended int) int {
	d.memory.recommend(recommended, d.now, defaultDownWindow)
	highest := d.memory.Recommendations[0]
	for _, past := range d.memory.Recommendations {
		if past.Count >= highest.Count {
			highest = past
		}
	}
	if highest.Count == recommended {
		d.notHeld()
	} else {
		d.held(ScaleDownStabilized, highest.Count, highest, defaultDownWindow)
	}
	return highest.Count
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

func (d *Decision) held(reason Reason, count int, by run, window time.Duration) {
	until, format := by.Last.Add(window).In(d.now.Location()), "the %.0f s window holds %d until %s"
	if reason == ScaleDownStabilized && count > d.Current {
		format = "the %.0f s window has an earlier recommendation of %d, which applies until %s"
	}
	d.memory.Conditions.AbleToScale = Condition{true, reason, d.explain(format, window.Seconds(), count, until.Format(time.TimeOnly))}
}
