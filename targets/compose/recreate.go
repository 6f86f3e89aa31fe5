package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/network"

	backend "hpad/internal/backend/docker"
	"hpad/internal/policy/composefile"
)

// recreateContainer creates, and does not start, the container that the last deploy would have created. It uses the
// saved template if no deploy can have outdated that, and runs Compose only as a last resort.
func (t *target) recreateContainer(ctx context.Context, a *absence) error {
	inputs, filesErr := composefile.ReadInputs(ctx, a.files)
	isCurrent := a.savedTemplate != nil && t.isSavedTemplateCurrent(ctx, a, inputs, filesErr)
	if isCurrent && t.canCopy(ctx, a.savedTemplate.Container) {
		return t.createFromSavedTemplate(ctx, a.savedTemplate)
	}
	if a.savedTemplate != nil && !isCurrent {
		// The template is deleted now, since a later prune would remove the evidence of the deploy that outdated it.
		if err := t.deleteSavedTemplate(ctx); err != nil {
			return err
		}
	}
	if filesErr != nil {
		return fmt.Errorf("the project's files cannot be read (%w)", filesErr)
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
		err = t.checkAgainstSavedTemplate(ctx, a.savedTemplate.Container, hashes[t.id.Service])
	} else {
		err = t.checkAgainstDeploy(ctx, a, inputs, compose, hashes)
	}
	if err != nil {
		return err
	}
	return compose.create(ctx, t.id.Service)
}

// isSavedTemplateCurrent reports whether the saved template still matches the service's last deploy.
func (t *target) isSavedTemplateCurrent(ctx context.Context, a *absence, inputs composefile.Inputs, filesErr error) bool {
	c := a.savedTemplate.Container
	if a.isPruned() {
		return !a.isDeployedSince(a.removal.At.Add(-sameCommandWindow))
	}
	// An `up` may have removed the container, and then whatever its files and its shell held is now the deployed version.
	if filesErr != nil || inputs.Edited.After(c.CreatedAt()) || a.isDeployedSince(c.CreatedAt()) || !t.hasImageOf(ctx, c) {
		return false
	}
	// A service that Compose did not recreate shows that its variables were the same.
	isUnchanged := func(service string) bool { return len(a.project.containersOf(service)) > 0 }
	return t.unknownVariable(inputs, isUnchanged) == ""
}

// unknownVariable names a variable that the service uses and whose deployed value is
// unknown: no env file sets it, and no other service confirms it.
func (t *target) unknownVariable(inputs composefile.Inputs, confirms func(service string) bool) string {
	for _, name := range inputs.Variables[t.id.Service] {
		isKnown := inputs.Known[name]
		for service, names := range inputs.Variables {
			isKnown = isKnown || (slices.Contains(names, name) && confirms(service))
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

func (t *target) createFromSavedTemplate(ctx context.Context, b *savedTemplate) error {
	s := &service{name: t.id.Service, template: b.Container, proven: map[release]bool{releaseOf(b.Container): b.Proven}}
	s.definition, _ = t.loadDefinition(ctx, b.Container) // the container's first start needs the files, and says so
	plan := clonePlan{target: t, service: s, template: b.Container, image: t.imageName(ctx, b.Container), files: b.Files, staysStopped: true}
	clone, err := plan.create(ctx, b.Container.Number())
	if err != nil {
		return err
	}
	if err := plan.prepare(ctx, clone); err != nil {
		return errors.Join(err, t.discard(ctx, clone.id))
	}
	return nil
}

// checkAgainstSavedTemplate returns an error unless Compose would create exactly the saved container.
func (t *target) checkAgainstSavedTemplate(ctx context.Context, c backend.Container, hash string) error {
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

	// If a service's hash still matches its containers, the deploy's shell overrode none of that service's variables.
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
	tagged, err := t.engine.Client.ImageInspect(ctx, name)
	if err != nil {
		return fmt.Errorf("the engine does not have its image: %w", err)
	}
	if tagged.Metadata.LastTagTime.After(deployed) && !t.wasDeployed(a, name, tagged) {
		return fmt.Errorf("the image %s is newer than the project's last deploy", name)
	}
	return nil
}

// wasDeployed reports whether a name is known to have meant its present image in the project before. The time of the last tag cannot tell,
// because the containerd image store gives that of the newest tag of the image, which may be one that hpad set to keep it.
func (t *target) wasDeployed(a *absence, name string, now image.InspectResponse) bool {
	runsIt := func(c backend.Container) bool { return c.Image == now.ID && c.Config.Image == name }
	return slices.Contains(now.RepoTags, t.keptTag()) || slices.ContainsFunc(a.project.containers, runsIt)
}
