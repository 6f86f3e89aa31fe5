package discovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/client"

	"hpad/internal/backend/docker"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/internal/tree"
)

// Asking an engine for its role runs programs on its host, and the role seldom changes.
const roleTTL = 15 * time.Second

type swarmFeed struct {
	reminder
	engine *docker.Backend
	stacks []string
	// role is the engine's role in its swarm, as of confirmed.
	role      swarm.NodeRole
	confirmed time.Time
	// hadPolicies is set if the last list of services had any.
	hadPolicies bool
}

// Swarm finds the policies of the services in the stacks, or of all services if none is named.
// On an engine that manages no swarm it finds none.
func Swarm(engine *docker.Backend, stacks []string) driver.Feed {
	return &swarmFeed{reminder: reminder{kind: manifest.SwarmService}, engine: engine, stacks: stacks}
}

func (*swarmFeed) Name() string { return "Swarm" }

func (f *swarmFeed) Run(ctx context.Context, publish func(driver.Listing)) {
	driver.Poll(ctx, pollInterval, f.list, publish)
}

func (f *swarmFeed) list(ctx context.Context) driver.Listing {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	services, err := f.services(ctx)
	if err != nil {
		return driver.Listing{Err: err}
	}
	slices.SortFunc(services, func(a, b swarm.Service) int { return strings.Compare(a.Spec.Name, b.Spec.Name) })
	var listing driver.Listing
	if f.role == swarm.NodeRoleWorker {
		listing.Notes = []string{"this engine is a worker of its swarm, so the policies of Swarm services are not seen: only a manager's engine has them"}
	}
	for _, service := range services {
		if len(f.stacks) == 0 || slices.Contains(f.stacks, service.Spec.Labels[docker.StackLabel]) {
			addSwarmService(&listing, service.Spec)
		}
	}
	f.hadPolicies = len(listing.Entries) > 0
	return listing
}

// services asks only a manager, since any other engine would log an error each time.
func (f *swarmFeed) services(ctx context.Context) ([]swarm.Service, error) {
	expectsPolicies := f.hadPolicies || f.remembers(f.covers)
	if time.Since(f.confirmed) >= roleTTL {
		role, err := f.engine.SwarmRole(ctx)
		if client.IsErrConnectionFailed(err) && !expectsPolicies {
			return nil, nil // the Compose feed reports that, and there may be no swarm to speak of
		} else if err != nil {
			return nil, err
		}
		// An engine that is shutting down leaves its swarm before it stops answering, so the feed asks it once more.
		hasJustLeft := role == "" && f.role != ""
		f.role = role
		if hasJustLeft && expectsPolicies {
			return nil, errors.New("this engine seems to have left its swarm")
		}
		f.confirmed = time.Now()
	}
	switch {
	case f.role == swarm.NodeRoleWorker && expectsPolicies:
		return nil, errors.New("this engine is no longer a manager of its swarm, so the services that had policies cannot be seen: promote it again, or run hpad on a manager")
	case f.role == swarm.NodeRoleWorker:
		return nil, nil
	case f.role == "":
		f.forget(f.covers)
		return nil, nil
	}
	services, err := f.engine.Client.ServiceList(ctx, swarm.ServiceListOptions{})
	if err == nil {
		f.confirmed = time.Now()
		f.forget(f.covers)
	}
	return services, err
}

// covers reports whether a service's name could belong to one of the stacks.
func (f *swarmFeed) covers(service string) bool {
	return len(f.stacks) == 0 || slices.ContainsFunc(f.stacks, func(stack string) bool { return strings.HasPrefix(service, stack+"_") })
}

func addSwarmService(listing *driver.Listing, spec swarm.ServiceSpec) {
	if text, ok := spec.Labels[manifest.SpecLabel]; ok {
		id := state.Target{Kind: manifest.SwarmService, Name: spec.Name}
		carrier := manifest.Carrier{Kind: manifest.SwarmService, Child: spec.Name}
		listing.Add(id, manifest.ReadSpecText(tree.NewScalar(tree.Pos{File: "service " + spec.Name}, text), manifest.SpecLabel, carrier))
	} else if task := spec.TaskTemplate.ContainerSpec; task != nil && task.Labels[manifest.SpecLabel] != "" {
		listing.Notes = append(listing.Notes, fmt.Sprintf(
			"service %s has %s on its containers, where it is not read: move it to deploy.labels, or set it with --label", spec.Name, manifest.SpecLabel))
	}
}
