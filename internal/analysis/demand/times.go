package demand

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/markusmobius/go-dateutil/v2/parser"
)

// DateOrder says what comes first in a date such as 01/02/2026. The zero value leaves it to the other rows.
type DateOrder string

// The orders of a date in digits. One that starts with a year of four digits needs none.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
	YearFirst  DateOrder = "ymd"
)

const (
	notATime = "is not a time like 2026-03-01 14:05:00, or like those above it: remove the row if it is a total or a note, or name another column with --time-column"
	// longestTime keeps long notes away from the date parser.
	longestTime = 80
)

// noZone marks a wall-clock time that has not been placed in a zone yet.
var noZone = time.FixedZone("no zone", 0)

func (c CSV) readTimes(t *table) ([]time.Time, error) {
	formats := []cellFormat[time.Time]{fromSerialDay}
	if !spellsDates(t.times) {
		formats = append(formats, fromUnix)
	}
	for _, order := range c.dateOrders(t) {
		formats = append(formats, oncePerHour(dateFormat(order, c.Zone)))
	}
	times, row, ok := readColumn(t.times, formats, time.Time.Equal)
	isAmbiguous := !ok && times != nil
	if isAmbiguous {
		formats = slices.DeleteFunc(formats, func(f cellFormat[time.Time]) bool { return skipsAYear(readCells(t.times, f)) })
		times, _, ok = readColumn(t.times, formats, time.Time.Equal)
	}
	switch {
	case ok:
		return times, placeInZone(t, times, c.Zone)
	case isAmbiguous:
		return nil, t.errorAt(t.times, row, "may be in more than one order of day, month and year, and no other row tells: say which with --date-order dmy, mdy or ymd")
	case t.times.cell(row) == "":
		return nil, lineError{int(t.lines[row]), "the row has no time: remove it if it is a total or a note"}
	}
	return nil, t.errorAt(t.times, row, notATime)
}

// spellsDates reports whether every cell is a date of ten digits that would pass for Unix seconds, such as 1203202608 or 1203260830.
// Real Unix times that start so soon come to an hour or a minute that no clock has.
func spellsDates(times *column) bool {
	for row := range times.ends {
		fits := func(layout string) bool {
			at, err := time.Parse(layout, times.cell(row))
			return err == nil && 2015 <= at.Year() && at.Year() < 2040
		}
		if !slices.ContainsFunc([]string{"0201200615", "0102200615", "0201061504", "0102061504"}, fits) {
			return false
		}
	}
	return true
}

// skipsAYear reports whether a year passes from one row to the next, as it does each midnight if days are taken for years.
// Two rows alone may well be the start and the end of a year.
func skipsAYear(times []time.Time) bool {
	return len(times) > 2 && slices.ContainsFunc(stepsOf(times), func(step time.Duration) bool { return step.Abs() > 360*day })
}

// dateOrders returns those that the table's dates may be in.
func (c CSV) dateOrders(t *table) []DateOrder {
	switch {
	case c.DateOrder != "" || !yearLast.MatchString(respell(t.times.cell(0))):
		return []DateOrder{c.DateOrder}
	case hasDottedDates(t):
		return []DateOrder{DayFirst, YearFirst}
	}
	return []DateOrder{DayFirst, MonthFirst, YearFirst}
}

// hasDottedDates reports whether the dates look like 01.02.2026. Such files never put the month first, and may use a decimal comma.
func hasDottedDates(t *table) bool {
	date := yearLast.FindStringSubmatch(t.times.cell(0))
	return date != nil && date[3] == "."
}

func isTime(cell string) bool {
	_, isUnix := fromUnix(cell)
	return isUnix || isSerialDay(cell) || isDate(cell)
}

// startsAsTime is also true of a damaged time, such as 2026-02-30.
func startsAsTime(cell string) bool {
	return cell != "" && ('0' <= cell[0] && cell[0] <= '9' || isTime(cell))
}

