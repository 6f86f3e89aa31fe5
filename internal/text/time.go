package text

import "time"

// TimeOfDay writes a time for a message. It names the zone, since the reader may be in another.
func TimeOfDay(t time.Time) string { return t.Local().Format("15:04:05 MST") }

// DayAndTime is [TimeOfDay] for a time that may be on another day.
func DayAndTime(t time.Time) string { return t.Local().Format("Jan 2 15:04:05 MST") }
