package compose

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
	"hpad/internal/metric/usage"
	"hpad/internal/policy/composefile"
	"hpad/scaler"
	"hpad/targets"
)

// service is a Compose service at one moment.
type service struct {
	name string
	// members make up the count. Retiring are those that we are stopping.
	all, members, retiring []backend.Container
	// leftovers are those of the retiring whose stop has yet to begin again.
	leftovers []backend.Container
	// inPreStop is true, by ID, for the members whose stop has begun with its hook, and so has sent no signal yet.
	inPreStop map[string]bool
	// proven has the releases that may be cloned even while they fail.
	proven map[release]bool
	// template is the container to clone.
	template backend.Container
	// dormant are the containers of a service that may sleep, if none of them has ever been started.
	dormant []backend.Container
	// parked is set if the service is at zero by our doing or is dormant. The template is then the container to wake.
	parked bool

	// files are those that the template was made from.
	files composefile.Location
	// definition is empty if the files are unreadable.
	definition composefile.Service
	unreadable error
	// sharedData describes a mount that clones must not share, if there is one.
	sharedData string

	// activity is measured only for a scale-down.
	activity map[string]usage.Activity

	// mayGiveBack is set for a scale-down, whose containers start again if Compose has come to count on them.
	mayGiveBack bool

	drain    time.Duration
	drainErr error
}

func (t *target) look(ctx context.Context) (*service, error) {
	// Asked before the list, so that a container removed in between cannot pass for a member.
	retiring := t.engine.Retiring()
	containers, err := t.engine.Containers(ctx, t.id)
	if err != nil {
		return nil, err
	}
	if len(containers) == 0 {
		return nil, fmt.Errorf("service %s: %w; start it with `docker compose up -d`, or check its name with `docker compose ps`", t.id, targets.ErrNotFound)
	}

	t.proven = t.findProven(containers)
	s := &service{name: t.id.Service, all: containers, proven: t.proven}
	for _, c := range containers {
		switch {
		case retiring[c.ID]:
			s.retiring = append(s.retiring, c)
		case t.isLeftover(c):
			s.retiring = append(s.retiring, c)
			s.leftovers = append(s.leftovers, c)
		case !t.isParked(c) && !isAbandoned(c):
			s.members = append(s.members, c)
		}
	}
	if t.MaySleep && !slices.ContainsFunc(s.members, func(c backend.Container) bool { return !isDormant(c) }) {
		s.dormant, s.members = s.members, nil
	}
	switch i := slices.IndexFunc(containers, t.isParked); {
	case len(s.dormant) > 0:
		s.template = slices.MaxFunc(s.dormant, func(a, b backend.Container) int { return a.CreatedAt().Compare(b.CreatedAt()) })
		s.parked = true
	case len(s.members) > 0:
		s.template = s.bestTemplate()
	case i >= 0:
		s.template, s.parked = containers[i], true
	default:
		s.template = containers[0]
	}
	s.files = t.engine.FilesOf(s.template.Config.Labels)
	s.definition, s.unreadable = t.define(ctx, s.template)
	s.template = s.withHiddenSettings(s.template)
	s.inPreStop = map[string]bool{}
	for _, c := range s.members {
		s.inPreStop[c.ID] = t.engine.RunsHook(ctx, c, s.definition.PreStop.Value)
	}
	t.vet(ctx, s)
	s.drain, s.drainErr = drainOf(s.template)
	return s, nil
}

func (t *target) define(ctx context.Context, c backend.Container) (composefile.Service, error) {
	hash := c.Config.Labels[backend.ConfigHashLabel]
	if t.definition != nil && t.definitionHash == hash {
		return *t.definition, nil
	}
	definition, err := composefile.Load(ctx, t.engine.FilesFor(ctx, c.Config.Labels), t.id.Service, c.Config.Env)
	if err != nil {
		return composefile.Service{}, fmt.Errorf("the project's files cannot be read (%w)", err)
	}
	// With a part unknown, read again next time: the user may have set the variable by then.
	if cmp.Or(definition.Err(), definition.CPUReservation.Err) == nil {
		t.definition, t.definitionHash = definition, hash
	}
	return *definition, nil
}

// count includes exited containers, as Compose's does. A container and its replacement share a number.
func (s *service) count() int {
	if !slices.ContainsFunc(s.members, backend.Container.Up) {
		return 0
	}
	numbers := map[int]bool{}
	for _, c := range s.members {
		numbers[c.Number()] = true
	}
	return len(numbers)
}

func (s *service) version() string {
	digest := sha256.New()
	for _, c := range s.members {
		fmt.Fprintln(digest, c.ID, c.Up())
	}
	return fmt.Sprintf("%.8x", digest.Sum(nil))
}

func (s *service) disabled() string {
	if forbidden := s.forbidden(); forbidden != "" {
		return forbidden
	}
	if s.count() == 0 && !s.parked {
		return "none of the service's containers runs, and hpad does not start a stopped service"
	}
	return ""
}

// stopping explains why `docker ps` shows more than the count.
func (s *service) stopping() []targets.Note {
	if len(s.retiring) == 0 || s.drain == 0 {
		return nil
	}
	return []targets.Note{{Reason: "Draining", Message: fmt.Sprintf("%d removed replicas run on for up to %s, and then stop", len(s.retiring), s.drain)}}
}

func (s *service) nextNumber() int {
	return slices.MaxFunc(s.all, func(a, b backend.Container) int { return a.Number() - b.Number() }).Number() + 1
}

func (s *service) replicas(requests scaler.Resources) []scaler.Replica {
	var replicas []scaler.Replica
	for i, c := range slices.Concat(s.members, s.retiring) {
		replica := scaler.Replica{
			ID:       c.ID,
			Name:     c.PlainName(),
			State:    stateOf(c),
			Started:  c.StartedAt(),
			Ports:    map[string]int{},
			Requests: map[string]scaler.Resources{s.name: requests},
		}
		for port := range c.Config.ExposedPorts {
			if port.Proto() == "tcp" {
				replica.Ports[port.Port()] = port.Int()
			}
		}
		if i >= len(s.members) {
			replica.State = scaler.Stopping
		}
		replica.Ready = replica.State == scaler.Running && healthy(c)
		for _, name := range slices.Sorted(maps.Keys(c.NetworkSettings.Networks)) {
			if address := c.NetworkSettings.Networks[name].IPAddress; address != "" {
				replica.Addresses = append(replica.Addresses, address)
			}
		}
		replicas = append(replicas, replica)
	}
	return replicas
}

func stateOf(c backend.Container) scaler.ReplicaState {
	switch {
	case c.State.Status == container.StateRunning:
		return scaler.Running
	case c.State.Status == container.StateRestarting, awaitsStart(c):
		return scaler.Pending
	case c.State.Status == container.StateRemoving:
		return scaler.Stopping
	}
	return scaler.Failed
}

// healthy is true without a health check.
func healthy(c backend.Container) bool {
	return c.State.Health == nil || c.State.Health.Status == container.Healthy || c.State.Health.Status == container.NoHealthcheck
}

// isFailing is true for a container in a crash loop, also while it runs.
func isFailing(c backend.Container) bool {
	isUnhealthy := c.State.Health != nil && c.State.Health.Status == container.Unhealthy
	return isUnhealthy || (c.State.Restarting && !recycles(c)) || (c.RestartCount > 0 && !isSteady(c))
}

// rank orders false before true.
func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}
