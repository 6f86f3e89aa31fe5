// Package swarm scales a replicated service of a Docker swarm.
package swarm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
	"hpad/scaler"
	"hpad/targets"
)

// pool names all of a swarm's nodes, which it does not group.
const pool = "swarm"

type target struct {
	service *backend.SwarmService
	// needed are the resources that the policy has a metric of.
	needed []scaler.Resource
}

// New returns the target for one service. The metrics decide only which notes it gives.
func New(service *backend.SwarmService, metrics []scaler.Metric) targets.Target {
	t := &target{service: service}
	for _, metric := range metrics {
		resource := scaler.Resource(metric.Name)
		if (metric.Type == scaler.ResourceMetric || metric.Type == scaler.ContainerResourceMetric) && !slices.Contains(t.needed, resource) {
			t.needed = append(t.needed, resource)
		}
	}
	return t
}

func (t *target) Observe(ctx context.Context) (targets.State, error) {
	service, tasks, err := t.service.Inspect(ctx)
	if err != nil {
		return targets.State{}, err
	}
	count, err := countOf(service.Spec.Mode)
	if err != nil {
		return targets.State{}, err
	}
	state := targets.State{Count: count, Version: service.Version.String(), Pool: pool}
	state.Replicas, state.Shortage = replicas(service, tasks, count), shortage(tasks)
	state.Busy, state.Deploy = busy(service, tasks, time.Now()), deploy(service, count)
	state.Notes = slices.Concat(requestNotes(service.Spec.TaskTemplate, t.needed), pauseNote(service, tasks), endedNote(state.Replicas))
	if len(t.needed) > 0 {
		state.Notes = append(state.Notes, unmeasuredNote(tasks)...)
	}
	return state, nil
}

func (t *target) Scale(ctx context.Context, request targets.Request) (targets.Result, error) {
	service, tasks, err := t.service.Inspect(ctx)
	if err != nil {
		return targets.Result{}, err
	}
	if service.Version.String() != request.Version {
		return targets.Result{}, fmt.Errorf("service %q: %w", t.service.Name, targets.ErrConflict)
	}
	if why := busy(service, tasks, time.Now()); why != "" {
		return targets.Result{}, fmt.Errorf("%w: %s", targets.ErrBusy, why)
	}
	if err := t.service.Scale(ctx, service, request.Count); err != nil {
		return targets.Result{}, err
	}
	return targets.Result{Changed: true, Count: request.Count}, nil
}

func countOf(mode swarm.ServiceMode) (int, error) {
	switch {
	case mode.Replicated != nil && mode.Replicated.Replicas != nil:
		return int(*mode.Replicated.Replicas), nil
	case mode.Global != nil:
		return 0, errors.New("this is a global service, which has one task on each node and no count: only replicated services can be scaled")
	case mode.ReplicatedJob != nil, mode.GlobalJob != nil:
		return 0, errors.New("this is a job, which each update would run again: only replicated services can be scaled")
	}
	return 0, errors.New("the engine gives no count for this service: only replicated services can be scaled")
}
