package prometheus

import (
	"context"
	"fmt"
	"slices"
	"time"

	backend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/promql"
	"hpad/internal/tree"
)

const (
	// existenceLookback is long enough to find the series of a queue that has work once a week.
	existenceLookback = 8 * 24 * time.Hour
	// recheckAfter is how often the server's index is asked for series that it did not have.
	recheckAfter = 5 * time.Minute
)

// existenceCheck finds out whether an empty result has ever had series. If not, the query may be mistyped.
type existenceCheck struct {
	server *backend.Server
	// confirmed is set for good once the series have been seen.
	confirmed bool
	checked   time.Time
	warning   string
	err       error
}

// check returns a warning if the server has no series for one of the selectors, and an error if the server does not answer.
func (e *existenceCheck) check(ctx context.Context, selectors []promql.Selector, perReplica bool) (string, error) {
	if e.confirmed {
		return "", nil
	}
	if time.Since(e.checked) < recheckAfter {
		return e.warning, e.err
	}
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	e.checked = time.Now()
	e.err = nil
	for _, selector := range selectors {
		wanted := selector.Series()
		if perReplica && selector.Name != "" {
			wanted = promql.Series(selector.Name, nil) // new replicas have no past
		}
		series, err := e.server.Series(ctx, wanted, existenceLookback)
		if err != nil {
			e.err = err
			return e.warning, e.err
		}
		if len(series) == 0 {
			e.warning = fmt.Sprintf("the empty result counts as 0, but the series %.200s was never seen%s", wanted, e.suggest(ctx, selector.Name))
			return e.warning, e.err
		}
	}
	e.confirmed = true
	return "", nil
}

func (e *existenceCheck) suggest(ctx context.Context, name string) string {
	names, _ := e.server.Names(ctx, existenceLookback) // without names, the warning only lacks its suggestion
	if slices.Contains(names, name) {
		return ": check its labels"
	}
	if meant := tree.Nearest(name, names); meant != "" {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}
