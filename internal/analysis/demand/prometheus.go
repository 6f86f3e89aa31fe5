package demand

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"
)

const (
	// piecePoints is under the 11,000 that Prometheus allows one query.
	piecePoints = 10_000
	// pieceTimeout is Prometheus' own default limit on a query.
	pieceTimeout = 2 * time.Minute
)

// RangeQuerier is a server that answers PromQL over a span of time.
type RangeQuerier interface {
	QueryRange(ctx context.Context, query string, start, end time.Time, step time.Duration) (model.Matrix, error)
}

// Range is a PromQL query, and the times to evaluate it at.
type Range struct {
	Query  string
	End    time.Time
	Length time.Duration
	Step   time.Duration
}

// Fetch adds up the query's series, as the agent does. It calls progress before it requests each piece.
func (r Range) Fetch(ctx context.Context, server RangeQuerier, progress func(piece, pieces int)) (Demand, error) {
	if r.Step < time.Second || r.Length < r.Step {
		return Demand{}, errors.New("the step must be at least 1 s, and no longer than the range")
	}
	points := int(r.Length/r.Step) + 1
	if err := checkSize(r.Length, points); err != nil {
		return Demand{}, err
	}
	// VictoriaMetrics, Thanos and Mimir move the start to a multiple of the step, and each piece would then lose a point.
	begin := r.End.Add(-r.Length).Truncate(time.Second).UnixMilli()
	start := time.UnixMilli(begin - begin%r.Step.Milliseconds()).In(r.End.Location())
	times := make([]time.Time, points)
	values := make([]float64, points)
	found := make([]bool, points)
	for i := range times {
		times[i] = start.Add(time.Duration(i) * r.Step)
	}
	for first := 0; first < points; first += piecePoints {
		progress(first/piecePoints+1, (points-1)/piecePoints+1)
		last := min(first+piecePoints, points) - 1
		pieceCtx, cancel := context.WithTimeout(ctx, pieceTimeout)
		matrix, err := server.QueryRange(pieceCtx, r.Query, times[first], times[last], r.Step)
		cancel()
		if err != nil {
			return Demand{}, fmt.Errorf("the query from %s: %w", times[first].Format(time.RFC3339), err)
		}
		for _, series := range matrix {
			if len(series.Histograms) > 0 {
				return Demand{}, errors.New("the result is a histogram, not a number")
			}
			for _, sample := range series.Values {
				if i := int(sample.Timestamp.Time().Sub(start).Round(r.Step) / r.Step); first <= i && i <= last {
					values[i] += float64(sample.Value)
					found[i] = true
				}
			}
		}
	}
	// The demand starts at the first sample, because the time before a series began is not an outage.
	begins := slices.Index(found, true)
	if begins < 0 {
		return Demand{}, errors.New("the query has no result in the whole range: check its names and labels, and how long Prometheus keeps data")
	}
	for i, value := range values {
		if !found[i] || math.IsInf(value, 0) {
			values[i] = math.NaN()
		}
	}
	d := Demand{times[begins:], []Series{{"query", values[begins:]}}}
	return d, d.check()
}
