package demand

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxCells is the rows times the columns. It holds a year at 15 s, with its times.
const maxCells = 5_000_000

// table is the rows of values of a CSV file, by column.
type table struct {
	layout
	// times is the column of the times, zones is nil or that of their zones, and columns has all the others.
	times, zones *column
	columns      []*column
	// lines has each row's line, for errors.
	lines []int32
	// notes tell the user what the reading assumed.
	notes []string
}

// column keeps its cells in one string, since a string for each would take several times the size of the file.
type column struct {
	name string
	text strings.Builder
	ends []int32
}

func (c *column) add(cell string) {
	c.text.WriteString(cell)
	c.ends = append(c.ends, int32(c.text.Len()))
}

func (c *column) cell(row int) string {
	if row == 0 {
		return c.text.String()[:c.ends[0]]
	}
	return c.text.String()[c.ends[row-1]:c.ends[row]]
}

// unnamed is the name of a column that has no header.
func unnamed(i int) string { return fmt.Sprint("column ", i+1) }

func (t *table) errorAt(c *column, row int, problem string) error {
	return cellError(int(t.lines[row]), c.cell(row), problem)
}

// note adds a note for the user. It keeps only three, because each of a thousand columns may have one.
func (t *table) note(text string) {
	if len(t.notes) < 3 {
		t.notes = append(t.notes, text)
	}
}

func readTable(r io.Reader, timeColumn string) (*table, error) {
	content, err := readText(r)
	if err != nil {
		return nil, err
	}
	t := &table{}
	if t.layout, err = findLayout(content, timeColumn); err != nil {
		if strings.Contains(content, "\x00") {
			err = errors.New("the file is not text: unpack it, or save it as CSV in UTF-8")
		}
		return nil, err
	}
	for r, err := range splitRows(content, t.separator) {
		if err == nil && t.hasValues(r) {
			err = t.add(r)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(t.lines) == 0 {
		return nil, errNoTimes
	}
	t.times = t.take(t.timeAt)
	t.joinClock()
	t.zones = t.take(slices.IndexFunc(t.columns, (*column).holdsZones))
	return t, nil
}

// hasValues is false for the title, for a comment, and for the header, which comes again where exports were joined.
func (t *table) hasValues(r row) bool {
	isComment := strings.HasPrefix(r.cells[0], "#") && (t.timeAt == 0 || r.cells[0] == "#default" || !isTime(r.cell(t.timeAt)))
	return r.line >= t.firstLine && !isComment && !slices.Equal(r.cells, t.header.cells)
}

func (t *table) add(r row) error {
	// A decimal comma in a file of commas looks like this, and would otherwise lose its fraction.
	if t.header.width > 0 && len(r.cells) > t.header.width {
		problem := fmt.Sprintf("is in no column, since the header has %d: put a value that has a %q in quotes", t.header.width, t.separator)
		return cellError(r.line, cmp.Or(r.cells[t.header.width:]...), problem)
	}
	rows := len(t.lines) + 1
	width := max(len(t.columns), len(r.cells), len(t.header.cells), t.timeAt+1)
	switch {
	case width > maxColumns:
		return tooManyColumns(r)
	case rows*width > maxCells:
		return lineError{r.line, fmt.Sprintf("the file has more than %d cells, which is the limit: remove the rows or columns that are not needed", maxCells)}
	}
	for i := len(t.columns); i < width; i++ {
		t.columns = append(t.columns, &column{name: cmp.Or(t.header.cell(i), unnamed(i)), ends: make([]int32, len(t.lines))})
	}
	for i, c := range t.columns {
		c.add(r.cell(i))
	}
	t.lines = append(t.lines, int32(r.line))
	return nil
}

func tooManyColumns(r row) error {
	return lineError{r.line, fmt.Sprintf("the row has %d columns, and the limit is %d", len(r.cells), maxColumns)}
}

// take removes a column from those of the values. It returns nil for the index -1.
func (t *table) take(i int) *column {
	if i < 0 {
		return nil
	}
	taken := t.columns[i]
	t.columns = slices.Delete(t.columns, i, i+1)
	return taken
}

// cellFormat parses a cell that is written in one particular way.
type cellFormat[T any] func(cell string) (T, bool)

// readColumn parses all cells in a single format, so that 13/02 in one row settles what 01/02 means in another.
// If no format fits every cell, it returns no values, and the furthest row that any format reached.
// If two formats fit but disagree, it returns the first format's values, and the first row on which they differ.
func readColumn[T any](c *column, formats []cellFormat[T], same func(a, b T) bool) (values []T, row int, ok bool) {
	for _, parse := range formats {
		read := readCells(c, parse)
		if len(read) < len(c.ends) {
			row = max(row, len(read))
			continue
		}
		for i := range values {
			if !same(values[i], read[i]) {
				return values, i, false
			}
		}
		values = read
	}
	return values, row, values != nil
}

// readCells stops at the first cell that does not fit the format.
func readCells[T any](c *column, parse cellFormat[T]) (values []T) {
	for row := range c.ends {
		value, ok := parse(c.cell(row))
		if !ok {
			break
		}
		if values == nil {
			values = make([]T, 0, len(c.ends))
		}
		values = append(values, value)
	}
	return values
}
