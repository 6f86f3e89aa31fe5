package agent

import (
	"fmt"
	"time"

	"hpad/scaler"
)

const (
	// A scale that someone undoes within this time is contested. While hpad backs off, it makes one in this time.
	contestPeriod = time.Minute
	// A person may undo one scale, as with a rollback. Two in a row take a program.
	contestedScales = 2
	// With no scale for this long, the two sides agree.
	contestMemory = 5 * time.Minute
)

// contest notices another controller that keeps putting its own count back, by whatever means and in either direction.
// To answer it at every sync would start and stop replicas without end.
type contest struct {
	last       scaler.Write
	lastUndone bool
	// undone counts the scales that were undone, since the last one that stood.
	undone int
}

// wrote notes a scale of hpad's own.
func (c *contest) wrote(write scaler.Write) {
	c.last, c.lastUndone = write, false
}

// saw notes the count at a sync.
func (c *contest) saw(seen scaler.Observation) {
	c.last.Time = c.last.Time.Add(seen.ClockStep)
	age := seen.Time.Sub(c.last.Time)
	wentBack := (seen.Count-c.last.To)*(c.last.To-c.last.From) < 0
	switch {
	case age >= contestMemory:
		c.undone = 0
	case c.lastUndone:
	case wentBack && age <= contestPeriod:
		c.lastUndone = true
		c.undone++
	case age >= contestPeriod:
		c.undone = 0
	}
}

func (c contest) backsOff() bool { return c.undone >= contestedScales }

// deferral says why a scale has to wait, and "" if it need not. An operator's new count does not.
func (c contest) deferral(a *attempt) string {
	next := c.last.Time.Add(contestPeriod)
	isNewOrder := a.pause != nil && a.decision.Desired != c.last.To
	if !c.backsOff() || isNewOrder || !a.seen.Time.Before(next) {
		return ""
	}
	return fmt.Sprintf("something keeps undoing hpad's scales, so the next one waits until %s", next.Local().Format(time.TimeOnly))
}
