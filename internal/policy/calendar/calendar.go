// Package calendar turns two cron expressions and a time zone into the times at which a schedule is open.
//
// Cron is matched against what a wall clock in the zone shows. A time that daylight saving skips comes with the change.
// A time that it repeats comes once if it is a fixed time of day, and both times if its expression is hourly there.
package calendar

import (
	"cmp"
	"sync/atomic"
	"time"
)

// Calendar is open from each start until the next end. Where both fall on one minute, the start wins.
type Calendar struct {
	Start, End Cron
	Zone       *time.Location

	// latest caches the current open or closed span, so that a sync searches only when that span has ended.
	latest atomic.Pointer[span]
}

type span struct {
	open        bool
	from, until time.Time
}

// At implements [scaler.Calendar].
func (c *Calendar) At(now time.Time) (open bool, until time.Time) {
	s := c.latest.Load()
	if s == nil || now.Before(s.from) || (!s.until.IsZero() && !now.Before(s.until)) {
		s = c.spanFrom(now)
		c.latest.Store(s)
	}
	return s.open, s.until
}

// occurrence is one start or end. All occurrences in an hour that daylight saving skips happen at once, and their clock readings order them.
type occurrence struct{ at, reading time.Time }

func (c *Calendar) isOpen(at time.Time) bool {
	start := c.last(c.Start, at)
	end := c.last(c.End, at)
	return cmp.Or(start.at.Compare(end.at), start.reading.Compare(end.reading)) >= 0
}

// last returns the latest occurrence of an expression up to a time.
func (c *Calendar) last(expression Cron, at time.Time) occurrence {
	clock := wallClock{c.Zone}
	reading := expression.last(clock.furthest(at))
	first := occurrence{clock.reached(reading), reading}

	change := clock.nextChange(first.at)
	setBackTo := clock.reading(change)
	isRepeated := !change.IsZero() && !at.Before(change) && !reading.Before(setBackTo)
	// An end comes again wherever the start does, or the window would stay open until the next day.
	if !isRepeated || (!expression.isHourlyAt(reading) && !c.Start.isHourlyAt(reading)) {
		return first
	}
	if now := clock.reading(at); now.Before(reading) {
		reading = expression.last(now)
	}
	if reading.Before(setBackTo) {
		return first
	}
	return occurrence{change.Add(reading.Sub(setBackTo)), reading}
}

func (c *Calendar) spanFrom(now time.Time) *span {
	s := &span{open: c.isOpen(now), from: now}
	ends := c.Start
	if s.open {
		ends = c.End
	}
	// An end changes nothing if a start is on the same minute, nor does a start whose whole window is skipped.
	const mostTries = 1000
	at := now
	for range mostTries {
		if at = c.nextCandidate(ends, at); c.isOpen(at) != s.open {
			s.until = at.In(c.Zone)
			break
		}
	}
	return s
}

// nextCandidate is the next time at which the clock matches an expression, or is changed.
func (c *Calendar) nextCandidate(expression Cron, at time.Time) time.Time {
	clock := wallClock{c.Zone}
	reading := clock.reading(at)
	match := at.Add(expression.spec.Next(reading).Sub(reading))
	if change := clock.nextChange(at); !change.IsZero() && change.Before(match) {
		return change
	}
	return match
}
