package scaler

import (
	"fmt"
	"time"
)

// Schedule has other bounds for some times of the day or the year.
type Schedule struct {
	Name     string
	Calendar Calendar
	// A bound that is nil stays the policy's.
	MinReplicas, MaxReplicas *int
	NoScaleDown              bool
}

// Calendar says when a schedule is open. Its answer depends on nothing but the time that it is given.
type Calendar interface {
	// At also returns when that next changes, in the calendar's own time zone, and zero for never.
	At(now time.Time) (open bool, until time.Time)
}

// schedule replaces the policy's bounds with those of the open schedules. Where several set one, or a
// minimum lies above a maximum, the higher count wins: too many replicas is the lesser harm.
func (d *Decision) schedule(schedules []Schedule, floor, ceiling edge) (edge, edge) {
	var hasFloor, hasCeiling bool
	var held *edge
	for _, s := range d.open(schedules) {
		origin := fmt.Sprintf("the schedule %q", s.Name)
		if least := s.MinReplicas; least != nil && (!hasFloor || *least > floor.count) {
			floor.count = *least
			floor.origin = origin
			hasFloor = true
		}
		if most := s.MaxReplicas; most != nil && (!hasCeiling || *most > ceiling.count) {
			ceiling.count = *most
			ceiling.origin = origin
			hasCeiling = true
		}
		if s.NoScaleDown {
			held = &edge{count: d.Current, reason: ScaleDownLimit, origin: origin + ", which forbids a scale-down,"}
		}
	}
	if held != nil && held.count > floor.count {
		floor = *held
	}
	if floor.count > ceiling.count {
		ceiling.count = floor.count
	}
	return floor, ceiling
}

// open returns those that are, and explains them and the next change.
func (d *Decision) open(schedules []Schedule) (open []Schedule) {
	const layout = "Mon 2 Jan 2006 15:04 MST"
	var next string
	var nextAt time.Time
	for _, s := range schedules {
		isOpen, until := s.Calendar.At(d.now)
		verb := "opens"
		if isOpen {
			open, verb = append(open, s), "closes"
			d.explain("the schedule %q is open", s.Name)
		}
		if !until.IsZero() && (nextAt.IsZero() || until.Before(nextAt)) {
			next = fmt.Sprintf("%q %s", s.Name, verb)
			nextAt = until
		}
	}
	if !nextAt.IsZero() {
		d.explain("next, the schedule %s on %s", next, nextAt.Format(layout))
	}
	return open
}
