package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"

	"hpad/internal/policy/composefile"
)

// Service is a Compose service that has containers, or a sleeper: a service that is known from its saved template.
type Service struct {
	ID ServiceID
	// Labels are those of its newest container, a running one if it has any.
	Labels Labels
	// ContainerID is that container's. A sleeper has none, and has the environment that its container had.
	ContainerID string
	Env         []string
	// Files locates the newest files of the project that supersede the files in those labels.
	Files composefile.Location
}

// Stray is a running container that neither Compose nor Swarm made.
type Stray struct {
	Name   string
	Labels Labels
}

// Services lists every service by name, and the strays that have a label or look like a part of a service.
func (b *Backend) Services(ctx context.Context, label string) (services []Service, strays []Stray, err error) {
	containers, err := b.Client.ContainerList(ctx, container.ListOptions{All: true})
	if err != nil {
		return nil, nil, err
	}
	idle := func(c container.Summary) int { return len(strings.TrimPrefix(c.State, container.StateRunning)) }
	slices.SortFunc(containers, func(a, b container.Summary) int {
		return cmp.Or(cmp.Compare(a.Labels[ProjectLabel], b.Labels[ProjectLabel]), cmp.Compare(a.Labels[ServiceLabel], b.Labels[ServiceLabel]),
			min(idle(a), 1)-min(idle(b), 1), cmp.Compare(b.Created, a.Created), cmp.Compare(a.ID, b.ID))
	})
	var own []deploySource
	byProject := map[string][]deploySource{}
	for _, c := range containers {
		_, labelled := c.Labels[label]
		isReplica := c.Labels[OneOffLabel] == "False"
		isLabelledStray := c.Labels[OneOffLabel] == "" && labelled
		if c.Labels[taskLabel] != "" || (!isReplica && !isLabelledStray) {
			continue
		}
		labels, err := b.classifyLabels(ctx, c.ImageID, c.Labels)
		if err != nil {
			return nil, nil, err
		}
		if isLabelledStray || labels.Impostor {
			if c.State == container.StateRunning {
				strays = append(strays, Stray{strings.TrimPrefix(strings.Join(c.Names, ","), "/"), labels})
			}
			continue
		}
		id := ServiceID{c.Labels[ProjectLabel], c.Labels[ServiceLabel]}
		deployed := b.deploySourceOf(c, labels.Own)
		byProject[id.Project] = append(byProject[id.Project], deployed)
		if len(services) == 0 || services[len(services)-1].ID != id {
			services = append(services, Service{ID: id, Labels: labels, ContainerID: c.ID})
			own = append(own, deployed)
		}
	}
	for i, service := range services {
		services[i].Files = newestFiles(own[i], byProject[service.ID.Project])
	}
	return services, strays, nil
}

// SavedTemplateLabel is on a volume, and holds the template of a service that may sleep, in case the service loses its last container.
const SavedTemplateLabel = "hpad.blueprint"

// Sleepers lists the services that have a saved template, ordered by name.
func (b *Backend) Sleepers(ctx context.Context) ([]Service, error) {
	listed, err := b.Client.VolumeList(ctx, volume.ListOptions{Filters: filters.NewArgs(filters.Arg("label", SavedTemplateLabel))})
	// A proxy in front of the engine may allow no call about volumes, and then no template was saved.
	if err != nil && !errdefs.IsPermissionDenied(err) && !errdefs.IsNotFound(err) {
		return nil, err
	}
	var sleepers []Service
	for _, v := range listed.Volumes {
		var saved struct{ Container Container }
		if json.Unmarshal([]byte(v.Labels[SavedTemplateLabel]), &saved) != nil || saved.Container.Config == nil {
			continue
		}
		config := saved.Container.Config
		id := ServiceID{config.Labels[ProjectLabel], config.Labels[ServiceLabel]}
		sleepers = append(sleepers, Service{ID: id, Labels: Labels{Own: config.Labels}, Env: config.Env, Files: b.FilesOf(config.Labels)})
	}
	slices.SortFunc(sleepers, func(a, b Service) int { return cmp.Compare(a.ID.String(), b.ID.String()) })
	return sleepers, nil
}
