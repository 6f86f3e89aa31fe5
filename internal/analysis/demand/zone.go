package demand

import (
	"fmt"
	"regexp"
	"slices"
	"time"
)

const (
	day       = 24 * time.Hour
	otherZone = "names a zone other than the local one: give it with --time-zone, such as America/New_York"
)

// zoneName matches a time of day with a name such as EST, which the parser of dates passes over unless it is the local zone's.
var zoneName = regexp.MustCompile(`:\d\d[.\d]*( ?[AP]M)? [A-Z]{3,5}($| \d{4})`)

// placeInZone turns the times that have no zone into those of the zone that the file names, or else of local.
// In the hour that a clock shows twice, the order of the rows tells the first pass from the second.
func placeInZone(t *table, times []time.Time, local *time.Location) error {
	if times[0].Location() == noZone && zoneName.MatchString(t.times.cell(0)) {
		return t.errorAt(t.times, 0, otherZone)
	}
	zones := zoneFinder{table: t, local: local, found: map[string]*time.Location{}}
	oldestFirst := slices.All(times)
	if isNewestFirst(times) {
		oldestFirst = slices.Backward(times)
	}
	var previous time.Time
	wentBack := false
	for row, wall := range oldestFirst {
		if wall.Location() != noZone {
			continue
		}
		zone, err := zones.ofRow(row)
		if err != nil {
			return err
		}
		instants := instantsOf(wall, zone)
		// A few zones skip midnight, and a date alone means the start of its day.
		if len(instants) == 0 && wall.Equal(wall.Truncate(day)) {
			instants = instantsOf(wall.Add(time.Hour), zone)
		}
		switch {
		case len(instants) == 0:
			return t.errorAt(t.times, row, fmt.Sprintf("is a time that the clocks skipped in the zone %s: name the file's zone with --time-zone, such as UTC", zone))
		case len(instants) == 1:
			times[row] = instants[0]
			previous = time.Time{}
			wentBack = false
			continue
		}
		wentBack = wentBack || wall.Before(previous)
		times[row] = instants[0]
		if wentBack || wall.Equal(previous) {
			times[row] = instants[1]
		}
		previous = wall
	}
	return nil
}

func isNewestFirst(times []time.Time) bool {
	rises := 0
	for i := 1; i < len(times); i++ {
		rises += times[i].Compare(times[i-1])
	}
	return rises < 0
}

// instantsOf returns when the clocks of a zone showed a time, earliest first: once as a rule, and never or twice around a change.
func instantsOf(wall time.Time, zone *time.Location) (instants []time.Time) {
	offsetAt := func(at time.Time) time.Duration {
		_, seconds := at.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before := offsetAt(wall.Add(-day))
	after := offsetAt(wall.Add(day))
	if before == after {
		return []time.Time{wall.Add(-before).In(zone)}
	}
	for _, offset := range []time.Duration{before, after} {
		if at := wall.Add(-offset); offsetAt(at) == offset {
			instants = append(instants, at.In(zone))
		}
	}
	return instants
}
