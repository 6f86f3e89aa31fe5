package history

import (
	"context"
	"slices"
	"time"

	"hpad/internal/metric/forecast"
	"hpad/internal/state"
	"hpad/internal/status"
	"hpad/scaler"
)

// ReadDemand adds a metric's loads to a past, and returns what a replica last requested of its resource, if it is one.
// It holds one segment in memory at a time.
func (s *Store) ReadDemand(ctx context.Context, target state.Target, metric scaler.Metric, past *forecast.Past) (request float64, err error) {
	var lastTime time.Time
	var last *float64
	for entry, err := range s.entriesBetween(ctx, target, past.Since, past.Until) {
		if err != nil {
			return request, err
		}
		// A day that was thinned has only a few syncs of each ten minutes.
		if last != nil && !entry.AfterGap {
			past.Hold(lastTime, entry.Time, *last)
		}
		lastTime, last = entry.Time, nil
		place := slices.IndexFunc(entry.Metrics, func(axis status.Axis) bool { return axis.Name == metric.String() })
		if place < 0 {
			continue
		}
		if requested := entry.Metrics[place].Request; requested > 0 {
			request = requested
		}
		if last = entry.demandOf(metric, place); last != nil {
			past.Add(entry.Time, *last)
		}
	}
	return request, nil
}

// demandOf returns nil for a load that the sync did not trust.
func (e Entry) demandOf(metric scaler.Metric, place int) *float64 {
	switch {
	case e.Forecast != nil && e.Forecast.Metric == metric.String():
		return e.Forecast.Demand
	case metric.Type.PerReplica() && e.Current != nil && *e.Current == 0:
		return new(0.0)
	case e.Values[place] == nil:
		return nil
	}
	return e.Loads[place]
}
