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

// replaceAfter lets a stop of the whole service, or a restart by hand, get further than its first container.
const replaceAfter = 5 * time.Second

// hasCrashed reports whether each of the service's containers has failed by itself, so that nobody stopped the service.
func (s *service) hasCrashed() bool {
	return len(s.members) > 0 && !slices.ContainsFunc(s.members, func(c backend.Container) bool {
		return c.State.Status != container.StateExited || !c.Crashed
	})
}

// dead returns the members that fill the count and serve nothing, but for those that a person stopped along with the service.
func (s *service) dead() []backend.Container {
	if s.hasCrashed() {
		return s.members
	}
	return slices.DeleteFunc(slices.Clone(s.members), func(c backend.Container) bool {
		if c.State.Status != container.StateExited {
			return true
		}
		// If another has run since before this one ended, the service was not stopped then.
		isOutlived := slices.ContainsFunc(s.members, func(other backend.Container) bool {
			return other.Up() && upSince(other).Before(c.FinishedAt())
		})
		return !isOutlived && (s.count() == 0 || !c.Crashed)
	})
}

// upSince takes no account of the restarts after a crash.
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
	if p, err := t.lookAtProject(ctx); err != nil || p.comingUp() != "" || p.stoppedDependency(s.template) != "" {
		return
	}
	t.writes = true
	cause := fmt.Errorf("%s exited with code %d and the output %q", dead[0].PlainName(), dead[0].State.ExitCode, t.engine.LastOutput(ctx, dead[0]))
	if err := t.replace(ctx, s, dead); err != nil {
		cause = fmt.Errorf("%w, and its replacement failed: %w", cause, err)
		t.listener.Warn(replicaExited, cause.Error())
	} else {
		t.listener.Warn(replicaExited, fmt.Sprintf("%v, so hpad has replaced it (%d in all)", cause, len(dead)))
	}
	// A replacement that started may exit just as soon.
	t.replacements.Failed(releaseOf(s.template), cause)
	t.listener.Wake()
}

func (t *target) replace(ctx context.Context, s *service, dead []backend.Container) error {
	// A clone needs a running container to be compared with, and a name and a port beside those of the dead one.
	if o, found := s.tightestObstacle(); s.count() == 0 || (found && s.count()+len(dead) > o.most) {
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

// restart starts those of the dead that have the template's release.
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
	if isDormant(s.template) {
		return "Compose has not started " + s.template.PlainName() + ": run `docker compose up -d` again"
	}
	if s.count() == 0 && !s.proven[releaseOf(s.template)] {
		return neverRanWell(s.template)
	}
	if unproven := s.unproven(); unproven != "" {
		return unproven
	}
	return t.replacements.Wait(releaseOf(s.template))
}

// replicasDown warns of the containers that fill the count and do not run, since they can keep the others overloaded.
func (t *target) replicasDown(s *service) []targets.Note {
	down := slices.DeleteFunc(slices.Clone(s.members), func(c backend.Container) bool { return c.Up() || awaitsStart(c) })
	if len(down) == 0 {
		return nil
	}
	outlook := "a person seems to have left them so: start or remove them"
	if len(s.dead()) > 0 {
		outlook = "hpad replaces them"
		if wait := t.replacementWait(s); wait != "" {
			outlook = "their replacement waits: " + wait
		}
	}
	return []targets.Note{{Reason: "ReplicasDown", Warning: true, Message: fmt.Sprintf(
		"%d of the %d replicas do not run (%s is %s, with code %d), and %s",
		len(down), len(s.members), down[0].PlainName(), down[0].State.Status, down[0].State.ExitCode, outlook)}}
}
