package usage

import (
	"fmt"
	"time"
)

// StaleAfter is how old a sample may be when nothing more is known. It leaves room for a scrape every two minutes.
const StaleAfter = 3 * time.Minute

const (
	// A series has a known interval after this many new samples. It has stalled once it misses as many.
	samplesForInterval = 4
	// shortestStall keeps a hiccup of a fast series from counting as a stall.
	shortestStall = 30 * time.Second
)

// Freshness follows the time of a series' latest sample from read to read. It can therefore tell a stalled series
// from one that always arrives late, or whose clock is off. The zero value is ready to use.
type Freshness struct {
	sampled time.Time
	// since is when that sample was first read.
	since       time.Time
	steps       int
	longestStep time.Duration
}

// Observe returns the age of the latest sample, and whether the series has stalled.
func (f *Freshness) Observe(sampled, now time.Time) (age time.Duration, stalled bool) {
	switch {
	case f.sampled.IsZero() || sampled.Before(f.sampled):
		*f = Freshness{sampled: sampled, since: now}
	case sampled.After(f.sampled):
		f.steps++
		f.longestStep = max(f.longestStep, now.Sub(f.since))
		f.sampled = sampled
		f.since = now
	}
	// Even if the series' clock runs ahead, a sample is at least as old as the time since it was first read.
	unchanged := now.Sub(f.since)
	age = max(now.Sub(sampled), unchanged)
	switch {
	case f.steps == 0:
		return age, age > StaleAfter
	case f.steps < samplesForInterval:
		return age, unchanged > StaleAfter
	}
	return age, unchanged > min(max(samplesForInterval*f.longestStep, shortestStall), StaleAfter)
}

// DoubtOfStall is the doubt that a stalled series raises.
func DoubtOfStall(series string, age time.Duration) string {
	return fmt.Sprintf("%s has stalled: its last sample is %.0f s old", series, age.Seconds())
}

// Older returns the greater of two ages. The first may be nil.
func Older(known *time.Duration, age time.Duration) *time.Duration {
	if known != nil && *known > age {
		return known
	}
	return &age
}
