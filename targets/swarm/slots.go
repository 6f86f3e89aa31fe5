package swarm

import (
	"cmp"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
)

// slot is one position in a service's count. It lists the tasks that have held the position, newest first.
type slot []backend.Task

// slotsOf returns the slots by number.
func slotsOf(tasks []backend.Task) (slots []slot) {
	sorted := slices.SortedFunc(slices.Values(tasks), func(a, b backend.Task) int {
		return cmp.Or(a.Slot-b.Slot, b.CreatedAt.Compare(a.CreatedAt))
	})
	for i, task := range sorted {
		if i == 0 || sorted[i-1].Slot != task.Slot {
			slots = append(slots, nil)
		}
		slots[len(slots)-1] = append(slots[len(slots)-1], task)
	}
	return slots
}

// wanted returns the tasks that Swarm wants to run. There are two while an update starts the new task before it stops the old.
func (s slot) wanted() []backend.Task {
	return slices.DeleteFunc(slices.Clone(s), func(task backend.Task) bool { return !task.Wanted() })
}

// isAbandoned reports whether the slot's last task has ended by itself, and the restart policy has started no other.
func (s slot) isAbandoned() bool {
	last := s[0]
	return last.Ended() && last.DesiredState != swarm.TaskStateRemove && last.Status.State != swarm.TaskStateShutdown
}

// earlierRun is how long the task before the given one lasted if it crashed, and 0 otherwise.
func (s slot) earlierRun(task backend.Task) time.Duration {
	i := slices.IndexFunc(s, func(other backend.Task) bool { return other.ID == task.ID })
	if i+1 == len(s) || !hasCrashed(s[i+1]) {
		return 0
	}
	// The two times come from two nodes' clocks.
	return max(lifetime(s[i+1]), time.Second)
}

// isHealthy reports whether the task serves, and is in no crash loop.
func (s slot) isHealthy(task backend.Task, now time.Time) bool {
	return task.Serves() && (s.earlierRun(task) == 0 || s.isSteady(task, now))
}

func (s slot) isSteady(task backend.Task, now time.Time) bool {
	return task.Serves() && backend.IsSteady(now.Sub(task.Status.Timestamp), s.earlierRun(task))
}

func hasCrashed(task backend.Task) bool {
	return task.Status.State == swarm.TaskStateFailed || task.Status.State == swarm.TaskStateRejected
}

// lifetime is how long an ended task existed, including its restart delay and its start.
func lifetime(task backend.Task) time.Duration { return task.Status.Timestamp.Sub(task.CreatedAt) }
