package prometheus

import (
	"cmp"
	"context"
	"slices"

	backend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/adapter"
	"hpad/internal/status"
	"hpad/internal/text"
	"hpad/scaler"
)

// AdapterMetrics lists the metrics that the adapter rules define. Given a name, it lists only that metric, with its values over all series.
func (s server) AdapterMetrics(ctx context.Context, name string) ([]status.AdapterMetric, error) {
	adapterMetrics, err := s.catalog.AdapterMetrics(ctx)
	var listed []status.AdapterMetric
	for _, metric := range adapterMetrics {
		item := status.AdapterMetric{Name: metric.Metric, Type: metric.Type(), Series: metric.Series, Rule: metric.Rule().String()}
		if name == metric.Metric {
			item.Result = preview(ctx, s.Server, metric)
		}
		if name == metric.Metric || name == "" {
			listed = append(listed, item)
		}
	}
	slices.SortStableFunc(listed, func(a, b status.AdapterMetric) int { return cmp.Compare(a.Name, b.Name) })
	return listed, err
}

func preview(ctx context.Context, server *backend.Server, metric *adapter.Metric) status.Result {
	query, err := metric.Preview()
	if err != nil {
		return status.Result{Error: err.Error()}
	}
	vector, err := server.Query(ctx, query)
	if err == nil && len(vector) == 0 {
		err = errEmpty
	}
	if err != nil {
		return status.Result{Query: query, Error: err.Error()}
	}
	found := (&auditor{server: server}).audit(ctx, []string{query}, newSeriesOwners(nil, replicaLabels, false))
	result := status.ResultOf(scaler.Reading{Query: query, Age: found.age, Doubt: found.doubt, Warning: found.warning})
	for _, series := range vector {
		value := status.Value{Of: text.Clip(series.Metric.String(), text.MessageSize), Value: series.Value.String()}
		if series.Histogram != nil {
			value.Value = "a histogram"
		}
		result.Values = append(result.Values, value)
	}
	slices.SortFunc(result.Values, func(a, b status.Value) int { return cmp.Compare(a.Of, b.Of) })
	return result
}
