package demand

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// isInflux reports whether the table is an InfluxDB export, which puts its series below each other.
// Version 1 has the columns name, tags, time and one for each field.
// Version 2 has result, table, _time, _value, _field and _measurement, and each table is a series.

func (t *table) isInflux() bool {
	// The command line of version 1 leaves out the tags if there are none. Its times in nanoseconds then identify the format.
	hasNanoseconds := len(t.times.cell(0)) == 19 && !isDate(t.times.cell(0))
	isVersion1 := t.header.cell(0) == "name" && t.times.name == "time" && (t.header.cell(1) == "tags" || hasNanoseconds)
	isVersion2 := t.columnNamed("table") != nil && t.times.name == "_time"
	return isVersion1 || isVersion2
}

// columnNamed returns nil if the table has no such column.
func (t *table) columnNamed(name string) *column {
	if i := slices.IndexFunc(t.columns, func(c *column) bool { return c.name == name }); i >= 0 {
		return t.columns[i]
	}
	return nil
}

// takeLabels removes the named columns from the table and returns them, so that none is mistaken for values.
func (t *table) takeLabels(names ...string) (labels []*column) {
	for _, name := range names {
		if c := t.columnNamed(name); c != nil {
			labels = append(labels, c)
		}
	}
	t.columns = slices.DeleteFunc(t.columns, func(c *column) bool { return slices.Contains(labels, c) })
	return labels
}

// readInflux returns a series for each field, in which those that differ only in their tags are added up.
func (c CSV) readInflux(t *table, times []time.Time) (Demand, error) {
	field := t.takeLabels("_field")
	sources := t.takeLabels("result", "name", "_measurement")
	tags := t.takeLabels("table", "tags")
	groups, err := groupRows(len(times), slices.Concat(sources, field, tags))
	if err != nil {
		return Demand{}, err
	}
	// A source is part of a series' name only where the file has several.
	sources = slices.DeleteFunc(sources, func(source *column) bool {
		return !slices.ContainsFunc(groups, func(rows []int) bool { return source.cell(rows[0]) != source.cell(0) })
	})

	columns := c
	if t.columnNamed("_value") != nil {
		columns.Column = "_value"
	} else if len(sources) > 0 {
		columns.Column = ""
	}
	whole := Demand{Times: times}
	if whole.Series, err = columns.readValues(t); err != nil {
		return Demand{}, err
	}
	parts := make([]Demand, len(groups))
	for i, rows := range groups {
		if parts[i], err = whole.ofRows(t, rows); err != nil {
			return Demand{}, err
		}
		for j, series := range parts[i].Series {
			name := cellsAt(slices.Concat(sources, field), rows[0])
			if series.Name != "_value" || len(name) == 0 {
				name = append(name, series.Name)
			}
			parts[i].Series[j].Name = strings.Join(name, ".")
		}
	}
	sum, err := addUp(parts)
	if err != nil {
		return Demand{}, err
	}
	if len(sum.Series) < len(parts)*len(whole.Series) {
		t.note("Series that differ only in their tags are added up.")
	}
	return c.keepColumn(sum)
}

// keepColumn applies --column to series whose names are not in the header.
func (c CSV) keepColumn(d Demand) (Demand, error) {
	if c.Column == "" || c.Column == "_value" {
		return d, nil
	}
	var names []string
	for _, series := range d.Series {
		if c.wants(series.Name) {
			return Demand{d.Times, []Series{series}}, nil
		}
		names = append(names, series.Name)
	}
	return d, fmt.Errorf("no series is named %.60q: the file has %s", c.Column, ListNames(names))
}

func cellsAt(columns []*column, row int) (cells []string) {
	for _, c := range columns {
		cells = append(cells, c.cell(row))
	}
	return cells
}

// groupRows puts together the rows that have the same labels.
func groupRows(rows int, labels []*column) (groups [][]int, err error) {
	index := map[string]int{}
	for row := range rows {
		key := strings.Join(cellsAt(labels, row), "\x00")
		if _, ok := index[key]; !ok {
			index[key] = len(groups)
			groups = append(groups, nil)
		}
		if len(groups) > maxSeries {
			return nil, fmt.Errorf("the file has more than %d series, which is the limit: add them up in the query", maxSeries)
		}
		groups[index[key]] = append(groups[index[key]], row)
	}
	return groups, nil
}

// addUp returns a series for each name, at the times of all parts. A part counts from its first time until one step after its last.
func addUp(parts []Demand) (sum Demand, err error) {
	for _, part := range parts {
		sum.Times = append(sum.Times, part.Times...)
	}
	slices.SortFunc(sum.Times, time.Time.Compare)
	sum.Times = slices.CompactFunc(sum.Times, time.Time.Equal)
	if len(sum.Times)*len(parts)*len(parts[0].Series) > maxValues {
		return sum, fmt.Errorf("the series have more than %d values at their joint times, which is the limit: add them up in the query", maxValues)
	}
	index := map[string]int{}
	for _, part := range parts {
		end := part.Times[len(part.Times)-1].Add(max(usualStep(stepsOf(part.Times)), 1))
		for _, series := range part.Series {
			if _, ok := index[series.Name]; !ok {
				index[series.Name] = len(sum.Series)
				sum.Series = append(sum.Series, Series{series.Name, slices.Repeat([]float64{math.NaN()}, len(sum.Times))})
			}
			addSeries(sum.Times, sum.Series[index[series.Name]].Values, part.Times, series.Values, end)
		}
	}
	return sum, nil
}

func addSeries(sumTimes []time.Time, sums []float64, times []time.Time, values []float64, end time.Time) {
	current := -1
	for i, at := range sumTimes {
		if current+1 < len(times) && at.Equal(times[current+1]) {
			current++
		}
		switch {
		case current < 0 || !at.Before(end) || math.IsNaN(values[current]):
		case math.IsNaN(sums[i]):
			sums[i] = values[current]
		default:
			sums[i] += values[current]
		}
	}
}
