package status

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/common/model"
)

// HistoryRequest asks for a stretch of a history. Each field may be empty.
type HistoryRequest struct {
	// Since and Until are RFC 3339 times, or durations back from now such as 90m and 30d. By default Until is now, and Since an hour before Until.
	Since, Until string
	// Step is a duration. If it is set, the reply is thinned to a few points for each step.
	Step string
}

// Resolve returns the request's times, by the agent's clock.
func (r HistoryRequest) Resolve(now time.Time) (since, until time.Time, step time.Duration, err error) {
	until, untilErr := parseMoment("until", cmp.Or(r.Until, "0"), now)
	since = until.Add(-time.Hour)
	var sinceErr error
	if r.Since != "" {
		since, sinceErr = parseMoment("since", r.Since, now)
	}
	length, stepErr := model.ParseDuration(cmp.Or(r.Step, "0"))
	if stepErr != nil {
		stepErr = fmt.Errorf("step must be a duration such as 90s or 1h, and is %.40q", r.Step)
	}
	if err := errors.Join(sinceErr, untilErr, stepErr); err != nil {
		return since, until, 0, err
	}
	if !since.Before(until) {
		err = fmt.Errorf("since (%s) must be before until (%s)", since.Format(time.RFC3339), until.Format(time.RFC3339))
	}
	return since, until, time.Duration(length), err
}

func parseMoment(name, text string, now time.Time) (time.Time, error) {
	if ago, err := model.ParseDuration(text); err == nil {
		return now.Add(-time.Duration(ago)).UTC(), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, fmt.Errorf("%s must be a duration such as 90m or 7d, or a time such as 2026-03-14T09:00:00Z, and is %.40q", name, text)
	}
	return at.UTC(), nil
}
