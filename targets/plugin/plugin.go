// Package plugin scales whatever an executable knows how to count and change.
package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	backend "hpad/internal/backend/plugin"
	"hpad/internal/readiness"
	"hpad/internal/trace"
	"hpad/scaler"
	"hpad/targets"
)

const (
	// This leaves the plugin's own words time to reach the sync, whose deadline is 10 s.
	observeLimit = 8 * time.Second
	scaleLimit   = 2 * time.Minute
	maxCount     = 100_000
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

// observation is the reply to observe.
type observation struct {
	Count    *int   `json:"count"`
	Version  string `json:"version"`
	Replicas []struct {
		trace.Replica
		Addresses []string `json:"addresses"`
	} `json:"replicas"`
	// UnreadyFirst is the plugin's promise that a scale-down removes no ready replica while it keeps another.
	UnreadyFirst bool `json:"unreadyFirst"`
}

// unsafe returns the counts at which the plugin might remove a ready replica and keep one that is not, or nil.
func (o observation) unsafe() *targets.Unsafe {
	var ready, unready []string
	for _, given := range o.Replicas {
		switch r := given.Decode(); {
		case r.State == scaler.Running && r.Ready:
			ready = append(ready, r.ID)
		case r.State != scaler.Stopping:
			unready = append(unready, r.ID)
		}
	}
	if o.UnreadyFirst || len(ready) == 0 || len(unready) == 0 {
		return nil
	}
	return &targets.Unsafe{Min: 1, Max: min(len(ready)+len(unready), *o.Count) - 1, Why: fmt.Sprintf(
		`the plugin might remove a ready replica and keep %.100s, which is not: have it remove unready ones first, and reply with "unreadyFirst": true`, unready[0])}
}

// version has the count in it, so that a plugin with no version of its own is still checked before a write.
func (o observation) version() string { return fmt.Sprint(*o.Count, "/", o.Version) }

func (t *target) ask(ctx context.Context) (seen observation, err error) {
	if err := t.program.Call(ctx, observeLimit, "observe", t.subject, &seen); err != nil {
		return seen, err
	}
	if seen.Count == nil || *seen.Count < 0 || *seen.Count > maxCount {
		return seen, fmt.Errorf(`%s observe: its reply needs a count from 0 to %d, as in {"count": 2}`, t.program, maxCount)
	}
	return seen, nil
}

func (t *target) Observe(ctx context.Context) (targets.State, error) {
	seen, err := t.ask(ctx)
	if err != nil {
		return targets.State{}, err
	}
	replicas, err := t.replicas(seen)
	if err != nil {
		return targets.State{}, fmt.Errorf("%s observe: %w", t.program, err)
	}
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
func (t *target) replicas(seen observation) (replicas []scaler.Replica, err error) {
	missing, listed := *seen.Count, map[string]bool{"": true}
	for _, given := range seen.Replicas {
		r := given.Decode()
		if listed[r.ID] || !slices.Contains([]scaler.ReplicaState{scaler.Pending, scaler.Running, scaler.Stopping, scaler.Failed}, r.State) {
			return nil, fmt.Errorf("the replica %.100q needs an id of its own, and a state of pending, running, stopping or failed", r.ID)
		}
		if listed[r.ID], r.Addresses = true, given.Addresses; r.State != scaler.Stopping {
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
	return replicas, nil
}

func (t *target) stamp(replicas []scaler.Replica) {
	now, firstSeen := time.Now().Round(0), map[string]time.Time{}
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
	order.Count, order.Version, order.Reason = &request.Count, seen.Version, request.Reason
	if err := t.program.Call(ctx, scaleLimit, "scale", order, nil); err != nil {
		return targets.Result{}, err
	}
	return targets.Result{Changed: true, Count: request.Count}, nil
}
