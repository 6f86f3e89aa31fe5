package simulate

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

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

// curve has the highest value of each stretch of time, so that no chart hides a spike. NaN is a gap.
type curve struct {
	Title   string
	Top     float64
	IsCount bool
	columns []float64
}

// curves returns the demand and then each policy's count. The counts share one scale.
func (r Report) curves(width int) (all []curve) {
	for _, series := range r.Demand {
		c := newCurve("demand: "+text.Clip(series.Name, 200), width)
		for i, value := range series.Values[:len(r.Times)-1] {
			r.draw(&c, r.Times[i], r.Times[i+1], value)
		}
		all = append(all, c)
	}
	peak := 0
	for _, result := range r.Results {
		peak = max(peak, result.Peak)
	}
	for _, result := range r.Results {
		c := newCurve("replicas: "+result.Policy, width)
		until := r.End
		for _, count := range slices.Backward(result.Counts) {
			r.draw(&c, count.Time, until, float64(count.Replicas))
			until = count.Time
		}
		c.Top = float64(peak)
		c.IsCount = true
		all = append(all, c)
	}
	return all
}

func newCurve(title string, width int) curve {
	return curve{Title: title, columns: slices.Repeat([]float64{math.NaN()}, width)}
}

func (r Report) draw(c *curve, from, until time.Time, value float64) {
	position := func(at time.Time) float64 {
		return at.Sub(r.Start).Seconds() * float64(len(c.columns)) / r.End.Sub(r.Start).Seconds()
	}
	for i := int(position(from)); i < len(c.columns) && float64(i) < position(until) && !math.IsNaN(value); i++ {
		if math.IsNaN(c.columns[i]) || value > c.columns[i] {
			c.columns[i] = value
			c.Top = max(c.Top, value)
		}
	}
}

// height is from 0 to 1, and 0 for a gap.
func (c curve) height(column int) float64 {
	if c.columns[column] > 0 {
		return c.columns[column] / c.Top
	}
	return 0
}

// Label returns the label at the top of the chart's axis.
func (c curve) Label() string {
	if c.Top >= 1000 && c.Top < 1e6 {
		return fmt.Sprintf("%.0f", c.Top)
	}
	return fmt.Sprintf("%.3g", c.Top)
}

const timeLayout = "2 Jan 15:04 MST"

// WriteChart draws for a terminal of 80 columns.
func (r Report) WriteChart(out io.Writer) error {
	const width, rows = 70, 5
	blocks := []rune(" ▁▂▃▄▅▆▇█")
	var chart strings.Builder
	for _, c := range r.curves(width) {
		fmt.Fprintf(&chart, "\n%s\n", text.Line(c.Title))
		for row, label := rows-1, c.Label(); row >= 0; row, label = row-1, "" {
			line := make([]rune, width)
			for i := range line {
				line[i] = blocks[min(max(int(math.Round(c.height(i)*rows*8))-row*8, 0), 8)]
			}
			fmt.Fprintln(&chart, strings.TrimRight(fmt.Sprintf("%8s │%s", label, string(line)), " "))
		}
	}
	start := r.Start.Format(timeLayout)
	fmt.Fprintf(&chart, "%10s%s%*s\n", "", start, width-len(start), r.End.Format(timeLayout))
	_, err := io.WriteString(out, chart.String())
	return err
}

// Path outlines the area under the curve, in a box that is 100 high and has one unit for each column.
func (c curve) Path() string {
	var path strings.Builder
	path.WriteString("M0 100")
	for i := range c.columns {
		fmt.Fprintf(&path, "V%.1fh1", 100-100*c.height(i))
	}
	return path.String() + "V100"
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
		times = append(times, r.Start.Add(r.End.Sub(r.Start)/ticks*time.Duration(i)).Format(timeLayout))
	}
	return page.Execute(out, struct {
		Report
		Width  int
		Curves []curve
		Ticks  []string
	}{r, width, r.curves(width), times})
}
