package agent

import "time"

// A smaller difference between the two clocks is drift, not someone setting the time.
const smallestClockStep = time.Second

// clock gives each observation its time. Between steps of the wall clock, two of them are exactly
// as far apart as their syncs were due. With the time of the actual start, a change from 15 s ago
// would fall inside or outside a 15 s period by chance.
type clock struct {
	wall    func() time.Time
	lastDue time.Time
	// lastTime starts as that of the last stored sync.
	lastTime time.Time
	// began shows a step between the start and the first observation, which an outage can put far apart.
	began timestamp
}

func newClock(wall func() time.Time, lastStored time.Time) clock {
	return clock{wall: wall, lastTime: lastStored, began: timestamp{time.Now(), wall().Round(0)}}
}

// at returns the time of day for a sync that was due, and how far the wall clock was set since the last.
// Unseen is set if it was, or if several syncs went by with no observation.
func (c *clock) at(due time.Time, period time.Duration) (now time.Time, step time.Duration, unseen bool) {
	actual := c.wall().Round(0).Add(-time.Since(due))
	now = actual.Truncate(time.Millisecond)
	if c.lastDue.IsZero() {
		// A clock that is behind the stored time was set back. One that is ahead cannot be told from time spent down.
		step = min(c.began.wall.Sub(c.lastTime), 0)
		unseen = true
		if since := actual.Sub(c.began.wall) - due.Sub(c.began.elapsed); since.Abs() >= smallestClockStep {
			step += since.Round(time.Millisecond)
		}
	} else {
		now = c.lastTime.Add(due.Sub(c.lastDue))
		if difference := actual.Sub(now); difference.Abs() >= smallestClockStep {
			step = difference.Round(time.Millisecond)
			now = now.Add(step)
		}
		unseen = step != 0 || due.Sub(c.lastDue) > max(3*period, time.Minute)
	}
	c.lastDue, c.lastTime = due, now
	return now, step, unseen
}
