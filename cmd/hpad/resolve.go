package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hpad/internal/backend/nomad"
	"hpad/internal/backend/plugin"
	"hpad/internal/config"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/targets"
)

func (d *drivers) Resolve(ctx context.Context, hpa manifest.HPA) (driver.ID, error) {
	switch ref := hpa.Spec.ScaleTargetRef; {
	case ref.Kind == manifest.NomadGroup:
		return d.resolveGroup(ctx, hpa.Metadata.Namespace, ref.Name)
	case ref.Kind == manifest.Process && d.settings.HA:
		return driver.ID{}, errors.New(config.NoProcessWithHA)
	case slices.Contains(manifest.OwnKinds, ref.Kind):
		return driver.ID{Kind: ref.Kind, Name: ref.Name}, nil
	case slices.Contains(manifest.ClusterKinds, ref.Kind):
		id, err := d.resolveClusterKind(ctx, hpa.Metadata.Namespace, ref.Name)
		if err != nil {
			return driver.ID{}, fmt.Errorf("%s: %w", ref, err)
		}
		return id, nil
	default:
		// Kinds that differ only in case have one plugin, and so one target.
		kind := strings.ToLower(ref.Kind)
		return driver.ID{Kind: kind, Namespace: hpa.Key().Namespace, Name: ref.Name}, findTargetPlugin(d.settings, ref.Kind)
	}
}

func findTargetPlugin(settings config.Config, kind string) error {
	if _, err := plugin.Find(settings.PluginDir, plugin.TargetPrefix, kind); err != nil {
		return fmt.Errorf("no driver scales the kind %q: hpad's own are %s, and %w", kind, strings.Join(manifest.OwnKinds, ", "), err)
	}
	return nil
}

// resolveClusterKind never guesses: with one backend out of reach, the other's workload may be a namesake.
func (d *drivers) resolveClusterKind(ctx context.Context, namespace, name string) (driver.ID, error) {
	inNomad, inCompose := d.settings.HasNomad(), d.settings.HasDocker()
	if kind := d.settings.DefaultTarget.Kind(); kind != "" {
		inNomad, inCompose = kind == manifest.NomadGroup, kind == manifest.ComposeService
	}
	switch {
	case !inNomad && !inCompose:
		return driver.ID{}, errors.New("say where to look for it, with --default-target nomad or compose, or by setting NOMAD_ADDR or DOCKER_HOST")
	case !inCompose:
		return d.resolveGroup(ctx, namespace, name)
	case !inNomad:
		return d.resolveService(ctx, namespace, name)
	}

	group, groupErr := d.resolveGroup(ctx, namespace, name)
	service, serviceErr := d.resolveService(ctx, namespace, name)
	switch {
	case groupErr == nil && errors.Is(serviceErr, targets.ErrNotFound):
		return group, nil
	case serviceErr == nil && errors.Is(groupErr, targets.ErrNotFound):
		return service, nil
	}
	say := func(id driver.ID, err error) string {
		if err != nil {
			return err.Error()
		}
		return "there is " + id.String()
	}
	return driver.ID{}, fmt.Errorf("in Nomad, %s; in Docker, %s; --default-target chooses one of them", say(group, groupErr), say(service, serviceErr))
}

func (d *drivers) resolveGroup(ctx context.Context, namespace, name string) (driver.ID, error) {
	cluster, err := d.nomad()
	if err != nil {
		return driver.ID{}, err
	}
	id := driver.ID{Kind: manifest.NomadGroup, Namespace: cmp.Or(namespace, cluster.DefaultNamespace()), Name: name}
	if _, group := manifest.SplitName(name); group != "" {
		return id, nil
	}
	job, err := cluster.Spec(ctx, nomad.JobID{Namespace: id.Namespace, Name: name})
	if err != nil {
		return driver.ID{}, err
	}
	if len(job.Groups) != 1 {
		return driver.ID{}, fmt.Errorf("job %q has the groups %q: name one, as NomadGroup %s/GROUP", name, job.GroupNames(), name)
	}
	id.Name += "/" + job.Groups[0].Name
	return id, nil
}

func (d *drivers) resolveService(ctx context.Context, namespace, name string) (driver.ID, error) {
	engine, err := d.docker()
	if err != nil {
		return driver.ID{}, err
	}
	services, _, err := engine.Services(ctx, manifest.SpecLabel)
	if err != nil {
		return driver.ID{}, err
	}
	anyProject := namespace == "" || namespace == manifest.DefaultNamespace
	var found []string
	for _, service := range services {
		if service.ID.Service == name && (anyProject || service.ID.Project == namespace) {
			found = append(found, service.ID.String())
		}
	}
	switch {
	case len(found) == 1:
		return driver.ID{Kind: manifest.ComposeService, Name: found[0]}, nil
	case len(found) > 1:
		return driver.ID{}, fmt.Errorf("the services %q all have that name: set metadata.namespace to the project", found)
	case anyProject:
		return driver.ID{}, fmt.Errorf("service %q in any project: %w", name, targets.ErrNotFound)
	}
	return driver.ID{}, fmt.Errorf("service %q in project %q, which metadata.namespace names: %w", name, namespace, targets.ErrNotFound)
}
