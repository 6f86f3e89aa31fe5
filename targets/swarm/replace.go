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
	// givenUpAfter is far longer than the orchestrator takes to follow a task with another.
	givenUpAfter = 5 * time.Second
	removalPoll  = 200 * time.Millisecond
)

// replaceable returns the tasks that the restart policy has given up on, or why a scale-down would not remove just those.
func replaceable(slots []slot, count int, release record, now time.Time) (ended []backend.Task, obstacle string) {
	order := keepOrder(occupants(slots, count, now))
	hasEnded := func(o occupant) bool { return o.task.Ended() }
	first := slices.IndexFunc(order, hasEnded)
	switch {
	case first < 0:
		return nil, ""
	case !release.proven || (first == 0 && release.crash == nil):
		return nil, "no task of the release keeps running"
	case len(order) != count || slices.ContainsFunc(order[first:], func(o occupant) bool { return !hasEnded(o) }):
		return nil, "Swarm would remove another task in their place"
	}
	for _, o := range order[first:] {
		if now.Sub(o.task.Status.Timestamp) < givenUpAfter {
			return nil, ""
		}
		ended = append(ended, o.task)
	}
	return ended, ""
}

// Maintain replaces the tasks that the restart policy has given up on. Swarm has no call for one task, and a forced update
// would restart them all. So the count goes down by as many, which removes them, and then up again.
func (t *target) Maintain(ctx context.Context) {
	if t.owesCount {
		_ = t.raiseAgain(ctx, nil) // the next observation has a note while the count is still owed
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
	ended, _ := replaceable(slots, state.Count, t.judge(service, slots, now), now)
	// A scale would hide a deploy from the agent, which gets one sync to restore its count.
	mayOweRestore := state.Deploy != nil && !t.hasRested
	t.hasRested = state.Busy == ""
	if err != nil || len(ended) == 0 || state.Busy != "" || mayOweRestore {
		return
	}
	cause := errors.New("hpad has just replaced others")
	if err := t.replace(ctx, service, state.Count, ended); err != nil {
		cause = fmt.Errorf("their replacement failed: %w", err)
	}
	t.replacements.Failed(struct{}{}, cause)
}

// replace leaves the count owed if it is cut short, and a later call to Maintain goes on from there.
func (t *target) replace(ctx context.Context, service swarm.Service, count int, ended []backend.Task) error {
	// An agent that is stopping would leave the count low until its next start.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*givenUpAfter)
	defer cancel()
	if err := t.service.ScaleForNow(ctx, service, count-len(ended), count); err != nil {
		return err
	}
	return t.raiseAgain(ctx, ended)
}

// raiseAgain sets the count that is owed, once the ended tasks have gone. It leaves a count that someone has set since.
func (t *target) raiseAgain(ctx context.Context, ended []backend.Task) error {
	for began := time.Now(); ; time.Sleep(removalPoll) {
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
		if !remains || time.Since(began) > givenUpAfter {
			return t.service.Scale(ctx, service, count)
		}
	}
}
