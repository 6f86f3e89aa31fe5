package docker

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
)

// Service is a Compose service that has containers.
type Service struct {
	ID ServiceID
	// Labels are those of its newest container, a running one if it has any.
	Labels map[string]string
}

// Services lists every service by name. Strays are the running containers outside Compose and Swarm that have a label.
func (b *Backend) Services(ctx context.Context, label string) (services []Service, strays []string, err error) {
	containers, err := b.Client.ContainerList(ctx, container.ListOptions{All: true})
	if err != nil {
		return nil, nil, err
	}
	idle := func(c container.Summary) int { return len(strings.TrimPrefix(c.State, container.StateRunning)) }
	slices.SortFunc(containers, func(a, b container.Summary) int {
		return cmp.Or(cmp.Compare(a.Labels[ProjectLabel], b.Labels[ProjectLabel]), cmp.Compare(a.Labels[ServiceLabel], b.Labels[ServiceLabel]),
			min(idle(a), 1)-min(idle(b), 1), cmp.Compare(b.Created, a.Created), cmp.Compare(a.ID, b.ID))
	})
	for _, c := range containers {
		id := ServiceID{c.Labels[ProjectLabel], c.Labels[ServiceLabel]}
		switch _, labelled := c.Labels[label]; {
		case c.Labels[taskLabel] != "":
		case c.Labels[OneOffLabel] == "" && labelled && idle(c) == 0:
			strays = append(strays, strings.TrimPrefix(strings.Join(c.Names, ","), "/"))
		case c.Labels[OneOffLabel] == "False" && (len(services) == 0 || services[len(services)-1].ID != id):
			services = append(services, Service{id, c.Labels})
		}
	}
	return services, strays, nil
}
