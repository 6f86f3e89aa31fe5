package discovery

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/client"

	"hpad/internal/backend/docker"
	"hpad/internal/manifest"
	"hpad/internal/tree"
	"hpad/internal/workload"
)

// Asking an engine for its role runs programs on its host, and the role seldom changes.
const askRoleAfter = 15 * time.Second

type swarmFeed struct {
	engine *docker.Backend
	stacks []string
	// role is the engine's when it was last confirmed.
	role      swarm.NodeRole
	confirmed time.Time
}

// Swarm finds the policies of the services in the stacks, or of all services if none is named.
// On an engine that manages no swarm it finds none.
func Swarm(engine *docker.Backend, stacks []string) workload.Feed {
	return &swarmFeed{engine: engine, stacks: stacks}
}

func (*swarmFeed) Name() string { return "Swarm" }

func (f *swarmFeed) Run(ctx context.Context, publish func(workload.Listing)) {
	repeat(ctx, dockerPause, f.look, publish)
}

func (f *swarmFeed) look(ctx context.Context) workload.Listing {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	services, err := f.services(ctx)
	if err != nil {
		return workload.Listing{Err: err}
	}
	slices.SortFunc(services, func(a, b swarm.Service) int { return strings.Compare(a.Spec.Name, b.Spec.Name) })
	var listing workload.Listing
	if f.role == swarm.NodeRoleWorker {
		listing.Notes = []string{"this engine is a worker of its swarm, so the policies of Swarm services are not seen: only a manager's engine has them"}
	}
	for _, service := range services {
		if len(f.stacks) == 0 || slices.Contains(f.stacks, service.Spec.Labels[docker.StackLabel]) {
			addSwarmService(&listing, service.Spec)
		}
	}
	return listing
}

// services asks only a manager, since any other engine would log an error each time.
func (f *swarmFeed) services(ctx context.Context) ([]swarm.Service, error) {
	if time.Since(f.confirmed) >= askRoleAfter {
		role, err := f.engine.SwarmRole(ctx)
		if client.IsErrConnectionFailed(err) && f.role != swarm.NodeRoleManager {
			return nil, nil // the Compose feed reports that, and there may be no swarm to speak of
		} else if err != nil {
			return nil, err
		}
		f.role, f.confirmed = role, time.Now()
	}
	if f.role != swarm.NodeRoleManager {
		return nil, nil
	}
	services, err := f.engine.Client.ServiceList(ctx, swarm.ServiceListOptions{})
	if err == nil {
		f.confirmed = time.Now()
	}
	return services, err
}

func addSwarmService(listing *workload.Listing, spec swarm.ServiceSpec) {
	if text, ok := spec.Labels[manifest.SpecLabel]; ok {
		id, carrier := workload.ID{Kind: manifest.SwarmService, Name: spec.Name}, manifest.Carrier{Kind: manifest.SwarmService, Child: spec.Name}
		add(listing, id, manifest.ReadSpecText(tree.NewScalar(tree.Pos{File: "service " + spec.Name}, text), manifest.SpecLabel, carrier))
	} else if task := spec.TaskTemplate.ContainerSpec; task != nil && task.Labels[manifest.SpecLabel] != "" {
		listing.Notes = append(listing.Notes, fmt.Sprintf(
			"service %s has %s on its containers, where it is not read: move it to deploy.labels, or set it with --label", spec.Name, manifest.SpecLabel))
	}
}
