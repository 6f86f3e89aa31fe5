package compose

import (
	"context"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
)

// isAbandonedClone reports whether c is a clone that was created and never started. Such a clone does not count as a replica.
func isAbandonedClone(c backend.Container) bool {
	return c.State.Status == container.StateCreated && isClone(c)
}

// isRemovalInterrupted reports whether an agent or the engine ended while hpad was removing c. The removal is
// finished however old it is, because a replica whose pre_stop hook has run no longer serves.
func (t *target) isRemovalInterrupted(c backend.Container) bool {
	removal, found := t.pendingRemovalOf(c)
	return found && !isAbandonedClone(c) && (c.Up() || !removal.Kept || isUnfinished(removal))
}

// Maintain resumes interrupted removals at each sync, since a call can reach the engine after the agent that sent it has
// died. It also keeps the release's image, updates the saved template, and replaces dead replicas.
func (t *target) Maintain(ctx context.Context) {
	s := t.observed
	absent := t.absence
	t.observed = nil
	t.absence = nil
	if absent != nil {
		t.maintainAbsent(ctx, absent)
	}
	if s == nil {
		return
	}
	if len(s.interrupted) > 0 || slices.ContainsFunc(s.all, isAbandonedClone) {
		if p, err := t.inspectProject(ctx); err == nil { // the next observation reports an outage
			t.resumeRemovals(ctx, s, p)
		}
	}
	if s.forbidden() == "" {
		t.keepImage(ctx, s.template)
	}
	t.maintainSavedTemplate(ctx, s)
	t.replaceDead(ctx, s)
}

// resumeRemovals finishes the interrupted removals and removes abandoned clones, unless a running `up` may rely on those containers.
func (t *target) resumeRemovals(ctx context.Context, s *service, p project) {
	if p.upInProgress() != "" {
		return
	}
	interrupted := map[afterStop][]backend.Container{}
	for _, c := range s.interrupted {
		then := afterStop(!t.isParked(c))
		interrupted[then] = append(interrupted[then], c)
	}
	for then, containers := range interrupted {
		t.retire(ctx, s, then, containers...)
	}
	if t.mayHaveCloned {
		t.removeAbandoned(ctx, s)
	}
}

func (t *target) removeAbandoned(ctx context.Context, s *service) {
	for _, c := range s.all {
		if !isAbandonedClone(c) {
			continue
		}
		if err := t.discard(ctx, c.ID); err != nil {
			t.reporter.Warn(failedRemove, fmt.Sprintf("%s was never started: %v", c.PlainName(), err))
		}
	}
}
