package calendar

import (
	"fmt"
	"sort"
	"time"

	// The zone database is embedded, since a host or an image may have none.
	_ "time/tzdata"
)

// ParseZone reads a name of the IANA database. It refuses the host's own zone, on which no two hosts need agree.
func ParseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("%.64q is not a time zone such as UTC, Europe/Berlin or America/New_York, whose capitals count", name)
	}
	return zone, nil
}

// wallClock is a clock on a wall in one zone. A reading is what it shows, written as a time in UTC.
type wallClock struct{ zone *time.Location }

func (w wallClock) reading(at time.Time) time.Time {
	_, offset := at.In(w.zone).Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// furthest is the latest reading so far. It stands still while the clock repeats an hour.
func (w wallClock) furthest(at time.Time) time.Time {
	changed, _ := at.In(w.zone).ZoneBounds()
	if before := w.reading(changed.Add(-time.Second)); !changed.IsZero() && before.After(w.reading(at)) {
		return before
	}
	return w.reading(at)
}

// reached finds the first second at which the clock shows a reading, or has passed it. No zone is a day from UTC.
func (w wallClock) reached(reading time.Time) time.Time {
	const day = 24 * 60 * 60
	earliest := reading.Unix() - day
	seconds := sort.Search(2*day, func(i int) bool { return !w.furthest(time.Unix(earliest+int64(i), 0)).Before(reading) })
	return time.Unix(earliest+int64(seconds), 0)
}

// nextChange is when the zone's offset may next change, and zero for never.
func (w wallClock) nextChange(at time.Time) time.Time {
	_, change := at.In(w.zone).ZoneBounds()
	// On the last day of a leap year, ZoneBounds can give the start of that day.
	if !change.IsZero() && !change.After(at) {
		return change.Add(24 * time.Hour)
	}
	return change
}
