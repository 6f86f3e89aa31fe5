package compose

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
)

// `docker compose up` lists a project's containers twice: before it replaces them, and before it starts them and waits.
// It fails if one that it listed is removed, or exits while it waits. It takes no lock and announces nothing,
// so this file tells from the containers whether one may be under way.

const (
	// upSettle covers the gap between two steps of Compose, which polls twice a second.
	upSettle = 3 * time.Second
	// waitPatience is the longest that Compose is taken to wait for one container.
	waitPatience = 15 * time.Minute
)

// project is the containers of all of a project's services, at one moment.
type project struct {
	engine     *backend.Backend
	containers []backend.Container
}

func (t *target) lookAtProject(ctx context.Context) (project, error) {
	containers, err := t.engine.ProjectContainers(ctx, t.id.Project)
	return project{t.engine, containers}, err
}

func serviceName(c backend.Container) string { return c.Config.Labels[backend.ServiceLabel] }

func isClone(c backend.Container) bool { return c.Config.Labels[backend.CloneLabel] != "" }

func (p project) containersOf(service string) []backend.Container {
	return slices.DeleteFunc(slices.Clone(p.containers), func(c backend.Container) bool { return serviceName(c) != service })
}

// replacing says why Compose seems to be working through its first list, which a new clone would be missing from.
func (p project) replacing() string {
	for _, c := range p.containers {
		age := time.Since(c.CreatedAt())
		switch {
		case temporaryName.MatchString(c.PlainName()) && age < siblingPatience+c.Grace():
			return "Compose is recreating " + finalName(c)
		case c.State.Status == container.StateCreated && !isClone(c) && age < upSettle:
			return "Compose has just created " + c.PlainName()
		}
	}
	return ""
}

// comingUp says why `docker compose up` may be under way. No container may stop or go meanwhile.
func (p project) comingUp() string {
	if replacing := p.replacing(); replacing != "" {
		return replacing
	}
	for _, c := range p.containers {
		if job := p.awaitedJob(c); job != "" {
			return fmt.Sprintf("`docker compose up` may be waiting for %s to end", job)
		}
		if !p.isStartedByHand(c) {
			continue
		}
		ran := time.Since(c.StartedAt())
		isStarting := hasHealthCheck(c) && c.State.Health.Status == container.Starting
		if ran < upSettle || (isStarting && ran < waitPatience) || time.Since(c.TurnedHealthyAt()) < upSettle {
			return "`docker compose up` may be waiting for " + c.PlainName() + ", which has just been started"
		}
	}
	return ""
}

// isStartedByHand is true for a running container that neither we nor its restart policy started.
func (p project) isStartedByHand(c backend.Container) bool {
	isFirstRunOfClone := isClone(c) && c.FinishedAt().IsZero()
	return c.State.Running && c.RestartCount == 0 && !isFirstRunOfClone && !p.engine.RunOf(c.ID).IsOwnStart(c)
}

// awaitedJob names a container that has to end before Compose starts c, and has not or has only just.
func (p project) awaitedJob(c backend.Container) string {
	for _, d := range dependenciesOf(c.Config.Labels) {
		if !d.isJob() {
			continue
		}
		for _, job := range p.containersOf(d.service) {
			if (job.State.Running && time.Since(job.StartedAt()) < waitPatience) || time.Since(job.FinishedAt()) < upSettle {
				return job.PlainName()
			}
		}
	}
	return ""
}

// dependency is one entry of a service's depends_on.
type dependency struct{ service, condition string }

func (d dependency) isJob() bool { return d.condition == types.ServiceConditionCompletedSuccessfully }

// dependenciesOf reads a label such as "db:service_healthy:false,cache:service_started:true".
func dependenciesOf(labels map[string]string) (dependencies []dependency) {
	for entry := range strings.SplitSeq(labels[backend.DependsOnLabel], ",") {
		service, rest, _ := strings.Cut(entry, ":")
		condition, _, _ := strings.Cut(rest, ":")
		if service != "" {
			dependencies = append(dependencies, dependency{service, condition})
		}
	}
	return dependencies
}

// reliesOn reports whether `docker compose up` has taken c, which we were stopping, for one of the service's replicas.
// Compose keeps the lowest numbers, and does not start a container that it found running.
func (p project) reliesOn(c backend.Container, then afterStop) bool {
	others := slices.DeleteFunc(p.containersOf(serviceName(c)), func(other backend.Container) bool { return other.ID == c.ID })
	isOutdated := slices.ContainsFunc(others, func(other backend.Container) bool { return releaseOf(other) != releaseOf(c) })
	isLastOne := len(others) == 0 && then == removeAfterStop
	return isLastOne || (!isOutdated && p.comingUp() != "")
}

// stoppedDependency says which of the services that c depends on is stopped, and is "" if none is.
// One that has no container is not waited for: it may be optional, or in a profile that is off.
func (p project) stoppedDependency(c backend.Container) string {
	for _, d := range dependenciesOf(c.Config.Labels) {
		containers := p.containersOf(d.service)
		isThere := func(other backend.Container) bool {
			if d.isJob() {
				return other.State.Status == container.StateExited && other.State.ExitCode == 0
			}
			return other.Up()
		}
		if len(containers) > 0 && !slices.ContainsFunc(containers, isThere) {
			return fmt.Sprintf("the service depends on %s, which is stopped", d.service)
		}
	}
	return ""
}
