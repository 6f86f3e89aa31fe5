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
)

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
	// timeAt is the column of the times.
	timeAt    int
	separator rune
}

type cellError struct {
	cell
	problem string
}

func (e cellError) Error() string { return fmt.Sprintf("%.60q %s", e.text, e.problem) }

func (t table) name(i int) string {
	if i < len(t.header) && t.header[i] != "" {
		return t.header[i]
	}
	return fmt.Sprint("column ", i+1)
}

// hasValues tells a column of numbers, however they are spelt, from one of notes or host names.
// A named one that is empty counts too, so that no other is taken in its place.
func (t table) hasValues(i int) bool {
	isNumber := func(c cell) bool { return startsAsNumber.MatchString(c.text) && !startsAsDate.MatchString(c.text) }
	isEmpty := !slices.ContainsFunc(t.columns[i], func(c cell) bool { return !isGap(c.text) })
	return slices.ContainsFunc(t.columns[i], isNumber) || (isEmpty && i < len(t.header) && t.header[i] != "")
}

// joinClock makes one column of the dates, and the times of day beside them.
func (t *table) joinClock() {
	next := t.timeAt + 1
	if next == len(t.columns) || !startsAsClock.MatchString(t.columns[next][0].text) {
		return
	}
	for i, clock := range t.columns[next] {
		t.columns[t.timeAt][i].text += " " + clock.text
	}
	t.columns = slices.Delete(t.columns, next, next+1)
	if next < len(t.header) {
		t.header = slices.Delete(t.header, next, next+1)
	}
}

// readTable takes the first separator that gives a row with a time and more. A comma can be part of a number, so it is the last.
func readTable(content string) (table, error) {
	for _, separator := range "\t;|," {
		if t, err := split(content, separator); err != nil || t.columns != nil {
			return t, err
		}
	}
	return table{}, fmt.Errorf("none of the first %d rows has a time, such as 2026-03-01 14:05:00, and a value", headRows)
}

var (
	startsAsDate   = regexp.MustCompile(`^\d{1,4}[-./]\d\d?[-./]\d\d(\d\d)?\b`)
	startsAsNumber = regexp.MustCompile(`^[-+$€£]?[.,]?\d`)
	startsAsClock  = regexp.MustCompile(`^\d\d?:\d\d`)
	namesTime      = regexp.MustCompile(`(?i)time|date`)
)

func split(content string, separator rune) (table, error) {
	reader := csv.NewReader(strings.NewReader(content))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = separator, -1, true, separator != '\t'
	t := table{separator: separator}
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
		if cmp.Or(row...) == "" || (t.columns != nil && strings.HasPrefix(row[0], "#")) {
			continue
		}
		line, _ := reader.FieldPos(0)
		if t.columns == nil {
			err = t.begin(row, line)
		}
		if err == nil && t.columns != nil {
			err = t.add(row, line)
		}
		if err != nil {
			return t, err
		}
	}
	return t, nil
}

// begin makes the columns if this is the first row of values, and otherwise takes the row for the header.
func (t *table) begin(row []string, line int) error {
	named := slices.IndexFunc(t.header, namesTime.MatchString)
	switch dated := slices.IndexFunc(row, isDate); {
	case len(row) < 2:
		return nil
	case dated >= 0:
		t.timeAt = dated
	case 0 <= named && named < len(row) && isTime(row[named]):
		t.timeAt = named
	default:
		t.timeAt = slices.IndexFunc(row, isTime)
	}
	isValue := func(text string) bool { return startsAsNumber.MatchString(text) && !isDate(text) }
	switch {
	// A line such as "Exported,2026-03-01" has a time too, and no value.
	case t.timeAt >= 0 && (t.timeAt == named || slices.ContainsFunc(row, isValue)):
		t.columns = make([][]cell, max(len(row), len(t.header)))
	case t.timeAt < 0 && 0 <= named && named < len(row) && row[named] != "" && slices.ContainsFunc(row, isValue):
		return cellError{cell{row[named], line}, notATime}
	case t.timeAt < 0 && t.header != nil && startsAsDate.MatchString(row[0]):
		return cellError{cell{row[0], line}, notATime}
	// A row of units can follow the header.
	case t.timeAt < 0 && (named < 0 || slices.ContainsFunc(row, namesTime.MatchString)):
		t.header = row
	}
	return nil
}

func (t *table) add(row []string, line int) error {
	// A decimal comma in a file of commas looks like this, and would otherwise lose its fraction.
	width := cmp.Or(len(t.header), len(t.columns))
	if extra := cmp.Or(row[min(len(row), width):]...); extra != "" {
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
