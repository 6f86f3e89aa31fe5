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
	"hpad/targets"
)

type target struct {
	engine   *backend.Backend
	id       backend.ServiceID
	listener workload.Listener

	readiness readiness.Tracker
	// definition is the files as first read for definitionHash, so that later edits do not apply before `up`.
	definition     *composefile.Service
	definitionHash string
	// parked is the container that we stopped and kept when we scaled to zero, as it was then.
	parked struct {
		id      string
		started time.Time
	}
}

// New returns the target for a service.
func New(engine *backend.Backend, id backend.ServiceID, listener workload.Listener) targets.Target {
	return &target{engine: engine, id: id, listener: listener}
}

func (t *target) Observe(ctx context.Context) (targets.State, error) {
	s, err := t.look(ctx)
	if err != nil {
		return targets.State{}, err
	}
	requests, notes := s.requests()
	state := targets.State{
		Count:    s.count(),
		Version:  s.version(),
		Replicas: s.replicas(requests),
		Bounds:   s.bounds(),
		Disabled: s.disabled(),
		Busy:     t.busy(s),
		Notes:    append(notes, s.warnings()...),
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
