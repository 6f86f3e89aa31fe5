package compose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
	"hpad/internal/policy/composefile"
	"hpad/scaler"
	"hpad/targets"
)

// MaySleep reports whether a policy allows a count of 0, at any time.
func MaySleep(policy scaler.Policy) bool {
	return policy.MinReplicas == 0 || slices.ContainsFunc(policy.Schedules, func(s scaler.Schedule) bool {
		return s.MinReplicas != nil && *s.MinReplicas == 0
	})
}

// isDormant finds a container that was created and never started, as by `docker compose up --no-start`.
func isDormant(c backend.Container) bool {
	return c.State.Status == container.StateCreated && c.State.Error == "" && !isClone(c)
}

// steadyContainers returns those of the services that run for as long as the project is up: no job, and no sleeper.
func (p project) steadyContainers(service string, sleepers map[string]*blueprint) []backend.Container {
	jobs := map[string]bool{}
	for _, c := range p.containers {
		for _, d := range dependenciesOf(c.Config.Labels) {
			jobs[d.service] = jobs[d.service] || d.isJob()
		}
	}
	return slices.DeleteFunc(slices.Clone(p.containers), func(c backend.Container) bool {
		name := serviceName(c)
		return name == service || jobs[name] || sleepers[name] != nil
	})
}

// wasStopped reports whether none of the containers runs, and one has ended since the given time.
// The engine keeps no trace of a stop that finds a container stopped, so a sleeper has to go by the other services.
func wasStopped(containers []backend.Container, since time.Time) bool {
	return !slices.ContainsFunc(containers, backend.Container.Up) &&
		slices.ContainsFunc(containers, func(c backend.Container) bool { return c.FinishedAt().After(since) })
}

// observeAsleep adds what keeps a service at zero from waking.
func (t *target) observeAsleep(ctx context.Context, s *service, seen *targets.State) error {
	if len(s.dormant) > 0 {
		seen.Zero = scaler.ZeroByDeploy
	}
	p, err := t.lookAtProject(ctx)
	if err != nil {
		return err
	}
	sleepers, err := t.blueprints(ctx)
	if err != nil {
		return err
	}
	// Compose is about to start the container. The count of 0 is a moment of a deploy.
	if comingUp := p.comingUp(); comingUp != "" && len(s.dormant) > 0 {
		seen.Busy = cmp.Or(seen.Busy, comingUp)
		seen.Disabled = seen.Busy
		return nil
	}
	if wasStopped(p.steadyContainers(s.name, sleepers), cmp.Or(s.template.StartedAt(), s.template.CreatedAt())) {
		seen.Disabled = cmp.Or(seen.Disabled, "the project's other services are stopped, so hpad does not wake this one")
	}
	if stopped := p.stoppedDependency(s.template); stopped != "" {
		seen.Disabled = cmp.Or(seen.Disabled, stopped+", so hpad does not wake it")
	}
	return nil
}

// checkDormant returns an error if the template lacks something that Compose gives a container only as it starts it.
func (t *target) checkDormant(ctx context.Context, s *service) error {
	c := s.template
	if !isDormant(c) {
		return nil
	}
	hold := func(cause any) error {
		return fmt.Errorf("%w: %s has never run, and %v: start it once with `docker compose up -d --scale %s=1 %[4]s`", targets.ErrBusy, c.PlainName(), cause, s.name)
	}
	if err := s.mayDiffer(); err != nil {
		return hold(err)
	}
	for _, file := range s.definition.InjectedFiles.Value {
		if isMounted(c, file) {
			continue
		}
		if _, err := t.engine.Client.ContainerStatPath(ctx, c.ID, file); err != nil {
			return hold("Compose has yet to copy " + file + " into it")
		}
	}
	inputs, _ := composefile.ReadInputs(ctx, t.engine.FilesFor(ctx, c.Config.Labels)) // mayDiffer has judged unreadable files
	if inputs.HasPreStart[s.name] && !s.proven[releaseOf(c)] {
		return hold("only Compose can run its pre_start hooks")
	}
	return nil
}

// tendSleeper keeps what a service needs to wake with no container, unless a person has stopped it.
func (t *target) tendSleeper(ctx context.Context, s *service) {
	switch {
	case !t.MaySleep, s.forbidden() != "", t.busy(s) != "":
	// Compose has yet to copy its configs and secrets into a container that has never run.
	case len(s.dormant) > 0 && t.checkDormant(ctx, s) != nil:
		t.blueprintErr = t.forgetBlueprint(ctx)
	case s.disabled() == "":
		t.storeDismissal(ctx, time.Time{})
		t.blueprintErr = t.keepBlueprint(ctx, s)
	case !s.hasCrashed() && !s.hasFailedToStart() && len(s.retiring) == 0:
		t.blueprintErr = t.dismiss(ctx)
	}
}

func (t *target) blueprintNotes() []targets.Note {
	if t.blueprintErr == nil {
		return nil
	}
	return []targets.Note{{Reason: "NoBlueprint", Warning: true, Message: fmt.Sprintf("the service may not wake once its stopped container is pruned: %v", t.blueprintErr)}}
}
