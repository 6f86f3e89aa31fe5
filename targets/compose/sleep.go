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

// isUnstarted reports whether Compose created the container and never started it, as `docker compose up --no-start` does.
func isUnstarted(c backend.Container) bool {
	return c.State.Status == container.StateCreated && c.State.Error == "" && !isClone(c)
}

// alwaysOnContainers returns the containers of the other services that run whenever the
// project is up. That excludes jobs, and services that may sleep.
func (p project) alwaysOnContainers(service string, sleepers map[string]*savedTemplate) []backend.Container {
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

// wasStopped reports whether none of the containers runs, and one has ended since the given time. A stop leaves no trace on a
// container that is already stopped, so hpad detects a stop of a sleeping service from the other services.
func wasStopped(containers []backend.Container, since time.Time) bool {
	return !slices.ContainsFunc(containers, backend.Container.Up) &&
		slices.ContainsFunc(containers, func(c backend.Container) bool { return c.FinishedAt().After(since) })
}

// observeAsleep adds what keeps a service at zero from waking.
func (t *target) observeAsleep(ctx context.Context, s *service, seen *targets.State) error {
	if len(s.unstarted) > 0 {
		seen.Zero = scaler.ZeroByDeploy
	}
	p, err := t.inspectProject(ctx)
	if err != nil {
		return err
	}
	sleepers, err := t.savedTemplates(ctx)
	if err != nil {
		return err
	}
	// Compose is about to start the container, so the count is 0 only for a moment of a deploy.
	if upInProgress := p.upInProgress(); upInProgress != "" && len(s.unstarted) > 0 {
		seen.Busy = cmp.Or(seen.Busy, upInProgress)
		seen.Disabled = seen.Busy
		return nil
	}
	if wasStopped(p.alwaysOnContainers(s.name, sleepers), cmp.Or(s.template.StartedAt(), s.template.CreatedAt())) {
		seen.Disabled = cmp.Or(seen.Disabled, "the project's other services are stopped, so hpad does not wake this one")
	}
	if stopped := p.stoppedDependency(s.template); stopped != "" {
		seen.Disabled = cmp.Or(seen.Disabled, stopped+", so hpad does not wake it")
	}
	return nil
}

// checkUnstarted returns an error if the template lacks something that Compose gives a container only as it starts it.
func (t *target) checkUnstarted(ctx context.Context, s *service) error {
	c := s.template
	if !isUnstarted(c) {
		return nil
	}
	hold := func(cause any) error {
		return fmt.Errorf("%w: %s has never run, and %v: start it once with `docker compose up -d --scale %s=1 %[4]s`", targets.ErrBusy, c.PlainName(), cause, s.name)
	}
	if err := s.cloneMismatch(); err != nil {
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
	inputs, _ := composefile.ReadInputs(ctx, t.engine.FilesFor(ctx, c.Config.Labels)) // cloneMismatch has already dealt with unreadable files
	if inputs.HasPreStart[s.name] && !s.proven[releaseOf(c)] {
		return hold("only Compose can run its pre_start hooks")
	}
	return nil
}

// maintainSavedTemplate keeps what a service needs to wake without a container, unless a person has stopped the service.
func (t *target) maintainSavedTemplate(ctx context.Context, s *service) {
	switch {
	case !t.MaySleep, s.forbidden() != "", t.busy(s) != "":
	// Compose has yet to copy its configs and secrets into a container that has never run.
	case len(s.unstarted) > 0 && t.checkUnstarted(ctx, s) != nil:
		t.savedTemplateErr = t.deleteSavedTemplate(ctx)
	case s.disabled() == "":
		t.saveUserStop(ctx, time.Time{})
		t.savedTemplateErr = t.updateSavedTemplate(ctx, s)
	case !s.hasCrashed() && !s.hasFailedToStart() && len(s.retiring) == 0:
		t.savedTemplateErr = t.recordUserStop(ctx)
	}
}

func (t *target) savedTemplateNotes() []targets.Note {
	if t.savedTemplateErr == nil {
		return nil
	}
	return []targets.Note{{Reason: "NoBlueprint", Warning: true, Message: fmt.Sprintf("the service may not wake once its stopped container is pruned: %v", t.savedTemplateErr)}}
}
