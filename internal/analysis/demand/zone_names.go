package demand

import (
	"regexp"
	"strings"
	"time"
)

// These find a zone in a text such as "Time (UTC+1)", "time_utc" or "Zone: Europe/Berlin".
var (
	regionInText = regexp.MustCompile(`\b(Africa|America|Asia|Atlantic|Australia|Canada|Etc|Europe|Indian|Pacific|US)/[-+\w/]+`)
	offsetInText = regexp.MustCompile(`(?i)(?:^|\(|(?:UTC|GMT) ?)([-+][01]?\d):?([0-5]\d)?\b`)
	utcInText    = regexp.MustCompile(`(^|[^A-Za-z])(utc|gmt)|UTC|Utc|GMT|^Z$`)
	// abbreviationInText lists the common ones, since a pattern would take the AT of CREATED AT for one.
	abbreviationInText = regexp.MustCompile(`(?:^|[ _(\[])((?i:[ECMP][SD]T|[CEW]ES?T)|[ECMP]T|[BIJK]ST|A[CEKW][SD]T|NZ[SD]T|MES?Z|MSK|SGT|HKT|BRT|Eastern|Central|Mountain|Pacific)(?:$|[ )\]])`)
)

var (
	zonesName = regexp.MustCompile(`(?i)^(tz|time.?zone|zeitzone|(utc|gmt|tz).?offset)$`)
	// maybeZonesName also matches the header of a cloud's zones, or of a queue's offsets.
	maybeZonesName = regexp.MustCompile(`(?i)^(zone|offset|column \d+)$`)
	wholeZone      = regexp.MustCompile(`^(Z|(UTC|GMT).*|[-+][01]\d:?[034][05]|[A-Z]{2,3}T|` + regionInText.String() + `)$`)
)

func (c *column) holdsZones() bool {
	return zonesName.MatchString(c.name) || maybeZonesName.MatchString(c.name) && wholeZone.MatchString(c.cell(0))
}

// zoneFinder finds the zone of a time that has none in its own cell.
type zoneFinder struct {
	*table
	local *time.Location
	// found has the zone for each cell of the column of zones. That of the empty cell is the whole file's.
	found map[string]*time.Location
}

func (f zoneFinder) ofRow(row int) (zone *time.Location, err error) {
	const maxZones = 1000
	var cell string
	if f.zones != nil {
		cell = f.zones.cell(row)
	}
	switch {
	case f.found[cell] != nil:
		return f.found[cell], nil
	case cell == "":
		zone, err = f.ofFile()
	case len(f.found) < maxZones:
		zone, err = f.named(label{cell, int(f.lines[row])})
	}
	if zone == nil && err == nil {
		err = f.errorAt(f.zones, row, "is not a zone like UTC, +01:00 or Europe/Berlin: remove its column, and name the zone with --time-zone")
	}
	f.found[cell] = zone
	return zone, err
}

func (f zoneFinder) ofFile() (*time.Location, error) {
	for _, l := range f.aboutTimes {
		if zone, err := f.named(l); zone != nil || err != nil {
			return zone, err
		}
	}
	return f.local, nil
}

// named returns the zone that a text names, or nil if it names none.
func (f zoneFinder) named(l label) (*time.Location, error) {
	if region := regionInText.FindString(l.text); region != "" {
		zone, err := time.LoadLocation(region)
		if err != nil {
			return nil, cellError(l.line, l.text, "names a zone that hpad does not know: write one such as Europe/Berlin or +01:00")
		}
		return zone, nil
	}
	if m := offsetInText.FindStringSubmatch(l.text); m != nil {
		offset, err := time.ParseDuration(m[1] + "h0" + m[2] + "m")
		return time.FixedZone("", int(offset.Seconds())), err
	}
	if utcInText.MatchString(l.text) {
		return time.UTC, nil
	}
	m := abbreviationInText.FindStringSubmatch(l.text)
	switch {
	case m == nil:
		return nil, nil
	// An abbreviation can stand for several zones, so it must be the machine's own unless the user has named one.
	case f.local == time.Local && !isAbbreviationOf(time.Local, m[1]):
		return nil, cellError(l.line, l.text, otherZone)
	}
	return f.local, nil
}

func isAbbreviationOf(zone *time.Location, name string) bool {
	year := time.Now().Year()
	inJanuary, _ := time.Date(year, time.January, 1, 0, 0, 0, 0, zone).Zone()
	inJuly, _ := time.Date(year, time.July, 1, 0, 0, 0, 0, zone).Zone()
	return strings.EqualFold(name, inJanuary) || strings.EqualFold(name, inJuly)
}
