package scaler

import "time"

// After this long without data, the load may be quite another, and the first readings are often too low.
const longGap = time.Minute

// skipGap keeps the time since the last recommendation, less one period, out of the scale-down window.
// A short gap only stops the window's clock: if each started it again, one failed read every few minutes
// would forbid a scale-down for good.
func (d *Decision) skipGap(period time.Duration) {
	runs := d.memory.Recommendations
	gap := gapSince(runs[len(runs)-1].Last, d.now, period)
	for i := range runs {
		runs[i].Blind += gap
	}
	if gap >= longGap {
		runs = append(runs, run{Count: d.Current, Last: d.now.Add(-gap), Blind: gap})
	}
	d.memory.Recommendations = runs
}

// gapSince returns the time without data since a reading. It is 0 if the caller gave no period.
func gapSince(reading, now time.Time, period time.Duration) time.Duration {
	if period == 0 || reading.IsZero() {
		return 0
	}
	return max(now.Sub(reading)-period, 0)
}

// lagOf returns the age of the oldest sample that a source has told of.
func lagOf(readings []Reading) (lag time.Duration) {
	for _, reading := range readings {
		if reading.Age != nil {
			lag = max(lag, *reading.Age)
		}
	}
	return lag
}
