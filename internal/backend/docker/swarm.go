package docker

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/swarm"

	"hpad/sources"
	"hpad/targets"
)

const (
	// StackLabel is on the services that `docker stack deploy` made.
	StackLabel = "com.docker.stack.namespace"
	// StackImageLabel has the image in the stack's file. Only a deploy changes it.
	StackImageLabel = "com.docker.stack.image"
	// ZeroedLabel is on a service from hpad's scale to 0 until its next scale. Its value is new each time.
	ZeroedLabel = "hpad.zeroed"
	// owedLabel holds the count to restore, while hpad has lowered the count only to remove ended tasks. Its value is also new each time.
	owedLabel = "hpad.owed"
	// ScaledLabel is on a stack's service from hpad's scale until the next deploy. A deploy replaces all labels
	// and `docker service scale` keeps them, which is the only way to tell the two apart.
	ScaledLabel = "hpad.scaled"
	// taskLabel is on the containers of a swarm's tasks.
	taskLabel = "com.docker.swarm.task.id"
)

// SwarmService is one service of the swarm that the engine manages, shared by its target and its source.
type SwarmService struct {
	Name   string
	engine *Backend
	// running has the running tasks of the last call to Inspect, by ID.
	running atomic.Pointer[map[string]Task]
}

// Task is one of a service's tasks. Only a running one has its Node.
type Task struct {
	swarm.Task
	Node Node
}

// SwarmService returns the handle of a service. It makes no request.
func (b *Backend) SwarmService(name string) *SwarmService {
	s := &SwarmService{Name: name, engine: b}
	s.running.Store(&map[string]Task{})
	return s
}

// find matches the whole name. The engine's own look-up would take "db" for any service whose ID starts with "db".
func (s *SwarmService) find(ctx context.Context) (swarm.Service, error) {
	similar, err := s.engine.Client.ServiceList(ctx, swarm.ServiceListOptions{Filters: filters.NewArgs(filters.Arg("name", s.Name))})
	if err != nil {
		return swarm.Service{}, err
	}
	i := slices.IndexFunc(similar, func(service swarm.Service) bool { return service.Spec.Name == s.Name })
	if i < 0 {
		return swarm.Service{}, s.notFound()
	}
	return similar[i], nil
}

func (s *SwarmService) notFound() error {
	return fmt.Errorf("service %q: %w; `docker service ls` has the names, which in a stack are STACK_SERVICE", s.Name, targets.ErrNotFound)
}

// Inspect returns the service and its tasks, with the ended ones that the swarm still keeps.
func (s *SwarmService) Inspect(ctx context.Context) (swarm.Service, []Task, error) {
	service, err := s.find(ctx)
	if err != nil {
		return service, nil, err
	}
	listed, err := s.engine.Client.TaskList(ctx, swarm.TaskListOptions{Filters: filters.NewArgs(filters.Arg("service", service.ID))})
	if errdefs.IsNotFound(err) {
		return service, nil, s.notFound()
	} else if err != nil {
		return service, nil, err
	}
	tasks := make([]Task, len(listed))
	running := map[string]Task{}
	for i, task := range listed {
		tasks[i].Task = task
		if tasks[i].Serves() {
			if tasks[i].Node, err = s.engine.node(ctx, task.NodeID); err != nil {
				return service, nil, err
			}
			running[task.ID] = tasks[i]
		}
	}
	s.running.Store(&running)
	return service, tasks, nil
}

// Stats returns the figures of a task that Inspect found running. Only the engine of its own node has them.
func (s *SwarmService) Stats(ctx context.Context, taskID string) (container.StatsResponse, error) {
	task, ok := (*s.running.Load())[taskID]
	switch {
	case !ok || task.Status.ContainerStatus == nil:
		return container.StatsResponse{}, sources.ErrWarmingUp
	case !task.Node.Measured():
		return container.StatsResponse{}, fmt.Errorf("tasks on node %s cannot be measured from here: %s", task.Node.Name, MeasureAdvice)
	}
	stats, err := statsFrom(ctx, task.Node.engine, task.Status.ContainerStatus.ContainerID)
	if err != nil {
		return stats, fmt.Errorf("the engine of node %s: %w", task.Node.Name, err)
	}
	return stats, nil
}

// Wanted reports whether the swarm means the task to run, now or after a restart delay.
func (t Task) Wanted() bool {
	return t.DesiredState == swarm.TaskStateRunning || t.DesiredState == swarm.TaskStateReady
}

// Serves reports whether the task is wanted and runs. One with a health check runs only once that has passed.
func (t Task) Serves() bool { return t.Wanted() && t.Status.State == swarm.TaskStateRunning }

// Ended reports whether the task will never run again.
func (t Task) Ended() bool {
	return slices.Contains([]swarm.TaskState{
		swarm.TaskStateComplete, swarm.TaskStateShutdown, swarm.TaskStateFailed, swarm.TaskStateRejected, swarm.TaskStateRemove, swarm.TaskStateOrphaned,
	}, t.Status.State)
}
