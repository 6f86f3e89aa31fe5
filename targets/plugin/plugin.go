// Package plugin scales a workload through an external executable, for the kinds that no built-in driver handles. It checks the
// plugin's replies and fills in what they leave out. Running the executable is the job of internal/backend/plugin.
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
	// observeTimeout is below the sync's 10 s, so that the sync can still report what the plugin printed.
	observeTimeout = 8 * time.Second
	scaleTimeout   = 2 * time.Minute
)

type target struct {
	program  backend.Program
	workload backend.Request

	// isNew is set while no agent has seen the workload at all, or has seen it only at 0 since this target was opened.
	isNew bool

	readiness readiness.Tracker
	// firstSeen replaces the start time of each running replica for which the plugin reports none.
	firstSeen map[string]time.Time
}

// New returns the target for one of a plugin's workloads. LastCount is nil for one that hpad has never seen.
func New(program backend.Program, namespace, name string, lastCount *int) targets.Target {
	return &target{program: program, workload: backend.Request{Name: name, Namespace: namespace}, isNew: lastCount == nil}
}

func (t *target) observe(ctx context.Context) (observed observation, err error) {
	if err := t.program.Call(ctx, observeTimeout, "observe", t.workload, &observed); err != nil {
		return observed, err
	}
	if err := observed.check(); err != nil {
		return observed, fmt.Errorf("%s observe: %w", t.program, err)
	}
	return observed, nil
}

func (t *target) Observe(ctx context.Context) (targets.State, error) {
	observed, err := t.observe(ctx)
	if err != nil {
		return targets.State{}, err
	}
	replicas := t.replicas(observed)
	t.fillTimes(replicas)
	state := targets.State{Count: *observed.Count, Version: observed.version(), Replicas: replicas, Unsafe: observed.unsafe()}
	// A plugin does not tell who set a count, but no one has stopped a workload that never ran.
	t.isNew = t.isNew && state.Count == 0
	if t.isNew {
		state.Zero = scaler.ZeroByDeploy
	}
	return state, nil
}

// replicas fills the plugin's list up to the count. It adds pending replicas to a short list, and ready replicas if there is no list.
func (t *target) replicas(observed observation) (replicas []scaler.Replica) {
	missing := *observed.Count
	for _, given := range observed.Replicas {
		r := given.decode()
		if r.State != scaler.Stopping {
			missing--
		}
		replicas = append(replicas, r)
	}
	for i := range max(missing, 0) {
		r := scaler.Replica{ID: fmt.Sprint("unlisted-", i+1), State: scaler.Pending}
		if observed.Replicas == nil {
			r = scaler.Replica{ID: fmt.Sprint(t.workload.Name, "-", i+1), State: scaler.Running, Ready: true}
		}
		replicas = append(replicas, r)
	}
	return replicas
}

// fillTimes sets the start and readiness times that the plugin left out.
func (t *target) fillTimes(replicas []scaler.Replica) {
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
	observed, err := t.observe(ctx)
	if err != nil {
		return targets.Result{}, err
	}
	if observed.version() != request.Version {
		return targets.Result{}, fmt.Errorf("%s: %w", t.workload.Name, targets.ErrConflict)
	}
	if unsafe := observed.unsafe(); unsafe != nil && unsafe.Min <= request.Count && request.Count <= unsafe.Max {
		return targets.Result{}, fmt.Errorf("%w: %s", targets.ErrBusy, unsafe.Why)
	}
	scaleRequest := t.workload
	scaleRequest.Count = &request.Count
	scaleRequest.Version = observed.Version
	scaleRequest.Reason = request.Reason
	if err := t.program.Call(ctx, scaleTimeout, "scale", scaleRequest, nil); err != nil {
		return targets.Result{}, err
	}
	return targets.Result{Changed: true, Count: request.Count}, nil
}
