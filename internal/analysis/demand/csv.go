package demand

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// CSV says how to read a table of times and values. Only Zone is required.
type CSV struct {
	// Metrics are the names that the caller looks for. A column that has one of them is never taken for notes.
	Metrics []string
	// Column is the one column of values to read, and TimeColumn the column of the times.
	Column, TimeColumn string
	// Zone is the time zone of times that do not name one.
	Zone *time.Location
	// DateOrder and DecimalMark settle what 01/02/2026 and 1,234 mean.
	DateOrder   DateOrder
	DecimalMark DecimalMark
}

// Read returns the demand in a file, and notes on what it had to assume. Errors start with name, and with the line where there is one.
func (c CSV) Read(name string, r io.Reader) (d Demand, notes []string, err error) {
	t, err := readTable(r, c.TimeColumn)
	if err == nil {
		d, err = c.demandOf(t)
	}
	if err == nil {
		err = d.check()
	}
	if at, ok := errors.AsType[lineError](err); ok {
		return Demand{}, nil, fmt.Errorf("%s:%d: %w", name, at.line, err)
	}
	if err != nil {
		return Demand{}, nil, fmt.Errorf("%s: %w", name, err)
	}
	return d, t.notes, nil
}

func (c CSV) demandOf(t *table) (d Demand, err error) {
	if err := c.checkLostLetters(t); err != nil {
		return d, err
	}
	if d.Times, err = c.readTimes(t); err != nil {
		return d, err
	}
	if t.isInflux() {
		return c.readInflux(t, d.Times)
	}
	if d.Series, err = c.readValues(t); err != nil {
		return d, err
	}
	rows := make([]int, len(d.Times))
	for i := range rows {
		rows[i] = i
	}
	return d.ofRows(t, rows)
}

// ofRows returns the demand in some rows of the table, sorted by time, with a gap where rows are missing.
func (d Demand) ofRows(t *table, rows []int) (Demand, error) {
	slices.SortStableFunc(rows, func(a, b int) int { return d.Times[a].Compare(d.Times[b]) })
	sorted := Demand{Times: pick(d.Times, rows)}
	for i := 1; i < len(rows); i++ {
		if sorted.Times[i].Equal(sorted.Times[i-1]) {
			return sorted, t.explainRepeat(rows[i-1], rows[i])
		}
	}
	for _, series := range d.Series {
		sorted.Series = append(sorted.Series, Series{series.Name, pick(series.Values, rows)})
	}
	return sorted.withGaps(), nil
}

// explainRepeat says why two rows may have the same time.
func (t *table) explainRepeat(first, second int) error {
	const ownColumns = `give each series a column of its own (in Grafana, "Series joined by time")`
	repeat := fmt.Sprintf("is also the time of line %d", t.lines[first])
	for _, c := range t.columns {
		if c.cell(first) != c.cell(second) && !c.holdsAmounts() && !noteName.MatchString(c.name) {
			return t.errorAt(t.times, second, fmt.Sprintf("%s, since the file has a row for each %.60q (%.60q, %.60q): "+
				"keep the rows of one, export their sum (in Kibana, remove the breakdown), or %s", repeat, c.name, c.cell(first), c.cell(second), ownColumns))
		}
	}
	return t.errorAt(t.times, second, repeat+": name the file's zone with --time-zone if clocks went back that night, name another column with --time-column, or "+ownColumns)
}

func pick[T any](from []T, order []int) []T {
	to := make([]T, len(order))
	for i, at := range order {
		to[i] = from[at]
	}
	return to
}
