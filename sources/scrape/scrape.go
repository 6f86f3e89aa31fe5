// Package scrape reads a Pods metric straight from each replica's metrics page, with no Prometheus.
package scrape

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"hpad/internal/manifest"
	"hpad/internal/promql"
	"hpad/internal/quantity"
	"hpad/internal/usage"
	"hpad/scaler"
	"hpad/sources"
)

const parallelScrapes = 32

type source struct {
	metric   manifest.Identifier
	matchers promql.Matchers

	mu       sync.Mutex
	replicas map[string]*replica
}

// replica is what is known of one since it last started.
type replica struct {
	started time.Time
	// url is where it last answered.
	url     string
	counter usage.Series

	sample scaler.Sample
	err    error
}

// New returns the source for one metric.
func New(metric manifest.Identifier) sources.Source {
	metric.Path = cmp.Or(metric.Path, "/metrics")
	return &source{metric: metric, matchers: promql.FromSelector(metric.Selector)}
}

func (s *source) Read(ctx context.Context, request sources.Request) (scaler.Reading, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := map[string]*replica{}
	var scrapes errgroup.Group
	scrapes.SetLimit(parallelScrapes)
	for _, seen := range usage.Running(request.Replicas) {
		r := s.replicas[seen.ID]
		if r == nil || !r.started.Equal(seen.Started) {
			r = &replica{started: seen.Started}
		}
		current[seen.ID] = r
		scrapes.Go(func() error {
			r.sample, r.err = s.sample(ctx, seen, r, request)
			return nil
		})
	}
	_ = scrapes.Wait() // each replica keeps its own error
	s.replicas = current

	reading, err := usage.Collect(request.Replicas, func(seen scaler.Replica) (scaler.Sample, error) {
		return current[seen.ID].sample, current[seen.ID].err
	})
	reading.Query = fmt.Sprintf("%s from %s of each replica", promql.Series(s.metric.Name, s.matchers), s.metric.Path)
	return reading, err
}

func (s *source) sample(ctx context.Context, seen scaler.Replica, r *replica, request sources.Request) (scaler.Sample, error) {
	urls, err := s.urls(seen)
	if err != nil {
		return scaler.Sample{}, err
	}
	page, err := fetchFirst(ctx, urls, &r.url)
	if err != nil && usage.IsNew(seen.Started) {
		return scaler.Sample{}, sources.ErrWarmingUp // it may not be listening yet
	} else if err != nil {
		return scaler.Sample{}, err
	}

	value, isCounter, err := page.total(s.metric.Name, s.matchers)
	switch {
	case err != nil:
		return scaler.Sample{}, fmt.Errorf("%s: %w", r.url, err)
	case math.IsNaN(value) || math.IsInf(value, 0):
		return scaler.Sample{}, fmt.Errorf("%s: the value is %v", r.url, value)
	case isCounter:
		r.counter.AddTotal(time.Now(), value, request)
		return r.counter.Rate(request.Window)
	}
	return scaler.Sample{Value: quantity.Round(value)}, nil
}
