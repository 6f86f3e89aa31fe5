package demand

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"hpad/internal/text"
)

const (
	// MaxCSVSize holds a year at 15 s, in one column.
	MaxCSVSize = 64 << 20
	// maxRowSize bounds what the CSV parser holds at once, which is some 40 bytes for each empty cell.
	maxRowSize = 256 << 10
)

// row is the cells of one line, without the spaces around them and without the empty ones at its end.
type row struct {
	cells []string
	line  int
	// width counts the empty cells at the end too.
	width int
}

func (r row) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

// lineError is a problem that has a place in the file.
type lineError struct {
	line    int
	problem string
}

func (e lineError) Error() string { return e.problem }

func cellError(line int, cell, problem string) error {
	return lineError{line, fmt.Sprintf("%.60q %s", cell, problem)}
}

// readText returns the file with \n at the end of each line.
func readText(r io.Reader) (string, error) {
	var content strings.Builder
	if _, err := io.Copy(&content, io.LimitReader(text.NewReader(r), MaxCSVSize+1)); err != nil {
		return "", err
	}
	if content.Len() > MaxCSVSize {
		return "", fmt.Errorf("the file is larger than the limit of %d MiB", MaxCSVSize>>20)
	}
	return strings.ReplaceAll(strings.ReplaceAll(content.String(), "\r\n", "\n"), "\r", "\n"), nil
}

// splitRows yields the rows that are not empty, and ends at the first error.
func splitRows(content string, separator rune) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		input := &io.LimitedReader{R: strings.NewReader(content)}
		parser := newParser(input, separator)
		parser.LazyQuotes = true // a note such as 5" disk does no harm
		for {
			start := parser.InputOffset()
			input.N = 2 * maxRowSize // the parser reads ahead
			cells, err := parser.Read()
			if errors.Is(err, io.EOF) && input.N > 0 {
				return
			}
			var r row
			if err == nil {
				r.line, _ = parser.FieldPos(0)
				err = checkRow(content[start:parser.InputOffset()], r.line, separator)
			} else if errors.Is(err, io.EOF) {
				err = fmt.Errorf("the file has more than %d KiB of empty lines in one place, which is the limit", maxRowSize>>10)
			}
			if err != nil {
				yield(row{}, err)
				return
			}
			r.cells = trimCells(cells)
			r.width = len(cells)
			if len(r.cells) > 0 && !yield(r, nil) {
				return
			}
		}
	}
}

func newParser(r io.Reader, separator rune) *csv.Reader {
	parser := csv.NewReader(r)
	parser.Comma = separator
	parser.FieldsPerRecord = -1
	parser.TrimLeadingSpace = separator != '\t'
	parser.ReuseRecord = true
	return parser
}

// checkRow checks a row's raw text for its size and for a stray quote.
func checkRow(source string, line int, separator rune) error {
	if len(source) > maxRowSize {
		return lineError{line, fmt.Sprintf("the row is longer than the limit of %d KiB, or has a quote that is never closed", maxRowSize>>10)}
	}
	// A stray quote would take the rows below it into its cell, so a row of several lines must be strict CSV.
	if strings.Contains(strings.Trim(source, "\n"), "\n") {
		if _, err := newParser(strings.NewReader(source), separator).Read(); err != nil {
			return lineError{line, "the row has a quote that is not closed at the end of its cell"}
		}
	}
	return nil
}

func trimCells(cells []string) []string {
	width := 0
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
		if cells[i] != "" {
			width = i + 1
		}
	}
	return slices.Clone(cells[:width])
}