func isDate(cell string) bool {
	_, ok := inAnyOrder(cell)
	return ok
}

// inAnyOrder parses a date in the first order that fits it.
func inAnyOrder(cell string) (at time.Time, ok bool) {
	for _, order := range []DateOrder{DayFirst, MonthFirst, YearFirst} {
		if at, ok = dateFormat(order, time.UTC)(cell); ok || !yearLast.MatchString(respell(cell)) {
			break
		}
	}
	return at, ok
}

func isSerialDay(cell string) bool {
	_, ok := fromSerialDay(cell)
	return ok
}

// fromUnix parses seconds, ms, µs or ns from 2001 on, whose ranges do not overlap.
// It refuses digits that spell a date, and times that lie years ahead, such as 2603122030.
func fromUnix(cell string) (time.Time, bool) {
	const year = 365 * 24 * 60 * 60
	seconds, err := strconv.ParseFloat(cell, 64)
	for range 3 {
		if seconds >= 1e12 {
			seconds /= 1000
		}
	}
	ok := err == nil && 1e9 <= seconds && seconds < float64(time.Now().Unix()+5*year) && !digitsOfDate.MatchString(cell)
	return time.UnixMilli(int64(math.Round(seconds * 1000))), ok
}

// fromSerialDay takes a spreadsheet's days since 30 December 1899, for the years 2000 to 2099.
func fromSerialDay(cell string) (time.Time, bool) {
	days, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	if err != nil || !(36526 <= days && days < 73051) {
		return time.Time{}, false
	}
	return time.Date(1899, 12, 30, 0, 0, 0, 0, noZone).Add(time.Duration(math.Round(days*24*60*60)) * time.Second), true
}

var (
	// digitsOfDate matches 20260312, and that with the hour, the minute and the second.
	digitsOfDate = regexp.MustCompile(`^(199\d|20\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])(\d\d){0,3}$`)
	yearLast     = regexp.MustCompile(`^((?:[\pL.,]+ |\d+:[\d:]+(?: [AP]M)?,? )?)(\d\d?)([-/. ]) ?(\d\d?)[-/. ] ?(\d{4}|\d\d)($|[^\d:].*)`)
	// The library takes no "@" as Kibana writes it, and reads GMT+0100 as an hour behind.
	dateWords = strings.NewReplacer("@", " ", "GMT+", "+", "GMT-", "-", "UTC+", "+", "UTC-", "-", " UHR", "")
	// nameAfterOffset matches the end of "+0100 CET", where the name adds nothing.
	nameAfterOffset = regexp.MustCompile(`( [-+]\d{4}) (\(.*\)|[A-Z]+)$`)
)

// dateFormat parses any date that has a year, a month and a day. Without an order, it refuses dates such as 01/02/2026.
func dateFormat(order DateOrder, zone *time.Location) cellFormat[time.Time] {
	// The library takes what a date leaves out from a default, so a result that depends on the default is not a whole date.
	// It also takes the names of the local zone, such as CET, from there.
	const noYear, noDay = 2100, 28
	defaultDate := time.Date(noYear, 1, noDay, 0, 0, 0, 0, zone)
	return func(cell string) (time.Time, bool) {
		cell, ok := prepareDate(cell, order)
		if !ok {
			return time.Time{}, false
		}
		parsed, err := parser.Parse(cell, defaultDate, 2025)
		at := parsed.Time
		if err != nil || at.Year() < 1970 || at.Year() >= noYear {
			return time.Time{}, false
		}
		if at.Day() == noDay {
			if again, _ := parser.Parse(cell, defaultDate.AddDate(0, 0, -1), 2025); again.Time.Day() != noDay {
				return time.Time{}, false
			}
		}
		switch {
		case !parsed.Aware:
			return at.In(noZone), true
		case parsed.Offset == 0:
			return at.UTC(), true
		}
		return at.In(zone), true
	}
}

