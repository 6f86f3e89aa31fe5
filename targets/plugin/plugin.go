// Package plugin scales whatever an executable knows how to count and change.
package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	backend "hpad/internal/backend/plugin"
	"hpad/internal/driver/readiness"
	"hpad/scaler"
	"hpad/targets"
)

const (
	// This leaves the plugin's own words time to reach the sync, whose deadline is 10 s.
	observeLimit = 8 * time.Second
	scaleLimit   = 2 * time.Minute
)

type target struct {
	program backend.Program
	subject backend.Request

	// isNew is set until hpad has seen the workload above 0, if no earlier agent saw it at all.
	isNew bool

	readiness readiness.Tracker
	// firstSeen stands for the start of each running replica whose plugin tells none.
	firstSeen map[string]time.Time
}

// New returns the target for one of a plugin's workloads. LastCount is nil for one that hpad has never seen.
func New(program backend.Program, namespace, name string, lastCount *int) targets.Target {
	return &target{program: program, subject: backend.Request{Name: name, Namespace: namespace}, isNew: lastCount == nil}
}

func (t *target) ask(ctx context.Context) (seen observation, err error) {
	if err := t.program.Call(ctx, observeLimit, "observe", t.subject, &seen); err != nil {
		return seen, err
	}
	if err := seen.check(); err != nil {
		return seen, fmt.Errorf("%s observe: %w", t.program, err)
	}
	return seen, nil
}

func (t *target) Observe(ctx context.Context) (targets.State, error) {
	seen, err := t.ask(ctx)
	if err != nil {
		return targets.State{}, err
	}
	replicas := t.replicas(seen)
	t.stamp(replicas)
	state := targets.State{Count: *seen.Count, Version: seen.version(), Replicas: replicas, Unsafe: seen.unsafe()}
	// A plugin does not tell who set a count, but no one has stopped a workload that never ran.
	t.isNew = t.isNew && state.Count == 0
	if t.isNew {
		state.Zero = scaler.ZeroByDeploy
	}
	return state, nil
}

// replicas adds what the plugin leaves out: pending ones to a list that is short, and ready ones if it has no list.
func (t *target) replicas(seen observation) (replicas []scaler.Replica) {
	missing := *seen.Count
	for _, given := range seen.Replicas {
		r := given.decode()
		if r.State != scaler.Stopping {
			missing--
		}
		replicas = append(replicas, r)
	}
	for i := range max(missing, 0) {
		r := scaler.Replica{ID: fmt.Sprint("unlisted-", i+1), State: scaler.Pending}
		if seen.Replicas == nil {
			r = scaler.Replica{ID: fmt.Sprint(t.subject.Name, "-", i+1), State: scaler.Running, Ready: true}
		}
		replicas = append(replicas, r)
	}
	return replicas
}

func (t *target) stamp(replicas []scaler.Replica) {
	now := time.Now().Round(0)
	firstSeen := map[string]time.Time{}
	given := slices.Clone(replicas)
	for i, r := range replicas {
		if r.State == scaler.Running && r.Started.IsZero() {
			firstSeen[r.ID] = cmp.Or(t.firstSeen[r.ID], now)
			replicas[i].Started = firstSeen[r.ID]
		}
	}
	t.firstSeen = firstSeen
	t.readiness.Stamp(replicas, now)
	for i, r := range given {
		replicas[i].ReadyChanged = cmp.Or(r.ReadyChanged, replicas[i].ReadyChanged)
	}
}

func (t *target) Scale(ctx context.Context, request targets.Request) (targets.Result, error) {
	seen, err := t.ask(ctx)
	if err != nil {
		return targets.Result{}, err
	}
	if seen.version() != request.Version {
		return targets.Result{}, fmt.Errorf("%s: %w", t.subject.Name, targets.ErrConflict)
	}
	if unsafe := seen.unsafe(); unsafe != nil && unsafe.Min <= request.Count && request.Count <= unsafe.Max {
		return targets.Result{}, fmt.Errorf("%w: %s", targets.ErrBusy, unsafe.Why)
	}
	order := t.subject
	order.Count = &request.Count
	order.Version = seen.Version
	order.Reason = request.Reason
	if err := t.program.Call(ctx, scaleLimit, "scale", order, nil); err != nil {
		return targets.Result{}, err
	}
	return targets.Result{Changed: true, Count: request.Count}, nil
}
