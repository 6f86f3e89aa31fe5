package demand

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"hpad/internal/text"
)

// MaxCSVSize holds a year at 15 s, in one column.
const MaxCSVSize = 64 << 20

// A table's first time is within this many rows, below any title and its header.
const headRows = 50

// cell is one that knows its line, for errors.
type cell struct {
	text string
	line int
}

// table is the rows from the first that has a time, by column.
type table struct {
	header  []string
	columns [][]cell
	// timeAt is the column of the times. The values are to its right.
	timeAt    int
	separator rune
}

// FromCSV reads a column of times, and the columns of values to its right. A time with no zone is in zone.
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

type cellError struct {
	cell
	problem string
}

func (e cellError) Error() string { return fmt.Sprintf("%.60q %s", e.text, e.problem) }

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
	if d.Times, err = parseTimes(t.columns[t.timeAt], zone); err != nil {
		return d, err
	}
	for i := t.timeAt + 1; i < len(t.columns); i++ {
		isBlank := !slices.ContainsFunc(t.columns[i], func(c cell) bool { return c.text != "" })
		if isBlank || (column != "" && !strings.EqualFold(column, t.name(i))) {
			continue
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
		return d, errors.New("there is no column of values to the right of the times")
	}
	if d, err = d.sorted(t.columns[t.timeAt]); err != nil {
		return d, err
	}
	return d, d.check()
}

func (t table) name(i int) string {
	if i < len(t.header) && t.header[i] != "" {
		return t.header[i]
	}
	return fmt.Sprint("column ", i+1)
}

// readTable takes the first separator that gives a row with a time and more. A comma can be part of a number, so it is the last.
func readTable(content string) (table, error) {
	for _, separator := range "\t;|," {
		if t, err := split(content, separator); err != nil || t.columns != nil {
			return t, err
		}
	}
	return table{}, fmt.Errorf("none of the first %d rows has a time, such as 2026-03-01 14:05:00, followed by a value", headRows)
}

var startsAsDate = regexp.MustCompile(`^\d+[-./]\d`)

func split(content string, separator rune) (table, error) {
	reader := csv.NewReader(strings.NewReader(content))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = separator, -1, true, separator != '\t'
	t, headerLine := table{separator: separator}, 0
	for rows := 0; t.columns != nil || rows < headRows; rows++ {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return t, err
		}
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		if cmp.Or(row...) == "" || strings.HasPrefix(row[0], "#") {
			continue
		}
		line, _ := reader.FieldPos(0)
		if t.columns == nil {
			if t.timeAt = slices.IndexFunc(row[:len(row)-1], isTime); t.timeAt < 0 {
				t.header, headerLine = row, line
				continue
			}
			// A first row whose time is mistyped would be lost as the header.
			if t.timeAt < len(t.header) && startsAsDate.MatchString(t.header[t.timeAt]) {
				return t, cellError{cell{t.header[t.timeAt], headerLine}, notATime}
			}
			t.columns = make([][]cell, max(len(row), len(t.header)))
		}
		if err := t.add(row, line); err != nil {
			return t, err
		}
	}
	return t, nil
}

func (t *table) add(row []string, line int) error {
	// A decimal comma in a file of commas looks like this, and would otherwise lose its fraction.
	width := cmp.Or(len(t.header), len(t.columns))
	if extra := cmp.Or(row[min(len(row), max(width, t.timeAt+2)):]...); extra != "" {
		return cellError{cell{extra, line}, fmt.Sprintf("is in no column, since the table has %d: put a value that has a %q in quotes", width, t.separator)}
	}
	for i := range t.columns {
		c := cell{line: line}
		if i < len(row) {
			c.text = row[i]
		}
		t.columns[i] = append(t.columns[i], c)
	}
	return nil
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
