package swarm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
	"hpad/targets"
)

const (
	// abandonedAfter is far longer than the orchestrator takes to restart a task that it means to restart.
	abandonedAfter      = 5 * time.Second
	removalPollInterval = 200 * time.Millisecond
)

// replaceable returns the tasks that the restart policy has given up on. If a scale-down
// would not remove exactly those tasks, it returns the reason instead.
func replaceable(slots []slot, count int, release releaseHealth, now time.Time) (ended []backend.Task, blocker string) {
	order := keepOrder(rankedSlots(slots, count, now))
	hasEnded := func(ranked rankedSlot) bool { return ranked.task.Ended() }
	first := slices.IndexFunc(order, hasEnded)
	switch {
	case first < 0:
		return nil, ""
	case !release.proven || (first == 0 && release.crash == nil):
		return nil, "no task of the release keeps running"
	case len(order) != count || slices.ContainsFunc(order[first:], func(ranked rankedSlot) bool { return !hasEnded(ranked) }):
		return nil, "Swarm would remove another task in their place"
	}
	for _, ranked := range order[first:] {
		if now.Sub(ranked.task.Status.Timestamp) < abandonedAfter {
			return nil, ""
		}
		ended = append(ended, ranked.task)
	}
	return ended, ""
}

// Maintain replaces the tasks that the restart policy has given up on. Swarm has no call to replace one task, and a forced update
// would restart all of them. So hpad lowers the count, which removes the ended tasks, and then restores it.
func (t *target) Maintain(ctx context.Context) {
	if t.owesCount {
		_ = t.restoreCount(ctx, nil) // the next observation has a note while the count is still owed
		return
	}
	if !t.hasEndedTasks || t.replacements.Wait(struct{}{}) != "" {
		return
	}
	service, tasks, err := t.service.Inspect(ctx)
	if err != nil {
		return // the next observation reports it
	}
	now := time.Now()
	slots := slotsOf(tasks)
	state, err := t.stateOf(service, tasks, now)
	ended, _ := replaceable(slots, state.Count, t.releaseHealthOf(service, slots, now), now)
	// A scale would hide a deploy from the agent, which gets one sync to restore its count.
	mayOweRestore := state.Deploy != nil && !t.wasIdle
	t.wasIdle = state.Busy == ""
	if err != nil || len(ended) == 0 || state.Busy != "" || mayOweRestore {
		return
	}
	cause := errors.New("hpad has just replaced others")
	if err := t.replace(ctx, service, state.Count, ended); err != nil {
		cause = fmt.Errorf("their replacement failed: %w", err)
	}
	t.replacements.Failed(struct{}{}, cause)
}

// replace lowers the count and restores it. If it is interrupted, a label records the count, and a later call to Maintain restores it.
func (t *target) replace(ctx context.Context, service swarm.Service, count int, ended []backend.Task) error {
	// The calls outlive ctx, or an agent that is stopping would leave the count low until its next start.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*abandonedAfter)
	defer cancel()
	if err := t.service.ScaleTemporarily(ctx, service, count-len(ended), count); err != nil {
		return err
	}
	return t.restoreCount(ctx, ended)
}

// restoreCount sets the count that is owed, once the ended tasks are gone. It does nothing if someone else has set a count since.
func (t *target) restoreCount(ctx context.Context, ended []backend.Task) error {
	for began := time.Now(); ; time.Sleep(removalPollInterval) {
		service, tasks, err := t.service.Inspect(ctx)
		if err != nil {
			return err
		}
		count, isOwed := backend.OwedCount(service)
		if !isOwed {
			return targets.ErrConflict
		}
		// A slot that still has such a task, even one that is marked for removal, would fill the count again.
		remains := slices.ContainsFunc(tasks, func(task backend.Task) bool {
			return slices.ContainsFunc(ended, func(e backend.Task) bool { return e.ID == task.ID })
		})
		if !remains || time.Since(began) > abandonedAfter {
			return t.service.Scale(ctx, service, count)
		}
	}
}
