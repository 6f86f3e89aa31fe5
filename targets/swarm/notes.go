package swarm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
	"hpad/scaler"
	"hpad/targets"
)

// shortage returns nil unless the scheduler has tried to place a task, and failed.
// It has no MHz: Swarm reserves cores, and does not know their speed.
func shortage(tasks []backend.Task) *targets.Shortage {
	var s targets.Shortage
	for _, task := range tasks {
		if task.Wanted() && task.Status.State == swarm.TaskStatePending && strings.HasPrefix(task.Status.Err, "no suitable node") {
			reserved, _ := resourcesOf(task.Spec)
			s.Replicas++
			s.Memory += reserved.MemoryBytes
			s.Cause = "the scheduler finds " + task.Status.Err
		}
	}
	if s.Replicas == 0 {
		return nil
	}
	return &s
}

// endedNote warns of tasks that Swarm will not restart. Wait says why hpad cannot replace them yet, and is "" if it can.
func endedNote(replicas []scaler.Replica, wait string) []targets.Note {
	i := slices.IndexFunc(replicas, func(r scaler.Replica) bool { return r.State == scaler.Failed })
	if i < 0 {
		return nil
	}
	nextStep := "hpad replaces them"
	if wait != "" {
		nextStep = "they stay, since " + wait
	}
	return []targets.Note{{Reason: "TasksEnded", Warning: true, Message: fmt.Sprintf(
		"tasks such as %s have ended and are not restarted, but still fill the count, and %s: give the service a restart policy with the condition any and no max_attempts", replicas[i].Name, nextStep)}}
}

// unmeasuredNote warns at once of tasks whose node hpad cannot reach. The agent waits before
// it reports a missing sample, but these samples will never come.
func unmeasuredNote(tasks []backend.Task) []targets.Note {
	var nodes []string
	for _, task := range tasks {
		if task.Serves() && !task.Node.Measured() {
			nodes = append(nodes, task.Node.Name)
		}
	}
	if nodes == nil {
		return nil
	}
	slices.Sort(nodes)
	const named = 3
	nodes = slices.Compact(nodes)
	if len(nodes) > named {
		nodes = append(nodes[:named], fmt.Sprintf("%d more", len(nodes)-named))
	}
	return []targets.Note{{Reason: "UnmeasuredNodes", Warning: true, Message: fmt.Sprintf(
		"the tasks on other nodes (%s) count as unmeasured, which holds back scaling in both directions: %s", strings.Join(nodes, ", "), backend.MeasureAdvice)}}
}
