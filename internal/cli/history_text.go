package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"hpad/internal/analysis/chart"
	"hpad/internal/quantity"
	"hpad/internal/status"
	"hpad/internal/text"
)

// printHistory prints the changes as a table, and then the charts and the sums, which are what stays on the screen after a long table.
func printHistory(out io.Writer, history status.History) error {
	if len(history.Points) == 0 {
		_, err := fmt.Fprintf(out, "The agent has no sync of this target from %s to %s.\n", text.DayAndTime(history.Since), text.DayAndTime(history.Until))
		return err
	}
	axis := chart.Axis{Start: history.Since.Local(), End: history.Until.Local(), Width: chart.TerminalWidth}
	return errors.Join(printColumns(out, historyRows(history)), axis.WriteText(out, historyCurves(axis, history)), printColumns(out, historySums(history)))
}

// historyRows has the first sync, the last, each metric's peak, and each sync at which more than the load changed.
func historyRows(history status.History) [][]string {
	headings := []string{"TIME", "REPLICAS", "READY"}
	for _, metric := range history.Metrics {
		headings = append(headings, strings.ToUpper(metric.Name))
	}
	rows := [][]string{append(headings, "WHAT")}
	peaks := peaksOf(history)
	for i, point := range history.Points {
		before := status.Point{Replicas: point.Current}
		if i > 0 {
			before = history.Points[i-1]
		}
		if i > 0 && point.AfterGap {
			rows = append(rows, gapRow(before.Time, point.Time))
		}
		what := append(describeChanges(before, point), peaks[i]...)
		if len(what) == 0 && i > 0 && i < len(history.Points)-1 && !point.AfterGap {
			continue
		}
		row := []string{text.DayAndTime(point.Time), countOrUnknown(point.Replicas), countOrUnknown(point.Ready)}
		for m, metric := range history.Metrics {
			row = append(row, formatValue(metric, point.Values[m])+"/"+formatValue(metric, point.Targets[m]))
		}
		if len(what) > 0 {
			row = append(row, strings.Join(what, "; "))
		}
		rows = append(rows, row)
	}
	if last := len(history.Points) - 1; holdsUntil(history, last).Before(history.Until) {
		rows = append(rows, gapRow(history.Points[last].Time, history.Until))
	}
	return rows
}

func gapRow(from, until time.Time) []string {
	return []string{fmt.Sprintf("(no sync for %s)", until.Sub(from).Round(time.Second))}
}

// peaksOf names, by the index of the point, the metrics whose load was at its highest there.
func peaksOf(history status.History) map[int][]string {
	peaks := map[int][]string{}
	for m, metric := range history.Metrics {
		highest, at := 0.0, -1
		for i, point := range history.Points {
			if load := point.Loads[m]; load != nil && *load > highest {
				highest, at = *load, i
			}
		}
		peaks[at] = append(peaks[at], "the peak of "+metric.Name)
	}
	return peaks
}

// describeChanges says what happened at a sync. Most of that is in its events.
func describeChanges(before, point status.Point) (what []string) {
	for _, event := range point.Events {
		what = append(what, event.Reason+": "+event.Message)
	}
	if before.Replicas != nil && point.Current != nil && *before.Replicas != *point.Current {
		what = append(what, fmt.Sprintf("the count was found at %d, and no longer %d", *point.Current, *before.Replicas))
	}
	if before.Deploy == "" && point.Deploy != "" {
		what = append(what, point.Deploy)
	}
	if before.Pause == nil && point.Pause != nil && len(point.Events) == 0 {
		what = append(what, point.Pause.String())
	}
	for _, name := range without(point.Schedules, before.Schedules) {
		what = append(what, fmt.Sprintf("the schedule %q is open", name))
	}
	// A sync that could not observe its target knows of no schedule and of no other problem.
	if point.Current != nil {
		for _, name := range without(before.Schedules, point.Schedules) {
			what = append(what, fmt.Sprintf("the schedule %q has closed", name))
		}
		for _, reason := range without(before.Problems, point.Problems) {
			what = append(what, reason+" has ended")
		}
	}
	if len(point.Events) == 0 {
		what = append(what, without(point.Problems, before.Problems)...)
	}
	return what
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

func formatValue(metric status.Axis, value *float64) string {
	const mebibyte = 1 << 20
	switch {
	case value == nil:
		return status.Unknown
	case metric.Unit == "percent":
		return fmt.Sprintf("%.0f%%", *value)
	case metric.Unit == "bytes":
		return fmt.Sprintf("%.0fMi", *value/mebibyte)
	case metric.Unit == "cores" || math.Abs(*value) < 1:
		return quantity.Round(*value).String()
	}
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.2f", *value), "0"), ".")
}

// holdsUntil returns the time up to which what a point says is known to be true.
func holdsUntil(history status.History, point int) time.Time {
	switch next := point + 1; {
	case next == len(history.Points):
		return history.Points[point].Time.Add(status.LongestSyncInterval(history.PeriodSeconds))
	case history.Points[next].AfterGap:
		return history.GapStart(next)
	default:
		return history.Points[next].Time
	}
}

func historyCurves(axis chart.Axis, history status.History) []chart.Curve {
	replicas := axis.NewCurve("replicas")
	curves := make([]chart.Curve, len(history.Metrics))
	for m, metric := range history.Metrics {
		curves[m] = axis.NewCurve(fmt.Sprintf("%s, against %s", metric.Name, formatValue(metric, &metric.Target)))
		curves[m].Format = func(top float64) string { return formatValue(metric, &top) }
	}
	for i, point := range history.Points {
		until := holdsUntil(history, i)
		if point.Replicas != nil {
			replicas.Draw(point.Time, until, float64(*point.Replicas))
		}
		for m, value := range point.Values {
			if value != nil {
				curves[m].Draw(point.Time, until, *value)
			}
		}
	}
	return slices.Concat(curves, forecastCurves(axis, history), []chart.Curve{replicas})
}

// lastForecast returns nil for a history that has none.
func lastForecast(history status.History) *status.ForecastFigures {
	for _, point := range slices.Backward(history.Points) {
		if point.Forecast != nil {
			return point.Forecast
		}
	}
	return nil
}

// forecastCurves draws the demand, and under it what had been expected by each time.
func forecastCurves(axis chart.Axis, history status.History) []chart.Curve {
	last := lastForecast(history)
	if last == nil {
		return nil
	}
	demand := axis.NewCurve("the demand of " + last.Metric)
	demand.Format = last.Format
	expected := axis.NewCurve(fmt.Sprintf("its forecast from %d s before", last.LeadSeconds))
	expected.Format = last.Format
	for i, point := range history.Points {
		f := point.Forecast
		if f == nil || f.Metric != last.Metric {
			continue
		}
		if f.Demand != nil {
			demand.Draw(point.Time, holdsUntil(history, i), *f.Demand)
		}
		if f.Outcome != nil {
			expected.Draw(point.Time, holdsUntil(history, i), f.Outcome.Expected)
		}
	}
	return []chart.Curve{demand, expected}
}

func historySums(history status.History) [][]string {
	hours := history.ReplicaHours
	if hours.AtPeak == 0 {
		return nil
	}
	known := time.Duration(hours.KnownHours * float64(time.Hour)).Round(time.Second)
	return [][]string{{""}, {fmt.Sprintf("%.2f replica-hours in the %s that are known. Staying at the peak of %d would have taken %.2f, so this was %.0f%% of that.",
		hours.Used, known, hours.PeakReplicas, hours.AtPeak, 100*hours.Used/hours.AtPeak)}}
}
