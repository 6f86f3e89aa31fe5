// Package compose scales a service of a Docker Compose project, through the engine alone.
//
// A new replica is a clone of a current one. Compose itself would apply the files as they are now,
// with this shell's variables, and recreate the running replicas if anything differs.
package compose

import (
	"context"
	"fmt"
	"time"

	backend "hpad/internal/backend/docker"
	"hpad/internal/composefile"
	"hpad/internal/readiness"
	"hpad/internal/workload"
	"hpad/scaler"
	"hpad/targets"
)

type target struct {
	engine   *backend.Backend
	id       backend.ServiceID
	listener workload.Listener
	// needed are the requests that the policy has a use for.
	needed []scaler.Resource

	readiness readiness.Tracker
	// definition is the files as first read for definitionHash, so that later edits do not apply before `up`.
	definition     *composefile.Service
	definitionHash string
}

// New returns the target for a service. It has notes on the requests that the metrics need, and on no others.
func New(engine *backend.Backend, id backend.ServiceID, metrics []scaler.Metric, listener workload.Listener) targets.Target {
	t := &target{engine: engine, id: id, listener: listener}
	for _, metric := range metrics {
		if metric.Target.Type == scaler.UtilizationTarget {
			t.needed = append(t.needed, scaler.Resource(metric.Name))
		}
	}
	return t
}

func (t *target) Observe(ctx context.Context) (targets.State, error) {
	s, err := t.look(ctx)
	if err != nil {
		return targets.State{}, err
	}
	requests, notes := s.requests(t.needed)
	state := targets.State{
		Count:    s.count(),
		Version:  s.version(),
		Replicas: s.replicas(requests),
		Bounds:   s.bounds(),
		Disabled: s.disabled(),
		Busy:     t.busy(s),
		Notes:    append(notes, s.warnings()...),
	}
	// For a moment during a recreate, no container runs.
	if state.Disabled != "" && state.Busy != "" {
		state.Disabled = state.Busy
	}
	if state.Disabled == "" && state.Busy == "" {
		state.Notes = append(state.Notes, s.exited()...)
	}
	t.readiness.Stamp(state.Replicas, time.Now())
	return state, nil
}

func (t *target) Scale(ctx context.Context, request targets.Request) (targets.Result, error) {
	s, err := t.look(ctx)
	if err != nil {
		return targets.Result{}, err
	}
	if s.version() != request.Version {
		return targets.Result{}, fmt.Errorf("service %s: %w", t.id, targets.ErrConflict)
	}
	if disabled := s.disabled(); disabled != "" {
		return targets.Result{}, fmt.Errorf("service %s is left alone: %s", t.id, disabled)
	}
	if busy := t.busy(s); busy != "" {
		return targets.Result{}, fmt.Errorf("%w: %s", targets.ErrBusy, busy)
	}

	reached := request.Count
	if request.Count < s.count() {
		if err := t.shrink(s, request.Count); err != nil {
			return targets.Result{}, err
		}
	} else {
		var added int
		added, err = t.grow(ctx, s, request.Count-s.count())
		reached = s.count() + added
	}
	return targets.Result{Changed: reached != s.count(), Count: reached}, err
}
