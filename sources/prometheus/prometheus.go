// Package prometheus reads Pods, Object and External metrics with PromQL.
package prometheus

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/prometheus/common/model"

	backend "hpad/internal/backend/prometheus"
	"hpad/internal/manifest"
	"hpad/internal/quantity"
	"hpad/scaler"
	"hpad/sources"
)

type source struct {
	server *backend.Server
	metric manifest.Identifier
}

// New returns the source for one metric.
func New(server *backend.Server, metric manifest.Identifier) sources.Source {
	return source{server, metric}
}

func (s source) Read(ctx context.Context, request sources.Request) (scaler.Reading, error) {
	reading, err := s.read(ctx, request)
	if err != nil {
		return scaler.Reading{}, fmt.Errorf("%w; the query is: %s", err, s.metric.Query)
	}
	return reading, nil
}

func (s source) read(ctx context.Context, request sources.Request) (scaler.Reading, error) {
	vector, err := s.server.Query(ctx, s.metric.Query)
	switch {
	case err != nil:
		return scaler.Reading{}, err
	case len(vector) == 0:
		return scaler.Reading{}, errors.New("the result is empty")
	case request.Metric.Type.PerReplica():
		return byReplica(vector, request.Replicas, s.metric.ReplicaLabel)
	}
	var sum float64
	for _, series := range vector {
		value, err := number(series)
		if err != nil {
			return scaler.Reading{}, err
		}
		sum += value
	}
	return scaler.Reading{Value: new(quantity.Round(sum))}, nil
}

func number(series *model.Sample) (float64, error) {
	value := float64(series.Value)
	if series.Histogram != nil {
		return 0, errors.New("the result is a histogram, not a number")
	}
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, fmt.Errorf("the result is %s", series.Value)
	}
	return value, nil
}
