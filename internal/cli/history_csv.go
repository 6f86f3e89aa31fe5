package cli

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"hpad/internal/status"
	"hpad/internal/text"
)

// writeHistoryCSV writes a row for each point. Each gap gets a row with nothing but a time, so that a spreadsheet's chart shows it.
func writeHistoryCSV(out io.Writer, history status.History) error {
	const timeLayout = "2006-01-02T15:04:05.000Z07:00"
	headings := []string{"time", "replicas", "ready", "wanted", "min", "max"}
	for _, metric := range history.Metrics {
		headings = append(headings, textCell(metric.Name+" value"), textCell(metric.Name+" target"), textCell(metric.Name+" load"))
	}
	headings = append(headings, "pause", "schedules", "deploy", "problems", "events")
	withForecast := lastForecast(history) != nil
	if withForecast {
		headings = append(headings, forecastHeadings...)
	}
	rows := [][]string{headings}
	for i, point := range history.Points {
		if i > 0 && point.AfterGap {
			gap := make([]string, len(headings))
			gap[0] = history.GapStart(i).Local().Format(timeLayout)
			rows = append(rows, gap)
		}
		row := []string{
			point.Time.Local().Format(timeLayout), numberCell(point.Replicas), numberCell(point.Ready), numberCell(point.Wanted),
			strconv.Itoa(point.MinReplicas), strconv.Itoa(point.MaxReplicas),
		}
		for m := range history.Metrics {
			row = append(row, numberCell(point.Values[m]), numberCell(point.Targets[m]), numberCell(point.Loads[m]))
		}
		var pause string
		if point.Pause != nil {
			pause = point.Pause.String()
		}
		var events []string
		for _, event := range point.Events {
			events = append(events, event.Reason+": "+event.Message)
		}
		row = append(row, textCell(pause), textCell(point.Schedules...), textCell(point.Deploy), textCell(point.Problems...), textCell(events...))
		if withForecast {
			row = append(row, forecastCells(point.Forecast)...)
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(out).WriteAll(rows)
}

var forecastHeadings = []string{"forecast reason", "forecast", "forecast replicas", "earlier forecast", "came", "forecast error"}

func forecastCells(f *status.ForecastFigures) []string {
	if f == nil {
		return make([]string, len(forecastHeadings))
	}
	var earlier, came, miss *float64
	if f.Outcome != nil {
		earlier, came = &f.Outcome.Expected, &f.Outcome.Came
	}
	if f.Accuracy != nil {
		miss = &f.Accuracy.Error
	}
	return []string{textCell(string(f.Reason)), numberCell(f.Expected), numberCell(f.Replicas), numberCell(earlier), numberCell(came), numberCell(miss)}
}

func numberCell[T int | float64](number *T) string {
	if number == nil {
		return ""
	}
	return strconv.FormatFloat(float64(*number), 'f', -1, 64)
}

// textCell keeps a spreadsheet from taking a name or a message for a formula.
func textCell(parts ...string) string {
	cell := text.Line(strings.Join(parts, "; "))
	if strings.IndexAny(cell, "=+-@") == 0 {
		return "'" + cell
	}
	return cell
}
