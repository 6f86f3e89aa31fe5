package demand

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	startsAsClock = regexp.MustCompile(`(?i)^\d\d?(:\d\d|[ \x{202f}]?[AP]\.?M\b)`)
	hourName      = regexp.MustCompile(`(?i)^(hour|hr|hh|stunde)([ _]of[ _]day)?([ _]?utc| ?[(\[].*)?$`)
	clockName     = regexp.MustCompile(`(?i)^(time|(uhr)?zeit)([ _]of[ _]day)?([ _]?utc| ?[(\[].*)?$`)
	minuteName    = regexp.MustCompile(`(?i)^(minute|mm)$`)
)

// joinClock gives dates that have no time of day the one from another column, or from two for the hour and the minute.
func (t *table) joinClock() {
	// The first row alone may just be at midnight.
	if !isWholeDay(t.times.cell(0)) || !isWholeDay(t.times.cell(min(1, len(t.lines)-1))) {
		return
	}
	clock := t.take(t.findClock())
	if clock == nil {
		return
	}
	minutes := t.take(slices.IndexFunc(t.columns, func(c *column) bool { return minuteName.MatchString(c.name) }))
	joined := &column{name: t.times.name}
	for row := range t.lines {
		date := t.times.cell(row)
		if at, ok := fromSerialDay(date); ok {
			date = at.Format(time.DateOnly)
		}
		timeOfDay := strings.TrimSuffix(clock.cell(row), ".0") // pandas writes the hour 8 as 8.0
		switch {
		case minutes != nil:
			timeOfDay += ":" + strings.TrimSuffix(minutes.cell(row), ".0")
		case timeOfDay != "" && len(timeOfDay) <= len("23"):
			timeOfDay += ":00"
		}
		joined.add(date + " " + timeOfDay)
	}
	t.times = joined
	t.aboutTimes = append(t.aboutTimes, label{clock.name, t.header.line})
}

func isWholeDay(cell string) bool {
	at, ok := fromSerialDay(cell)
	if !ok {
		at, ok = inAnyOrder(cell)
	}
	return ok && at.Equal(at.Truncate(day)) && !strings.Contains(respell(cell), ":")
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
