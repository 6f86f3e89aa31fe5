// Package prometheus reads Pods, Object and External metrics with PromQL. A metric's query is its
// own, or else the one that an adapter rule gives it, or else the series of its name.
package prometheus

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/prometheus/common/model"

	"hpad/internal/adapter"
	backend "hpad/internal/backend/prometheus"
	"hpad/internal/manifest"
	"hpad/internal/quantity"
	"hpad/scaler"
	"hpad/sources"
)

var errEmpty = fmt.Errorf("%w: check the query's names and labels, and that Prometheus scrapes their source", sources.ErrEmpty)

type source struct {
	server     *backend.Server
	catalog    *adapter.Catalog
	metric     manifest.Metric
	namespaces []string
}

// New returns the source for one metric. Namespaces are what a rule's series may call the policy's namespace.
func New(server *backend.Server, catalog *adapter.Catalog, metric manifest.Metric, namespaces []string) sources.Source {
	return source{server, catalog, metric, namespaces}
}

func (s source) Read(ctx context.Context, request sources.Request) (scaler.Reading, error) {
	plan, err := s.plan(ctx, request.Replicas)
	if err != nil {
		return scaler.Reading{}, err
	}
	reading, err := s.read(ctx, plan, request.Replicas)
	if err != nil {
		if s.metric.Custom().Metric.Query == "" {
			s.catalog.Doubt()
		}
		return scaler.Reading{}, fmt.Errorf("%w%s; the query is: %s", err, plan.hint, plan.queries[0])
	}
	reading.Query = plan.queries[0]
	return reading, nil
}

func (s source) read(ctx context.Context, plan plan, replicas []scaler.Replica) (scaler.Reading, error) {
	var vector model.Vector
	for _, query := range plan.queries {
		part, err := s.server.Query(ctx, query)
		if err != nil {
			return scaler.Reading{}, err
		}
		vector = append(vector, part...)
	}
	switch {
	case len(vector) == 0:
		return scaler.Reading{}, errEmpty
	case s.metric.Pods != nil:
		return byReplica(vector, replicas, plan)
	}
	value, err := sum(vector)
	return scaler.Reading{Value: &value}, err
}

func sum(vector model.Vector) (scaler.Milli, error) {
	var total float64
	for _, series := range vector {
		if series.Histogram != nil {
			return 0, errors.New("the result is a histogram, not a number")
		}
		total += float64(series.Value)
	}
	if math.IsNaN(total) || math.IsInf(total, 0) {
		return 0, fmt.Errorf("the result is %s", model.SampleValue(total))
	}
	return quantity.Round(total), nil
}
