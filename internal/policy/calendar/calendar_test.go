package calendar

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func newCalendar(t *testing.T, start, end, zone string) *Calendar {
	t.Helper()
	opens, startErr := ParseCron(start)
	closes, endErr := ParseCron(end)
	location, err := ParseZone(zone)
	if err := errors.Join(startErr, endErr, err); err != nil {
		t.Fatal(err)
	}
	return &Calendar{Start: opens, End: closes, Zone: location}
}

// Berlin skips 02:00 to 03:00 on 29 March 2026, and repeats it on 25 October. Lord Howe moves by half an hour.
func TestWhenACalendarChanges(t *testing.T) {
	for _, c := range []struct{ name, start, end, zone, from, want string }{
		{"from the middle of a window", "0 9 * * *", "0 17 * * *", "Europe/Berlin", "2026-01-05T12:00:00+01:00", "open, 01-05 17:00+01, 01-06 09:00+01"},
		{"on the very minute", "0 9 * * *", "0 17 * * *", "UTC", "2026-01-05T09:00:00Z", "open, 01-05 17:00Z, 01-06 09:00Z"},
		{"an end with no start before it", "0 9 * * Mon-Fri", "0 17 * * *", "UTC", "2026-01-09T18:00:00Z", "closed, 01-12 09:00Z, 01-12 17:00Z"},
		{"a start on the minute of an end", "0 0 * * Sat,Sun", "0 0 * * *", "UTC", "2026-01-09T12:00:00Z", "closed, 01-10 00:00Z, 01-12 00:00Z"},
		{"a day or a weekday", "0 0 13 * Fri", "0 1 * * *", "UTC", "2026-01-10T00:00:00Z", "closed, 01-13 00:00Z, 01-13 01:00Z"},
		{"a leap day", "0 0 29 2 *", "0 0 1 3 *", "UTC", "2026-01-01T00:00:00Z", "closed, 02-29 00:00Z, 03-01 00:00Z"},
		{"across the spring change", "0 22 * * *", "0 6 * * *", "Europe/Berlin", "2026-03-28T12:00:00+01:00", "closed, 03-28 22:00+01, 03-29 06:00+02"},
		{"a skipped start", "30 2 * * *", "0 4 * * *", "Europe/Berlin", "2026-03-29T00:00:00+01:00", "closed, 03-29 03:00+02, 03-29 04:00+02"},
		{"a skipped window", "10 2 * * *", "50 2 * * *", "Europe/Berlin", "2026-03-29T00:00:00+01:00", "closed, 03-30 02:10+02, 03-30 02:50+02"},
		{"a repeated window", "10 2 * * *", "50 2 * * *", "Europe/Berlin", "2026-10-25T02:20:00+02:00", "open, 10-25 02:50+02, 10-26 02:10+01"},
		{"from inside the repeat", "10 2 * * *", "50 2 * * *", "Europe/Berlin", "2026-10-25T02:20:00+01:00", "closed, 10-26 02:10+01, 10-26 02:50+01"},
		{"a repeated start", "30 2 * * *", "0 3 * * *", "Europe/Berlin", "2026-10-25T00:00:00+02:00", "closed, 10-25 02:30+02, 10-25 03:00+01"},
		{"hourly into the repeat", "10 * * * *", "25 * * * *", "Europe/Berlin", "2026-10-25T02:30:00+02:00", "closed, 10-25 02:10+01, 10-25 02:25+01"},
		{"hourly out of the repeat", "10 * * * *", "25 * * * *", "Europe/Berlin", "2026-10-25T02:20:00+01:00", "open, 10-25 02:25+01, 10-25 03:10+01"},
		{"hourly across the change", "50 * * * *", "10 * * * *", "Europe/Berlin", "2026-10-25T02:55:00+02:00", "open, 10-25 02:10+01, 10-25 02:50+01"},
		{"hourly on the change", "0 0-5 * * *", "30 0-5 * * *", "Europe/Berlin", "2026-10-25T02:40:00+02:00", "closed, 10-25 02:00+01, 10-25 02:30+01"},
		{"an hourly start with a fixed end", "0 1-2 * * *", "30 2 * * *", "Europe/Berlin", "2026-10-25T02:40:00+02:00", "closed, 10-25 02:00+01, 10-25 02:30+01"},
		{"a fixed start with an hourly end", "30 2 * * *", "15 * * * *", "Europe/Berlin", "2026-10-25T02:40:00+02:00", "open, 10-25 02:15+01, 10-26 02:30+01"},
		{"two fixed times a day", "10 2,14 * * *", "25 2,14 * * *", "Europe/Berlin", "2026-10-25T02:30:00+02:00", "closed, 10-25 14:10+01, 10-25 14:25+01"},
		{"the end of a leap year", "0 9 * * *", "0 17 * * *", "Europe/Berlin", "2040-12-31T12:00:00+01:00", "open, 12-31 17:00+01, 01-01 09:00+01"},
		{"a half-hour change", "15 2 * * *", "0 4 * * *", "Australia/Lord_Howe", "2026-10-04T00:00:00+10:30", "closed, 10-04 02:30+11, 10-04 04:00+11"},
	} {
		now, err := time.Parse(time.RFC3339, c.from)
		if err != nil {
			t.Fatal(err)
		}
		calendar := newCalendar(t, c.start, c.end, c.zone)
		open, first := calendar.At(now)
		changed, second := calendar.At(first)
		const layout = "01-02 15:04Z07"
		got := fmt.Sprintf("%s, %s, %s", map[bool]string{true: "open", false: "closed"}[open], first.Format(layout), second.Format(layout))
		if before, _ := calendar.At(first.Add(-time.Millisecond)); got != c.want || changed == open || before != open {
			t.Errorf("%s: got %s, and %t then %t at the change; want %s", c.name, got, before, changed, c.want)
		}
	}
}

// Santiago and Havana change their clocks at midnight, and Troll moves by two hours.
func TestAnHourlyWindowFollowsTheMinuteHandAllYear(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Antarctica/Troll"} {
		calendar := newCalendar(t, "40 * * * *", "55 * * * *", zone)
		change := time.Date(2026, 1, 1, 0, 0, 0, 0, calendar.Zone)
		for range 2 {
			_, change = change.ZoneBounds()
			for at := change.Add(-3 * time.Hour); at.Before(change.Add(3 * time.Hour)); at = at.Add(time.Minute) {
				if open, _ := calendar.At(at); open != (at.Minute() >= 40 && at.Minute() < 55) {
					t.Fatalf("open is %t at %s", open, at)
				}
			}
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"0  9 * * mon-FRI": "", "0 9 * * 7": "", "0 0 9 * * *": "five fields", "@daily": "five fields", "TZ=UTC 0 9 * *": "five fields",
		"0 25 * * *": "not a cron expression", "0 0 30 2 *": "matches no day",
	} {
		if _, err := ParseCron(text); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	for _, name := range []string{"", "Local", "Berlin", "../etc/passwd", "+02:00"} {
		if _, err := ParseZone(name); err == nil {
			t.Errorf("%q passes for a zone", name)
		}
	}
}
