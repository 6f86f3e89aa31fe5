package compose

import (
	"context"
	"slices"
	"time"

	backend "hpad/internal/backend/docker"
	"hpad/internal/state"
)

// departureOf is not found once anyone has started the container again: a stop after that is theirs.
func (t *target) departureOf(c backend.Container) (state.PendingRemoval, bool) {
	i := slices.IndexFunc(t.departures, func(d state.PendingRemoval) bool {
		return d.ID == c.ID && (isUnfinished(d) || d.Started.Equal(c.StartedAt()))
	})
	if i < 0 {
		return state.PendingRemoval{}, false
	}
	return t.departures[i], true
}

// isParked reports whether we keep the container, stopped, while its service is at zero.
func (t *target) isParked(c backend.Container) bool {
	departure, _ := t.departureOf(c)
	return departure.Kept
}

// depart has departures stored, beside those of the service's other containers.
func (t *target) depart(ctx context.Context, s *service, departures ...state.PendingRemoval) {
	for _, c := range s.all {
		if old, found := t.departureOf(c); found && !slices.ContainsFunc(departures, func(d state.PendingRemoval) bool { return d.ID == c.ID }) {
			departures = append(departures, old)
		}
	}
	t.storeDepartures(ctx, departures)
}

// markDeparting takes containers out of the count. They are leftovers until something stops them.
func (t *target) markDeparting(ctx context.Context, s *service, then afterStop, containers ...backend.Container) {
	if len(containers) == 0 {
		return
	}
	var departures []state.PendingRemoval
	for _, c := range containers {
		departures = append(departures, state.PendingRemoval{ID: c.ID, Started: c.StartedAt(), Kept: then == keepAfterStop})
	}
	t.depart(ctx, s, departures...)
}

// storeDepartures takes a slice that is never changed again, since the agent reads it in the background.
func (t *target) storeDepartures(ctx context.Context, departures []state.PendingRemoval) {
	if !slices.Equal(departures, t.departures) {
		t.departures = departures
		t.listener.SaveRemovals(ctx, departures)
	}
}

// markUnfinished comes before we start containers that have post_start hooks. The engine cannot tell
// whether those ran, so each container departs, whenever it started, unless markFinished follows.
func (t *target) markUnfinished(ctx context.Context, s *service, then afterStop, ids ...string) {
	if len(s.definition.PostStart.Value) == 0 {
		return
	}
	var departures []state.PendingRemoval
	for _, id := range ids {
		departures = append(departures, state.PendingRemoval{ID: id, Kept: then == keepAfterStop})
	}
	t.depart(ctx, s, departures...)
}

func (t *target) markFinished(ctx context.Context, ids ...string) {
	t.storeDepartures(ctx, slices.DeleteFunc(slices.Clone(t.departures), func(d state.PendingRemoval) bool { return slices.Contains(ids, d.ID) }))
}

// dismissed returns when a person was seen to have stopped the service, and zero if it has had a container to go on from since.
func (t *target) dismissed() time.Time {
	if i := slices.IndexFunc(t.departures, isDismissal); i >= 0 {
		return t.departures[i].Dismissed
	}
	return time.Time{}
}

// storeDismissal takes the zero time to end one.
func (t *target) storeDismissal(ctx context.Context, when time.Time) {
	departures := slices.DeleteFunc(slices.Clone(t.departures), isDismissal)
	if !when.IsZero() {
		departures = append(departures, state.PendingRemoval{Dismissed: when})
	}
	t.storeDepartures(ctx, departures)
}

func isDismissal(d state.PendingRemoval) bool { return !d.Dismissed.IsZero() }

func isUnfinished(d state.PendingRemoval) bool { return d.Started.IsZero() }
