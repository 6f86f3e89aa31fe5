package calendar

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/netresearch/go-cron"
)

// As in crontab, a day of the month and a day of the week match if either does. 29 February can be 8 years off.
var parser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom).WithMaxSearchYears(9)

// Cron is a parsed expression. It matches wall-clock readings, which are written as times in UTC whatever the zone.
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

// last returns the latest match at or before a reading.
func (c Cron) last(reading time.Time) time.Time {
	return c.spec.Prev(reading.Truncate(time.Minute).Add(time.Second))
}

// isHourlyAt reports whether the expression also matches the hour before or after that of a reading.
func (c Cron) isHourlyAt(reading time.Time) bool {
	const hours = 24
	matches := func(hour int) bool { return c.spec.Hour&(1<<(hour%hours)) != 0 }
	return matches(reading.Hour()) && (matches(reading.Hour()+1) || matches(reading.Hour()+hours-1))
}
