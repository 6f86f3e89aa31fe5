package simulate

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"hpad/internal/analysis/chart"
	"hpad/internal/analysis/demand"
)

// Report is the results of some policies under one demand.
type Report struct {
	// Title heads the page.
	Title   string    `json:"-"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	Results []Result  `json:"results"`
	// Assumed says in words what the workload and the demand were taken to be like, with a line for each thing.
	Assumed string `json:"assumed"`
	// Notes are findings and warnings. They come before the assumptions.
	Notes []string `json:"notes,omitempty"`
	// TradeOff is nil unless the results come from a search.
	TradeOff *TradeOff `json:"tradeOff,omitempty"`

	times []time.Time
}

// NewReport puts some results beside the workload and the demand that they were run with.
// The last argument says what had to be assumed to read the demand.
func NewReport(results []Result, workload Workload, load demand.Demand, assumed []string) Report {
	r := Report{Title: "What would these policies have done?", Start: load.Times[0], End: load.Times[len(load.Times)-1], Results: results, times: load.Times}
	// A series that no policy was judged on is not described, and its gaps do not count.
	var metrics []string
	judged := demand.Demand{Times: load.Times}
	for _, result := range results {
		for _, m := range result.meters {
			if !slices.Contains(metrics, m.name) {
				metrics = append(metrics, m.name)
				judged.Series = append(judged.Series, m.series)
			}
		}
		if result.LeftOut != nil {
			r.Notes = append(r.Notes, fmt.Sprintf("The demand has no series for %s, so %s ran without.", strings.Join(result.LeftOut, " or "), result.Policy))
		}
	}
	lines := workload.describe(metrics)
	if gaps := judged.Gaps(); gaps > 0 {
		lines = append(lines, fmt.Sprintf("The demand has gaps of %s in all, which add nothing to the shortfall.", gaps.Round(time.Second)))
	}
	r.Assumed = strings.Join(append(lines, assumed...), "\n")
	return r
}

// Table returns the figures, under their headings.
func (r Report) Table() [][]string {
	rows := [][]string{{"POLICY", "REPLICA-HOURS", "SHORTFALL", "PEAK", "CHANGES"}}
	for _, result := range r.Results {
		rows = append(rows, []string{result.Policy, formatHours(result.ReplicaHours), Percent(result.Shortfall), strconv.Itoa(result.Peak), strconv.Itoa(result.Changes)})
	}
	return rows
}

// Remarks returns every sentence that goes with the table, in the terminal and on the page alike.
func (r Report) Remarks() []string { return slices.Concat(r.Notes, strings.Split(r.Assumed, "\n")) }

func formatHours(hours float64) string { return fmt.Sprintf("%.1f", hours) }

// Percent writes a shortfall. Only none at all is "0%".
func Percent(share float64) string {
	switch {
	case share == 0:
		return "0%"
	case share < 0.00005:
		return "<0.01%"
	}
	return fmt.Sprintf("%.2f%%", 100*share)
}

// WriteChart draws for a terminal.
func (r Report) WriteChart(out io.Writer) error {
	if _, err := fmt.Fprintf(out, "\n%s\n", chart.CapacityLegend); err != nil {
		return err
	}
	axis := chart.Axis{Start: r.Start, End: r.End, Width: chart.TerminalWidth}
	return axis.WriteText(out, r.curves(axis))
}
