package docker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"

	"hpad/internal/panics"

	"hpad/internal/policy/composefile"
)

// ServiceID names a service of a Compose project.
type ServiceID struct{ Project, Service string }

func (id ServiceID) String() string { return id.Project + "/" + id.Service }

// Container is one replica of a service, as the engine describes it. Its labels are its [Labels.Own].
type Container struct {
	container.InspectResponse
	// FinishedLastRun is set if an event showed the container exit by itself with the code 0, as a worker does that recycles itself.
	FinishedLastRun bool
	// Crashed is set if an event showed the container fail with no signal from anyone.
	Crashed bool `json:"-"`
	// IsStopping is set if it has been sent its stop signal. Only Podman shows that.
	IsStopping bool `json:"-"`
}

// Copy returns a container whose settings and labels can be changed without changing those of c.
func (c Container) Copy() Container {
	c.ContainerJSONBase = new(*c.ContainerJSONBase)
	c.HostConfig = new(*c.HostConfig)
	c.Config = new(*c.Config)
	c.Config.Labels = maps.Clone(c.Config.Labels)
	return c
}

// Containers returns a service's containers in any state, ordered by number. It leaves out the containers of `compose run`.
func (b *Backend) Containers(ctx context.Context, id ServiceID) ([]Container, error) {
	return b.inspectAll(ctx, container.ListOptions{All: true, Filters: labelFilter(id.Project, ServiceLabel+"="+id.Service)})
}

// Labelled returns a project's running containers that have a label.
func (b *Backend) Labelled(ctx context.Context, project, label string) ([]Container, error) {
	containers, err := b.inspectAll(ctx, container.ListOptions{Filters: labelFilter(project, label)})
	return slices.DeleteFunc(containers, func(c Container) bool {
		_, isOwn := c.Config.Labels[label]
		return !isOwn
	}), err
}

// LabelsByService returns the labels of each of a project's services, as its newest container has them.
func (b *Backend) LabelsByService(ctx context.Context, project string) (map[string]map[string]string, error) {
	listed, err := b.Client.ContainerList(ctx, container.ListOptions{All: true, Filters: labelFilter(project, ServiceLabel)})
	if err != nil {
		return nil, err
	}
	byService := map[string]map[string]string{}
	for _, c := range slices.Backward(listed) {
		labels, err := b.classifyLabels(ctx, c.ImageID, c.Labels)
		if err != nil {
			return nil, err
		}
		if !labels.Impostor {
			byService[c.Labels[ServiceLabel]] = labels.Own
		}
	}
	return byService, nil
}

func labelFilter(project, label string) filters.Args {
	return filters.NewArgs(
		filters.Arg("label", ProjectLabel+"="+project), filters.Arg("label", label),
		filters.Arg("label", OneOffLabel+"=False"), filters.Arg("label", NumberLabel))
}

