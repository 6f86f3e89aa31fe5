package compose

import (
	"context"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
	"hpad/internal/state"
)

// cloneLabel marks the containers that we made.
const cloneLabel = "hpad.clone"

// departureOf is not found once anyone has started the container again: a stop after that is theirs.
func (t *target) departureOf(c backend.Container) (state.Departure, bool) {
	i := slices.IndexFunc(t.departures, func(d state.Departure) bool { return d.ID == c.ID && d.Started.Equal(c.StartedAt()) })
	if i < 0 {
		return state.Departure{}, false
	}
	return t.departures[i], true
}

// isParked reports whether we keep the container, stopped, while its service is at zero.
func (t *target) isParked(c backend.Container) bool {
	departure, _ := t.departureOf(c)
	return departure.Kept
}

// isAbandoned finds a clone whose agent died between creating and starting it. It is no replica.
func isAbandoned(c backend.Container) bool {
	return c.State.Status == container.StateCreated && c.Config.Labels[cloneLabel] != ""
}

// finishLeftovers ends what an agent that died left half done, and reports whether there was any.
// A replica whose pre_stop hook has run serves nobody, however long ago its stop was decided.
func (t *target) finishLeftovers(ctx context.Context, s *service) (found bool) {
	retiring := t.engine.Retiring()
	for _, c := range s.all {
		if departure, departed := t.departureOf(c); departed && !retiring[c.ID] && (c.Up() || !departure.Kept) {
			t.stopInBackground(s, c, afterStop(!departure.Kept))
			found = true
		}
	}
	if t.wasWriting {
		t.sweep(ctx, s)
	}
	return found
}

func (t *target) sweep(ctx context.Context, s *service) {
	for _, c := range s.all {
		if !isAbandoned(c) {
			continue
		}
		if err := t.discard(ctx, c.ID); err != nil {
			t.listener.Warn(failedRemove, fmt.Sprintf("%s was never started: %v", c.PlainName(), err))
		}
	}
}
