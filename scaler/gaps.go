package scaler

import "time"

// longGap is the time without data after which the scale-down window starts again.
// The load may have changed by then, and the first readings are often too low.
const longGap = time.Minute

// skipGap keeps time without data from counting towards the scale-down window.
// With a period of 15 s, a recommendation that comes 45 s after the last one has a gap of 30 s.
//
// A short gap only pauses the window. If every gap restarted it, one failed read every few minutes
// would prevent a scale-down for good.
func (d *Decision) skipGap(period time.Duration) {
	gap := gapSince(d.state.Recommendations.latest.Last, d.now, period)
	if gap == 0 {
		return
	}
	list := d.state.Recommendations.list()
	for i := range list {
		list[i].Blind += gap
	}
	if gap >= longGap {
		list = append(list, recommendation{Count: d.Current, Last: d.now.Add(-gap), Blind: gap})
	}
	d.state.Recommendations = recommendationsOf(list)
}

// gapSince returns the time without data since a reading. It is 0 if the caller gave no period.
func gapSince(reading, now time.Time, period time.Duration) time.Duration {
	if period == 0 || reading.IsZero() {
		return 0
	}
	return max(now.Sub(reading)-period, 0)
}

// lagOf returns the age of the oldest sample, among the readings that report an age.
func lagOf(readings []Reading) (lag time.Duration) {
	for _, reading := range readings {
		if reading.Age != nil {
			lag = max(lag, *reading.Age)
		}
	}
	return lag
}
