package swarm

import (
	"cmp"
	"reflect"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
)

// releaseHealth sums up how the tasks of a service's current release have run.
type releaseHealth struct {
	// steady is set if a task is running well right now.
	steady bool
	// proven is set if a task has ever run well. It stays set, because an overload also kills tasks, and the cure for that is more tasks.
	proven bool
	// crash is a task that has crashed, or nil.
	crash *backend.Task
}

// releaseHealthOf sums up the current release. The target remembers a proven release, since Swarm drops old tasks from its history.
func (t *target) releaseHealthOf(service swarm.Service, slots []slot, now time.Time) (r releaseHealth) {
	release := service.Spec.TaskTemplate
	for _, s := range slots {
		for _, task := range s {
			if !sameRelease(task.Spec, release) {
				continue
			}
			passedCheck := hasHealthCheck(release) && s.isHealthy(task, now)
			r.steady = r.steady || passedCheck || s.isSteady(task, now)
			if hasCrashed(task) {
				r.crash = &task
			}
			r.proven = r.proven || ranLong(task)
		}
	}
	r.proven = r.proven || r.steady || (t.proven != nil && sameRelease(*t.proven, release))
	if r.proven {
		t.proven = &release
	}
	return r
}

// sameRelease ignores the placement and the restart policy, which do not affect whether a task works.
func sameRelease(a, b swarm.TaskSpec) bool {
	return reflect.DeepEqual(a.ContainerSpec, b.ContainerSpec) && reflect.DeepEqual(a.Resources, b.Resources)
}

// ranLong reports whether a task ran for a long time before it failed, not counting the start period of its health check.
func ranLong(task backend.Task) bool {
	return task.Status.State == swarm.TaskStateFailed && lifetime(task) >= healthCheck(task.Spec).StartPeriod+backend.LongRun
}

func hasHealthCheck(release swarm.TaskSpec) bool {
	test := healthCheck(release).Test
	return len(test) > 0 && test[0] != "NONE"
}

// healthCheck returns an empty check if the spec has none, even if the image has one.
func healthCheck(release swarm.TaskSpec) *container.HealthConfig {
	return cmp.Or(cmp.Or(release.ContainerSpec, &swarm.ContainerSpec{}).Healthcheck, &container.HealthConfig{})
}
