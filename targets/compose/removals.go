package compose

import (
	"context"
	"slices"
	"time"

	backend "hpad/internal/backend/docker"
	"hpad/internal/state"
)

// The target stores each decision to stop a container before it acts, so that the next agent can finish the work.
// The same list records when a person stopped the whole service.

// pendingRemovalOf returns the stored decision to stop a container. The decision lapses once
// anyone starts the container again, since a stop after that is not hpad's.
func (t *target) pendingRemovalOf(c backend.Container) (state.PendingRemoval, bool) {
	i := slices.IndexFunc(t.removals, func(r state.PendingRemoval) bool {
		return r.ID == c.ID && (isUnfinished(r) || r.Started.Equal(c.StartedAt()))
	})
	if i < 0 {
		return state.PendingRemoval{}, false
	}
	return t.removals[i], true
}

// isParked reports whether hpad keeps the container stopped, to wake its service from zero with.
func (t *target) isParked(c backend.Container) bool {
	removal, _ := t.pendingRemovalOf(c)
	return removal.Kept
}

// addRemovals stores the removals, and keeps those that still apply to the service's other containers.
func (t *target) addRemovals(ctx context.Context, s *service, removals ...state.PendingRemoval) {
	for _, c := range s.all {
		if old, found := t.pendingRemovalOf(c); found && !slices.ContainsFunc(removals, func(r state.PendingRemoval) bool { return r.ID == c.ID }) {
			removals = append(removals, old)
		}
	}
	t.saveRemovals(ctx, removals)
}

// markForRemoval takes containers out of the count, and does not stop them. If the caller does not stop them, resumeRemovals does.
func (t *target) markForRemoval(ctx context.Context, s *service, then afterStop, containers ...backend.Container) {
	if len(containers) == 0 {
		return
	}
	var removals []state.PendingRemoval
	for _, c := range containers {
		removals = append(removals, state.PendingRemoval{ID: c.ID, Started: c.StartedAt(), Kept: then == keepAfterStop})
	}
	t.addRemovals(ctx, s, removals...)
}

// saveRemovals hands the slice to the agent, which reads it in the background, so the caller must never change it again.
func (t *target) saveRemovals(ctx context.Context, removals []state.PendingRemoval) {
	if !slices.Equal(removals, t.removals) {
		t.removals = removals
		t.reporter.SaveRemovals(ctx, removals)
	}
}

// markUnfinished is called before hpad starts containers that have post_start hooks. The engine cannot tell whether the hooks
// ran, so after a crash hpad stops each of these containers again, unless markFinished has cleared it.
func (t *target) markUnfinished(ctx context.Context, s *service, then afterStop, ids ...string) {
	if len(s.definition.PostStart.Value) == 0 {
		return
	}
	var removals []state.PendingRemoval
	for _, id := range ids {
		removals = append(removals, state.PendingRemoval{ID: id, Kept: then == keepAfterStop})
	}
	t.addRemovals(ctx, s, removals...)
}

func (t *target) markFinished(ctx context.Context, ids ...string) {
	t.saveRemovals(ctx, slices.DeleteFunc(slices.Clone(t.removals), func(r state.PendingRemoval) bool { return slices.Contains(ids, r.ID) }))
}

// stoppedByUserAt returns when hpad saw that a person had stopped the service. It is zero once the service runs or sleeps again.
func (t *target) stoppedByUserAt() time.Time {
	if i := slices.IndexFunc(t.removals, isUserStop); i >= 0 {
		return t.removals[i].Dismissed
	}
	return time.Time{}
}

// saveUserStop stores when a person stopped the service. The zero time clears the record.
func (t *target) saveUserStop(ctx context.Context, when time.Time) {
	removals := slices.DeleteFunc(slices.Clone(t.removals), isUserStop)
	if !when.IsZero() {
		removals = append(removals, state.PendingRemoval{Dismissed: when})
	}
	t.saveRemovals(ctx, removals)
}

func isUserStop(r state.PendingRemoval) bool { return !r.Dismissed.IsZero() }

func isUnfinished(r state.PendingRemoval) bool { return r.Started.IsZero() }
