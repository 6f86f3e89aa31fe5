// Package chart draws values over time, for a terminal or an SVG image.
package chart

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"hpad/internal/text"
)

// TerminalWidth is the number of columns that fit a terminal of 80, beside the labels.
const TerminalWidth = 70

// TimeLayout is how a chart labels a time.
const TimeLayout = "2 Jan 15:04 MST"

// Axis is the stretch of time that some curves share, and how many columns it has.
type Axis struct {
	Start, End time.Time
	Width      int
}

// Curve has the highest value of each column, so that no chart hides a spike. NaN is a gap.
type Curve struct {
	Title   string
	Top     float64
	IsCount bool
	// Format writes the label of the top, if a plain number will not do.
	Format func(float64) string

	axis    Axis
	columns []float64
	// against is nil unless the curve is a demand that is drawn against a capacity.
	against []comparison
}

// NewCurve returns a curve that is one long gap.
func (a Axis) NewCurve(title string) Curve {
	return Curve{Title: title, axis: a, columns: slices.Repeat([]float64{math.NaN()}, a.Width)}
}

func (a Axis) position(at time.Time) float64 {
	return at.Sub(a.Start).Seconds() * float64(a.Width) / a.End.Sub(a.Start).Seconds()
}

// Draw adds a value that held from one time until another.
func (c *Curve) Draw(from, until time.Time, value float64) {
	end := c.axis.position(until)
	for i := max(int(c.axis.position(from)), 0); i < len(c.columns) && float64(i) < end && !math.IsNaN(value); i++ {
		if math.IsNaN(c.columns[i]) || value > c.columns[i] {
			c.columns[i] = value
			c.Top = max(c.Top, value)
		}
	}
}

// height is from 0 to 1, and 0 for a gap.
func (c Curve) height(value float64) float64 {
	if value > 0 {
		return value / c.Top
	}
	return 0
}

// Label returns the label at the top of the chart's axis.
func (c Curve) Label() string {
	if c.Format != nil {
		return c.Format(c.Top)
	}
	return Number(c.Top)
}

// Number writes an amount in a few characters: 0.25, 1250, 1.25M.
func Number(value float64) string {
	switch {
	case value >= 999.5e9 || value < 999.5:
		return fmt.Sprintf("%.3g", value)
	case value >= 999.5e6:
		return fmt.Sprintf("%.3gG", value/1e9)
	case value >= 1e6:
		return fmt.Sprintf("%.3gM", value/1e6)
	}
	return fmt.Sprintf("%.0f", value)
}

// A chart in a terminal has a few rows, and a block character fills a cell in eighths.
const rows, eighths = 5, 8

var blocks = []rune(" ▁▂▃▄▅▆▇█")

// WriteText draws the curves in block characters, one below the other. A gap is dotted, to tell it from a value of 0.
func (a Axis) WriteText(out io.Writer, curves []Curve) error {
	var chart strings.Builder
	writeRow := func(label string, cell func(column int) rune) {
		line := make([]rune, a.Width)
		for i := range line {
			line[i] = cell(i)
		}
		fmt.Fprintln(&chart, strings.TrimRight(fmt.Sprintf("%8s │%s", label, string(line)), " "))
	}
	worst := worstShare(curves)
	for _, c := range curves {
		fmt.Fprintf(&chart, "\n%s\n", text.Line(c.Title))
		for row, label := rows-1, c.Label(); row >= 0; row, label = row-1, "" {
			writeRow(label, func(column int) rune { return c.cell(column, row) })
		}
		if c.against != nil {
			writeRow("short", func(column int) rune { return c.against[column].shareCell(worst) })
		}
	}
	start := a.Start.Format(TimeLayout)
	fmt.Fprintf(&chart, "%10s%s%*s\n", "", start, a.Width-len(start), a.End.Format(TimeLayout))
	_, err := io.WriteString(out, chart.String())
	return err
}

func (c Curve) cell(column, row int) rune {
	value := c.columns[column]
	switch {
	case row == 0 && math.IsNaN(value):
		return '·'
	case c.against != nil && c.filled(c.against[column].excessTo, row)-c.filled(c.against[column].excessFrom, row) >= eighths/2:
		return excessCell
	case c.against != nil && c.filled(c.against[column].capacity, row)-c.filled(value, row) > eighths/2:
		return spareCell
	}
	return blocks[c.filled(value, row)]
}

// filled returns how many eighths of a row's cell lie below a value.
func (c Curve) filled(value float64, row int) int {
	return min(max(int(math.Round(c.height(value)*rows*eighths))-row*eighths, 0), eighths)
}

// Path outlines the area under the curve, in a box that is 100 high and has one unit for each column.
func (c Curve) Path() string {
	var path strings.Builder
	path.WriteString("M0 100")
	for _, value := range c.columns {
		fmt.Fprintf(&path, "V%.1fh1", 100-100*c.height(value))
	}
	return path.String() + "V100"
}
