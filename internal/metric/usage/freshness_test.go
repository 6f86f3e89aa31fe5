package usage_test

import (
	"testing"
	"time"

	"hpad/internal/metric/usage"
)

func TestFreshnessTellsAStallFromASlowOrLateSeries(t *testing.T) {
	const never = time.Duration(0)
	for name, c := range map[string]struct {
		// A sample comes each interval, stamped delay before it does. After ten minutes no more come, if it stalls.
		interval, delay time.Duration
		stalls          bool
		// doubtedAfter is the time from the last sample to the first read that calls it a stall.
		doubtedAfter time.Duration
	}{
		"every two minutes":          {interval: 2 * time.Minute, doubtedAfter: never},
		"always four minutes late":   {interval: time.Minute, delay: 4 * time.Minute, doubtedAfter: never},
		"a fast one stalls":          {interval: 5 * time.Second, stalls: true, doubtedAfter: 35 * time.Second},
		"a slow one stalls":          {interval: 2 * time.Minute, stalls: true, doubtedAfter: 185 * time.Second},
		"one from the future stalls": {interval: 5 * time.Second, delay: -time.Hour, stalls: true, doubtedAfter: 35 * time.Second},
	} {
		var freshness usage.Freshness
		start := time.Unix(1e9, 0)
		got := never
		for elapsed := time.Duration(0); elapsed < time.Hour && got == never; elapsed += 5 * time.Second {
			arrived := elapsed.Truncate(c.interval)
			if c.stalls {
				arrived = min(arrived, 10*time.Minute)
			}
			age, stalled := freshness.Observe(start.Add(arrived-c.delay), start.Add(elapsed))
			if want := elapsed - arrived + max(c.delay, 0); age != want {
				t.Fatalf("%s: the age after %s is %s, want %s", name, elapsed, age, want)
			}
			// Until its second sample, a late series cannot be told from a stalled one.
			if stalled && elapsed >= c.interval {
				got = elapsed - arrived + time.Nanosecond
			}
		}
		if got.Truncate(time.Second) != c.doubtedAfter || (got == never) != (c.doubtedAfter == never) {
			t.Errorf("%s: called a stall after %s, want %s", name, got, c.doubtedAfter)
		}
	}
}
