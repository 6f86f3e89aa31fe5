package demand

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"hpad/internal/text"
)

// MaxCSVSize holds a year at 15 s, in one column.
const MaxCSVSize = 64 << 20

// FromCSV reads a column of times, and the columns of numbers beside it. A time with no zone is in zone.
// With a column's name it reads only that one. Errors start with name, and with the line where there is one.
func FromCSV(name string, r io.Reader, column string, zone *time.Location) (Demand, error) {
	d, err := readCSV(r, column, zone)
	if at, ok := errors.AsType[cellError](err); ok {
		return d, fmt.Errorf("%s:%d: %w", name, at.line, err)
	} else if err != nil {
		return d, fmt.Errorf("%s: %w", name, err)
	}
	return d, nil
}

func readCSV(r io.Reader, column string, zone *time.Location) (d Demand, err error) {
	content, err := io.ReadAll(io.LimitReader(text.NewReader(r), MaxCSVSize+1))
	if err != nil {
		return d, err
	}
	if len(content) > MaxCSVSize {
		return d, fmt.Errorf("the file is larger than the limit of %d MiB", MaxCSVSize>>20)
	}
	t, err := readTable(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)))
	if err != nil {
		return d, err
	}
	t.joinClock()
	if d.Times, err = parseTimes(t.columns[t.timeAt], zone); err != nil {
		return d, err
	}
	for i := range t.columns {
		isWanted := strings.EqualFold(column, t.name(i)) || (column == "" && t.hasValues(i))
		if i == t.timeAt || !isWanted {
			continue
		}
		if slices.ContainsFunc(d.Series, func(s Series) bool { return strings.EqualFold(s.Name, t.name(i)) }) {
			return d, fmt.Errorf("two columns are named %q: the demand is that of all replicas, so add them up", t.name(i))
		}
		values, err := parseNumbers(t.columns[i], t.separator)
		if err != nil {
			return d, err
		}
		d.Series = append(d.Series, Series{t.name(i), values})
	}
	if d.Series == nil && column != "" {
		return d, fmt.Errorf("no column of values is named %q: the header has %q", column, t.header)
	} else if d.Series == nil {
		return d, errors.New("there is no column of numbers beside the times")
	}
	if d, err = d.sorted(t.columns[t.timeAt]); err != nil {
		return d, err
	}
	return d, d.check()
}

// sorted puts the rows in the order of their times.
func (d Demand) sorted(times []cell) (Demand, error) {
	order := make([]int, len(d.Times))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return d.Times[a].Compare(d.Times[b]) })
	out := Demand{Times: pick(d.Times, order)}
	for i := 1; i < len(order); i++ {
		if out.Times[i].Equal(out.Times[i-1]) {
			return out, cellError{times[order[i]], fmt.Sprintf("is also the time of line %d: give each series a column of its own "+
				"(in Grafana, \"Series joined by time\"), and export in UTC if clocks went back that night", times[order[i-1]].line)}
		}
	}
	for _, series := range d.Series {
		out.Series = append(out.Series, Series{series.Name, pick(series.Values, order)})
	}
	return out, nil
}

func pick[T any](from []T, order []int) []T {
	to := make([]T, len(order))
	for i, at := range order {
		to[i] = from[at]
	}
	return to
}
