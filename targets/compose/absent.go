package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	backend "hpad/internal/backend/docker"
	"hpad/internal/policy/composefile"
	"hpad/targets"
)

// sameCommand is how far apart two steps of one Compose command are taken to be.
const sameCommand = time.Minute

// standbyPause is the time between two tries to give a service a container.
const standbyPause = 10 * time.Second

// absence is a service that may sleep, and has no container at all.
type absence struct {
	project project
	// steady are the containers that show whether the project is up.
	steady []backend.Container
	// blueprint is nil if the engine has none.
	blueprint *blueprint
	removal   backend.Removal
	hasMarker bool
	files     composefile.Location
	// isFileZero is set if the files give the service no replicas.
	isFileZero bool

	// isDismissed is set if a person took the service down, and busy while it is too early to tell.
	isDismissed bool
	busy        string
}

// observeAbsence returns notFound unless hpad has something to do about the service, or to say.
func (t *target) observeAbsence(ctx context.Context, notFound error) (targets.State, error) {
	a, err := t.lookAtAbsence(ctx)
	if err != nil {
		return targets.State{}, err
	}
	if a == nil {
		return targets.State{}, notFound
	}
	t.absence = a
	seen := targets.State{Version: "absent", Busy: a.busy, Disabled: a.busy}
	start := fmt.Sprintf("run `docker compose up -d --scale %s=1 %[1]s`", t.id.Service)
	switch {
	case a.busy != "":
	case a.isDismissed:
		seen.Disabled = "the service was stopped or taken down, and hpad does not start it: " + start
	case t.standbyErr != nil:
		seen.Disabled = fmt.Sprintf("the service has no container to wake from, and hpad makes none, since %v: %s", t.standbyErr, start)
		seen.Notes = []targets.Note{{Reason: "CannotWake", Warning: true, Message: seen.Disabled}}
	default:
		seen.Disabled = "the service has no container to wake from, until hpad has made one"
	}
	return seen, nil
}

// lookAtAbsence returns nil if the engine shows no trace of the service, and its project's files do not have it either.
func (t *target) lookAtAbsence(ctx context.Context) (*absence, error) {
	p, err := t.lookAtProject(ctx)
	if err != nil {
		return nil, err
	}
	sleepers, err := t.blueprints(ctx)
	if err != nil {
		return nil, err
	}
	a := &absence{project: p, steady: p.steadyContainers(t.id.Service, sleepers), blueprint: sleepers[t.id.Service]}
	switch {
	case len(p.containers) > 0:
		a.files = t.engine.FilesFor(ctx, p.lastDeployed().Config.Labels)
	case a.blueprint != nil:
		a.files = t.engine.FilesOf(a.blueprint.Container.Config.Labels)
	default:
		return nil, nil
	}
	if a.hasMarker, err = t.hasMarker(ctx); err != nil {
		return nil, err
	}
	definition, err := composefile.Load(ctx, a.files, t.id.Service, nil)
	if err != nil && a.blueprint == nil && !a.hasMarker {
		return nil, nil
	}
	a.isFileZero = err == nil && definition.Replicas.Err == nil && definition.Replicas.Value == 0
	if a.removal, err = t.engine.RemovalOf(ctx, t.id); err != nil {
		return nil, err
	}

	a.busy = cmp.Or(t.busy(&service{}), p.comingUp())
	if time.Since(a.removal.At) < upSettle && !a.isPruned() {
		a.busy = cmp.Or(a.busy, "someone has just removed the service's last container")
	}
	a.isDismissed = a.isProjectDown() || a.isTakenDown() || (p.hasLastedSince(t.dismissed()) && !a.isBroughtUp())
	return a, nil
}

// isPruned tells a prune from a Compose command that a prune followed. A prune takes the newest container first,
// which is the marker, while Compose takes the replica first.
func (a *absence) isPruned() bool {
	return a.removal.BeforePrune && a.removal.ReplicaAt.Equal(a.removal.At) && !a.hasMarker
}

// isDeployedSince reports whether Compose has made another service's container since then, and not along with the blueprint's.
func (a *absence) isDeployedSince(since time.Time) bool {
	return slices.ContainsFunc(a.project.containers, func(c backend.Container) bool {
		isLater := a.blueprint == nil || c.CreatedAt().Sub(a.blueprint.Container.CreatedAt()) > upSettle
		return !isClone(c) && !isDormant(c) && isLater && c.CreatedAt().After(since)
	})
}

// isProjectDown is true if no other service runs, unless the project never had one and a prune is known to have emptied it.
func (a *absence) isProjectDown() bool {
	switch {
	case slices.ContainsFunc(a.steady, func(c backend.Container) bool { return c.Up() || isDormant(c) }):
		return false
	case a.blueprint != nil:
		return !a.blueprint.Alone || (!a.isPruned() && !a.hasMarker)
	}
	return len(a.steady) > 0
}

// isTakenDown tells `docker compose down SERVICE` from a prune and from an `up` that scales the service to 0.
func (a *absence) isTakenDown() bool {
	if a.isPruned() || a.hasMarker || !a.project.hasLastedSince(a.removal.At) {
		return false
	}
	if a.blueprint != nil && takesMarker(a.blueprint.Container) && !a.removal.BeforePrune {
		return true
	}
	// With no marker to go by, an `up` shows only in the file's count, or in the other containers that it made.
	return !a.isFileZero && !a.isDeployedSince(a.removal.At.Add(-sameCommand))
}

// isBroughtUp reports whether an `up` removed the container, which ends an earlier stop. A `docker compose rm` does not.
func (a *absence) isBroughtUp() bool {
	return a.hasMarker && (a.isFileZero || slices.ContainsFunc(a.steady, func(c backend.Container) bool {
		return c.StartedAt().After(a.removal.At) && c.StartedAt().Sub(a.removal.At) < sameCommand
	}))
}

// hasLastedSince is false for the zero time, and for a project that has been taken down and brought up again since.
func (p project) hasLastedSince(when time.Time) bool {
	return !when.IsZero() && slices.ContainsFunc(p.containers, func(c backend.Container) bool { return c.CreatedAt().Before(when) || isReplacement(c) })
}

// lastDeployed returns the newest container, of those that Compose made if there are any.
func (p project) lastDeployed() backend.Container {
	return slices.MaxFunc(p.containers, func(a, b backend.Container) int {
		return cmp.Or(rank(isClone(b))-rank(isClone(a)), a.CreatedAt().Compare(b.CreatedAt()))
	})
}

// tendAbsence gives the service a container to wake from, or lets go of it.
func (t *target) tendAbsence(ctx context.Context, a *absence) {
	switch {
	case a.busy != "":
	case a.isDismissed:
		t.standbyErr = nil
		t.blueprintErr = errors.Join(t.dismiss(ctx), t.forgetMarker(ctx))
	// The cause may be anything that a person can change, so each try comes after the same short time.
	case t.standbyErr == nil || time.Since(t.standbyTried) > standbyPause:
		t.standbyErr = t.createStandby(ctx, a)
		t.standbyTried = time.Now()
		t.listener.Wake()
	}
}
