package compose

import (
	"context"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
)

// isAbandoned finds a clone that was created and never started. It is no replica.
func isAbandoned(c backend.Container) bool {
	return c.State.Status == container.StateCreated && isClone(c)
}

// isLeftover finds a container whose departure was cut short, by the end of an agent or of the engine.
// A replica whose pre_stop hook has run serves nobody, however long ago its stop was decided.
func (t *target) isLeftover(c backend.Container) bool {
	departure, found := t.departureOf(c)
	return found && !isAbandoned(c) && (c.Up() || !departure.Kept || isUnfinished(departure))
}

// Maintain finishes the leftovers at each sync, since a call can land after its sender has died.
// It also replaces dead replicas, and sees to it that the service can be cloned, and can wake if it sleeps.
func (t *target) Maintain(ctx context.Context) {
	s, absent := t.observed, t.absence
	t.observed, t.absence = nil, nil
	if absent != nil {
		t.tendAbsence(ctx, absent)
	}
	if s == nil {
		return
	}
	if len(s.leftovers) > 0 || slices.ContainsFunc(s.all, isAbandoned) {
		if p, err := t.lookAtProject(ctx); err == nil { // the next observation reports an outage
			t.finishLeftovers(ctx, s, p)
		}
	}
	if s.forbidden() == "" {
		t.keepImage(ctx, s.template)
	}
	t.tendSleeper(ctx, s)
	t.replaceDead(ctx, s)
}

// finishLeftovers ends what was left half done, unless Compose may count on those containers.
func (t *target) finishLeftovers(ctx context.Context, s *service, p project) {
	if p.comingUp() != "" {
		return
	}
	leftovers := map[afterStop][]backend.Container{}
	for _, c := range s.leftovers {
		then := afterStop(!t.isParked(c))
		leftovers[then] = append(leftovers[then], c)
	}
	for then, containers := range leftovers {
		t.retire(ctx, s, then, containers...)
	}
	if t.writes {
		t.sweep(ctx, s)
	}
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
