package swarm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
	"hpad/targets"
)

// stableSortLimit is the most slots whose ties every release of Swarm leaves in order. It sorts them with
// sort.Sort, which promises nothing of ties, but is an insertion sort for a short list.
const stableSortLimit = 6

// occupant is a slot as the orchestrator weighs it in a scale-down.
type occupant struct {
	task backend.Task
	// node is empty if the slot has two tasks, or one that has no node yet.
	node             string
	running, healthy bool
	// mayRunSoon is set if a task in a crash loop is being started, and may run by the time that the scale lands.
	mayRunSoon bool
	// turn is the slot's place among those of its node, from 1.
	turn int
}

// unsafeCounts returns the counts at which Swarm would remove a healthy task and keep one that is not, or nil.
func unsafeCounts(name string, slots []slot, count int, now time.Time) *targets.Unsafe {
	present := occupants(slots, count, now)
	soon := slices.Clone(present)
	for i := range soon {
		soon[i].running = soon[i].running || soon[i].mayRunSoon
	}

	var unsafe *targets.Unsafe
	for _, order := range [][]occupant{keepOrder(present), keepOrder(soon)} {
		firstBad := slices.IndexFunc(order, func(o occupant) bool { return !o.healthy })
		// A count of n keeps the first n slots.
		for n := firstBad + 1; firstBad >= 0 && n < len(order); n++ {
			if !order[n].healthy {
				continue
			}
			if unsafe == nil {
				unsafe = &targets.Unsafe{Min: firstBad + 1, Why: fmt.Sprintf(
					"Swarm would remove a healthy task and keep %s.%d, which %s", name, order[firstBad].task.Slot, trouble(order[firstBad].task))}
			}
			unsafe.Min = min(unsafe.Min, firstBad+1)
			unsafe.Max = max(unsafe.Max, n)
		}
	}
	return unsafe
}

// occupants returns the slots that fill the count, by number.
func occupants(slots []slot, count int, now time.Time) (all []occupant) {
	owed := count
	for _, s := range slots {
		if len(s.wanted()) > 0 {
			owed--
		}
	}
	for _, s := range slots {
		tasks := s.wanted()
		if len(tasks) == 0 && s.isGivenUp() && owed > 0 {
			tasks = s[:1]
			owed--
		}
		if len(tasks) == 0 {
			continue
		}
		o := occupant{task: tasks[0], running: slices.ContainsFunc(tasks, backend.Task.Serves)}
		o.healthy = slices.ContainsFunc(tasks, func(task backend.Task) bool { return s.isHealthy(task, now) })
		o.mayRunSoon = o.task.DesiredState == swarm.TaskStateRunning && !o.task.Ended() && s.earlierRun(o.task) > 0
		if len(tasks) == 1 {
			o.node = o.task.NodeID
		}
		all = append(all, o)
	}
	return all
}

// keepOrder sorts the slots as Swarm does, with those that it keeps first. It takes one slot from each node in turn, so
// a node's only task stays however it does. Within a node, running tasks come first, and then the lowest numbers.
func keepOrder(byNumber []occupant) []occupant {
	order := slices.Clone(byNumber)
	slices.SortStableFunc(order, func(a, b occupant) int { return rank(b.running) - rank(a.running) })
	turns := map[string]int{}
	for i, o := range order {
		turns[o.node]++
		order[i].turn = turns[o.node]
		if o.node == "" {
			order[i].turn = math.MaxInt
		}
	}
	if len(order) > stableSortLimit {
		// Any tie may go the worst way.
		slices.SortStableFunc(order, func(a, b occupant) int { return rank(a.healthy) - rank(b.healthy) })
	}
	slices.SortStableFunc(order, func(a, b occupant) int { return cmp.Compare(a.turn, b.turn) })
	return order
}

func trouble(task backend.Task) string {
	switch {
	case task.Serves():
		return "has crashed, and has yet to run for twice as long as before that, or for 5 minutes"
	case task.Ended():
		return "has ended"
	}
	return "does not run yet"
}

// rank orders false before true.
func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}
