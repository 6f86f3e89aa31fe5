package simulate

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strconv"
	"time"

	"hpad/internal/analysis/chart"
	"hpad/internal/analysis/demand"
	"hpad/internal/text"
)

// Report is the results of some policies under one demand.
type Report struct {
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	Results []Result  `json:"results"`
	// Assumed says in words what the workload was taken to be like.
	Assumed string          `json:"assumed"`
	Demand  []demand.Series `json:"-"`
	Times   []time.Time     `json:"-"`
}

// Table returns the figures, under their headings.
func (r Report) Table() [][]string {
	rows := [][]string{{"POLICY", "REPLICA-HOURS", "OVER TARGET", "PEAK", "CHANGES"}}
	for _, result := range r.Results {
		over := time.Duration(result.OverTargetSeconds * float64(time.Second))
		rows = append(rows, []string{
			result.Policy, fmt.Sprintf("%.1f", result.ReplicaHours),
			fmt.Sprintf("%s (%.1f%%)", over.Round(time.Second), 100*over.Seconds()/r.End.Sub(r.Start).Seconds()),
			strconv.Itoa(result.Peak), strconv.Itoa(result.Changes),
		})
	}
	return rows
}

// curves returns the demand and then each policy's count. The counts share one scale.
func (r Report) curves(axis chart.Axis) (all []chart.Curve) {
	for _, series := range r.Demand {
		c := axis.NewCurve("demand: " + text.Clip(series.Name, 200))
		for i, value := range series.Values[:len(r.Times)-1] {
			c.Draw(r.Times[i], r.Times[i+1], value)
		}
		all = append(all, c)
	}
	peak := 0
	for _, result := range r.Results {
		peak = max(peak, result.Peak)
	}
	for _, result := range r.Results {
		c := axis.NewCurve("replicas: " + result.Policy)
		until := r.End
		for _, count := range slices.Backward(result.Counts) {
			c.Draw(count.Time, until, float64(count.Replicas))
			until = count.Time
		}
		c.Top = float64(peak)
		c.IsCount = true
		all = append(all, c)
	}
	return all
}

// WriteChart draws for a terminal.
func (r Report) WriteChart(out io.Writer) error {
	axis := chart.Axis{Start: r.Start, End: r.End, Width: chart.TerminalWidth}
	return axis.WriteText(out, r.curves(axis))
}

//go:embed report.html
var reportPage string

// WriteHTML writes a page that loads nothing else.
func (r Report) WriteHTML(out io.Writer) error {
	const width, ticks = 1200, 4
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
	}{r, width, r.curves(chart.Axis{Start: r.Start, End: r.End, Width: width}), times})
}
