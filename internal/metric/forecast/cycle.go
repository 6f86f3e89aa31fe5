package forecast

import (
	"fmt"
	"slices"
	"time"
)

const (
	day = 24 * time.Hour
	// maxRepeats is how many earlier cycles are looked at, where the series is long enough.
	maxRepeats = 7
	// shiftTolerance is the share of an earlier cycle's level below which the demand counts as having shifted down since.
	shiftTolerance = 0.7
	// topFactor is how many times the second highest of some repeats their top can be.
	topFactor = 3
	// noiseFactor is how many times the usual unrest a rise must be to stand out.
	noiseFactor = 3
)

// cycle is a length of time after which the demand may repeat.
type cycle struct {
	length time.Duration
	// slack is how many steps early or late a repeat may come.
	slack   int
	repeats []repeat
}

// repeat is the same moment, some cycles earlier.
type repeat struct {
	// lag is how many steps ago that was.
	lag int
	// scale is below 1 if the demand has fallen to another level since.
	scale float64
}

func (c *cycle) String() string {
	switch c.length {
	case time.Hour:
		return "the hourly pattern"
	case day:
		return "the daily pattern"
	case 7 * day:
		return "the weekly pattern"
	}
	return fmt.Sprintf("the pattern of %s", c.length)
}

// findRepeats finds the earlier moments that match the present. A cycle of whole days follows the wall clock when that is set for the summer.
func (m *Model) findRepeats(c *cycle, now time.Time) {
	c.repeats = c.repeats[:0]
	stretch := m.stepsIn(min(c.length, day))
	peakNow, meanNow := m.levelsBefore(0, stretch)
	for n := 1; n <= maxRepeats; n++ {
		then := now.Add(-time.Duration(n) * c.length)
		if c.length%day == 0 {
			then = now.In(m.zone).AddDate(0, 0, -n*int(c.length/day))
		}
		r := repeat{lag: m.stepsIn(now.Sub(then)), scale: 1}
		// What followed that moment must lie in the past.
		if r.lag <= m.lead+c.slack || r.lag >= len(m.past.ring) {
			continue
		}
		// A new level lowers both the peak and the mean. A peak that was missed, or a quiet spell, lowers only one of them.
		if peakThen, meanThen := m.levelsBefore(r.lag, stretch); meanThen > 0 {
			r.scale = min(max(peakNow/peakThen, meanNow/meanThen)/shiftTolerance, 1)
		}
		c.repeats = append(c.repeats, r)
	}
}

// levelsBefore returns the peak of a stretch that ended some steps ago, and the mean of its last quarter. Both are 0 if that has no data.
func (m *Model) levelsBefore(ago, stretch int) (peak, mean float64) {
	mean, known := m.past.mean(ago, ago+stretch/4, m.limit)
	if !known {
		return 0, 0
	}
	return min(m.past.highest(ago, ago+stretch), m.limit).value(), mean
}

// featuresPerCycle is how many values cycleFeatures returns.
const featuresPerCycle = 4

// cycleFeatures says how far the demand rose after this moment in earlier cycles, and how far the level that it reached is above today's.
// Of each it takes the median and the top.
func (m *Model) cycleFeatures(c *cycle, demand float64) [featuresPerCycle]float64 {
	rises := make([]float64, 0, maxRepeats)
	peaks := make([]float64, 0, maxRepeats)
	for _, r := range c.repeats {
		start := m.past.at(r.lag)
		if start == missing {
			continue
		}
		peak := min(m.past.highest(r.lag-m.lead-c.slack, r.lag-1), m.limit)
		if peak == missing {
			continue
		}
		rises = append(rises, r.scale*max(peak.value()-start.value(), 0))
		peaks = append(peaks, r.scale*peak.value())
	}
	if len(peaks) < 2 {
		return [featuresPerCycle]float64{}
	}
	slices.Sort(rises)
	slices.Sort(peaks)
	median := (len(peaks) - 1) / 2
	// Only what stands out from the noise counts towards the tops. Their weights then learn from the few moments that matter.
	noise := noiseFactor * m.usualUnrest.value
	return [...]float64{rises[median], topOf(rises, noise), max(peaks[median]-demand, 0), topOf(peaks, demand+noise)}
}

// topOf returns how far the highest of some sorted values is above a base, but at most topFactor times as far as the second highest is.
// So what happened only once is no pattern, and one outage hides none.
func topOf(sorted []float64, base float64) float64 {
	highest, second := sorted[len(sorted)-1]-base, sorted[len(sorted)-2]-base
	return max(min(highest, topFactor*second), 0)
}
