package prometheus

import (
	"context"
	"net/url"
	"slices"

	"github.com/prometheus/common/model"

	"hpad/internal/adapter"
	"hpad/internal/promql"
	"hpad/internal/usage"
	"hpad/scaler"
)

// maxQuerySize leaves room under the 16 kB that some servers, and proxies before them, allow a request.
const maxQuerySize = 15_000

// swarmTaskLabel is where cAdvisor has the ID of a container's task.
const swarmTaskLabel = "container_label_com_docker_swarm_task_id"

// plan is how to ask for a metric.
type plan struct {
	// queries together give the result. There are several only where one would be too long.
	queries []string
	// labels may name a series' replica, the surest first.
	labels []model.LabelName
	// adds is set if a replica may have several series, which add up to its value.
	adds bool
	// hint is added to an error.
	hint string
}

func (s source) plan(ctx context.Context, replicas []scaler.Replica) (plan, error) {
	id := s.metric.Custom().Metric
	// Names and addresses come last, since they are reused.
	p := plan{labels: []model.LabelName{"alloc_id", "container_id", swarmTaskLabel, "pod", "name", "instance"}}
	if id.ReplicaLabel != "" {
		p.labels = []model.LabelName{model.LabelName(id.ReplicaLabel)}
	}
	if id.Query != "" {
		p.queries = []string{id.Query}
		return p, nil
	}

	offer, found, err := s.catalog.Find(ctx, s.metric)
	switch {
	case err != nil:
		s.catalog.Doubt()
		return plan{}, err
	case !found:
		p.queries, p.adds = []string{promql.Series(id.Name, promql.FromSelector(id.Selector))}, true
		if s.catalog.HasRules() {
			p.hint = " (no adapter rule offers this metric: `hpad metrics` lists those that one does)"
		}
		return p, nil
	}
	running := usage.Running(replicas)
	if s.metric.Pods != nil && len(running) == 0 {
		return plan{}, usage.ErrNoneRunning
	}
	p.labels = []model.LabelName{offer.PodLabel()}
	p.queries, err = s.expand(offer, running)
	return p, err
}

// expand asks for the replicas in halves, until each query is short enough.
func (s source) expand(offer *adapter.Offer, replicas []scaler.Replica) ([]string, error) {
	var identities []string
	for _, replica := range replicas {
		identities = append(identities, replica.ID, replica.Name)
		if offer.PodLabel() == model.InstanceLabel {
			identities = append(identities, replica.Addresses...)
		}
	}
	query, err := offer.Query(s.metric, s.namespaces, slices.DeleteFunc(identities, func(id string) bool { return id == "" }))
	if err != nil || s.metric.Pods == nil || len(replicas) < 2 || len(url.QueryEscape(query)) <= maxQuerySize {
		return []string{query}, err
	}
	first, err := s.expand(offer, replicas[:len(replicas)/2])
	if err != nil {
		return nil, err
	}
	second, err := s.expand(offer, replicas[len(replicas)/2:])
	return append(first, second...), err
}
