package demand

import (
	"math"
	"slices"
	"time"
)

// Gaps returns the total time in which at least one series has no data.
func (d Demand) Gaps() (total time.Duration) {
	for i, at := range d.Times[1:] {
		if slices.ContainsFunc(d.Series, func(s Series) bool { return math.IsNaN(s.Values[i]) }) {
			total += at.Sub(d.Times[i])
		}
	}
	return total
}

// withGaps inserts a NaN one usual step into each stretch of missing points. The last value would otherwise hold for the whole stretch.
func (d Demand) withGaps() Demand {
	gaps := findGaps(d.Times)
	if len(gaps) == 0 {
		return d
	}
	marked := Demand{Times: insertAtGaps(d.Times, gaps, func(g gap) time.Time { return g.start })}
	for _, series := range d.Series {
		values := insertAtGaps(series.Values, gaps, func(gap) float64 { return math.NaN() })
		marked.Series = append(marked.Series, Series{series.Name, values})
	}
	return marked
}

// gap is a stretch without data. End is the index of the first point after it.
type gap struct {
	start time.Time
	end   int
}

// findGaps returns the steps that are over three times the usual step, both of the whole file and of the rows on either side.
// So a file may change from minutes to hours, as exports of older data do.
func findGaps(times []time.Time) (gaps []gap) {
	const factor, nearby, fewSteps = 3, 5, 10
	steps := stepsOf(times)
	if len(steps) < 3 {
		return nil // no step is usual
	}
	overall := usualStep(steps)
	for i, step := range steps {
		// A few rows are most likely written by hand, with one for each change of the load.
		if step <= factor*overall || (len(steps) < fewSteps && step <= day) {
			continue
		}
		before := steps[max(i-nearby, 0):i]
		after := steps[i+1 : min(i+1+nearby, len(steps))]
		if usual := max(overall, usualStep(before), usualStep(after)); step > factor*usual {
			gaps = append(gaps, gap{times[i].Add(usual), i + 1})
		}
	}
	return gaps
}

func stepsOf(times []time.Time) []time.Duration {
	steps := make([]time.Duration, max(len(times)-1, 0))
	for i := range steps {
		steps[i] = times[i+1].Sub(times[i])
	}
	return steps
}

// usualStep returns the step that two thirds of the steps do not exceed, or 0 if there are none.
func usualStep(steps []time.Duration) time.Duration {
	if len(steps) == 0 {
		return 0
	}
	sorted := slices.Clone(steps)
	slices.Sort(sorted)
	return sorted[(len(sorted)-1)*2/3]
}

func insertAtGaps[T any](points []T, gaps []gap, mark func(gap) T) []T {
	marked := make([]T, 0, len(points)+len(gaps))
	done := 0
	for _, g := range gaps {
		marked = append(marked, points[done:g.end]...)
		marked = append(marked, mark(g))
		done = g.end
	}
	return append(marked, points[done:]...)
}
