// Package calendar turns two cron expressions and a time zone into the times at which a schedule is open.
//
// Cron is matched against what a wall clock in the zone shows, and that clock is taken never to go back. So a time
// that daylight saving skips is reached with the change, and one that it repeats is reached only the first time.
package calendar

import (
	"errors"
	"fmt"
	"sort"
	"strings"
	"sync/atomic"
	"time"

	// A host or an image may have no zones.
	_ "time/tzdata"

	"github.com/netresearch/go-cron"
)

// As in crontab, a day of the month and a day of the week match if either does. 29 February can be 8 years off.
var parser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom).WithMaxSearchYears(9)

// Cron is the readings of a clock that match an expression. They are times in UTC, whatever the zone.
type Cron struct{ spec *cron.SpecSchedule }

// ParseCron reads five fields.
func ParseCron(text string) (Cron, error) {
	if len(strings.Fields(text)) != 5 || strings.Contains(text, "=") {
		return Cron{}, errors.New(`must be the five fields of cron, which are minute, hour, day, month and weekday, as in "30 8 * * Mon-Fri"`)
	}
	parsed, err := parser.Parse("TZ=UTC " + strings.Join(strings.Fields(text), " "))
	if err != nil {
		return Cron{}, fmt.Errorf("is not a cron expression: %w", err)
	}
	spec, _ := parsed.(*cron.SpecSchedule)
	if spec == nil || spec.Next(time.Unix(0, 0).UTC()).IsZero() {
		return Cron{}, errors.New("matches no day of any year")
	}
	return Cron{spec}, nil
}

// last includes the reading itself.
func (c Cron) last(reading time.Time) time.Time {
	return c.spec.Prev(reading.Truncate(time.Minute).Add(time.Second))
}

// ParseZone reads a name of the IANA database. It refuses the host's own zone, on which no two hosts need agree.
func ParseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("%.64q is not a time zone such as UTC, Europe/Berlin or America/New_York, whose capitals count", name)
	}
	return zone, nil
}

// Calendar is open from each start until the next end. Where both fall on one minute, the start wins.
type Calendar struct {
	Start, End Cron
	Zone       *time.Location

	// latest spares all but a few syncs the search.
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

func (c *Calendar) isOpen(at time.Time) bool {
	reading := c.reading(at)
	return !c.Start.last(reading).Before(c.End.last(reading))
}

func (c *Calendar) spanFrom(now time.Time) *span {
	s := &span{open: c.isOpen(now), from: now}
	ends := c.Start
	if s.open {
		ends = c.End
	}
	// An end changes nothing if a start is on the same minute, nor does a start whose whole window is skipped.
	const mostTries = 1000
	for at, tries := now, 0; tries < mostTries; tries++ {
		if at = c.reached(ends.spec.Next(c.reading(at))); c.isOpen(at) != s.open {
			s.until = at.In(c.Zone)
			break
		}
	}
	return s
}

// reading is the latest that the zone's clock has shown so far.
func (c *Calendar) reading(at time.Time) time.Time {
	shown := func(at time.Time) time.Time {
		_, offset := at.In(c.Zone).Zone()
		return at.UTC().Add(time.Duration(offset) * time.Second)
	}
	if changed, _ := at.In(c.Zone).ZoneBounds(); !changed.IsZero() && shown(changed.Add(-time.Second)).After(shown(at)) {
		return shown(changed.Add(-time.Second))
	}
	return shown(at)
}

// reached finds the first second at which the clock shows a reading, or has passed it. No zone is a day from UTC.
func (c *Calendar) reached(reading time.Time) time.Time {
	const day = 24 * 60 * 60
	earliest := reading.Unix() - day
	return time.Unix(earliest+int64(sort.Search(2*day, func(i int) bool { return !c.reading(time.Unix(earliest+int64(i), 0)).Before(reading) })), 0)
}
