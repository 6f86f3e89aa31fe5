package prometheus

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"hpad/internal/analysis/demand"
	backend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/forecast"
	"hpad/internal/metric/promql"
	"hpad/internal/policy/manifest"
	"hpad/internal/text"
)

// planTimeout is for working out the query of a metric that has none.
const planTimeout = 10 * time.Second

// ReadPast implements [driver.PastReader].
func (s *source) ReadPast(ctx context.Context, past *forecast.Past) error {
	planning, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	plan, err := s.plan(planning, nil)
	if err != nil {
		return text.ClipError(err)
	}
	span := demand.Range{Query: plan.queries[0], End: past.Until, Length: past.Until.Sub(past.Since), Step: past.Step}
	fetched, err := span.Fetch(ctx, pastQuerier{s.server, plan.keep}, func(int, int) {})
	// A single value is too little for a simulation, and is all the past that a new series has.
	if err != nil && len(fetched.Times) != 1 {
		return fmt.Errorf("%w; the query is: %s", text.ClipError(err), span.Query)
	}
	emptyIsZero := s.metric.Custom().Metric.OnEmpty == manifest.Zero
	for i, value := range fetched.Series[0].Values {
		switch {
		case !math.IsNaN(value):
			past.Add(fetched.Times[i], value)
		case emptyIsZero:
			past.Add(fetched.Times[i], 0)
		}
	}
	return nil
}

// pastQuerier answers with only the series that are the metric's.
type pastQuerier struct {
	server *backend.Server
	keep   promql.Matchers
}

func (q pastQuerier) QueryRange(ctx context.Context, query string, start, end time.Time, step time.Duration) (model.Matrix, error) {
	matrix, err := q.server.QueryRangeUnlessHung(ctx, query, start, end, step)
	return slices.DeleteFunc(matrix, func(series *model.SampleStream) bool { return !q.keep.Match(series.Metric) }), err
}
