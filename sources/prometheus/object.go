package prometheus

import (
	"context"
	"fmt"
	"slices"

	"github.com/prometheus/common/model"

	"hpad/internal/metric/promql"
)

const namespaceLabel model.LabelName = "namespace"

// selectObject narrows the series of an Object metric that has no query and no rule to those of its object, in the policy's namespace.
func (s *source) selectObject(ctx context.Context, selected promql.Matchers) (promql.Matchers, error) {
	object := s.metric.Object.DescribedObject
	matchers := slices.Concat(selected, promql.Matchers{promql.OneOf(promql.ObjectLabel(object), object.Name)})
	if slices.ContainsFunc(matchers, func(m promql.Matcher) bool { return m.Label == namespaceLabel }) {
		return matchers, nil
	}
	query := promql.Series(s.metric.Object.Metric.Name, matchers)
	found, err := s.server.Query(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("%w; the query is: %s", err, query)
	}
	// Outside a cluster, series often have no namespace at all.
	if !slices.ContainsFunc(found, func(series *model.Sample) bool { return series.Metric[namespaceLabel] != "" }) {
		return matchers, nil
	}
	for _, namespace := range slices.Concat(s.namespaces, []string{""}) {
		inNamespace := promql.Matchers{promql.OneOf(namespaceLabel, namespace)}
		if slices.ContainsFunc(found, func(series *model.Sample) bool { return inNamespace.Match(series.Metric) }) {
			return slices.Concat(matchers, inNamespace), nil
		}
	}
	return nil, fmt.Errorf("%s %s has series only in other namespaces than %q, such as %s: if that one is meant, add its namespace to the metric's selector",
		object.Kind, object.Name, slices.Compact(slices.Clone(s.namespaces)), found[0].Metric)
}

// errNoSuchObject does not wrap ErrEmpty, so that no policy treats an object that was never measured as idle.
func (s *source) errNoSuchObject() error {
	object := s.metric.Object.DescribedObject
	return fmt.Errorf("no series is of %s %s: check describedObject, or give the metric a query or an adapter rule that selects the object", object.Kind, object.Name)
}
