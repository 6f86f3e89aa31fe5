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

// `docker compose up` lists a project's containers twice: before it recreates them, and before it starts them and
// waits. It fails if a listed container is removed, or exits during the wait. It takes no lock and announces
// nothing, so this file infers from the containers whether an `up` may be running.

const (
	// composeStepGap covers the gap between two steps of Compose, which polls twice a second.
	composeStepGap = 3 * time.Second
	// composeWaitTimeout is the longest that hpad expects Compose to wait for one container.
	composeWaitTimeout = 15 * time.Minute
)

// project is the containers of all of a project's services, at one moment.
type project struct {
	engine     *backend.Backend
	containers []backend.Container
}

func (t *target) inspectProject(ctx context.Context) (project, error) {
	containers, err := t.engine.ProjectContainers(ctx, t.id.Project)
	return project{t.engine, containers}, err
}

func serviceName(c backend.Container) string { return c.Config.Labels[backend.ServiceLabel] }

func isClone(c backend.Container) bool { return c.Config.Labels[backend.CloneLabel] != "" }

func (p project) containersOf(service string) []backend.Container {
	return slices.DeleteFunc(slices.Clone(p.containers), func(c backend.Container) bool { return serviceName(c) != service })
}

// recreateInProgress says why Compose seems to be working through its first list, which would lack a new clone. It returns "" otherwise.
func (p project) recreateInProgress() string {
	for _, c := range p.containers {
		age := time.Since(c.CreatedAt())
		switch {
		case temporaryName.MatchString(c.PlainName()) && age < siblingStopTimeout+c.Grace():
			return "Compose is recreating " + finalName(c)
		case c.State.Status == container.StateCreated && !isClone(c) && age < composeStepGap:
			return "Compose has just created " + c.PlainName()
		}
	}
	return ""
}

// upInProgress says why `docker compose up` may be running, and returns "" otherwise. hpad must not stop or remove a container meanwhile.
func (p project) upInProgress() string {
	if recreateInProgress := p.recreateInProgress(); recreateInProgress != "" {
		return recreateInProgress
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
		if ran < composeStepGap || (isStarting && ran < composeWaitTimeout) || time.Since(c.TurnedHealthyAt()) < composeStepGap {
			return "`docker compose up` may be waiting for " + c.PlainName() + ", which has just been started"
		}
	}
	return ""
}

// isStartedByHand reports whether a container runs that neither hpad nor its restart policy started.
func (p project) isStartedByHand(c backend.Container) bool {
	isFirstRunOfClone := isClone(c) && c.FinishedAt().IsZero()
	return c.State.Running && c.RestartCount == 0 && !isFirstRunOfClone && !p.engine.RunOf(c.ID).IsOwnStart(c)
}

// awaitedJob names a container that must end before Compose starts c, if that container still runs or has only just ended.
func (p project) awaitedJob(c backend.Container) string {
	for _, d := range dependenciesOf(c.Config.Labels) {
		if !d.isJob() {
			continue
		}
		for _, job := range p.containersOf(d.service) {
			if (job.State.Running && time.Since(job.StartedAt()) < composeWaitTimeout) || time.Since(job.FinishedAt()) < composeStepGap {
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

// reliesOn reports whether `docker compose up` has counted c as a replica while hpad was stopping it. Compose
// keeps the lowest numbers, and does not start a container that it found running.
func (p project) reliesOn(c backend.Container, then afterStop) bool {
	others := slices.DeleteFunc(p.containersOf(serviceName(c)), func(other backend.Container) bool { return other.ID == c.ID })
	isOutdated := slices.ContainsFunc(others, func(other backend.Container) bool { return releaseOf(other) != releaseOf(c) })
	isLastOne := len(others) == 0 && then == removeAfterStop
	return isLastOne || (!isOutdated && p.upInProgress() != "")
}

// stoppedDependency says which of the services that c depends on is stopped, and returns "" if none is. It
// ignores a dependency with no container, which may be optional or in an inactive profile.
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
