package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"

	backend "hpad/internal/backend/docker"
	"hpad/internal/policy/composefile"
)

// createStandby creates, and does not start, the container that the last deploy would have made.
// It copies the blueprint if no deploy can have outdated that. Compose itself is the last resort.
func (t *target) createStandby(ctx context.Context, a *absence) error {
	inputs, unreadable := composefile.ReadInputs(ctx, a.files)
	isCurrent := a.blueprint != nil && t.isBlueprintCurrent(ctx, a, inputs, unreadable)
	if isCurrent && t.canCopy(ctx, a.blueprint.Container) {
		return t.copyBlueprint(ctx, a.blueprint)
	}
	if a.blueprint != nil && !isCurrent {
		// A later prune would hide the deploy that outdated it.
		if err := t.forgetBlueprint(ctx); err != nil {
			return err
		}
	}
	if unreadable != nil {
		return fmt.Errorf("the project's files cannot be read (%w)", unreadable)
	}
	compose, err := findCompose(ctx, t.engine.Client.DaemonHost(), a.files)
	if err != nil {
		return err
	}
	hashes, err := compose.hashes(ctx)
	if err != nil {
		return err
	}
	if isCurrent {
		err = t.checkAgainstBlueprint(ctx, a.blueprint.Container, hashes[t.id.Service])
	} else {
		err = t.checkAgainstDeploy(ctx, a, inputs, compose, hashes)
	}
	if err != nil {
		return err
	}
	return compose.create(ctx, t.id.Service)
}

// isBlueprintCurrent reports whether the service is still what its blueprint has.
func (t *target) isBlueprintCurrent(ctx context.Context, a *absence, inputs composefile.Inputs, unreadable error) bool {
	c := a.blueprint.Container
	if a.isPruned() {
		return !a.isDeployedSince(a.removal.At.Add(-sameCommand))
	}
	// An `up` may have removed the container, and so stands for whatever the files and its shell held.
	if unreadable != nil || inputs.Edited.After(c.CreatedAt()) || a.isDeployedSince(c.CreatedAt()) || !t.hasImageOf(ctx, c) {
		return false
	}
	// A service that Compose did not recreate shows that its variables were the same.
	isUnchanged := func(service string) bool { return len(a.project.containersOf(service)) > 0 }
	return t.unknownVariable(inputs, isUnchanged) == ""
}

// unknownVariable names one that the service uses, that no env file sets, and that no other service vouches for.
func (t *target) unknownVariable(inputs composefile.Inputs, vouches func(service string) bool) string {
	for _, name := range inputs.Variables[t.id.Service] {
		isKnown := inputs.Known[name]
		for service, names := range inputs.Variables {
			isKnown = isKnown || (slices.Contains(names, name) && vouches(service))
		}
		if !isKnown {
			return name
		}
	}
	return ""
}

// canCopy is false once a prune has taken a network of c, which only Compose can make again.
func (t *target) canCopy(ctx context.Context, c backend.Container) bool {
	for name := range c.NetworkSettings.Networks {
		if !container.NetworkMode(name).IsUserDefined() {
			continue
		}
		if _, err := t.engine.Client.NetworkInspect(ctx, name, network.InspectOptions{}); err != nil {
			return false
		}
	}
	return true
}

func (t *target) copyBlueprint(ctx context.Context, b *blueprint) error {
	s := &service{name: t.id.Service, template: b.Container, proven: map[release]bool{releaseOf(b.Container): b.Proven}}
	s.definition, _ = t.define(ctx, b.Container) // the container's first start needs the files, and says so
	plan := clonePlan{target: t, service: s, template: b.Container, image: t.imageName(ctx, b.Container), files: b.Files, isStandby: true}
	d, err := plan.create(ctx, b.Container.Number())
	if err != nil {
		return err
	}
	if err := plan.prepare(ctx, d); err != nil {
		return errors.Join(err, t.discard(ctx, d.id))
	}
	return nil
}

// checkAgainstBlueprint returns an error unless Compose would make the very container that the blueprint has.
func (t *target) checkAgainstBlueprint(ctx context.Context, c backend.Container, hash string) error {
	if hash != releaseOf(c).configHash || !t.hasImageOf(ctx, c) {
		return errors.New("one of its networks is gone, and its files or its image are not what was deployed")
	}
	return nil
}

// checkAgainstDeploy returns an error unless the files, the variables and the image are those of the project's last deploy.
func (t *target) checkAgainstDeploy(ctx context.Context, a *absence, inputs composefile.Inputs, compose composeCommand, hashes map[string]string) error {
	if len(a.project.containers) == 0 {
		return errors.New("no container shows what was last deployed")
	}
	if hashes[t.id.Service] == "" {
		return errors.New("it is in a profile that may be off")
	}
	deployed := a.project.lastDeployed().CreatedAt()
	if !a.isPruned() && a.removal.ReplicaAt.After(deployed) {
		deployed = a.removal.ReplicaAt
	}
	if inputs.Edited.After(deployed) {
		return errors.New("the project's files have been edited since its last deploy")
	}

	// A service that comes out as it was deployed shows that the shell changed none of its variables.
	matches := func(service string) bool {
		return slices.ContainsFunc(a.project.containersOf(service), func(c backend.Container) bool { return releaseOf(c).configHash == hashes[service] })
	}
	unknown := t.unknownVariable(inputs, matches)
	for _, c := range a.project.containers {
		for _, name := range inputs.Variables[serviceName(c)] {
			if !matches(serviceName(c)) && slices.Contains(inputs.Variables[t.id.Service], name) {
				unknown = cmp.Or(unknown, name)
			}
		}
	}
	if unknown != "" {
		return fmt.Errorf("it uses ${%s}, which the last deploy may have had from its shell", unknown)
	}

	name, err := compose.image(ctx, t.id)
	if err != nil {
		return err
	}
	image, err := t.engine.Client.ImageInspect(ctx, name)
	if err != nil {
		return fmt.Errorf("the engine does not have its image: %w", err)
	}
	if image.Metadata.LastTagTime.After(deployed) {
		return fmt.Errorf("the image %s is newer than the project's last deploy", name)
	}
	return nil
}
