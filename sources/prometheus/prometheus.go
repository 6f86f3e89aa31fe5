package prometheus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/prometheus/common/model"

	backend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/adapter"
	"hpad/internal/metric/promql"
	"hpad/internal/metric/usage"
	"hpad/internal/policy/manifest"
	"hpad/internal/quantity"
	"hpad/internal/text"
	"hpad/scaler"
	"hpad/sources"
)

var errEmpty = fmt.Errorf("%w: check the query's names and labels, and that Prometheus scrapes their source", sources.ErrEmpty)

type source struct {
	server     *backend.Server
	catalog    *adapter.Catalog
	metric     manifest.Metric
	namespaces []string

	mu        sync.Mutex // held for a whole read
	auditor   auditor
	existence existenceCheck
}

// New returns the source for one metric. The namespaces are the names that a series may use for the policy's namespace.
func New(server *backend.Server, catalog *adapter.Catalog, metric manifest.Metric, namespaces []string) sources.Source {
	return &source{server: server, catalog: catalog, metric: metric, namespaces: namespaces, auditor: auditor{server: server}, existence: existenceCheck{server: server}}
}

func (s *source) Read(ctx context.Context, request sources.Request) (scaler.Reading, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	plan, err := s.plan(ctx, request.Replicas)
	if err != nil {
		return scaler.Reading{}, text.ClipError(err)
	}
	reading, err := s.read(ctx, plan, request.Replicas)
	// These quote the server's labels, which may have any length.
	reading.Doubt = text.Clip(reading.Doubt, text.MessageSize)
	reading.Warning = text.Clip(reading.Warning, text.MessageSize)
	if err != nil {
		if s.metric.Custom().Metric.Query == "" {
			s.catalog.RelistSoon()
		}
		return scaler.Reading{Warning: reading.Warning}, fmt.Errorf("%w%s; the query is: %s", text.ClipError(err), plan.hint, plan.queries[0])
	}
	reading.Query = plan.queries[0]
	return reading, nil
}

func (s *source) read(ctx context.Context, plan plan, replicas []scaler.Replica) (scaler.Reading, error) {
	vector, err := s.ask(ctx, plan.queries, plan.keep)
	if err != nil {
		return scaler.Reading{}, err
	}
	owners := newSeriesOwners(replicas, plan.labels, s.metric.Pods != nil)
	if len(vector) == 0 {
		return s.readEmpty(ctx, plan, owners)
	}
	s.existence.confirmed = true
	reading, err := s.interpret(vector, plan, replicas)
	owners.measured = reading.Samples
	found := s.auditor.audit(ctx, plan.queries, owners)
	if found.hasBadAddend {
		if bound, boundErr := s.readLowerBound(ctx, plan, replicas); boundErr == nil {
			reading = higher(reading, bound)
			err = nil
		}
	}
	reading.Doubt = cmp.Or(found.doubt, reading.Doubt)
	reading.Age = found.age
	reading.Warning = found.warning
	return reading, err
}

// readEmpty decides whether a result with no series is one that the policy may take as zero.
func (s *source) readEmpty(ctx context.Context, plan plan, owners seriesOwners) (scaler.Reading, error) {
	id := s.metric.Custom().Metric
	selectsObject := s.metric.Object != nil && id.Query == ""
	if id.OnEmpty != manifest.Zero {
		if selectsObject && plan.sumsSeries {
			return scaler.Reading{}, s.errNoSuchObject()
		}
		return scaler.Reading{}, errEmpty
	}
	found := s.auditor.audit(ctx, plan.queries, owners)
	if found.doubt != "" {
		return scaler.Reading{}, fmt.Errorf("the result is empty, and is not taken as zero: %s", found.doubt)
	}
	unseen, err := s.existence.check(ctx, s.auditor.selectors, s.metric.Pods != nil)
	if err != nil && selectsObject {
		return scaler.Reading{}, fmt.Errorf("the result is empty, and the server cannot tell whether the object ever had a series: %w", err)
	}
	if unseen != "" && selectsObject {
		return scaler.Reading{}, s.errNoSuchObject()
	}
	return scaler.Reading{Warning: cmp.Or(unseen, found.warning)}, errEmpty
}

// readLowerBound runs the queries again without the negative and NaN series that their sums included.
func (s *source) readLowerBound(ctx context.Context, plan plan, replicas []scaler.Replica) (scaler.Reading, error) {
	var queries []string
	for _, planned := range plan.queries {
		query, err := promql.Parse(planned)
		if err != nil {
			return scaler.Reading{}, err
		}
		queries = append(queries, query.LowerBound())
	}
	vector, err := s.ask(ctx, queries, plan.keep)
	if err != nil {
		return scaler.Reading{}, err
	}
	if len(vector) == 0 {
		return scaler.Reading{}, errEmpty
	}
	bound, err := s.interpret(vector, plan, replicas)
	// A bound of 0 says nothing, and a sum of nothing but NaN must stay no data.
	if err == nil && bound.Value != nil && *bound.Value == 0 {
		err = errEmpty
	}
	return bound, err
}

// higher returns the greater of two readings' values, in total and for each replica. The first reading may have no values.
func higher(first, second scaler.Reading) scaler.Reading {
	if first.Value != nil {
		second.Value = new(max(*first.Value, *second.Value))
	}
	for id, sample := range first.Samples {
		second.Samples[id] = scaler.Sample{Value: max(sample.Value, second.Samples[id].Value)}
	}
	return second
}

func (s *source) ask(ctx context.Context, queries []string, keep promql.Matchers) (model.Vector, error) {
	var vector model.Vector
	for _, query := range queries {
		part, err := s.server.Query(ctx, query)
		if err != nil {
			return nil, err
		}
		vector = append(vector, part...)
	}
	return filterSeries(vector, keep.Match), nil
}

func (s *source) interpret(vector model.Vector, plan plan, replicas []scaler.Replica) (scaler.Reading, error) {
	if s.metric.Pods != nil {
		return byReplica(vector, replicas, plan)
	}
	value, doubt, err := sum(vector)
	if err != nil {
		return scaler.Reading{}, err
	}
	return scaler.Reading{Value: &value, Doubt: doubt}, nil
}

func sum(vector model.Vector) (total scaler.Milli, doubt string, err error) {
	for _, series := range vector {
		if series.Histogram != nil {
			return 0, "", errors.New("the result is a histogram, not a number")
		}
	}
	added := usage.Add(vector)
	if !added.HasNumber {
		return 0, "", fmt.Errorf("the result is %s", vector[0].Value)
	}
	return quantity.Round(added.Total), added.Doubt, nil
}