func (b *Backend) inspectAll(ctx context.Context, options container.ListOptions) ([]Container, error) {
	listed, err := b.Client.ContainerList(ctx, options)
	if err != nil {
		return nil, err
	}
	containers := make([]Container, len(listed))
	calls, ctx := panics.NewGroupWithContext(ctx, 8)
	for i, summary := range listed {
		calls.Go(func() (err error) {
			containers[i], err = b.inspect(ctx, summary.ID)
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	containers = slices.DeleteFunc(containers, func(c Container) bool { return c.ContainerJSONBase == nil })
	slices.SortFunc(containers, func(a, b Container) int { return cmp.Or(a.Number()-b.Number(), cmp.Compare(a.ID, b.ID)) })
	return containers, nil
}

// inspect returns no container for an impostor, or for one that has been removed since it was listed.
func (b *Backend) inspect(ctx context.Context, id string) (Container, error) {
	found, err := b.Inspect(ctx, id)
	if errdefs.IsNotFound(err) {
		return Container{}, nil
	} else if err != nil {
		return Container{}, err
	}
	labels, err := b.classifyLabels(ctx, found.Image, found.Config.Labels)
	if err != nil || labels.Impostor {
		return Container{}, err
	}
	// Compose sets these labels on each container. Those without a number would all count as one replica.
	for _, label := range []string{ProjectLabel, OneOffLabel, NumberLabel, ServiceLabel} {
		if _, isPresent := found.Config.Labels[label]; !isPresent {
			return Container{}, errors.New("the reply is incomplete: it has no label " + label)
		}
	}
	found.Config.Labels = labels.Own
	return found, nil
}

// Inspect returns one container as it is now, with all of its labels.
func (b *Backend) Inspect(ctx context.Context, id string) (Container, error) {
	asked := time.Now()
	found, err := b.Client.ContainerInspect(ctx, id)
	if err != nil {
		return Container{}, err
	}
	run := b.RunOf(found.ID)
	c := Container{InspectResponse: found, FinishedLastRun: run.finished, Crashed: run.crashed}
	b.isPodman.Store(c.OnPodman())
	if !c.OnPodman() {
		return c, nil
	}
	if err := b.translateState(ctx, &c, asked); err != nil {
		return Container{}, err
	}
	return c, b.translateSettings(ctx, c)
}

// PlainName is the name without the engine's leading slash.
func (c Container) PlainName() string { return strings.TrimPrefix(c.Name, "/") }

// Number is the container's number within its service.
func (c Container) Number() int {
	number, _ := strconv.Atoi(c.Config.Labels[NumberLabel])
	return number
}

// Up reports whether the container runs, or is about to be restarted by the engine.
func (c Container) Up() bool {
	return c.State.Status == container.StateRunning || c.State.Status == container.StateRestarting
}

// CreatedAt is when the container was created.
func (c Container) CreatedAt() time.Time { return engineTime(c.Created) }

// StartedAt is when the container last started, and zero if it never did.
func (c Container) StartedAt() time.Time { return engineTime(c.State.StartedAt) }

// FinishedAt is when the container last ended, and zero if it never did.
func (c Container) FinishedAt() time.Time { return engineTime(c.State.FinishedAt) }

// keptChecks is how many results of a health check an engine keeps.
const keptChecks = 5

// TurnedHealthyAt is when the health check began to pass. It is zero if the check
// fails, or has passed for longer than the engine keeps results.
func (c Container) TurnedHealthyAt() (at time.Time) {
	if c.State.Health == nil || c.State.Health.Status != container.Healthy {
		return time.Time{}
	}
	for _, check := range slices.Backward(c.State.Health.Log) {
		if check.ExitCode != 0 || check.Start.Before(c.StartedAt()) {
			return at
		}
		at = check.End
	}
	if len(c.State.Health.Log) >= keptChecks {
		return time.Time{}
	}
	return at
}

// Grace is how long the engine waits between the stop signal and the kill. It is negative for "forever".
func (c Container) Grace() time.Duration {
	if c.Config.StopTimeout == nil {
		return 10 * time.Second
	}
	return time.Duration(*c.Config.StopTimeout) * time.Second
}

// FilesOf returns where Compose found the project that a container with these labels belongs to.
func (b *Backend) FilesOf(labels map[string]string) composefile.Location {
	split := func(list string) []string {
		paths := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
		for i, path := range paths {
			// Compose 1 stored the paths as they were typed.
			if !filepath.IsAbs(path) && path != "-" {
				paths[i] = filepath.Join(labels[WorkingDirLabel], path)
			}
		}
		return paths
	}
	return composefile.Location{
		Host:       b.remoteHost,
		Project:    labels[ProjectLabel],
		WorkingDir: labels[WorkingDirLabel],
		Files:      split(labels[ConfigFilesLabel]),
		EnvFiles:   split(labels[EnvFilesLabel]),
	}
}

func engineTime(text string) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, text)
	return at
}
