// Package process scales the copies of a command on this host.
package process

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	backend "hpad/internal/backend/process"
	"hpad/internal/driver"
	"hpad/internal/metric/headroom"
	"hpad/internal/metric/usage"
	"hpad/scaler"
	"hpad/targets"
)

type target struct {
	pool     *backend.Pool
	guard    *headroom.Guard
	listener driver.Reporter
	// initial is the count of a pool that has never been sized.
	initial int
	opened  time.Time
}

// New returns the target for a pool. It starts no copy.
func New(pool *backend.Pool, guard *headroom.Guard, initial int, listener driver.Reporter) targets.Target {
	return &target{pool: pool, guard: guard, listener: listener, initial: initial, opened: time.Now().Round(0)}
}

// Supervise starts the first copies. From then on the pool keeps its count running.
func (t *target) Supervise(context.Context) {
	_ = t.pool.Resize(t.initial, backend.Unsized, nil, t.listener) // a conflict means that it has run before
}

func (t *target) Observe(ctx context.Context) (targets.State, error) {
	if err := ctx.Err(); err != nil {
		return targets.State{}, err
	}
	copies, version := t.pool.Copies()
	state := targets.State{Version: strconv.Itoa(version)}
	if version == backend.Unsized {
		state.Count = t.initial
		state.Replicas = t.standIns()
		state.Notes = []targets.Note{{Reason: "NotStarted", Message: "a dry run starts no copy, so those that would run are taken as ready, and none is measured"}}
	}
	for _, c := range copies {
		replica := t.replica(c)
		state.Replicas = append(state.Replicas, replica)
		if c.Stopping {
			continue
		}
		state.Count++
		if c.Failure != "" && state.Notes == nil {
			state.Notes = []targets.Note{{Reason: "BackOff", Warning: true, Message: fmt.Sprintf("%s is being restarted: %s", replica.ID, c.Failure)}}
		}
	}
	// No one else can set a pool's count.
	if state.Count == 0 {
		state.Zero = scaler.ZeroByAutoscaler
	}
	return state, nil
}

// standIns are the copies that Supervise would start. They are ready, so that an External metric decides as it would for real ones.
func (t *target) standIns() (replicas []scaler.Replica) {
	for index := range t.initial {
		replica := t.replica(backend.Copy{Index: index, Started: t.opened})
		replica.State, replica.Ready = scaler.Running, true
		replicas = append(replicas, replica)
	}
	return replicas
}

func (t *target) replica(c backend.Copy) scaler.Replica {
	requests := scaler.Resources{}
	if cpu := t.pool.Config.Requests.CPU; cpu != nil {
		requests[scaler.CPU] = cpu.Milli()
	}
	if memory := t.pool.Config.Requests.Memory; memory != nil {
		requests[scaler.Memory] = memory.Milli()
	}
	replica := scaler.Replica{
		ID:           t.pool.ReplicaID(c.Index),
		Started:      c.Started,
		ReadyChanged: c.Started,
		Requests:     map[string]scaler.Resources{t.pool.Name: requests},
	}
	switch {
	case c.Stopping:
		replica.State = scaler.Stopping
	case c.Group == 0:
		replica.State = scaler.Pending
	default:
		replica.State, replica.Ready = scaler.Running, true
		replica.Addresses = []string{fmt.Sprintf("127.0.0.1:%d", c.Port)}
		replica.Ports = map[string]int{"http": c.Port}
	}
	return replica
}

func (t *target) Scale(ctx context.Context, request targets.Request) (targets.Result, error) {
	if err := ctx.Err(); err != nil {
		return targets.Result{}, err
	}
	version, err := strconv.Atoi(request.Version)
	if err != nil {
		return targets.Result{}, fmt.Errorf("version %q: %w", request.Version, targets.ErrConflict)
	}
	copies, current := t.pool.Copies()
	copies = slices.DeleteFunc(copies, func(c backend.Copy) bool { return c.Stopping })
	result := targets.Result{Changed: true, Count: request.Count}
	if more := request.Count - len(copies); more > 0 && version == current {
		more, result.Shortage = t.admit(copies, more)
		result.Changed = more > 0
		result.Count = len(copies) + more
	}
	if result.Changed {
		if err := t.pool.Resize(result.Count, version, t.activity(ctx, copies, request), t.listener); err != nil {
			return targets.Result{}, err
		}
	}
	if result.Shortage != nil {
		return result, headroom.ErrNoRoom
	}
	return result, nil
}

// activity measures the copies, if the request will have to choose among them.
func (t *target) activity(ctx context.Context, copies []backend.Copy, request targets.Request) map[string]usage.Activity {
	groups := map[string]int{}
	for _, c := range copies {
		if c.Group != 0 {
			groups[t.pool.ReplicaID(c.Index)] = c.Group
		}
	}
	if request.Count == 0 || request.Count >= len(groups) {
		return nil
	}
	return usage.Activities(ctx, slices.Collect(maps.Keys(groups)), request.Work, func(id string) (usage.Snapshot, error) {
		used, err := backend.Usage(groups[id])
		return usage.Snapshot{Time: time.Now(), CPUTime: used.CPUTime, PIDs: used.PIDs}, err
	})
}

// admit returns how many of n new copies the host has memory for.
func (t *target) admit(copies []backend.Copy, n int) (int, *targets.Shortage) {
	if !t.guard.IsOn() {
		return n, nil
	}
	growth := headroom.Growth{Workload: t.pool.Name, Replicas: n, Used: make([]int64, len(copies))}
	for i, c := range copies {
		if c.Group != 0 {
			used, _ := backend.Usage(c.Group) // an error leaves it unmeasured
			growth.Used[i] = int64(used.Memory)
		}
	}
	host, err := headroom.ThisHost()
	if err != nil {
		t.listener.Warn(headroom.Unmeasured, fmt.Sprintf("copies are added with no check of the host's memory: %v", err))
		return n, nil
	}
	return t.guard.Admit(host, growth)
}
