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
	"hpad/internal/state"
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

	// departures are stored, since the engine cannot tell a container that we stopped from one that crashed.
	departures []state.Departure
	// writes is set once this policy may have made a clone. An agent that only watches must remove none.
	writes bool

	readiness readiness.Tracker
	// definition is the files as first read for definitionHash, so that later edits do not apply before `up`.
	definition     *composefile.Service
	definitionHash string
}

// New returns the target for a service. It has notes on the requests that the metrics need, and on no others.
func New(engine *backend.Backend, id backend.ServiceID, metrics []scaler.Metric, past state.Progress, listener workload.Listener) targets.Target {
	t := &target{engine: engine, id: id, listener: listener, departures: past.Departures, writes: past.Intents != nil || !past.LastScale.IsZero()}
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
	t.finishLeftovers(ctx, s)
	requests, notes := s.requests(t.needed)
	seen := targets.State{
		Count:    s.count(),
		Version:  s.version(),
		Replicas: s.replicas(requests),
		Bounds:   s.bounds(),
		Disabled: s.disabled(),
		Busy:     t.busy(s),
		Notes:    append(notes, s.warnings()...),
	}
	// For a moment during a recreate, no container runs.
	if seen.Disabled != "" && seen.Busy != "" {
		seen.Disabled = seen.Busy
	}
	if seen.Disabled == "" && seen.Busy == "" {
		seen.Notes = append(seen.Notes, s.exited()...)
	}
	t.readiness.Stamp(seen.Replicas, time.Now())
	return seen, nil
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

	t.writes = true
	t.sweep(ctx, s)
	reached := request.Count
	if request.Count < s.count() {
		if err := t.shrink(ctx, s, request.Count); err != nil {
			return targets.Result{}, err
		}
	} else {
		var added int
		added, err = t.grow(ctx, s, request.Count-s.count())
		reached = s.count() + added
	}
	return targets.Result{Changed: reached != s.count(), Count: reached}, err
}
