package swarm

import (
	"cmp"
	"reflect"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
)

// record is how the tasks of a service's present release have done.
type record struct {
	// steady is set if one of them runs, and has proved the release.
	steady bool
	// proven is set if one ever did. A proof lasts, since an overload ends tasks too, and more of them are its cure.
	proven bool
	// crash is one that has crashed, or nil.
	crash *backend.Task
}

// judge returns the record of the service's release, and remembers a proof after the swarm has dropped its task.
func (t *target) judge(service swarm.Service, slots []slot, now time.Time) (r record) {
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

// sameRelease leaves out where and how often the tasks are started, which says nothing of whether they work.
func sameRelease(a, b swarm.TaskSpec) bool {
	return reflect.DeepEqual(a.ContainerSpec, b.ContainerSpec) && reflect.DeepEqual(a.Resources, b.Resources)
}

// ranLong finds a task that worked for a long time before it failed, and did not just wait for its health check.
func ranLong(task backend.Task) bool {
	return task.Status.State == swarm.TaskStateFailed && lifetime(task) >= healthCheck(task.Spec).StartPeriod+backend.LongRun
}

func hasHealthCheck(release swarm.TaskSpec) bool {
	test := healthCheck(release).Test
	return len(test) > 0 && test[0] != "NONE"
}

// healthCheck is empty for a check that only the image has.
func healthCheck(release swarm.TaskSpec) *container.HealthConfig {
	return cmp.Or(cmp.Or(release.ContainerSpec, &swarm.ContainerSpec{}).Healthcheck, &container.HealthConfig{})
}
