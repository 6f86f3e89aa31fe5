package compose

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/api/types/volume"

	backend "hpad/internal/backend/docker"
)

// A service that may sleep has two things of ours in the engine, for the day that it has no container:
// a blueprint to make one from, and a marker that tells `docker compose down SERVICE` from `up --scale SERVICE=0`.

const (
	// blueprintProjectLabel is on the volume, beside the label that has the blueprint. A prune spares named volumes,
	// and only those who may inspect the container's secrets anyway can read a volume's labels.
	blueprintProjectLabel = "hpad.blueprint.project"
	// maxBlueprintFiles keeps a listing of the engine's volumes small.
	maxBlueprintFiles = 256 << 10

	// Compose passes over a container with this label, except that `down` removes it along with its service.
	hookLabel, hookKind = "com.docker.compose.hook", "pre_start"
	// firstSweepingCompose is the first release whose `down` does that.
	firstSweepingCompose = "5.5.1"
	composeVersionLabel  = "com.docker.compose.version"
)

// blueprint is a container of a service as it was, with all that a copy of it needs.
type blueprint struct {
	Container backend.Container
	// Files is a tar archive of the configs and secrets that Compose copied into it.
	Files  []byte
	Proven bool
	// Alone is set if the project had no service that keeps running.
	Alone bool
}

func (t *target) blueprintName() string { return "hpad." + t.id.Project + "." + t.id.Service }
func (t *target) markerName() string    { return t.blueprintName() + ".marker" }

// blueprints returns those of the project, by service.
func (t *target) blueprints(ctx context.Context) (map[string]*blueprint, error) {
	listed, err := t.engine.Client.VolumeList(ctx, volume.ListOptions{Filters: filters.NewArgs(filters.Arg("label", blueprintProjectLabel+"="+t.id.Project))})
	// A proxy in front of the engine may allow no call about volumes. Saving a blueprint reports that.
	if err != nil && !errdefs.IsPermissionDenied(err) {
		return nil, err
	}
	byService := map[string]*blueprint{}
	for _, v := range listed.Volumes {
		var b blueprint
		if json.Unmarshal([]byte(v.Labels[backend.BlueprintLabel]), &b) == nil && b.Container.Config != nil && b.Container.ContainerJSONBase != nil {
			byService[serviceName(b.Container)] = &b
		}
	}
	return byService, nil
}

// keepBlueprint brings the blueprint and the marker up to date with the service's template.
func (t *target) keepBlueprint(ctx context.Context, s *service) error {
	blueprints, err := t.blueprints(ctx)
	if err != nil {
		return err
	}
	proven := s.proven[releaseOf(s.template)]
	if old := blueprints[s.name]; old == nil || releaseOf(old.Container) != releaseOf(s.template) || (proven && !old.Proven) {
		if err := t.forgetBlueprint(ctx); err != nil {
			return err
		}
		if err := t.saveBlueprint(ctx, s, blueprints); err != nil {
			return err
		}
	}
	template, err := t.withUsableImage(ctx, s.template)
	if err != nil {
		return err
	}
	return t.keepMarker(ctx, template)
}

func (t *target) saveBlueprint(ctx context.Context, s *service, sleepers map[string]*blueprint) error {
	plan, err := t.planClones(ctx, s)
	if err != nil {
		return err
	}
	if len(plan.files) > maxBlueprintFiles {
		return fmt.Errorf("its inline configs and secrets are larger than %d KiB", maxBlueprintFiles>>10)
	}
	p, err := t.lookAtProject(ctx)
	if err != nil {
		return err
	}
	text, err := json.Marshal(blueprint{
		Container: plan.template, Files: plan.files, Proven: s.proven[releaseOf(s.template)],
		Alone: !slices.ContainsFunc(p.steadyContainers(s.name, sleepers), backend.Container.Up),
	})
	if err != nil {
		return err
	}
	_, err = t.engine.Client.VolumeCreate(ctx, volume.CreateOptions{
		Name: t.blueprintName(), Labels: map[string]string{backend.BlueprintLabel: string(text), blueprintProjectLabel: t.id.Project},
	})
	return err
}

func (t *target) forgetBlueprint(ctx context.Context) error {
	return ignoreNotFound(t.engine.Client.VolumeRemove(ctx, t.blueprintName(), false))
}

// takesMarker reports whether the Compose that made c would remove a marker on `down`.
func takesMarker(c backend.Container) bool {
	// Some packages of Compose leave its version empty.
	version := strings.TrimPrefix(c.Config.Labels[composeVersionLabel], "v")
	return version == "" || versions.GreaterThanOrEqualTo(version, firstSweepingCompose)
}

// keepMarker creates a container that is never started. It has the image of c, so that it keeps no older one from being pruned.
// It is newer than c, which isPruned relies on.
func (t *target) keepMarker(ctx context.Context, c backend.Container) error {
	marker, err := t.engine.Inspect(ctx, t.markerName())
	if err == nil && marker.Image == c.Image && marker.CreatedAt().After(c.CreatedAt()) && takesMarker(c) {
		return nil
	}
	if err == nil {
		err = t.forgetMarker(ctx)
	}
	if err = ignoreNotFound(err); err != nil || !takesMarker(c) {
		return err
	}
	_, err = t.engine.Client.ContainerCreate(ctx, &container.Config{
		Image: c.Image, Entrypoint: []string{"hpad-marker"},
		Labels: map[string]string{backend.ProjectLabel: t.id.Project, backend.ServiceLabel: t.id.Service, hookLabel: hookKind},
	}, &container.HostConfig{NetworkMode: network.NetworkNone}, nil, nil, t.markerName())
	return err
}

func (t *target) hasMarker(ctx context.Context) (bool, error) {
	_, err := t.engine.Inspect(ctx, t.markerName())
	return err == nil, ignoreNotFound(err)
}

func (t *target) forgetMarker(ctx context.Context) error {
	return ignoreNotFound(t.engine.Client.ContainerRemove(ctx, t.markerName(), container.RemoveOptions{RemoveVolumes: true}))
}

// dismiss records that a person stopped the service, so that it stays down even once its containers are gone.
func (t *target) dismiss(ctx context.Context) error {
	if t.dismissed().IsZero() {
		t.storeDismissal(ctx, time.Now())
	}
	return t.forgetBlueprint(ctx)
}

func ignoreNotFound(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
