package simulate

import (
	_ "embed"
	"html/template"
	"io"
	"time"

	"hpad/internal/analysis/chart"
)

// pageWidth is the number of columns in a chart on the page. Each column in a terminal covers a whole number of them.
const pageWidth = 12 * chart.TerminalWidth

//go:embed report.html
var reportPage string

// WriteHTML writes a page that loads nothing else.
func (r Report) WriteHTML(out io.Writer) error {
	const ticks = 4
	page, err := template.New("report").Parse(reportPage)
	if err != nil {
		return err
	}
	var times []string
	for i := range ticks + 1 {
		times = append(times, r.Start.Add(r.End.Sub(r.Start)/ticks*time.Duration(i)).Format(chart.TimeLayout))
	}
	return page.Execute(out, struct {
		Report
		Width  int
		Curves []chart.Curve
		Ticks  []string
		Plot   *plot
	}{r, pageWidth, r.curves(chart.Axis{Start: r.Start, End: r.End, Width: pageWidth}), times, r.plot()})
}
