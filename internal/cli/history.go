package cli

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"hpad/internal/policy/manifest"
	"hpad/internal/status"
)

func historyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "history NAME",
		Short: "Show what a policy's target did over time, and why",
		Long: `History shows the counts and the metrics of a stretch of time, and each change with its arithmetic.
A TIME is a duration back from now (90m, 7d), or a local time (22:00, 2026-03-14, "2026-03-14 22:00").`,
		Example: `  hpad history web
  hpad history web --since 22:00 --until 06:00
  hpad history web --since 30d -o csv > web.csv`,
		Args: cobra.ExactArgs(1),
	}
	agent := remoteFlags(command)
	flags := command.Flags()
	var since, until moment
	var step model.Duration
	flags.Var(&since, "since", "the `TIME` at which the stretch starts (default: an hour before its end)")
	flags.Var(&until, "until", "the `TIME` at which it ends (default: now)")
	flags.Var(&step, "step", "keep only a few syncs of each such stretch, its peaks among them")
	format := outputFlag(command, asText, asJSON, asCSV)

	command.RunE = func(command *cobra.Command, names []string) error {
		request := stretch(since, until, time.Now())
		request.Step = step.String()
		history, err := agent.history(command.Context(), names[0], request)
		switch out := command.OutOrStdout(); {
		case err != nil:
			return err
		case *format == asJSON:
			return manifest.WriteJSON(out, history)
		case *format == asCSV:
			return writeHistoryCSV(out, history)
		default:
			return printHistory(out, history)
		}
	}
	return command
}

// history returns a stretch of the history of the one policy that a name selects.
func (r *remote) history(ctx context.Context, name string, request status.HistoryRequest) (status.History, error) {
	objects, err := r.uniquePolicies(ctx, []string{name})
	if err != nil {
		return status.History{}, err
	}
	return r.History(ctx, objects[0].Metadata.Key(), request)
}

// moment is a flag for a time in the past, as it was typed.
type moment string

func (m *moment) String() string { return string(*m) }
func (m *moment) Type() string   { return "time" }

func (m *moment) Set(text string) error {
	if text == "now" {
		text = "0s"
	}
	*m = moment(text)
	if _, err := model.ParseDuration(text); err == nil {
		return nil
	}
	_, err := parseLocalTime(text, time.Now())
	return err
}

// stretch puts two moments in the form that the API takes.
// A duration is passed on as it is, so that it counts back from the agent's clock.
func stretch(since, until moment, now time.Time) status.HistoryRequest {
	request := status.HistoryRequest{Since: string(since), Until: string(until)}
	start, err := parseLocalTime(request.Since, now)
	hasStart := err == nil
	if hasStart {
		request.Since = start.Format(time.RFC3339Nano)
	}
	if end, err := parseLocalTime(request.Until, now); err == nil {
		request.Until = end.Format(time.RFC3339Nano)
		// At 06:30, the stretch from 06:00 to 07:00 has not ended yet, and yesterday's 07:00 is not meant.
		if next, _ := parseLocalTime(string(until), now.AddDate(0, 0, 1)); hasStart && !end.After(start) && next.After(now) {
			request.Until = ""
		}
	}
	return request
}

// parseLocalTime takes a time of day with no date for the last time that the clock showed it.
func parseLocalTime(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if clock, err := time.Parse(layout, text); err == nil {
			at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
			if at.After(now) {
				at = at.AddDate(0, 0, -1)
			}
			return at, nil
		}
	}
	return now, errors.New(`expected a duration such as 90m or 7d, or a time such as 22:00, 2026-03-14 or "2026-03-14 22:00"`)
}
