package prometheus

import (
	"context"
	"net/url"
	"slices"

	"github.com/prometheus/common/model"

	"hpad/internal/metric/adapter"
	"hpad/internal/metric/promql"
	"hpad/internal/metric/usage"
	"hpad/internal/policy/manifest"
	"hpad/scaler"
)

// maxQuerySize leaves room under the 16 kB that some servers, and proxies before them, allow a request.
const maxQuerySize = 15_000

// swarmTaskLabel is where cAdvisor has the ID of a container's task.
const swarmTaskLabel = "container_label_com_docker_swarm_task_id"

// replicaLabels are the labels that may name a series' replica. Names and addresses come last, because they are reused.
var replicaLabels = []model.LabelName{"alloc_id", "container_id", swarmTaskLabel, "pod", "name", "instance"}

func replicaLabelsOf(id manifest.Identifier) []model.LabelName {
	if id.ReplicaLabel != "" {
		return []model.LabelName{model.LabelName(id.ReplicaLabel)}
	}
	return replicaLabels
}

// plan says which queries read a metric, and how to interpret their result.
type plan struct {
	// queries together give the result. There are several only where one would be too long.
	queries []string
	// labels are the labels that may name a series' replica, the most reliable first.
	labels []model.LabelName
	// sumsSeries is set if a replica may have several series, which add up to its value.
	sumsSeries bool
	// keep selects an Object metric's series when an adapter rule's query returns the series of every object.
	keep promql.Matchers
	// hint is added to an error.
	hint string
}

func (s *source) plan(ctx context.Context, replicas []scaler.Replica) (plan, error) {
	id := s.metric.Custom().Metric
	p := plan{labels: replicaLabelsOf(id)}
	if id.Query != "" {
		p.queries = []string{id.Query}
		return p, nil
	}

	metric, found, err := s.catalog.Find(ctx, s.metric)
	switch {
	case err != nil:
		s.catalog.RelistSoon()
		return plan{}, err
	case !found:
		matchers := promql.FromSelector(id.Selector)
		if s.metric.Object != nil {
			if matchers, err = s.selectObject(ctx, matchers); err != nil {
				s.catalog.RelistSoon()
				return plan{}, err
			}
		}
		p.queries = []string{promql.Series(id.Name, matchers)}
		p.sumsSeries = true
		if s.catalog.HasRules() {
			p.hint = " (no adapter rule offers this metric: `hpad metrics` lists those that one does)"
		}
		return p, nil
	}
	running := usage.Running(replicas)
	if s.metric.Pods != nil {
		if len(running) == 0 {
			return plan{}, usage.ErrNoneRunning
		}
		p.labels = []model.LabelName{metric.PodLabel()}
	}
	if s.metric.Object != nil {
		object := s.metric.Object.DescribedObject
		p.keep = promql.Matchers{promql.OneOf(metric.ObjectLabel(object), object.Name, "")}
	}
	p.queries, err = s.expand(metric, running)
	return p, err
}

// expand builds an adapter metric's queries. It splits the replicas in halves until each query is short enough.
func (s *source) expand(metric *adapter.Metric, replicas []scaler.Replica) ([]string, error) {
	var identities []string
	for _, replica := range replicas {
		identities = append(identities, replica.ID, replica.Name)
		if metric.PodLabel() == model.InstanceLabel {
			identities = append(identities, replica.Addresses...)
		}
	}
	query, err := metric.Query(s.metric, s.namespaces, slices.DeleteFunc(identities, func(id string) bool { return id == "" }))
	if err != nil || s.metric.Pods == nil || len(replicas) < 2 || len(url.QueryEscape(query)) <= maxQuerySize {
		return []string{query}, err
	}
	first, err := s.expand(metric, replicas[:len(replicas)/2])
	if err != nil {
		return nil, err
	}
	second, err := s.expand(metric, replicas[len(replicas)/2:])
	return append(first, second...), err
}
