package compose

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
	"hpad/targets"
)

const replicaExited = "ReplicaExited"

// replaceAfter delays a replacement, since an exited container may be the first of a stop
// of the whole service, or be about to be restarted by hand.
const replaceAfter = 5 * time.Second

// hasCrashed reports whether each of the service's containers has failed by itself, so that nobody stopped the service.
func (s *service) hasCrashed() bool {
	return len(s.members) > 0 && !slices.ContainsFunc(s.members, func(c backend.Container) bool {
		return c.State.Status != container.StateExited || !c.Crashed
	})
}

// dead returns the members that have exited but still fill the count. It leaves out
// those that a person stopped along with the whole service.
func (s *service) dead() []backend.Container {
	if s.hasCrashed() {
		return s.members
	}
	return slices.DeleteFunc(slices.Clone(s.members), func(c backend.Container) bool {
		if c.State.Status != container.StateExited {
			return true
		}
		// If another container has been running since before this one ended, no one stopped the service at that time.
		isOutlived := slices.ContainsFunc(s.members, func(other backend.Container) bool {
			return other.Up() && upSince(other).Before(c.FinishedAt())
		})
		return !isOutlived && (s.count() == 0 || !c.Crashed)
	})
}

// upSince returns when the container was started, ignoring restarts after a crash.
func upSince(c backend.Container) time.Time {
	if c.RestartCount > 0 {
		return c.CreatedAt()
	}
	return c.StartedAt()
}

// replaceDead puts running replicas in the place of the dead ones. The count stays as it is.
func (t *target) replaceDead(ctx context.Context, s *service) {
	dead := slices.DeleteFunc(slices.Clone(s.dead()), func(c backend.Container) bool { return time.Since(c.FinishedAt()) < replaceAfter })
	if len(dead) == 0 || s.forbidden() != "" || t.busy(s) != "" || t.replacementWait(s) != "" {
		return
	}
	if p, err := t.inspectProject(ctx); err != nil || p.upInProgress() != "" || p.stoppedDependency(s.template) != "" {
		return
	}
	t.mayHaveCloned = true
	cause := fmt.Errorf("%s exited with code %d and the output %q", dead[0].PlainName(), dead[0].State.ExitCode, t.engine.LastOutput(ctx, dead[0]))
	if err := t.replace(ctx, s, dead); err != nil {
		cause = fmt.Errorf("%w, and its replacement failed: %w", cause, err)
		t.reporter.Warn(replicaExited, cause.Error())
	} else {
		t.reporter.Warn(replicaExited, fmt.Sprintf("%v, so hpad has replaced it (%d in all)", cause, len(dead)))
	}
	// The back-off applies after a success too, since the replacement may exit just as soon.
	t.replacements.Failed(releaseOf(s.template), cause)
	t.reporter.Wake()
}

func (t *target) replace(ctx context.Context, s *service, dead []backend.Container) error {
	// A clone needs a running template, and a name and a port beside those of the dead
	// container. Without them, hpad restarts the dead container.
	if limit, found := s.lowestLimit(); s.count() == 0 || (found && s.count()+len(dead) > limit.maxReplicas) {
		return t.restart(ctx, s, dead)
	}
	fit, shortage := t.admit(ctx, s, len(dead))
	if fit == 0 {
		return fmt.Errorf("the host has no room: %s", shortage.Cause)
	}
	added, err := t.grow(ctx, s, fit)
	t.retire(ctx, s, removeAfterStop, dead[:added]...)
	return err
}

// restart starts the dead containers that have the template's release.
func (t *target) restart(ctx context.Context, s *service, dead []backend.Container) error {
	for _, c := range dead {
		if releaseOf(c) != releaseOf(s.template) {
			continue
		}
		if err := t.startAgain(ctx, s, c.ID); err != nil {
			return err
		}
	}
	return nil
}

// replacementWait says why no dead replica is replaced just now, and is "" if one may be.
func (t *target) replacementWait(s *service) string {
	if isUnstarted(s.template) {
		return "Compose has not started " + s.template.PlainName() + ": run `docker compose up -d` again"
	}
	if s.count() == 0 && !s.proven[releaseOf(s.template)] {
		return neverRanWell(s.template)
	}
	if whyUnproven := s.whyUnproven(); whyUnproven != "" {
		return whyUnproven
	}
	return t.replacements.Wait(releaseOf(s.template))
}

// replicasDownNotes warns of the containers that fill the count and do not run, since they can keep the others overloaded.
func (t *target) replicasDownNotes(s *service) []targets.Note {
	down := slices.DeleteFunc(slices.Clone(s.members), func(c backend.Container) bool { return c.Up() || awaitsStart(c) })
	if len(down) == 0 {
		return nil
	}
	nextStep := "a person seems to have left them so: start or remove them"
	if len(s.dead()) > 0 {
		nextStep = "hpad replaces them"
		if wait := t.replacementWait(s); wait != "" {
			nextStep = "their replacement waits: " + wait
		}
	}
	return []targets.Note{{Reason: "ReplicasDown", Warning: true, Message: fmt.Sprintf(
		"%d of the %d replicas do not run (%s is %s, with code %d), and %s",
		len(down), len(s.members), down[0].PlainName(), down[0].State.Status, down[0].State.ExitCode, nextStep)}}
}
