package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/duration"

	"hpad/internal/status"
	"hpad/internal/text"
)

// table prints rows in columns, which only ever widen, so that the rows of a watch line up with the earlier ones.
// A row's last cell takes no room from the others: a row of one cell is a plain line.
type table struct {
	out    io.Writer
	widths []int
}

func (t *table) print(rows [][]string) error {
	const gap = 3
	for _, row := range rows {
		for i := range row {
			row[i] = text.Line(row[i])
			if i < len(row)-1 {
				t.widths = append(t.widths, make([]int, max(i+1-len(t.widths), 0))...)
				t.widths[i] = max(t.widths[i], utf8.RuneCountInString(row[i])+gap)
			}
		}
	}
	var lines strings.Builder
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			fmt.Fprintf(&lines, "%-*s", t.widths[i], cell)
		}
		fmt.Fprintln(&lines, row[len(row)-1])
	}
	_, err := io.WriteString(t.out, lines.String())
	return err
}

func printColumns(out io.Writer, rows [][]string) error { return (&table{out: out}).print(rows) }

func age(since time.Time) string { return duration.HumanDuration(max(time.Since(since), 0)) }

func countOrUnknown(count *int) string {
	if count == nil {
		return status.Unknown
	}
	return strconv.Itoa(*count)
}
