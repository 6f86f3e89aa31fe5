package demand

import (
	"regexp"
	"slices"
	"strings"
)

var (
	startsAsClock = regexp.MustCompile(`(?i)^\d\d?(:\d\d|[ \x{202f}]?[AP]\.?M\b)`)
	hourName      = regexp.MustCompile(`(?i)^(hour|hr|hh|stunde)([ _]of[ _]day)?([ _]?utc| ?[(\[].*)?$`)
	clockName     = regexp.MustCompile(`(?i)^(time|(uhr)?zeit)([ _]of[ _]day)?([ _]?utc| ?[(\[].*)?$`)
	minuteName    = regexp.MustCompile(`(?i)^(minute|mm)$`)
)

// joinClock gives dates that have no time of day the one from another column, or from two for the hour and the minute.
func (t *table) joinClock() {
	if first := t.times.cell(0); strings.Contains(respell(first), ":") || !isDate(first) {
		return
	}
	clock := t.take(t.findClock())
	if clock == nil {
		return
	}
	minutes := t.take(slices.IndexFunc(t.columns, func(c *column) bool { return minuteName.MatchString(c.name) }))
	joined := &column{name: t.times.name}
	for row := range t.lines {
		timeOfDay := clock.cell(row)
		switch {
		case minutes != nil:
			timeOfDay += ":" + minutes.cell(row)
		case timeOfDay != "" && len(timeOfDay) <= len("23"):
			timeOfDay += ":00"
		}
		joined.add(t.times.cell(row) + " " + timeOfDay)
	}
	t.times = joined
	t.aboutTimes = append(t.aboutTimes, label{clock.name, t.header.line})
}

// findClock returns the index of the column with the time of day, or -1.
func (t *table) findClock() int {
	for _, beside := range []int{t.timeAt, t.timeAt - 1} {
		if 0 <= beside && beside < len(t.columns) && startsAsClock.MatchString(t.columns[beside].cell(0)) {
			return beside
		}
	}
	// With one row for each day, the 8.30 under "time" is more likely a value.
	datesRepeat := false
	for row := 1; row < min(len(t.lines), headRows); row++ {
		datesRepeat = datesRepeat || t.times.cell(row) == t.times.cell(row-1)
	}
	return slices.IndexFunc(t.columns, func(c *column) bool {
		return hourName.MatchString(c.name) || datesRepeat && clockName.MatchString(c.name)
	})
}
