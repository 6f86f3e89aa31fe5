package cli

import (
	"fmt"

	"hpad/internal/status"
)

// forecastOf has no rows for a policy that has no forecast, or whose target cannot be observed.
func forecastOf(f *status.Forecast) section {
	if f == nil {
		return section{}
	}
	s := section{title: fmt.Sprintf("Forecast of %s:", f.Metric)}
	add := func(label, format string, args ...any) {
		s.rows = append(s.rows, []string{label, fmt.Sprintf(format, args...)})
	}
	add("State:", "%s: %s", f.Reason, f.Message)
	if f.Demand != nil {
		add("Demand now:", "%s", f.Format(*f.Demand))
	}
	switch {
	case f.Replicas != nil && f.Expected != nil:
		add("Expected:", "%s within %d s, which wants %d", f.Format(*f.Expected), f.LeadSeconds, *f.Replicas)
	case f.Expected != nil:
		add("Expected:", "%s within %d s, which sets no floor until a replica's request is known", f.Format(*f.Expected), f.LeadSeconds)
	}
	if f.Outcome != nil {
		add("Last outcome:", "it expected %s, and %s came", f.Format(f.Outcome.Expected), f.Format(f.Outcome.Came))
	}
	if f.Accuracy != nil {
		add("Error:", "%.0f%% of the demand, which stayed within the forecast %.1f%% of the time", 100*f.Accuracy.Error, 100*f.Accuracy.Covered)
	}
	if f.LearnedFrom != "" {
		add("Learned from:", "%s", f.LearnedFrom)
	}
	if f.PastError != "" {
		add("Cannot learn from:", "%s", f.PastError)
	}
	return s
}