// prepareDate spells a date so that the library has nothing to guess. It would take 1.5 or 120326 for dates, and choose an order for each row.
func prepareDate(cell string, order DateOrder) (string, bool) {
	if len(cell) < len("1/2/26") || len(cell) > longestTime || strings.ContainsAny(cell, "\t;|") {
		return "", false
	}
	cell = respell(cell)
	if strings.Trim(cell, "0123456789") == "" {
		return (cell + "000000")[:max(len(cell), 12)], digitsOfDate.MatchString(cell)
	}
	cell = dateWords.Replace(strings.ToUpper(cell))
	if strings.Count(cell, " ") > 2 {
		cell = nameAfterOffset.ReplaceAllString(cell, "$1")
	}
	date := yearLast.FindStringSubmatch(cell)
	if date == nil {
		return cell, true
	}
	before := date[1]
	dayOfMonth := date[2]
	month := date[4]
	year := date[5]
	after := date[6]
	switch order {
	case MonthFirst:
		dayOfMonth, month = month, dayOfMonth
	case YearFirst:
		dayOfMonth, year = year, dayOfMonth
	}
	d, _ := strconv.Atoi(dayOfMonth)
	m, _ := strconv.Atoi(month)
	return fmt.Sprintf("%s%s %s %s%s", before, dayOfMonth, time.Month(m), year, after), order != "" && d <= 31 && len(year) > 1
}

var (
	// apacheTime matches [12/Mar/2026:08:00:00 +0100].
	apacheTime = regexp.MustCompile(`^\[?(\d\d/\w{3}/\d{4}):([^\]]*)\]?$`)
	// otherClock matches a date and then 08.30 or 08-30-15.
	otherClock = regexp.MustCompile(`^(.{5,}\d,?)[ T_](\d\d?)[.-](\d\d)(?:[.-](\d\d))?($|[^\d].*)`)
	// packedDate matches 12032026, and that with a time of day.
	packedDate = regexp.MustCompile(`^([0-3]\d)([0-3]\d)(20[1-3]\d) ?((?:\d\d){0,3}|\d\d?[:.].*)$`)
)

// respell gives a time the separators that the library knows. It would take the -15 of 08-15 for a zone.
func respell(cell string) string {
	if m := packedDate.FindStringSubmatch(cell); m != nil {
		cell = strings.TrimSpace(fmt.Sprintf("%s/%s/%s %s", m[1], m[2], m[3], m[4]))
	}
	if strings.Contains(cell, ":") {
		return apacheTime.ReplaceAllString(cell, "$1 $2")
	}
	if m := otherClock.FindStringSubmatch(cell); m != nil {
		return fmt.Sprintf("%s %s:%s:%s%s", m[1], m[2], m[3], cmp.Or(m[4], "00"), m[5])
	}
	return cell
}

// pastTheHour matches the minutes, and any seconds, of a time of day.
var pastTheHour = regexp.MustCompile(`[ T]\d\d?:([0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?)(?:$|[^\d:.,])`)

// oncePerHour asks parse for each full hour only once, and adds the minutes itself.
// The library takes 10 µs for a date, and so half a minute for a year of rows.
func oncePerHour(parse cellFormat[time.Time]) cellFormat[time.Time] {
	hours := map[string]time.Time{}
	return func(cell string) (time.Time, bool) {
		cell = respell(cell)
		match := pastTheHour.FindStringSubmatchIndex(cell)
		if match == nil {
			return parse(cell)
		}
		from, to := match[2], match[3]
		fullHour := cell[:from] + "00" + cell[to:]
		hour, ok := hours[fullHour]
		if !ok {
			if hour, ok = parse(fullHour); !ok {
				return hour, false
			}
			if len(hours) > 2*int(MaxLength.Hours()) {
				clear(hours)
			}
			hours[fullHour] = hour
		}
		minutes, seconds, _ := strings.Cut(cell[from:to], ":")
		past, err := time.ParseDuration(minutes + "m0" + seconds + "s")
		return hour.Add(past), err == nil
	}
}
