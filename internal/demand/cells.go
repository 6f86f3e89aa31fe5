package demand

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"hpad/internal/quantity"
)

// spelling reads a cell in one of the ways that people write it.
type spelling[T any] func(text string) (T, bool)

// parseColumn reads all cells in one spelling: that 13/02 is a day and a month settles what 01/02 is.
// Of a column that two spellings read differently it says ambiguous, and of one that none reads, unknown.
func parseColumn[T any](cells []cell, spellings []spelling[T], same func(a, b T) bool, ambiguous, unknown string) ([]T, error) {
	var found []T
	furthest := 0
	for _, parse := range spellings {
		values := make([]T, 0, len(cells))
		for _, c := range cells {
			value, ok := parse(c.text)
			if !ok {
				break
			}
			values = append(values, value)
		}
		if furthest = max(furthest, len(values)); len(values) < len(cells) {
			continue
		}
		for i := range found {
			if !same(found[i], values[i]) {
				return nil, cellError{cells[i], ambiguous}
			}
		}
		found = values
	}
	if found == nil {
		return nil, cellError{cells[furthest], unknown}
	}
	return found, nil
}

const notATime = "is not a time like the others: remove the row if it is a total or a note, or write the times as 2026-03-01 14:05:00"

func parseTimes(cells []cell, zone *time.Location) ([]time.Time, error) {
	return parseColumn(cells, timeSpellings(zone), time.Time.Equal,
		"may have the day or the month first, and no other row tells: write the dates as 2026-03-01",
		notATime)
}

func isTime(text string) bool {
	return slices.ContainsFunc(timeSpellings(time.UTC), func(parse spelling[time.Time]) bool { _, ok := parse(text); return ok })
}

// isDate is false for a Unix time, which could as well be a number of bytes.
func isDate(text string) bool {
	_, isNumber := fromEpoch(text)
	return !isNumber && isTime(text)
}

func timeSpellings(zone *time.Location) []spelling[time.Time] {
	return []spelling[time.Time]{
		fromEpoch,
		dated(zone, "2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06", "2 Jan 2006", "2-Jan-2006", "2-Jan-06", "2 January 2006", "Jan 2, 2006", "January 2, 2006"),
		dated(zone, "2/1/2006", "2/1/06", "2-1-2006"),
		dated(zone, "1/2/2006", "1/2/06", "1-2-2006"),
	}
}

// fromEpoch takes seconds or milliseconds of the years 2001 to 2286, which cannot be mistaken for each other.
func fromEpoch(text string) (time.Time, bool) {
	n, err := strconv.ParseFloat(text, 64)
	if n >= 1e12 {
		n /= 1000
	}
	return time.UnixMilli(int64(math.Round(n * 1000))), err == nil && 1e9 <= n && n < 1e10
}

// dated takes any of the dates, with any usual time of day. A spreadsheet leaves that out at midnight.
func dated(zone *time.Location, dates ...string) spelling[time.Time] {
	var layouts []string
	for _, date := range dates {
		layouts = append(layouts, date)
		for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"} {
			for _, suffix := range []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700", "Z07"} {
				layouts = append(layouts, date+" "+clock+suffix, date+"T"+clock+suffix, date+", "+clock+suffix)
			}
		}
	}
	tidy := strings.NewReplacer("\u202f", " ", "\u00a0", " ", " UTC", "Z", " GMT", "Z")
	return func(text string) (time.Time, bool) {
		text = tidy.Replace(strings.ToUpper(text))
		for i, layout := range layouts {
			if at, err := time.ParseInLocation(layout, text, zone); err == nil {
				layouts[0], layouts[i] = layout, layouts[0] // the next row is most likely the same
				return at, true
			}
		}
		return time.Time{}, false
	}
}

// isGap knows what tools write where they have no value.
func isGap(text string) bool {
	return slices.Contains([]string{"", "-", "nan", "null", "none", "n/a", "na", "#n/a", "undefined", "no data"}, strings.ToLower(text))
}

func parseNumbers(cells []cell, separator rune) ([]float64, error) {
	spellings := []spelling[float64]{number(".", ","), number(",", ".")}
	// Whoever writes a decimal comma separates by something else, or has one in some cell.
	if separator == ',' && !slices.ContainsFunc(cells, func(c cell) bool { return strings.Contains(c.text, ",") }) {
		spellings = spellings[:1]
	}
	return parseColumn(cells, spellings, func(a, b float64) bool { return a == b || math.IsNaN(a) },
		"may have a decimal mark or a separator of thousands, and no other row tells: write the numbers with no separator of thousands, or with other than three decimals",
		"is not a number of 0 or more like those above it: export values with no unit (in Grafana, turn off \"Formatted data\"), or choose another column with --column")
}

// number also takes a quantity such as 250m, and the spaces or apostrophes that some put between thousands.
func number(decimal, thousands string) spelling[float64] {
	form := regexp.MustCompile(fmt.Sprintf(`^\+?(\d*|[1-9]\d{0,2}([%s '’\x{a0}\x{202f}]\d{3})+)([%s]\d*)?([eE][-+]?\d+|[mkMG]|[KMG]i)?$`, thousands, decimal))
	plain := strings.NewReplacer(thousands, "", " ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "", decimal, ".")
	return func(text string) (float64, bool) {
		if isGap(text) {
			return math.NaN(), true
		}
		if !form.MatchString(text) || !strings.ContainsAny(text, "0123456789") {
			return 0, false
		}
		if value, err := strconv.ParseFloat(plain.Replace(text), 64); err == nil {
			return value, true
		}
		amount, err := quantity.Parse(plain.Replace(text))
		return amount.Float(), err == nil
	}
}
